"""Writing a file with FFmpeg: new sound, with the tags and the other tracks of its original."""

import heapq
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.containers import Container, Track, audio_track, is_cover, open_container
from espnet_cisbwe.io.original import Original, descriptive_tags
from espnet_cisbwe.io.span import Span

Packet = Any
# A function that adds the sound's track to a file, and returns that track and its packets.
Sound = Callable[[Container], tuple[Track, Iterable[Packet]]]

# FFmpeg's name for the format of each suffix.
_VIDEO_MUXERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
_MUXERS = _VIDEO_MUXERS | {".m4a": "mp4", ".flac": "flac", ".mp3": "mp3"}
_MUXERS |= {".ogg": "ogg", ".opus": "ogg"}
_MP4_FAMILY = (".mp4", ".mov", ".m4a")
_HOLD_A_COVER = (".flac", ".mp3", ".m4a", ".mp4")


@contextmanager
def copied_sound(path: Path) -> Iterator[Sound]:
    """Give the sound of a file that is already encoded, to be copied as it is."""
    with open_container(Span.of_file(path), "audio") as source:
        (track,) = source.streams

        def add(output: Container) -> tuple[Track, Iterable[Packet]]:
            copy = output.add_stream_from_template(track, opaque=True)
            packets = _copied_packets(source, {track: copy})
            if track.codec_context.name == "vorbis":
                packets = _ending_at(track.duration, packets)
            return copy, packets

        yield add


def _ending_at(end: int, packets: Iterator[Packet]) -> Iterator[Packet]:
    """Shorten the last packet, or FFmpeg would make Vorbis's padding a part of the sound."""
    for packet in packets:
        packet.duration = min(packet.duration, end - packet.pts)
        yield packet


def mux(
    partial: Path, path: Path, sound: Sound, tags: Mapping[str, str], original: Original | None
) -> None:
    """Write the file `partial`, which messages call `path`.

    In a video, the new sound takes the place of the track that was read. Any other track that
    cannot be copied is noted in `original.notes`.
    """
    import av

    suffix = path.suffix.lower()
    options = _options(suffix, tags, original)
    try:
        with ExitStack() as stack:
            output = av.open(f"file:{partial}", "w", _MUXERS[suffix], container_options=options)
            stack.enter_context(output)
            output.metadata.update(tags)
            if original is None or original.is_bare:
                _, packets = sound(output)
            else:
                source = stack.enter_context(av.open(f"file:{original.span.path}"))
                packets = _Copier(source, output, path, original).packets_with(sound)
            for packet in packets:
                output.mux(packet)
    except av.FFmpegError as error:
        if isinstance(error, OSError):
            raise
        advice = "" if suffix == ".mkv" else "; .mkv holds the most kinds of track"
        raise InputError(f"cannot write {path}: {error.strerror}{advice}") from None


def _options(suffix: str, tags: Mapping[str, str], original: Original | None) -> dict[str, str]:
    options = {}
    if suffix in _MP4_FAMILY:
        # With its index first, a file plays while it is still being downloaded.
        options["movflags"] = "+faststart"
        # Phones name their tags as in com.apple.quicktime.make, which needs another kind of list.
        if suffix != ".m4a" and any("." in name for name in tags):
            options["movflags"] += "+use_metadata_tags"
    if suffix == ".m4a":
        options["brand"] = "M4A "
    if original and suffix in _VIDEO_MUXERS:
        # The clock of a broadcast may begin at any time.
        options["output_ts_offset"] = f"{-original.origin:.6f}"
    return options


