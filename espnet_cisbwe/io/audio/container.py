"""Reading with FFmpeg, through PyAV: MP3, AAC, soundtracks and all that libsndfile lacks.

A container gives each frame of audio a time. We follow those times, and put silence where
the track starts after its video or drops out, so that the sound stays where it belongs.
"""

import itertools
import re
from collections.abc import Iterable, Iterator

import numpy as np

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio.base import BLOCK_SAMPLES, Audio
from espnet_cisbwe.io.audio.channels import wav_order
from espnet_cisbwe.io.containers import (
    MATROSKA,
    MP4,
    Container,
    Frame,
    Track,
    audio_track,
    open_container,
    start_seconds,
    video_track,
)
from espnet_cisbwe.io.span import Span

# Live recorders stamp frames a few tens of milliseconds early or late. Silence put in for
# that would only be heard as clicks.
JITTER_SECONDS = 0.05
# A time this far in the past means that the clock has started again.
_RESTART_SECONDS = 1.0
# A longer gap is more likely a damaged timestamp than a pause.
_LONGEST_GAP_SECONDS = 3600.0
# A file of audio alone that starts later than this is a piece of a longer stream.
_LONGEST_DELAY_SECONDS = 10.0
# An encoder pads the last frame, and no frame of AAC or MP3 is longer than this.
_LONGEST_PADDING_SAMPLES = 2048
# A track that ends more than this before its stated length is truncated.
_LENGTH_TOLERANCE_SECONDS = 0.1
# These formats count their samples in the header, so a shorter track is truncated.
_COUNTED_FORMATS = ("flac", "wv", "tta", "ape", "nistsphere")
# FFmpeg's names for bare samples, whose rate it would take to be 44.1 kHz.
_RAW_FORMAT = re.compile(r"[suf]\d+([lb]e)?|mulaw|alaw")


