"""Running a generator on a stream, so that the size of the blocks leaves no trace.

Blocks are (samples, channels), at the model's rate. Each runner returns as much output
as is final; with `last`, all the rest.
"""

import numpy as np

from espnet_cisbwe.inference.engine import Engine


class CausalRunner:
    """Carries the generator's state from block to block; nothing is computed twice."""

    def __init__(self, engine: Engine, cutoff: np.ndarray) -> None:
        self._engine, self._cutoff, self._state = engine, cutoff, None
        self._pending = np.zeros((len(cutoff), 0), "f4")
        self._to_skip = engine.facts.look_ahead

    def push(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        hop, look_ahead = self._engine.facts.hop, self._engine.facts.look_ahead
        held = self._pending.shape[1] + len(block)
        wanted = held + look_ahead if last else held // hop * hop
        flush = np.zeros((len(self._cutoff), look_ahead + -wanted % hop if last else 0), "f4")
        pending = np.concatenate([self._pending, block.T, flush], 1)
        wave, self._pending = np.split(pending, [pending.shape[1] // hop * hop], 1)
        if wave.size:
            wave, self._state = self._engine.step(wave, self._cutoff, self._state)
        skip, self._to_skip = self._to_skip, max(0, self._to_skip - wanted)
        return wave[:, skip:wanted].T


class OverlapRunner:
    """Gives each chunk all the context that the generator can see, and trims it off."""

    def __init__(self, engine: Engine, cutoff: np.ndarray) -> None:
        self._engine, self._cutoff = engine, cutoff
        self._pending = np.zeros((len(cutoff), 0), "f4")
        self._done = 0  # Samples at the start of `_pending` that are there only as context.

    def push(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        hop, context = self._engine.facts.hop, self._engine.facts.look_ahead
        wave = self._pending = np.concatenate([self._pending, block.T], 1)
        start, stop = self._done, wave.shape[1] if last else wave.shape[1] // hop * hop - context
        if stop <= start:
            return block[:0]
        self._done = min(stop, context)
        self._pending = wave[:, stop - self._done :]
        return self._engine.whole(wave, self._cutoff)[:, start:stop].T
