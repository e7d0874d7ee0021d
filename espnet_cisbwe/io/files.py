"""Writing that leaves a whole file or none, and finding and reading users' files."""

import hashlib
import json
import os
import re
import uuid
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from espnet_cisbwe.errors import InputError

# File systems allow 255 bytes, which leaves room for a digest and a suffix.
_LONGEST_NAME_BYTES = 200
# What Windows or POSIX forbids in a name, our own escape sign, and a dot that would hide the file.
_UNSAFE_IN_NAME = re.compile(r'[\x00-\x1f%/\\:*?"<>|]|^\.')
# Python holds each byte of a file name that is not UTF-8 as one of these code points.
_ODD_BYTE = re.compile("[\udc80-\udcff]")


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Give a hidden file to write to, which replaces `path` only if the block succeeds.

    An OSError in the block is raised again with `path` as its file name.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_path(path) as partial:
        try:
            yield partial
            partial.replace(path)
        except OSError as error:
            raise OSError(error.errno, error.strerror or str(error), str(path)) from error


@contextmanager
def scratch_path(beside: Path) -> Iterator[Path]:
    """Give a hidden name with the same folder and suffix, and remove its file after the block."""
    scratch = beside.with_name(f".{uuid.uuid4().hex[:12]}{beside.suffix}")
    try:
        yield scratch
    finally:
        if scratch.exists():
            scratch.unlink()


def write_text(path: Path, text: str, keep_bytes: bool = False) -> None:
    """Write UTF-8 text, whole or not at all.

    The text may quote a file name that is not UTF-8. Its odd bytes are written as escapes,
    which JSON reads back, or with `keep_bytes` as they are, which a shell can use.
    """
    errors = "surrogateescape" if keep_bytes else "backslashreplace"
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8", errors=errors)


def write_json(path: Path, value: Any) -> None:
    """Write strict JSON, whole or not at all. NaN and infinity raise ValueError."""
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def read_text(path: Path, keep_bytes: bool = False) -> str:
    """Read UTF-8 text. `keep_bytes` lets other bytes through, as Python does in file names."""
    errors = "surrogateescape" if keep_bytes else "strict"
    try:
        text = path.read_text(encoding="utf-8-sig", errors=errors)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if "\0" in text:  # UTF-16 can pass for UTF-8, but is full of zeros.
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8")
    return text


def read_json(path: Path) -> Any:
    """Read a JSON file, or raise InputError that says where it is wrong."""
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


def find_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """List, in order, the files below `folder` that have one of these lower-case suffixes.

    The case of a file's suffix does not matter. Hidden files and folders are left out.
    """
    return sorted(path for path in visible_files(folder) if path.suffix.lower() in suffixes)


def count_other_files(folder: Path, suffixes: Collection[str]) -> Counter[str]:
    """Count the files that `find_files` passes over, by lower-case suffix.

    Files without a suffix are counted under the empty string, and hidden ones not at all.
    """
    found = (path.suffix.lower() for path in visible_files(folder))
    return Counter(suffix for suffix in found if suffix not in suffixes)


def visible_files(folder: Path) -> Iterator[Path]:
    """Walk through `folder`, following links unless they lead to a folder already seen."""
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".") and os.path.realpath(Path(parent, name)) not in visited
        )
        for name in names:
            if not name.startswith("."):
                yield Path(parent, name)


def file_state(path: Path) -> tuple[int, int] | None:
    """Return a file's size and time of last change, or None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def file_digest(path: Path, algorithm: str = "sha1") -> str:
    """Hash a file's content, and return the digest in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def escape_odd_bytes(name: str) -> str:
    """Make valid text of a file name that is not UTF-8: a Latin-1 `café` becomes `caf%E9`."""
    return _ODD_BYTE.sub(lambda match: f"%{ord(match[0]) & 0xFF:02X}", name)


def file_name(utterance_id: str, suffix: str) -> str:
    """Make a file name that differs for each id and cannot lead out of its folder.

    Unsafe characters are escaped as in a URL. A long name is cut, and ends in a digest.
    """
    name = _UNSAFE_IN_NAME.sub(lambda match: f"%{ord(match[0]):02X}", utterance_id)
    name = escape_odd_bytes(name)
    encoded = name.encode()
    if len(encoded) > _LONGEST_NAME_BYTES:
        beginning = encoded[:_LONGEST_NAME_BYTES].decode(errors="ignore")
        name = f"{beginning}-{hashlib.sha256(encoded).hexdigest()[:16]}"
    return name + suffix
