"""Encoding the sound of a video or of an M4A file, with FFmpeg."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.containers import Container, Track
from espnet_cisbwe.io.muxing import Packet, Sound

# For each suffix, FFmpeg's name for an encoder whose sound the format's players all know.
ENCODERS = {".m4a": "aac", ".mp4": "aac", ".mov": "aac", ".mkv": "flac", ".webm": "libopus"}
# The usual loudspeakers for each number of channels, which FFmpeg lists in WAV's order.
_LAYOUTS = {1: "mono", 2: "stereo", 3: "3.0", 4: "quad", 5: "5.0", 6: "5.1", 7: "6.1", 8: "7.1"}
# This is 120 kb/s for a channel at 48 kHz. With much less, AAC would drop the top of the new band.
_BITS_PER_SAMPLE = 2.5


def encoded_sound(path: Path, blocks: Iterable[np.ndarray], fs: int, channels: int) -> Sound:
    """Give blocks (samples, channels) as the sound of the file `path`, starting at time 0."""
    import av

    encoder = ENCODERS[path.suffix.lower()]
    rates = av.Codec(encoder, "w").audio_rates
    if rates and fs not in rates:
        listed = ", ".join(map(str, sorted(rates)))
        raise InputError(f"cannot write {path} at {fs} Hz; its rate must be one of {listed}")
    if channels not in _LAYOUTS:
        raise InputError(f"cannot write {path} with {channels} channels; it holds {max(_LAYOUTS)}")

    def add(output: Container) -> tuple[Track, Iterator[Packet]]:
        track = output.add_stream(encoder, fs, layout=_LAYOUTS[channels])
        if encoder == "flac":
            track.codec_context.format = "s32"  # The encoder keeps 24 of these bits.
        else:
            track.codec_context.bit_rate = round(_BITS_PER_SAMPLE * fs * channels)
        return track, packets(track)

    def packets(track: Track) -> Iterator[Packet]:
        samples = 0
        for block in filter(len, blocks):
            interleaved = np.ascontiguousarray(block, np.float32).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(interleaved, "flt", _LAYOUTS[channels])
            frame.sample_rate = fs
            frame.time_base = Fraction(1, fs)
            frame.pts = samples
            samples += len(block)
            yield from track.encode(frame)
        if samples == 0:
            raise InputError(f"cannot write {path}: it would hold no samples at {fs} Hz")
        yield from track.encode()

    return add
