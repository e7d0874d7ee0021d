"""Recordings that were joined end to end, as by `cat`, and are read one after another."""

from collections.abc import Iterator, Sequence

import numpy as np
import soxr

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio.base import Audio


class JoinedAudio(Audio):
    """Several recordings as one, at the highest of their rates.

    Where mono parts are joined to others, each mono part is copied to every channel.
    """

    def __init__(self, parts: Sequence[Audio]) -> None:
        self._parts = parts
        self.name = parts[0].name
        self.fs = max(part.fs for part in parts)
        self.channels = max(part.channels for part in parts)
        self.is_lossy = all(part.is_lossy for part in parts)
        for part in parts:
            if part.channels not in (1, self.channels):
                raise InputError(
                    f"{self.name} joins recordings of {part.channels} and {self.channels} "
                    "channels; split it"
                )
            if part.fs != self.fs:
                self._add_note(
                    f"{self.name} joins recordings at {part.fs} and {self.fs} Hz, and is read "
                    f"at {self.fs} Hz"
                )

    def _decode(self) -> Iterator[np.ndarray]:
        for part in self._parts:
            for block in self._at_our_rate(part):
                yield np.repeat(block, self.channels // part.channels, axis=1)
            for note in part.notes:
                self._add_note(note)

    def _at_our_rate(self, part: Audio) -> Iterator[np.ndarray]:
        if part.fs == self.fs:
            yield from part.blocks()
            return
        resampler = soxr.ResampleStream(part.fs, self.fs, part.channels)
        for block in part.blocks():
            yield resampler.resample_chunk(np.ascontiguousarray(block))
        yield resampler.resample_chunk(np.zeros((0, part.channels), np.float32), last=True)
