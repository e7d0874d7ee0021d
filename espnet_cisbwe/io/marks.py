"""The mark by which an output says what made it, and by which we know a file as our own.

A mark is one line of ASCII, kept where the file's format keeps a comment:

    espnet_cisbwe 0.3.0: the band above the input's is synthetic; model ...; crc32 1c291ca3

Editors and converters copy comments, so the line alone does not show that a file is still
ours to replace. It therefore ends in a checksum of the whole file, which any edit breaks.
"""

import mmap
import re
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from espnet_cisbwe import __version__
from espnet_cisbwe.io.files import atomic_path

_MARK = re.compile(rb"espnet_cisbwe [ -~]+?; crc32 [0-9a-f]{8}")
# The checksum is computed with these digits standing in its own place.
_BLANK = b"00000000"
# Most formats have their comment, and the page or chunk around it, within this.
_HEAD_BYTES = 1 << 17
# In FLAC, MP3, MP4 and Matroska, a picture or an index of any size may come before the tags.
_TAGS_MAY_COME_LATE = re.compile(rb"fLaC|ID3|....ftyp|\x1aE\xdf\xa3", re.DOTALL)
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
def marked_path(
    path: Path, mark: str | None, final_mark: Callable[[], str] | None = None
) -> Iterator[Path]:
    """Like `atomic_path`, but fill in the checksum of `mark`, which the caller must write.

    Args:
        final_mark: Called when the file is written, for a mark of the same length that is to
            replace the first. It can say what was learnt meanwhile.
    """
    with atomic_path(path) as partial:
        yield partial
        if mark is not None:
            _seal(partial, mark.encode(), (final_mark() if final_mark else mark).encode())


def read_mark(path: Path) -> str:
    """Return a file's mark, or an empty string if it has none."""
    with path.open("rb") as file:
        found = _find(file, _MARK)
    return found.mark.decode() if found else ""


def copy_mark(path: Path) -> str | None:
    """Return a file's mark, if it has one, with a blank checksum as `make_mark` gave it."""
    mark = read_mark(path)
    return _with_checksum(mark.encode(), _BLANK).decode() if mark else None


def without_checksums(text: str) -> str:
    """Leave what any mark in `text` says, but not as a mark, so that another file can quote it."""
    return re.sub(r"(espnet_cisbwe [ -~]+?); crc32 [0-9a-f]{8}", r"\1", text)


def has_mark(path: Path) -> bool:
    """Tell whether a file carries our mark, even if it has been edited since."""
    return bool(read_mark(path))


def is_our_output(path: Path) -> bool:
    """Tell whether a file carries our mark, and has not been changed since it was written."""
    with path.open("rb") as file:
        found = _find(file, _MARK)
        return found is not None and _checked(file, found, found.mark) == found.mark


class _Found(NamedTuple):
    """A mark in a part of its file.

    Attributes:
        offset: Where `part` begins in the file.
        start: Where the mark begins in `part`.
    """

    mark: bytes
    part: bytes
    offset: int
    start: int


def _find(file: BinaryIO, pattern: re.Pattern[bytes]) -> _Found | None:
    head = file.read(_HEAD_BYTES)
    if match := pattern.search(head):
        return _Found(match[0], head, 0, match.start())
    if _TAGS_MAY_COME_LATE.match(head):
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if late := pattern.search(content):
                return _Found(late[0], late[0], late.start(), 0)
    return None


def _seal(path: Path, written: bytes, final: bytes) -> None:
    with path.open("r+b") as file:
        found = _find(file, re.compile(re.escape(written)))
        if found is None or len(final) != len(written):
            raise RuntimeError(f"the writer of {path.suffix} files did not store the mark")
        sealed = _with_mark(found, _checked(file, found, final))
        file.seek(found.offset)
        file.write(sealed)


def _checked(file: BinaryIO, found: _Found, mark: bytes) -> bytes:
    """Return `mark` with the checksum that the file would have if it held that mark."""
    file.seek(0)
    value = 0
    while block := file.read(min(_READ_BYTES, found.offset - file.tell())):
        value = zlib.crc32(block, value)
    value = zlib.crc32(_with_mark(found, _with_checksum(mark, _BLANK)), value)
    file.seek(found.offset + len(found.part))
    while block := file.read(_READ_BYTES):
        value = zlib.crc32(block, value)
    return _with_checksum(mark, b"%08x" % value)


def _with_checksum(mark: bytes, checksum: bytes) -> bytes:
    return mark[: -len(checksum)] + checksum


def _with_mark(found: _Found, mark: bytes) -> bytes:
    """Put another mark into the part. Ogg and PNG guard a comment with a checksum of their own."""
    end = found.start + len(mark)
    changed = bytearray(found.part)
    changed[found.start : end] = mark
    if changed.startswith(b"OggS"):
        _mend_ogg_page(changed, changed.rfind(b"OggS", 0, found.start))
    elif changed.startswith(b"\x89PNG"):
        # The mark ends its text chunk, whose checksum follows and covers the chunk's type too.
        chunk = changed[changed.rfind(b"tEXt", 0, found.start) : end]
        changed[end : end + 4] = struct.pack(">I", zlib.crc32(chunk))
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
