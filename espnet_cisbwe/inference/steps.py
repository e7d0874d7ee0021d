"""The steps that blocks of audio pass through, and ways to combine them."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from espnet_cisbwe.dsp.resample import fit_length


class Step(Protocol):
    """Something that transforms a stream, such as a resampler or a generator."""

    def push(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        """Take a block (samples, channels), and return as much output as is final.

        With `last`, return all the rest. The outputs, joined, are in time with the inputs.
        """


class Queue:
    """Holds samples until the step that they are waiting for has caught up."""

    def __init__(self, channels: int) -> None:
        self._samples = np.zeros((0, channels), "f4")

    def __len__(self) -> int:
        return len(self._samples)

    def put(self, block: np.ndarray) -> None:
        self._samples = np.concatenate([self._samples, block]) if len(self) else block

    def take(self, count: int) -> np.ndarray:
        """Remove the oldest `count` samples. Zeros make up for any that are missing."""
        taken = self._samples[:count]
        self._samples = self._samples[count:]
        return taken if len(taken) == count else fit_length(taken, count)


class Chain:
    """Steps, one after the other."""

    def __init__(self, *steps: Step) -> None:
        self._steps = steps

    def push(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        for step in self._steps:
            block = step.push(block, last)
        return block


class Mixed:
    """A step whose output is combined with its own input, as `mix(before, after)`."""

    def __init__(
        self, step: Step, channels: int, mix: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> None:
        self._step = step
        self._mix = mix
        self._inputs = Queue(channels)

    def push(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        self._inputs.put(block)
        after = self._step.push(block, last)
        return self._mix(self._inputs.take(len(after)), after)
