"""Extending raw PCM from standard input to standard output, as it arrives."""

import io
import re
import sys
import wave
from collections.abc import Iterator
from typing import cast

import numpy as np

from espnet_cisbwe.command.extension import ConfiguredExtender
from espnet_cisbwe.dsp.limiter import Limiter
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.wording import counted

_SAMPLE = np.dtype("<i2")
_FULL_SCALE = 32768
_LARGEST_READ = 1 << 16  # The capacity of a pipe on Linux, in bytes.
# How other audio files begin: RF64, big-endian WAV, Wave64, FLAC, Ogg, AIFF, AU, CAF, SPHERE,
# AMR, Matroska, tagged MP3 and MP4. Taken for samples, they would come out as loud noise.
_OTHER_HEADER = re.compile(
    rb"RF64|RIFX|riff|fLaC|OggS|FORM|\.snd|caff|NIST|#!AM|\x1aE\xdf\xa3|ID3[\2-\4]|....ftyp", re.S
)
_SIGNATURE_BYTES = 8
# A program that writes WAV to a pipe gives a length of zero, or one above this.
_UNKNOWN_LENGTH = 0x7FFF0000
# The chunks of metadata that editors put after the samples of a WAV file.
_TRAILING_CHUNK = re.compile(rb"LIST|id3 |ID3|cue |smpl|bext|iXML|_PMX|JUNK|PAD ")


class PcmInput:
    """The 16-bit little-endian samples on standard input, with or without a WAV header.

    Args:
        fs: The rate that the user gave, if any. A header must agree with it.
        channels: The number of channels that the user gave, if any. The same holds for it.
    """

    def __init__(self, fs: int | None, channels: int | None) -> None:
        self._source = cast(io.BufferedReader, sys.stdin.buffer)
        self._unread = self._source.read(_SIGNATURE_BYTES)
        self._stated_bytes: int | None = None
        self.has_header = self._unread.startswith(b"RIFF")
        if self.has_header:
            self._read_header(fs, channels)
        elif _OTHER_HEADER.match(self._unread):
            raise InputError("standard input holds an audio file, not raw PCM; name the file")
        elif fs is None:
            raise InputError("raw PCM streams as: cisbwe - -o - --input_fs RATE")
        else:
            self.fs = fs
            self.channels = 1 if channels is None else channels

    def read(self, size: int) -> bytes:
        """Wait for `size` bytes. Python's `wave` module reads the header through this."""
        content = self._unread[:size]
        self._unread = self._unread[size:]
        return content + self._source.read(size - len(content))

    def blocks(self) -> Iterator[np.ndarray]:
        """Yield int16 (samples, channels) as soon as they arrive."""
        frame_bytes = _SAMPLE.itemsize * self.channels
        pending = b""
        for received in self._pieces():
            pending += received
            whole = len(pending) - len(pending) % frame_bytes
            yield np.frombuffer(pending[:whole], _SAMPLE).reshape(-1, self.channels)
            pending = pending[whole:]
        if pending:
            raise InputError("standard input ended in the middle of a sample")

    def _read_header(self, fs: int | None, channels: int | None) -> None:
        advice = "name the file, or convert it with: sox FILE -b 16 -e signed -t raw -"
        try:
            with wave.open(cast(io.BufferedReader, self), "rb") as header:
                found = header.getparams()
        except (wave.Error, EOFError, RuntimeError):
            raise InputError(f"standard input is not a WAV file of 16-bit PCM; {advice}") from None
        if found.sampwidth != _SAMPLE.itemsize:
            raise InputError(f"standard input is a {8 * found.sampwidth}-bit WAV file; {advice}")
        self.fs = found.framerate
        self.channels = found.nchannels
        if fs not in (None, self.fs) or channels not in (None, self.channels):
            raise InputError(
                f"standard input is a WAV file of {counted(self.channels, 'channel')} at "
                f"{self.fs} Hz; leave out --input_fs and --channels, which disagree with it"
            )
        stated_bytes = found.nframes * found.nchannels * found.sampwidth
        if 0 < stated_bytes < _UNKNOWN_LENGTH:
            self._stated_bytes = stated_bytes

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
        following = self._source.read(_SIGNATURE_BYTES)
        if following and not _TRAILING_CHUNK.match(following):
            raise InputError("standard input goes on past the length that its header gives")
        while self._source.read1(_LARGEST_READ):
            pass  # The program that feeds us would fail if we left its metadata unread.


def stream_pcm(extender: ConfiguredExtender, source: PcmInput) -> None:
    """Write the extended samples to standard output until standard input ends."""
    stream = extender.stream(source.fs, source.channels)
    limiter = Limiter(extender.fs, source.channels)
    if source.has_header:
        print(f"note: the output is raw 16-bit PCM at {extender.fs} Hz, not WAV", file=sys.stderr)

    fault = None
    try:
        for block in source.blocks():
            _emit(limiter.push(stream(block)))
    except InputError as error:
        fault = error  # All that arrived before it is still worth having.
    _emit(limiter.push(stream.flush().reshape(-1, source.channels), last=True))
    if limiter.loud_samples:
        print(
            f"note: the level was lowered briefly where {counted(limiter.loud_samples, 'sample')} "
            "would have clipped",
            file=sys.stderr,
        )
    if fault:
        raise fault


def _emit(block: np.ndarray) -> None:
    samples = (block * _FULL_SCALE).round().clip(-_FULL_SCALE, _FULL_SCALE - 1)
    sys.stdout.buffer.write(samples.astype(_SAMPLE).tobytes())
    sys.stdout.buffer.flush()