class _Copier:
    """Gives an output the chapters and the tracks of its original."""

    def __init__(
        self, source: Container, output: Container, path: Path, original: Original
    ) -> None:
        self._source = source
        self._output = output
        self._path = path
        self._suffix = path.suffix.lower()
        self._original = original
        self._copies: dict[Track, Track] = {}

    def packets_with(self, sound: Sound) -> Iterator[Packet]:
        """Add the tracks in their order, and return all their packets in the order of time."""
        is_video = self._suffix in _VIDEO_MUXERS
        replaced = audio_track(self._source)
        new_packets: Iterable[Packet] = ()
        for track in self._source.streams:
            if track is replaced:
                new_track, new_packets = sound(self._output)
                if is_video:
                    _label(new_track, like=track)
                    new_packets = _delayed(new_packets, self._original.origin)
            elif is_cover(track):
                self._add_cover(track)
            elif is_video:
                self._add_track(track)
        self._output.set_chapters(self._source.chapters())
        return heapq.merge(_copied_packets(self._source, self._copies), new_packets, key=_seconds)

    def _add_cover(self, track: Track) -> None:
        if self._suffix in _HOLD_A_COVER:
            self._copy(track)
        elif self._suffix == ".mkv":
            kind = "png" if track.codec_context.name == "png" else "jpeg"
            name = track.metadata.get("filename", f"cover.{kind}")
            with open_container(self._original.span, "audio") as again:
                picture = bytes(next(again.demux(again.streams[track.index])))
            self._output.add_attachment(name, f"image/{kind}", picture)

    def _add_track(self, track: Track) -> None:
        if track.type == "data":
            # FFmpeg writes new tracks for the timecode and the chapters, but can copy no data.
            is_chapters = track.name == "bin_data" and bool(self._source.chapters())
            is_kept = is_chapters or "timecode" in track.metadata
        elif track.type == "attachment":
            is_kept = self._suffix == ".mkv" and self._copy(track)
        else:
            is_kept = self._copy(track)
        if is_kept:
            return
        if track.type == "video":
            raise InputError(
                f"cannot write {self._path}: {self._suffix} cannot hold the picture of "
                f"{self._original.span.name} as it is; {_advice_for(track)}"
            )
        note = f"{self._path} has no place for track {track.index + 1} ({track.type})"
        self._original.notes.append(note)

    def _copy(self, track: Track) -> bool:
        """Add a copy of a track, and return whether the format can hold it."""
        try:
            copy = self._output.add_stream_from_template(track, opaque=True)
        except ValueError:
            return False
        _label(copy, like=track)
        # Apple's players refuse HEVC under FFmpeg's default name for it.
        is_apples = track.type == "video" and track.codec_context.codec_tag == "hvc1"
        if is_apples and self._suffix in _MP4_FAMILY:
            copy.codec_context.codec_tag = "hvc1"
        self._copies[track] = copy
        return True


def _advice_for(picture: Track) -> str:
    """Name a format that can hold a picture, or else say how to get the sound alone."""
    import av

    for suffix in ".mkv", ".mov":
        with av.open(io.BytesIO(), "w", _MUXERS[suffix]) as trial:
            if picture.codec_context.name in trial.supported_codecs:
                return f"name a {suffix} file"
    return "name a .flac or .wav file, for its sound alone"


def _label(track: Track, like: Track) -> None:
    """Give a track another's title and language, and its role, such as being the default."""
    track.metadata.update(descriptive_tags(like.metadata))
    track.disposition = like.disposition.value


def _copied_packets(source: Container, copies: Mapping[Track, Track]) -> Iterator[Packet]:
    """Yield the packets of some tracks, each addressed to its track's copy."""
    if not copies:
        return
    for packet in source.demux(list(copies)):
        if packet.size:  # An empty one only marks the end of its track.
            packet.stream = copies[packet.stream]
            yield packet


def _delayed(packets: Iterable[Packet], seconds: float) -> Iterator[Packet]:
    for packet in packets:
        ticks = round(seconds / float(packet.time_base))
        packet.pts += ticks
        packet.dts += ticks
        yield packet


def _seconds(packet: Packet) -> float:
    """Return when a packet is decoded. One without a time goes as early as it can."""
    time = packet.pts if packet.dts is None else packet.dts
    return -float("inf") if time is None else time * float(packet.time_base)
