"""The interface of every recording, and the recording that is an array in memory."""

import tempfile
import weakref
from collections.abc import Iterator
from functools import cached_property
from typing import IO

import numpy as np

from espnet_cisbwe.errors import InputError

# Large enough to hide the cost of a Python call, and 256 kB a channel.
BLOCK_SAMPLES = 1 << 16


class Audio:
    """A recording that can be read more than once. Subclasses implement `_decode`.

    Channels come in the order of a WAV file: for 5.1, that is front left, front right,
    centre, low frequencies, back left and back right.

    Attributes:
        name: What messages call the recording.
        fs: Its sampling rate in Hz.
        channels: Its number of channels.
        is_lossy: Whether it is known to have been through a codec such as MP3 or Opus.
        origin: When it begins on the clock that it shares with its file's other tracks, in seconds.
        notes: Sentences that the user should be told, such as that a track was left unread.
            Print them after reading the recording, since reading may add to them.
    """

    name: str
    fs: int
    channels: int
    is_lossy = False
    origin = 0.0
    notes: tuple[str, ...] = ()

    def _decode(self) -> Iterator[np.ndarray]:
        """Yield the recording from its start, as float32 (samples, channels)."""
        raise NotImplementedError

    @cached_property
    def samples(self) -> int:
        """The length of each channel. If the file does not state it, it is decoded to count."""
        return sum(len(block) for block in self.blocks())

    def blocks(self) -> Iterator[np.ndarray]:
        """Yield the whole recording in float32 blocks of shape (samples, channels)."""
        count = 0
        for block in self._decode():
            self._check_finite(block)
            count += len(block)
            if len(block):
                yield block
        if count == 0:
            raise InputError(f"{self.name} holds no samples")
        self.samples = count

    def mono(self) -> np.ndarray:
        """Return the whole recording with its channels averaged, as (samples,)."""
        return np.concatenate([block.mean(axis=1) for block in self.blocks()])

    def segment(self, start: int, stop: int | None = None) -> np.ndarray:
        """Read a part of the recording without holding the rest in memory.

        Keep the recording open between segments: a compressed file is decoded only once.

        Args:
            start: The first sample.
            stop: The sample after the last one, or None for the end of the recording.

        Returns:
            Float32 (samples, channels). It is shorter than asked, or empty, where the
            recording ends before `stop`.
        """
        copy = self._decoded_copy
        stop = self.samples if stop is None else min(stop, self.samples)
        segment = np.empty((max(0, stop - start), self.channels), np.float32)
        if len(segment):
            copy.seek(start * segment[0].nbytes)
            copy.readinto(segment)  # type: ignore[attr-defined]
        return segment

    @cached_property
    def _decoded_copy(self) -> IO[bytes]:
        """All the samples in a temporary file, since few codecs can seek to an exact sample."""
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        for block in self.blocks():
            file.write(block.tobytes())
        return file

    def _check_finite(self, block: np.ndarray) -> None:
        if not np.isfinite(block).all():
            raise InputError(f"{self.name} holds NaN or infinite samples")

    def _add_note(self, note: str) -> None:
        if note not in self.notes:
            self.notes += (note,)


class ArrayAudio(Audio):
    """Samples in memory.

    Args:
        array: (samples,) or (samples, channels). Integers are taken as full-scale PCM.
        fs: The sampling rate in Hz.
        name: What messages call the recording.
    """

    def __init__(self, array: np.ndarray, fs: int, name: str = "the audio") -> None:
        known_type = array.dtype.kind == "f" or array.dtype in (np.int16, np.int32)
        if array.ndim not in (1, 2) or not known_type:
            raise InputError(
                f"{name} is {array.dtype} of shape {array.shape}; expected float, int16 or "
                "int32 samples of shape (samples,) or (samples, channels)"
            )
        self._array = array[:, None] if array.ndim == 1 else array
        self.name = name
        self.fs = fs
        self.samples = self._array.shape[0]
        self.channels = self._array.shape[1]

    def _decode(self) -> Iterator[np.ndarray]:
        dtype = self._array.dtype
        full_scale = -np.iinfo(dtype).min if dtype.kind == "i" else 1
        for start in range(0, self.samples, BLOCK_SAMPLES):
            block = self._array[start : start + BLOCK_SAMPLES]
            yield block.astype(np.float32) / np.float32(full_scale)
