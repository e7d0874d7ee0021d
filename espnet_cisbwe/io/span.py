"""A range of bytes in a file, which a decoder can read as if it were a file of its own."""

import io
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

from espnet_cisbwe.errors import InputError


@dataclass(frozen=True)
class Span:
    """A whole file, one of several recordings joined in a file, or an entry of an archive.

    Attributes:
        path: The file that holds the bytes.
        name: What messages call the span.
        start: The offset of its first byte.
        size: Its length in bytes.
    """

    path: Path
    name: str
    start: int
    size: int

    @classmethod
    def of_file(cls, path: Path, name: str | None = None) -> "Span":
        """Cover all of a file, after checking that it can be read."""
        name = name or str(path)
        try:
            if not path.exists():
                raise InputError(f"{name} does not exist")
            if not path.is_file():
                raise InputError(f"{name} is a folder or a pipe, where a file is needed")
            with path.open("rb") as file:
                return cls(path, name, 0, file.seek(0, os.SEEK_END))
        except OSError as error:
            raise InputError(f"{name} cannot be read: {error.strerror}") from None

    @property
    def is_whole_file(self) -> bool:
        """Whether the span covers its file, so that a decoder can open that by its name."""
        return self.size == self.path.stat().st_size

    def part(self, start: int, stop: int) -> "Span":
        """Narrow the span. Both offsets count from its own start."""
        return replace(self, start=self.start + start, size=min(stop, self.size) - start)

    def open(self) -> BinaryIO:
        """Open the span for reading, as a file that holds only its bytes."""
        return io.BufferedReader(_SpanReader(self))

    def read(self, offset: int, size: int) -> bytes:
        """Return `size` bytes from `offset`, or fewer where the span ends."""
        with self.open() as file:
            file.seek(offset)
            return file.read(size)


class _SpanReader(io.RawIOBase):
    """The unbuffered file behind `Span.open`. Its positions count from the span's start."""

    def __init__(self, span: Span) -> None:
        self._span = span
        self._position = 0
        self._file = span.path.open("rb", buffering=0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._span.size}
        self._position = max(0, origins[whence] + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        remaining = self._span.size - self._position
        if remaining <= 0:
            return 0
        self._file.seek(self._span.start + self._position)
        count = self._file.readinto(memoryview(buffer)[:remaining])
        self._position += count
        return count

    def close(self) -> None:
        self._file.close()
        super().close()
