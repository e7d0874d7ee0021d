"""Extending raw PCM from standard input to standard output, as it arrives."""

import sys

import numpy as np

from espnet_cisbwe.command.extension import ConfiguredExtender
from espnet_cisbwe.errors import InputError

_SAMPLE = np.dtype("<i2")
_FULL_SCALE = 32768
_LARGEST_READ = 1 << 16  # The capacity of a pipe on Linux, in bytes.


def stream_pcm(extender: ConfiguredExtender, fs: int, channels: int) -> None:
    """Extend 16-bit little-endian samples until standard input ends."""
    stream = extender.stream(fs, channels)
    frame_bytes = _SAMPLE.itemsize * channels
    loud_samples = 0
    pending = b""
    while received := sys.stdin.buffer.read1(_LARGEST_READ):  # type: ignore[union-attr]
        pending += received
        whole = len(pending) - len(pending) % frame_bytes
        block = np.frombuffer(pending[:whole], _SAMPLE).reshape(-1, channels)
        loud_samples += _emit(stream(block))
        pending = pending[whole:]
    loud_samples += _emit(stream.flush())
    if loud_samples:
        print(
            f"warning: {loud_samples} samples were clipped; lower the input's level",
            file=sys.stderr,
        )
    if pending:
        raise InputError("standard input ended in the middle of a sample")


def _emit(block: np.ndarray) -> int:
    samples = (block * _FULL_SCALE).round().clip(-_FULL_SCALE, _FULL_SCALE - 1)
    sys.stdout.buffer.write(samples.astype(_SAMPLE).tobytes())
    sys.stdout.buffer.flush()
    return int(np.count_nonzero(np.abs(block) > 1))
