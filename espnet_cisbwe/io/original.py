"""What an input file holds besides its sound, so that an output can keep it."""

import re
import struct
from dataclasses import dataclass, field
from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.containers import Container, audio_track, is_cover, open_container
from espnet_cisbwe.io.headers import find_wav_chunk, is_wav
from espnet_cisbwe.io.marks import without_checksums
from espnet_cisbwe.io.span import Span

# These describe how a file was encoded, and would be untrue of another.
_TECHNICAL_TAG = re.compile(
    r"encoder|software|major_brand|minor_version|compatible_brands|itunsmpb|tlen|id3v2_priv\..*|"
    r"waveformatextensible_channel_mask|duration|bps.*|number_of_.*|_statistics_.*|"
    r"handler_name|vendor_id",
    re.IGNORECASE,
)
_WAV_TAG_CHUNKS = (b"LIST", b"id3 ", b"ID3 ", b"bext")
# A broadcast WAV file gives its start in samples since midnight, at this place of its bext chunk
# (EBU Tech 3285).
_TIME_REFERENCE = struct.Struct("<Q")
_TIME_REFERENCE_OFFSET = 338
# That chunk precedes the mark, which must lie near the start of the file.
_LARGEST_BROADCAST_BYTES = 1 << 15


@dataclass
class Original:
    """The file that an output is made from. `read_original` describes one.

    Attributes:
        tags: By FFmpeg's names for them, such as `title`.
        has_more: Whether it has chapters, or any track besides its sound.
        broadcast: The content of its bext chunk, if it is a broadcast WAV file.
        origin: As in `Audio`.
        notes: Sentences about what could not be kept. Writing an output may add to them.
    """

    span: Span
    tags: dict[str, str] = field(default_factory=dict)
    has_cover: bool = False
    has_more: bool = False
    broadcast: bytes = b""
    origin: float = 0.0
    notes: list[str] = field(default_factory=list)

    @property
    def is_bare(self) -> bool:
        """Whether there is nothing to keep."""
        return not (self.tags or self.has_more)

    def losses(self, output: Path) -> list[str]:
        """Return sentences about the tracks and the tags that an output turned out not to hold."""
        sentences = list(self.notes)
        if lost := self._lost_tags(output):
            sentences.append(f"{output} has no place for the tags: {', '.join(lost)}")
        return sentences

    def _lost_tags(self, output: Path) -> list[str]:
        if not (self.tags or self.has_cover):
            return []
        copy = read_original(Span.of_file(output))
        # A format may have another name for a tag, or may write its text in another way.
        names = {name.lower() for name in copy.tags}
        texts = set(copy.tags.values())
        lost = []
        for name, text in self.tags.items():
            if name.lower() not in names and text not in texts:
                lost.append(name)
        if self.has_cover and not copy.has_cover:
            lost.append("the cover")
        return lost


def read_original(span: Span, rate_ratio: float = 1.0, origin: float = 0.0) -> Original:
    """Describe an audio or video file that has a header.

    Args:
        rate_ratio: The output's sampling rate over the file's, for a time that counts samples.
        origin: That of its sound.
    """
    original = Original(span, origin=origin)
    if is_wav(span):
        if not find_wav_chunk(span, _WAV_TAG_CHUNKS):
            return original  # This spares most calls the time that PyAV takes to load.
        original.broadcast = _broadcast_chunk(span, rate_ratio)
    try:
        with open_container(span, "audio") as container:
            original.tags = descriptive_tags(_all_tags(container))
            original.has_cover = any(map(is_cover, container.streams))
            original.has_more = len(container.streams) > 1 or bool(container.chapters())
    except InputError:  # libsndfile reads the sound of a few files that FFmpeg refuses.
        original.notes.append(f"any tags of {span.name} could not be read")
    for name, text in original.tags.items():
        if name.lower() == "time_reference" and text.isdecimal():
            original.tags[name] = str(round(int(text) * rate_ratio))
    return original


def marked_tags(tags: dict[str, str], mark: str | None) -> dict[str, str]:
    """Return the tags, with a comment that comes first and begins with `mark`."""
    others = {name: text for name, text in tags.items() if name.lower() != "comment"}
    comments = [mark, *(text for name, text in tags.items() if name not in others)]
    comment = "\n".join(filter(None, comments))
    return {"comment": comment} | others if comment else others


def descriptive_tags(tags: dict[str, str]) -> dict[str, str]:
    """Keep the tags that stay true when the sound is encoded again, as valid text."""
    return {
        _decoded(name): without_checksums(_decoded(text))
        for name, text in tags.items()
        if text and not _TECHNICAL_TAG.fullmatch(name)
    }


def _all_tags(container: Container) -> dict[str, str]:
    """Ogg keeps its tags with the track. Other formats keep them with the file."""
    track = audio_track(container)
    if container.format.name == "ogg" and track is not None:
        return container.metadata | track.metadata
    return dict(container.metadata)


def _decoded(text: str) -> str:
    """Read a tag that is not UTF-8 as Windows wrote it, which is the custom in WAV and old MP3."""
    content = text.encode(errors="surrogateescape")
    try:
        return content.decode()
    except UnicodeDecodeError:
        return content.decode("cp1252", errors="replace")


def _broadcast_chunk(span: Span, rate_ratio: float) -> bytes:
    offset, size = find_wav_chunk(span, [b"bext"]) or (0, 0)
    content = bytearray(span.read(offset, min(size, _LARGEST_BROADCAST_BYTES)))
    if len(content) < _TIME_REFERENCE_OFFSET + _TIME_REFERENCE.size:
        return b""
    (samples,) = _TIME_REFERENCE.unpack_from(content, _TIME_REFERENCE_OFFSET)
    rescaled = min(round(samples * rate_ratio), 2**64 - 1)
    _TIME_REFERENCE.pack_into(content, _TIME_REFERENCE_OFFSET, rescaled)
    return bytes(content)