class ContainerAudio(Audio):
    """The audio track of a file that FFmpeg decodes.

    Args:
        span: The bytes of the file.
        options: Options for FFmpeg's demuxer.
    """

    def __init__(self, span: Span, options: dict[str, str] | None = None) -> None:
        self._span = span
        self._options = options
        self.name = span.name
        with open_container(span, "audio", options) as container:
            track = self._choose_track(container)
            first = next(container.decode(track), None)
            if first is None:
                raise InputError(f"{self.name} holds no samples")
            self.fs = first.sample_rate
            self.channels = first.layout.nb_channels
            self.is_lossy = not track.codec_context.codec.lossless
            self.origin = _origin(container, first)
            self._stated_samples = self._find_stated_samples(container, track)
            # An MP4 track may end in a dropout, and the size of the file has been checked.
            self._must_reach_length = container.format.name != MP4
        if self._stated_samples:
            self.samples = self._stated_samples

    def _choose_track(self, container: Container) -> Track:
        if _RAW_FORMAT.fullmatch(container.format.name):
            raise InputError(f"{self.name} has no header to give its rate; convert it to WAV")
        track = audio_track(container)
        if track is None:
            raise InputError(f"{self.name} has no audio track")
        tracks = list(container.streams.audio)
        if len(tracks) > 1:
            number = tracks.index(track) + 1
            self._add_note(
                f"{self.name} has {len(tracks)} audio tracks, and only track {number} was read"
            )
        return track

    def _find_stated_samples(self, container: Container, track: Track) -> int | None:
        """Return the length in the header, unless FFmpeg only guessed it from the bit rate."""
        if not track.duration:
            return None
        seconds = float(track.duration * track.time_base)
        format_name = container.format.name
        if format_name == MP4:
            end = (start_seconds(track) or 0.0) + seconds
            return round((end - self.origin) * self.fs)
        # An MP3 with a start time has the header that gives its length.
        if format_name in _COUNTED_FORMATS or (format_name == "mp3" and track.start_time):
            return round(seconds * self.fs)
        return None

    def _decode(self) -> Iterator[np.ndarray]:
        with open_container(self._span, "audio", self._options) as container:
            blocks = self._on_timeline(container.decode(audio_track(container)))
            if self._stated_samples:
                blocks = self._ending_at(self._stated_samples, blocks)
            yield from blocks

    def _on_timeline(self, frames: Iterable[Frame]) -> Iterator[np.ndarray]:
        """Yield the frames as blocks, with silence wherever their times leave a gap."""
        converter = _Converter(self.fs)
        clock = self.origin  # When the next frame is due.
        dropouts = 0.0
        for index, frame in enumerate(frames):
            self._check_format(frame)
            gap = 0.0 if frame.time is None else frame.time - clock
            if gap > (JITTER_SECONDS if index else 0):
                yield from converter.flush()
                yield from self._silence(gap)
                clock += gap
                dropouts += gap if index else 0
            elif gap < -_RESTART_SECONDS:
                clock += gap
            clock += frame.samples / frame.sample_rate
            yield from converter.push(frame)
        yield from converter.flush()
        if dropouts:
            self._add_note(f"{self.name} drops out for {dropouts:.2f} s, which is read as silence")

    def _check_format(self, frame: Frame) -> None:
        if frame.layout.nb_channels != self.channels or frame.sample_rate > self.fs:
            raise InputError(
                f"{self.name} changes from {self.channels}-channel audio at {self.fs} Hz to "
                f"{frame.layout.nb_channels}-channel audio at {frame.sample_rate} Hz; split it"
            )

    def _silence(self, seconds: float) -> Iterator[np.ndarray]:
        if seconds > _LONGEST_GAP_SECONDS:
            raise InputError(f"{self.name} is damaged: its timestamps jump by {seconds:.0f} s")
        samples = round(seconds * self.fs)
        for start in range(0, samples, BLOCK_SAMPLES):
            yield np.zeros((min(BLOCK_SAMPLES, samples - start), self.channels), np.float32)

    def _ending_at(self, length: int, blocks: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        """Drop the encoder's padding after `length` samples, and check that they all came."""
        position = 0
        surplus = []
        for block in blocks:
            wanted = max(0, length - position)
            position += len(block)
            yield block[:wanted]
            if position > length:
                surplus.append(block[wanted:])
            if position > length + _LONGEST_PADDING_SAMPLES:
                # This is too much to be padding, so the header understates the length.
                yield from itertools.chain(surplus, blocks)
                return
        if self._must_reach_length and position < length - _LENGTH_TOLERANCE_SECONDS * self.fs:
            raise InputError(f"{self.name} is truncated after {position / self.fs:.1f} s")


def _origin(container: Container, first: Frame) -> float:
    """Return the time on the container's clock at which the recording begins."""
    audio_start = first.time or 0.0
    video_start = start_seconds(video_track(container))
    if video_start is not None and first.time is not None:
        return min(audio_start, video_start)
    is_delayed = JITTER_SECONDS < audio_start < _LONGEST_DELAY_SECONDS
    if is_delayed and container.format.name in (MP4, MATROSKA):
        return 0.0
    return audio_start


class _Converter:
    """Gathers a decoder's small frames into float32 blocks of shape (samples, channels)."""

    def __init__(self, fs: int) -> None:
        self._fs = fs
        self._resampler: Frame | None = None
        self._source: tuple[int, str, str] | None = None

    def push(self, frame: Frame) -> Iterator[np.ndarray]:
        """Take in a frame, and yield any blocks that are now complete."""
        source = (frame.sample_rate, frame.format.name, frame.layout.name)
        if source != self._source:  # A resampler takes only the format that it began with.
            yield from self.flush()
        if self._resampler is None:
            import av

            self._resampler = av.AudioResampler("flt", rate=self._fs, frame_size=BLOCK_SAMPLES)
            self._source = source
        frame.pts = None  # Gaps in the timestamps would otherwise be errors.
        yield from map(_to_array, self._resampler.resample(frame))

    def flush(self) -> Iterator[np.ndarray]:
        """Yield the samples that are still waiting for their block to fill."""
        if self._resampler is not None:
            yield from map(_to_array, self._resampler.resample(None))
            self._resampler = None


def _to_array(frame: Frame) -> np.ndarray:
    block = frame.to_ndarray().reshape(-1, frame.layout.nb_channels)
    order = wav_order([channel.name for channel in frame.layout.channels])
    return block[:, order] if order else block
