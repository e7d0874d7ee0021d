"""Reading raw PCM or WAV from standard input, as it arrives."""

import io
import re
import struct
import sys
from collections.abc import Iterator
from typing import cast

import numpy as np
import soundfile

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.headers import is_placeholder
from espnet_cisbwe.io.wav_output import ENCODINGS
from espnet_cisbwe.wording import counted

RAW_SUBTYPE = "PCM_16"
_LARGEST_READ = 1 << 16  # The capacity of a pipe on Linux, in bytes.
# How other audio files begin: RF64, big-endian WAV, Wave64, FLAC, Ogg, AIFF, AU, CAF, SPHERE,
# AMR, Matroska, tagged MP3 and MP4. Taken for samples, they would come out as loud noise.
_OTHER_HEADER = re.compile(
    rb"RF64|RIFX|riff|fLaC|OggS|FORM|\.snd|caff|NIST|#!AM|\x1aE\xdf\xa3|ID3[\2-\4]|....ftyp", re.S
)
_SIGNATURE_BYTES = 8
_CHUNK_HEADER = struct.Struct("<4sI")
_LARGEST_CHUNK_BYTES = 1 << 26
# A fmt chunk's format tag, channels, rate, bytes in a second and in a frame, and bits in a sample.
_LAYOUT = struct.Struct("<HHIIHH")
# With this tag, the real one comes later in the chunk.
_EXTENSIBLE_TAG = 0xFFFE
_EXTENSIBLE_TAG_BYTES = slice(24, 26)
# The chunks of metadata that editors put after the samples of a WAV file.
_TRAILING_CHUNK = re.compile(rb"LIST|id3 |ID3|cue |smpl|bext|iXML|_PMX|JUNK|PAD ")


class PcmInput:
    """The samples on standard input: 16-bit little-endian PCM, or an uncompressed WAV file.

    Args:
        fs: The rate that the user gave, if any. A header must agree with it.
        channels: The number of channels that the user gave, if any. The same holds for it.
    """

    def __init__(self, fs: int | None, channels: int | None) -> None:
        self._source = cast(io.BufferedReader, sys.stdin.buffer)
        self._unread = self._source.read(_SIGNATURE_BYTES)
        self._stated_bytes: int | None = None
        self._subtype = RAW_SUBTYPE
        self.has_header = self._unread.startswith(b"RIFF")
        if self.has_header:
            self._unread = b""
            self._read_header(fs, channels)
        elif _OTHER_HEADER.match(self._unread):
            raise InputError("standard input holds an audio file, not raw PCM; name the file")
        elif fs is None and not self._unread:
            raise InputError("standard input holds no samples")
        elif fs is None:
            raise InputError("raw PCM streams as: cisbwe - -o - --input_fs RATE")
        else:
            self.fs = fs
            self.channels = 1 if channels is None else channels

    def blocks(self) -> Iterator[np.ndarray]:
        """Yield float32 (samples, channels) as soon as they arrive."""
        frame_bytes = ENCODINGS[self._subtype][1] * self.channels
        pending = b""
        for received in self._pieces():
            pending += received
            whole = len(pending) - len(pending) % frame_bytes
            if whole:
                yield self._decode(pending[:whole])
            pending = pending[whole:]
        if pending:
            raise InputError("standard input ended in the middle of a sample")

    def _read_header(self, fs: int | None, channels: int | None) -> None:
        layout, data_bytes = self._read_chunks()
        tag, self.channels, self.fs, _, _, bits = _LAYOUT.unpack_from(layout)
        if tag == _EXTENSIBLE_TAG:
            tag = int.from_bytes(layout[_EXTENSIBLE_TAG_BYTES], "little")
        subtypes = {encoding: subtype for subtype, encoding in ENCODINGS.items()}
        if (tag, bits / 8) not in subtypes:
            raise InputError("standard input is a compressed WAV file; name the file")
        self._subtype = subtypes[tag, bits // 8]
        if fs not in (None, self.fs) or channels not in (None, self.channels):
            raise InputError(
                f"standard input is a WAV file of {counted(self.channels, 'channel')} at "
                f"{self.fs} Hz; leave out --input_fs and --channels, which disagree with it"
            )
        if not is_placeholder(data_bytes):
            self._stated_bytes = data_bytes

    def _read_chunks(self) -> tuple[bytes, int]:
        """Read up to the samples, and return the content of the fmt chunk and their stated size."""
        damaged = InputError("standard input begins as a WAV file, but its header is damaged")
        layout = b""
        if self._source.read(4) != b"WAVE":
            raise damaged
        while len(header := self._source.read(_CHUNK_HEADER.size)) == _CHUNK_HEADER.size:
            name, size = _CHUNK_HEADER.unpack(header)
            if name == b"data" and len(layout) >= _LAYOUT.size:
                return layout, size
            if size > _LARGEST_CHUNK_BYTES:
                break
            content = self._source.read(size + size % 2)
            if name == b"fmt ":
                layout = content
        raise damaged

    def _decode(self, content: bytes) -> np.ndarray:
        layout = {"samplerate": self.fs, "channels": self.channels, "subtype": self._subtype}
        block, _ = soundfile.read(
            io.BytesIO(content), dtype="float32", always_2d=True, format="RAW", **layout
        )
        return block

    def _pieces(self) -> Iterator[bytes]:
        """Yield the bytes of the samples, and none of the metadata that may follow them."""
        if self._stated_bytes is None:
            yield self._unread
            while received := self._source.read1(_LARGEST_READ):
                yield received
            return

        remaining = self._stated_bytes
        while remaining:
            received = self._source.read1(min(remaining, _LARGEST_READ))
            if not received:
                raise InputError("standard input ended before the length that its header gives")
            remaining -= len(received)
            yield received
        self._source.read(self._stated_bytes % 2)  # Every chunk has an even length.
        following = self._source.read(_SIGNATURE_BYTES)
        if following and not _TRAILING_CHUNK.match(following):
            raise InputError("standard input goes on past the length that its header gives")
        while self._source.read1(_LARGEST_READ):
            pass  # The program that feeds us would fail if we left its metadata unread.
