"""Finding the recordings in a file that is several files joined end to end.

Decoders stop after the first, or fail at the header of the second. So we find where each
begins, and give each to a decoder of its own.
"""

import itertools
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.span import Span

_SEARCH_BYTES = 1 << 20
# The signature of FLAC, and the header of the block of 34 bytes that always follows it.
_FLAC_START = re.compile(rb"fLaC[\x00\x80]\x00\x00\x22")
_FLAC_START_BYTES = 8

# Of the header of an Ogg page (RFC 3533): the signature, the flags and the count of segments.
_OGG_PAGE = struct.Struct("<4sxB20xB")
_OGG_BEGINS_STREAM = 0x02

# The tables of an MP3 frame's header (ISO/IEC 11172-3 and 13818-3), by the bits of its version.
_MPEG1 = 3
_MP3_RATES = {_MPEG1: (44100, 48000, 32000), 2: (22050, 24000, 16000), 0: (11025, 12000, 8000)}
_MPEG1_KBPS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_MPEG2_KBPS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
# An encoder opens a file with a silent frame that holds its length, marked within these bytes.
_MP3_HEAD_BYTES = 44
_MP3_LENGTH_MARK = re.compile(rb"\x00{7}(Xing|Info)\x00\x00\x00|\x00{7}VBRI")
_ID3V1_BYTES = 128
_ID3V2_HEADER_BYTES = 10
_APE_HEADER_BYTES = 32


def find_parts(span: Span) -> list[Span]:
    """Split joined WAV, FLAC, Ogg or MP3 files. Any other file is returned as one part."""
    with span.open() as file:
        signature = file.read(4)
        file.seek(0)
        if signature == b"RIFF":
            starts = list(_wav_starts(file))
        elif signature == b"fLaC":
            starts = list(_flac_starts(file))
        elif signature == b"OggS":
            starts = list(_ogg_starts(file, span))
        else:
            return _mp3_parts(file, span)
    edges = sorted({0, *starts, span.size})
    return [span.part(start, stop) for start, stop in itertools.pairwise(edges)]


def _wav_starts(file: BinaryIO) -> Iterator[int]:
    """Yield the offset of each WAV file. Its first eight bytes give the size of the rest."""
    position = 0
    while re.match(rb"RIFF....WAVE", header := file.read(12), re.DOTALL):
        yield position
        position += 8 + int.from_bytes(header[4:8], "little")
        file.seek(position)


def _flac_starts(file: BinaryIO) -> Iterator[int]:
    """FLAC does not state its size in bytes, so the whole file has to be searched."""
    for position in itertools.count(0, _SEARCH_BYTES):
        file.seek(position)
        content = file.read(_SEARCH_BYTES + _FLAC_START_BYTES - 1)
        if not content:
            return
        for match in _FLAC_START.finditer(content):
            yield position + match.start()


def _ogg_starts(file: BinaryIO, span: Span) -> Iterator[int]:
    """Walk through the pages. Those that begin a stream open a new link of the chain."""
    position = 0
    previous_began = False
    while (header := file.read(_OGG_PAGE.size)).startswith(b"OggS"):
        _, flags, segments = _OGG_PAGE.unpack(header.ljust(_OGG_PAGE.size, b"\0"))
        begins = bool(flags & _OGG_BEGINS_STREAM)
        if begins and not previous_began:  # Streams that play together begin together.
            yield position
        previous_began = begins
        position += _OGG_PAGE.size + segments + sum(file.read(segments))
        if position > span.size:
            raise InputError(f"{span.name} is truncated in the middle of an Ogg page")
        file.seek(position)


class _Mp3Frame(NamedTuple):
    size: int
    fs: int
    is_mono: bool


def _mp3_frame(head: bytes) -> _Mp3Frame | None:
    """Read the header of a frame of MPEG audio, layer III, if `head` starts with one."""
    # The first byte and the masked bits hold the eleven ones of the sync word, and the layer.
    if len(head) < 4 or head[0] != 0xFF or head[1] & 0b1110_0110 != 0b1110_0010:
        return None
    version = (head[1] >> 3) & 0b11
    kbps = (_MPEG1_KBPS if version == _MPEG1 else _MPEG2_KBPS)[head[2] >> 4]
    rate_index = (head[2] >> 2) & 0b11
    if version not in _MP3_RATES or kbps == 0 or rate_index == 0b11:
        return None
    fs = _MP3_RATES[version][rate_index]
    samples = 1152 if version == _MPEG1 else 576
    padding = (head[2] >> 1) & 1
    size = samples * kbps * 1000 // (8 * fs) + padding
    return _Mp3Frame(size, fs, is_mono=head[3] >> 6 == 0b11)


def _tag_size(head: bytes) -> int:
    """Return the size of the ID3 or APE tag that `head` starts with, or zero."""
    if head.startswith(b"TAG"):
        return _ID3V1_BYTES
    if head.startswith(b"APETAGEX"):
        return _APE_HEADER_BYTES + int.from_bytes(head[12:16], "little")
    if head.startswith(b"ID3"):
        size = 0
        for byte in head[6:_ID3V2_HEADER_BYTES]:
            size = (size << 7) | byte  # Only seven bits of each byte are used.
        return _ID3V2_HEADER_BYTES + size
    return 0


def _mp3_parts(file: BinaryIO, span: Span) -> list[Span]:
    """Walk through the frames. A tag, a length mark or a change of format starts a part."""
    starts: list[int] = []
    stops: list[int] = []
    previous = None
    follows_mark = False
    position = 0
    while head := file.read(_MP3_HEAD_BYTES):
        frame = _mp3_frame(head)
        size = frame.size if frame else _tag_size(head)
        if size == 0:
            break
        if frame:
            same_format = previous and (previous.fs, previous.is_mono) == (frame.fs, frame.is_mono)
            is_mark = bool(_MP3_LENGTH_MARK.search(head))
            # The frame with the mark holds no sound, and may differ in format from the rest.
            if is_mark or not (same_format or follows_mark):
                starts.append(position)
                stops.append(position)
            stops[-1] = position + size
            follows_mark = is_mark
        previous = frame
        position += size
        file.seek(position)
    if len(starts) < 2:
        return [span]
    if position < span.size:  # What we cannot follow is left for the decoder to judge.
        stops[-1] = span.size
    return [span.part(start, stop) for start, stop in zip(starts, stops, strict=True)]
