"""Resample, extend, resample: the path that every block of audio takes."""

from collections.abc import Iterable, Iterator

import numpy as np

from espnet_cisbwe.dsp.resample import (
    LiveResampler,
    RecordingResampler,
    fit_length,
    resampled_length,
)
from espnet_cisbwe.inference.chunking import CausalRunner, OverlapRunner
from espnet_cisbwe.inference.engine import Engine


class _Branch:
    """Some channels, through the generator if they have `cutoffs` and past it if not."""

    def __init__(
        self,
        engine: Engine,
        rates: tuple[int, int],
        channels: np.ndarray,
        cutoffs: np.ndarray | None,
        resampler: type[LiveResampler | RecordingResampler],
    ) -> None:
        self.channels, count = channels, len(channels)
        self._steps: list = [resampler(*rates, count)]
        if cutoffs is not None:
            runner = CausalRunner if engine.facts.causal else OverlapRunner
            self._steps = [
                resampler(rates[0], engine.facts.fs, count),
                runner(engine, cutoffs.astype("f4")),
                resampler(engine.facts.fs, rates[1], count),
            ]
        self.ready = np.zeros((0, count), "f4")

    def push(self, block: np.ndarray, last: bool) -> None:
        block = block[:, self.channels]
        for step in self._steps:
            block = step.push(block, last)
        self.ready = np.concatenate([self.ready, block]) if len(self.ready) else block


class Pipeline:
    """Blocks (samples, channels) at `fs` in; in all, the same duration at `output_fs` out.

    Args:
        cutoffs: In Hz for each channel; NaN for one that is only to be resampled.
    """

    def __init__(
        self,
        engine: Engine,
        fs: int,
        output_fs: int,
        cutoffs: np.ndarray,
        resampler: type[LiveResampler | RecordingResampler] = RecordingResampler,
    ) -> None:
        self._rates, self._channels = (fs, output_fs), len(cutoffs)
        kept = np.isnan(cutoffs)
        self._branches = [
            _Branch(engine, self._rates, np.flatnonzero(chosen), values, resampler)
            for chosen, values in ((~kept, cutoffs[~kept]), (kept, None))
            if chosen.any()
        ]
        self._taken = self._given = 0

    def push(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        for branch in self._branches:
            branch.push(block, last)
        self._taken += len(block)
        count = resampled_length(self._taken, *self._rates) - self._given
        if not last:
            count = min(count, *(len(branch.ready) for branch in self._branches))
        self._given += count
        output = np.empty((count, self._channels), "f4")
        for branch in self._branches:
            output[:, branch.channels] = fit_length(branch.ready, count)
            branch.ready = branch.ready[count:]
        return output

    def run(self, blocks: Iterable[np.ndarray], chunk: int) -> Iterator[np.ndarray]:
        """All of a recording, `chunk` input samples at a time."""
        pending = np.zeros((0, self._channels), "f4")
        for block in blocks:
            pending = np.concatenate([pending, block])
            # A short remainder joins the last chunk, and saves a call.
            while len(pending) > 1.25 * chunk:
                yield self.push(pending[:chunk])
                pending = pending[chunk:]
        yield self.push(pending, last=True)
