"""How long an audio or video file says that it is.

libsndfile and FFmpeg both read what is left of a truncated file without complaint, so we
compare the size in its header with the size on disk ourselves.
"""

import re
import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import BinaryIO, Literal

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.span import Span

ByteOrder = Literal["little", "big"]

_SIGNATURE_BYTES = 32
# Some writers count a last byte of padding that they do not write.
_PADDING_BYTES = 1
# A program that writes to a pipe cannot go back to fill in the size. It leaves zero, or a
# number near 2 GB (sox, arecord), 4 GB (FFmpeg) or the limit of a 64-bit field.
_PLACEHOLDER_SIZES = (
    range(1),
    range(0x7EFF_0000, 0x7F01_0000),
    range(0x7FFF_0000, 0x8001_0000),
    range(0xFFFF_0000, 0x1_0000_0000),
    range(1 << 55, 1 << 64),
)
_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_ASF_FILE_PROPERTIES = uuid.UUID("8cabdca1-a947-11cf-8ee4-00c00c205365").bytes_le


@dataclass(frozen=True)
class _ChunkLayout:
    """A format that is a list of chunks, each with a name, a size and a content.

    Attributes:
        first: The offset of the first chunk.
        alignment: Every chunk starts at a multiple of this many bytes.
        size_counts_header: Whether a chunk's size includes its name and the size itself.
    """

    first: int
    order: ByteOrder
    name_bytes: int = 4
    size_bytes: int = 4
    alignment: int = 2
    size_counts_header: bool = False

    def find(self, file: BinaryIO, names: Collection[bytes]) -> tuple[int, int] | None:
        """Return the offset and size of the content of the first chunk with such a name."""
        header_bytes = self.name_bytes + self.size_bytes
        position = self.first
        while True:
            header = _read(file, position, header_bytes)
            if len(header) < header_bytes or not any(header):
                return None
            size = int.from_bytes(header[self.name_bytes :], self.order)
            if self.size_counts_header:
                size = max(0, size - header_bytes)
            position += header_bytes
            if header[:4] in names:
                return position, size
            if is_placeholder(size) and size > 0:
                return None
            position += size
            position += -position % self.alignment

    def end_of_audio(self, file: BinaryIO) -> int | None:
        """Return the offset at which the chunk of samples should end, if the file says."""
        chunk = self.find(file, (b"data", b"SSND", b"BODY"))
        return _end(*chunk) if chunk else None


_WAV = _ChunkLayout(12, "little")
_AIFF = _ChunkLayout(12, "big")
_CAF = _ChunkLayout(8, "big", size_bytes=8, alignment=1)
_W64 = _ChunkLayout(40, "little", name_bytes=16, size_bytes=8, alignment=8, size_counts_header=True)


def is_wav(span: Span) -> bool:
    """Tell whether a file is WAV, or its relative RF64."""
    return bool(re.match(rb"(RIFF|RF64)....WAVE", span.read(0, _WAV.first), re.DOTALL))


def find_wav_chunk(span: Span, names: Collection[bytes]) -> tuple[int, int] | None:
    """Return the offset and size of the content of a WAV file's first chunk with such a name."""
    with span.open() as file:
        return _WAV.find(file, names)


