"""Writing a file with FFmpeg: new sound, with the tags and the other tracks of its original."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.containers import Container, Track, is_cover, open_container
from espnet_cisbwe.io.original import Original
from espnet_cisbwe.io.span import Span

Packet = Any
# A function that adds the sound's track to a file, and returns that track and its packets.
Sound = Callable[[Container], tuple[Track, Iterable[Packet]]]

# FFmpeg's name for the format of each suffix.
_MUXERS = {".flac": "flac", ".mp3": "mp3", ".ogg": "ogg", ".opus": "ogg"}
_HOLD_A_COVER = (".flac", ".mp3")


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
    """Shorten the last packet, or FFmpeg would make Vorbis's padding part of the sound."""
    for packet in packets:
        packet.duration = min(packet.duration, end - packet.pts)
        yield packet


def mux(
    partial: Path, path: Path, sound: Sound, tags: Mapping[str, str], original: Original
) -> None:
    """Write the file `partial`, which messages call `path`."""
    import av

    suffix = path.suffix.lower()
    try:
        with ExitStack() as stack:
            output = stack.enter_context(av.open(f"file:{partial}", "w", _MUXERS[suffix]))
            output.metadata.update(tags)
            _, packets = sound(output)
            source = stack.enter_context(_open_original(original))
            output.set_chapters(source.chapters())
            covers = filter(is_cover, source.streams) if suffix in _HOLD_A_COVER else []
            copies = {track: _add_copy(output, track) for track in covers}
            for packet in heapq.merge(_copied_packets(source, copies), packets, key=_seconds):
                output.mux(packet)
    except av.FFmpegError as error:
        if isinstance(error, OSError):
            raise
        raise InputError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def _open_original(original: Original) -> Iterator[Container]:
    import av

    with av.open(f"file:{original.span.path}") as source:
        yield source


def _add_copy(output: Container, track: Track) -> Track:
    copy = output.add_stream_from_template(track, opaque=True)
    copy.metadata.update(track.metadata)
    copy.disposition = track.disposition
    return copy


def _copied_packets(source: Container, copies: Mapping[Track, Track]) -> Iterator[Packet]:
    """Yield the packets of some tracks, each addressed to its track's copy."""
    if not copies:
        return
    for packet in source.demux(list(copies)):
        if packet.size:  # An empty one only marks the end of its track.
            packet.stream = copies[packet.stream]
            yield packet


def _seconds(packet: Packet) -> Fraction:
    """Return when a packet is decoded. One without a time goes as early as it can."""
    time = packet.pts if packet.dts is None else packet.dts
    return Fraction(0) if time is None else time * packet.time_base
