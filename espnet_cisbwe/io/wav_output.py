"""Writing uncompressed WAV files whose length is not known in advance.

libsndfile must be told at the start whether a file will pass 4 GB. It also puts the time of
day into float files, so that equal audio gives unequal files, and writes them a header that
sox warns about. We therefore write the header ourselves.
"""

import io
import re
import struct
from collections.abc import Iterable, Mapping
from typing import BinaryIO

import numpy as np
import soundfile

_INTEGER_TAG = 1
# For each of libsndfile's subtypes, the format tag of RFC 2361 and the bytes in a sample.
ENCODINGS = {
    "PCM_U8": (_INTEGER_TAG, 1),
    "PCM_16": (_INTEGER_TAG, 2),
    "PCM_24": (_INTEGER_TAG, 3),
    "PCM_32": (_INTEGER_TAG, 4),
    "FLOAT": (3, 4),
    "DOUBLE": (3, 8),
    "ALAW": (6, 1),
    "ULAW": (7, 1),
}
# Sizes are 32 bits wide. A longer file is RF64 (EBU Tech 3306), which has its sizes in a
# ds64 chunk and all ones in their usual places.
LARGEST_WAV_BYTES = 0xFFFFFFFE
_SIZE_IS_IN_DS64 = 0xFFFFFFFF
_UNKNOWN_SIZE = 0xFFFFFFFF
# A ds64 chunk holds the file's size, the data's size, the samples, and an empty table's length.
_DS64 = struct.Struct("<QQQI")
# The codes of WAV's tags, by FFmpeg's names. It calls the rest by their codes, such as ISBJ.
_INFO_CODES = {
    "album": "IPRD",
    "artist": "IART",
    "comment": "ICMT",
    "copyright": "ICOP",
    "date": "ICRD",
    "encoded_by": "ITCH",
    "genre": "IGNR",
    "language": "ILNG",
    "timecode": "ISMP",
    "title": "INAM",
    "track": "ITRK",
}
_INFO_CODE = re.compile("I[A-Z0-9]{3}")


def write_wav(
    file: BinaryIO,
    blocks: Iterable[np.ndarray],
    fs: int,
    channels: int,
    subtype: str,
    metadata: bytes = b"",
) -> None:
    """Write blocks (samples, channels) as they come: as WAV, or as RF64 if they need it.

    A pipe cannot be wound back, so its header says that the length is unknown.

    Args:
        metadata: The chunks that `metadata_chunks` made.
    """
    start = file.tell() if file.seekable() else None
    file.write(_header(fs, channels, subtype, metadata, samples=None))
    samples = 0
    for block in blocks:
        file.write(encode(block, fs, subtype))
        file.flush()
        samples += len(block)
    if start is None:
        return
    if (file.tell() - start) % 2:
        file.write(b"\0")  # Every chunk has an even length.
    end = file.tell()
    file.seek(start)
    file.write(_header(fs, channels, subtype, metadata, samples))
    file.flush()
    if file.tell() > end:  # The file was opened to append, so that header went to its end.
        file.truncate(end)


def metadata_chunks(tags: Mapping[str, str], broadcast: bytes = b"") -> bytes:
    """Pack the tags for which WAV has a place, after the content of any bext chunk."""
    fields = b""
    for name, text in tags.items():
        code = _INFO_CODES.get(name.lower(), name)
        if _INFO_CODE.fullmatch(code):
            fields += _chunk(code.encode(), text.encode() + b"\0")
    chunks = _chunk(b"bext", broadcast) if broadcast else b""
    return chunks + _chunk(b"LIST", b"INFO" + fields) if fields else chunks


def encode(block: np.ndarray, fs: int, subtype: str) -> bytes:
    """Return (samples, channels) as the bytes that a WAV file of this subtype holds."""
    if subtype == "FLOAT":
        return block.astype("<f4", copy=False).tobytes()
    encoded = io.BytesIO()
    soundfile.write(encoded, block, fs, subtype, endian="LITTLE", format="RAW")
    return encoded.getvalue()


def _header(fs: int, channels: int, subtype: str, metadata: bytes, samples: int | None) -> bytes:
    """Build all that comes before the samples. Its length does not depend on `samples`."""
    tag, sample_bytes = ENCODINGS[subtype]
    frame_bytes = channels * sample_bytes
    layout = struct.pack(
        "<HHIIHH", tag, channels, fs, fs * frame_bytes, frame_bytes, 8 * sample_bytes
    )
    if tag == _INTEGER_TAG:
        chunks = _chunk(b"fmt ", layout)
    else:
        # The other encodings must state that they have no extension, and how long they are.
        chunks = _chunk(b"fmt ", layout + _uint16(0))
        chunks += _chunk(b"fact", _uint32(min(samples or 0, _SIZE_IS_IN_DS64)))
    chunks += metadata

    # This keeps room for a ds64 chunk. It comes last, as some readers expect fmt first.
    spare = _chunk(b"JUNK", bytes(_DS64.size))
    if samples is None:
        unknown = _uint32(_UNKNOWN_SIZE)
        return b"RIFF" + unknown + b"WAVE" + chunks + spare + b"data" + unknown
    data_bytes = samples * frame_bytes
    padding = data_bytes % 2
    riff_bytes = len(b"WAVE" + chunks + spare + _chunk(b"data", b"")) + data_bytes + padding
    if riff_bytes <= LARGEST_WAV_BYTES:
        opening = b"RIFF" + _uint32(riff_bytes) + b"WAVE"
        return opening + chunks + spare + b"data" + _uint32(data_bytes)
    opening = b"RF64" + _uint32(_SIZE_IS_IN_DS64) + b"WAVE"
    sizes = _chunk(b"ds64", _DS64.pack(riff_bytes, data_bytes, samples, 0))
    return opening + sizes + chunks + b"data" + _uint32(_SIZE_IS_IN_DS64)


def _chunk(name: bytes, content: bytes) -> bytes:
    return name + _uint32(len(content)) + content + bytes(len(content) % 2)


def _uint16(value: int) -> bytes:
    return struct.pack("<H", value)


def _uint32(value: int) -> bytes:
    return struct.pack("<I", value)