def _read(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


def _integer(file: BinaryIO, offset: int, size: int, order: ByteOrder) -> int:
    return int.from_bytes(_read(file, offset, size), order)


def is_placeholder(size: int) -> bool:
    """Tell whether a size in a header only stands for one that its writer did not know."""
    return any(size in sizes for sizes in _PLACEHOLDER_SIZES)


def _end(start: int, size: int) -> int | None:
    """Return the offset `size` bytes after `start`, or None if that size is a placeholder."""
    return None if is_placeholder(size) else start + size


def _end_of_rf64(file: BinaryIO) -> int | None:
    """RF64 is WAV whose sizes are in a ds64 chunk, where that of the audio comes second."""
    sizes = _WAV.find(file, [b"ds64"])
    audio = _WAV.find(file, [b"data"])
    if not sizes or not audio:
        return None
    return _end(audio[0], _integer(file, sizes[0] + 8, 8, "little"))


def _end_of_au(file: BinaryIO) -> int | None:
    """An AU file's signature is followed by the offset of its samples, and then their size."""
    order: ByteOrder = "big" if _read(file, 0, 4) == b".snd" else "little"
    return _end(_integer(file, 4, 4, order), _integer(file, 8, 4, order))


def _end_of_sphere(file: BinaryIO) -> int | None:
    """SPHERE's header is text. Its second line is its own size, and the rest are fields."""
    size_line = _read(file, 8, 8).strip()
    if not size_line.isdigit():
        return None
    header = _read(file, 0, int(size_line))
    if b"embedded" in header:  # The samples are compressed, so their count gives no size.
        return None
    fields = dict(re.findall(rb"(\w+) -\w+ (\d+)", header))
    samples = int(fields.get(b"sample_count", 0)) * int(fields.get(b"channel_count", 1))
    return _end(int(size_line), samples * int(fields.get(b"sample_n_bytes", 1)))


def _end_of_voc(file: BinaryIO) -> int | None:
    """The first block of a VOC file has a type of one byte and a size of three."""
    block = _integer(file, 20, 2, "little")
    return _end(block + 4, _integer(file, block + 1, 3, "little"))


def _end_of_avi(file: BinaryIO) -> int | None:
    """An AVI file's first eight bytes are its signature and the size of all that follows."""
    return _end(8, _integer(file, 4, 4, "little"))


def _end_of_mp4(file: BinaryIO) -> int | None:
    """Follow MP4's boxes, each a size and a name, to the end of the last one with media."""
    position = 0
    end = None
    while len(header := _read(file, position, 8)) == 8:
        size = int.from_bytes(header[:4], "big")
        if size == 1:  # The real size follows, in 64 bits.
            size = _integer(file, position + 8, 8, "big")
        if size < len(header) or size in _PLACEHOLDER_SIZES[-1]:
            break
        position += size
        if header[4:] in (b"mdat", b"moof"):
            end = position
    return end


def _end_of_matroska(file: BinaryIO) -> int | None:
    """Matroska and WebM hold everything in one segment, which follows a short header."""
    head = _read(file, 0, 256)
    before, found, after = head.partition(_MATROSKA_SEGMENT)
    if not after:
        return None
    # The leading zeros of the size give its width in bytes, and all ones mean "unknown".
    width = 9 - after[0].bit_length()
    unknown = (1 << 7 * width) - 1
    size = int.from_bytes(after[:width], "big") & unknown
    return None if size == unknown else len(before + found) + width + size


def _end_of_asf(file: BinaryIO) -> int | None:
    """WMA and WMV state the file's size 40 bytes into the object with their properties."""
    properties = _read(file, 0, 1 << 16).find(_ASF_FILE_PROPERTIES)
    return _end(0, _integer(file, properties + 40, 8, "little")) if properties > 0 else None


# Each format's signature, and the function that finds where its media should end.
_FORMATS: dict[bytes, Callable[[BinaryIO], int | None]] = {
    rb"RIFF....WAVE": _WAV.end_of_audio,
    rb"RIFF....AVI ": _end_of_avi,
    rb"RF64|BW64": _end_of_rf64,
    rb"(RIFX|FORM)....(WAVE|AIF[FC]|8SVX|16SV)": _AIFF.end_of_audio,
    rb"riff\x2e\x91": _W64.end_of_audio,
    rb"caff\x00\x01": _CAF.end_of_audio,
    rb"\.snd|dns\.": _end_of_au,
    rb"NIST_1A": _end_of_sphere,
    rb"Creative Voice File": _end_of_voc,
    rb"....ftyp": _end_of_mp4,
    rb"\x1a\x45\xdf\xa3": _end_of_matroska,
    rb"\x30\x26\xb2\x75": _end_of_asf,
}


def stated_end(span: Span) -> int | None:
    """Return the offset at which the header says that the media end, if it does say."""
    with span.open() as file:
        beginning = file.read(_SIGNATURE_BYTES)
        for signature, find_end in _FORMATS.items():
            if re.match(signature, beginning, re.DOTALL):
                return find_end(file)
    return None


def check_whole(span: Span) -> None:
    """Raise InputError if the file is shorter than its header says."""
    end = stated_end(span)
    if end is not None and span.size + _PADDING_BYTES < end:
        raise InputError(f"{span.name} is truncated: it has {span.size} of its {end} bytes")
