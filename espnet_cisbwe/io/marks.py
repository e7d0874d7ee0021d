"""The mark by which an output says what made it, and by which we know a file as our own.

A mark is one line of ASCII, kept where the file's format keeps a comment:

    espnet_cisbwe 0.3.0: the band above the input's is synthetic; model ...; crc32 1c291ca3

Editors and converters copy comments, so the line alone does not show that a file is still
ours to replace. It therefore ends in a checksum of the whole file, which any edit breaks.
"""

import re
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from espnet_cisbwe import __version__
from espnet_cisbwe.io.files import atomic_path

_MARK = re.compile(rb"espnet_cisbwe [ -~]+?; crc32 (?P<checksum>[0-9a-f]{8})")
# The checksum is computed with these digits standing in its own place.
_BLANK = b"00000000"
# Every format that we write has its comment, and the page or chunk around it, within this.
_HEAD_BYTES = 1 << 16
_READ_BYTES = 1 << 20

# The layout of an Ogg page, from section 6 of RFC 3533.
_OGG_CHECKSUM = slice(22, 26)
_OGG_HEADER_BYTES = 27
_OGG_POLYNOMIAL = 0x104C11DB7


def make_mark(statement: str, settings: Mapping[str, object]) -> str:
    """Compose a mark, with a blank checksum for `marked_path` to fill in.

    Args:
        statement: What a later reader should know, such as which part is synthetic.
        settings: The model and the options that were used. Those that are None are left out.
    """
    parts = [f"espnet_cisbwe {__version__}: {statement}"]
    parts += [f"{name} {value}" for name, value in settings.items() if value is not None]
    parts.append(f"crc32 {_BLANK.decode()}")
    return "; ".join(parts).encode("unicode_escape").decode("ascii")


@contextmanager
def marked_path(path: Path, mark: str | None) -> Iterator[Path]:
    """Like `atomic_path`, but fill in the checksum of `mark`, which the caller must write."""
    with atomic_path(path) as partial:
        yield partial
        if mark is not None:
            _fill_in_checksum(partial)


def read_mark(path: Path) -> str:
    """Return a file's mark, or an empty string if it has none."""
    with path.open("rb") as file:
        mark = _MARK.search(file.read(_HEAD_BYTES))
    return mark[0].decode() if mark else ""


def copy_mark(path: Path) -> str | None:
    """Return a file's mark, if it has one, for `marked_path` to give to an excerpt of it."""
    mark = read_mark(path)
    return mark[: -len(_BLANK)] + _BLANK.decode() if mark else None


def has_mark(path: Path) -> bool:
    """Tell whether a file carries our mark, even if it has been edited since."""
    return bool(read_mark(path))


def is_our_output(path: Path) -> bool:
    """Tell whether a file carries our mark, and has not been changed since it was written."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        mark = _MARK.search(head)
        if mark is None:
            return False
        blank_head = _with_checksum(head, mark, _BLANK)
        return _checksum(blank_head, file) == mark["checksum"]


def _fill_in_checksum(path: Path) -> None:
    with path.open("r+b") as file:
        head = file.read(_HEAD_BYTES)
        mark = _MARK.search(head)
        if mark is None:
            raise RuntimeError(f"the writer of {path.suffix} files did not store the mark")
        checksum = _checksum(head, file)
        file.seek(0)
        file.write(_with_checksum(head, mark, checksum))


def _checksum(head: bytes, rest: BinaryIO) -> bytes:
    value = zlib.crc32(head)
    while block := rest.read(_READ_BYTES):
        value = zlib.crc32(block, value)
    return b"%08x" % value


def _with_checksum(head: bytes, mark: re.Match[bytes], checksum: bytes) -> bytes:
    """Put other digits into the mark. Ogg and PNG guard a comment with a checksum of their own."""
    changed = bytearray(head)
    changed[mark.start("checksum") : mark.end("checksum")] = checksum
    if head.startswith(b"OggS"):
        _mend_ogg_page(changed, head.rfind(b"OggS", 0, mark.start()))
    elif head.startswith(b"\x89PNG"):
        # The mark ends its text chunk, whose checksum follows and covers the chunk's type too.
        chunk = changed[head.rfind(b"tEXt", 0, mark.start()) : mark.end()]
        changed[mark.end() : mark.end() + 4] = struct.pack(">I", zlib.crc32(chunk))
    return bytes(changed)


def _mend_ogg_page(content: bytearray, start: int) -> None:
    """Recompute the checksum of the Ogg page that begins at `start`."""
    page = memoryview(content)[start:]
    segments = page[_OGG_HEADER_BYTES - 1]
    body_start = _OGG_HEADER_BYTES + segments
    body_bytes = sum(page[_OGG_HEADER_BYTES:body_start])
    page[_OGG_CHECKSUM] = bytes(4)
    # Ogg's CRC takes the bits in the opposite order to zlib's.
    value = 0
    for byte in page[: body_start + body_bytes]:
        value ^= byte << 24
        for _ in range(8):
            value <<= 1
            if value >> 32:
                value ^= _OGG_POLYNOMIAL
    page[_OGG_CHECKSUM] = struct.pack("<I", value)
