"""The text file beside each output of silent speech.

It holds nothing but the words, so that other programs can read it. We know it as our own by its
checksum, which is in the mark of the audio beside it.
"""

import zlib
from pathlib import Path

from espnet_cisbwe.io.files import atomic_path
from espnet_cisbwe.io.marks import read_mark


def text_checksum(text: str) -> str:
    """Return what the audio's mark must give as `text`, if its words are written beside it."""
    return _checksum(_content(text))


def write_transcript(path: Path, text: str) -> None:
    """Write the words as one line."""
    with atomic_path(path) as partial:
        partial.write_bytes(_content(text))


def is_our_transcript(path: Path, audio: Path) -> bool:
    """Tell whether a file still holds the words that we wrote beside this audio."""
    return audio.is_file() and f"; text {_checksum(path.read_bytes())};" in read_mark(audio)


def _content(text: str) -> bytes:
    return f"{text}\n".encode()


def _checksum(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"
