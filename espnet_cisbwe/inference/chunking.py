"""Running a generator on a stream, so that the size of the blocks leaves no trace.

Both runners are `Step`s at the model's rate.
"""

from collections.abc import Sequence

import numpy as np

from espnet_cisbwe.inference.controls import Controls, Tally
from espnet_cisbwe.inference.engine import Engine


class CausalRunner:
    """Carries the generator's state from block to block, so nothing is computed twice.

    Args:
        tallies: One for each channel, to which all that the generator hears is added.
    """

    def __init__(self, engine: Engine, controls: Controls, tallies: Sequence[Tally]) -> None:
        self._engine = engine
        self._controls = controls
        self._tallies = tallies
        self._state = None
        self._pending = np.zeros((len(tallies), 0), "f4")
        # The generator's output is late by this much, which is dropped from its start.
        self._to_skip = engine.facts.look_ahead

    def push(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        hop = self._engine.facts.hop
        pending = np.concatenate([self._pending, block.T], 1)
        wanted = pending.shape[1] // hop * hop
        if last:
            # Zeros push the end of the recording through the generator's look-ahead.
            wanted = pending.shape[1] + self._engine.facts.look_ahead
            zeros = self._engine.facts.look_ahead + -wanted % hop
            pending = np.pad(pending, ((0, 0), (0, zeros)))
        whole_hops = pending.shape[1] // hop * hop
        self._pending = pending[:, whole_hops:]
        if not whole_hops:
            return block[:0]

        stepped = self._engine.step(pending[:, :whole_hops], self._controls, self._state)
        self._state = stepped.state
        if stepped.heard is not None:
            for tally, heard in zip(self._tallies, stepped.heard, strict=True):
                tally.add(heard)
        output = stepped.wave[:, self._to_skip : wanted].T
        self._to_skip = max(0, self._to_skip - wanted)
        return output


class OverlapRunner:
    """Gives each chunk all the context that the generator can see, and trims it off."""

    def __init__(self, engine: Engine, cutoff: np.ndarray) -> None:
        self._engine = engine
        self._cutoff = cutoff
        self._pending = np.zeros((len(cutoff), 0), "f4")
        # So many samples at the start of `_pending` are there only as context.
        self._done = 0

    def push(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        hop = self._engine.facts.hop
        context = self._engine.facts.look_ahead
        wave = np.concatenate([self._pending, block.T], 1)
        start = self._done
        stop = wave.shape[1] if last else wave.shape[1] // hop * hop - context
        if stop <= start:
            self._pending = wave
            return block[:0]
        self._done = min(stop, context)
        self._pending = wave[:, stop - self._done :]
        return self._engine.whole(wave, self._cutoff)[:, start:stop].T
