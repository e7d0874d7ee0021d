"""Resample, extend, resample: the path that every block of audio takes."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from espnet_cisbwe.dsp.resample import LiveResampler, RecordingResampler, resampled_length
from espnet_cisbwe.inference.chunking import CausalRunner, OverlapRunner
from espnet_cisbwe.inference.controls import Controls, Finding, Tally
from espnet_cisbwe.inference.engine import Engine
from espnet_cisbwe.inference.steps import Chain, Mixed, Queue, Step
from espnet_cisbwe.inference.stereo import LinkedPair

Resampler = type[LiveResampler | RecordingResampler]

# A remainder of up to this share of a chunk joins the last chunk, which saves a call.
_SHORT_REMAINDER = 0.25


def _generator_step(
    engine: Engine, controls: Controls, tallies: Sequence[Tally], is_pair: bool
) -> Step:
    """Return the step that extends these channels at the model's rate."""
    step: Step
    if engine.facts.causal:
        step = CausalRunner(engine, controls, tallies)
    else:
        step = OverlapRunner(engine, controls.cutoff)
    # A generator that follows the band applies the strength itself, apart from its denoising.
    if not engine.facts.follows and (controls.strength != 1).any():
        strength = controls.strength
        step = Mixed(step, len(tallies), lambda before, after: before + strength * (after - before))
    if is_pair and engine.facts.follows:
        step = LinkedPair(step, engine.facts.hop, controls.denoise[0])
    return step


class Pipeline:
    """Takes blocks (samples, channels) at `fs`, and gives the same duration at `output_fs`.

    Args:
        controls: A channel whose cut-off is NaN is only resampled.
        related: Whether the channels are of one recording, so that two make a stereo pair.
    """

    def __init__(
        self,
        engine: Engine,
        fs: int,
        output_fs: int,
        controls: Controls,
        resampler: Resampler = RecordingResampler,
        related: bool = True,
    ) -> None:
        self._engine = engine
        self._fs = fs
        self._output_fs = output_fs
        self._resampler = resampler
        limits = zip(controls.cutoff.tolist(), controls.full_band.tolist(), strict=True)
        self._tallies = [Tally(cutoff, full_band) for cutoff, full_band in limits]
        self._samples_taken = 0
        self._samples_given = 0

        # Each branch has the indices of its channels, its step, and its output so far.
        self._branches: list[tuple[np.ndarray, Step, Queue]] = []
        passed = np.flatnonzero(np.isnan(controls.cutoff))
        extended = np.flatnonzero(~np.isnan(controls.cutoff))
        if len(passed):
            self._add_branch(passed, resampler(fs, output_fs, len(passed)))
        if len(extended):
            is_pair = related and len(extended) == len(self._tallies) == 2
            tallies = [self._tallies[channel] for channel in extended]
            generator = _generator_step(engine, controls.of_channels(extended), tallies, is_pair)
            self._add_branch(extended, self._between_resamplers(generator, len(extended)))

    def push(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        """Take a block, and return as much output as is final. With `last`, return the rest."""
        for channels, step, ready in self._branches:
            ready.put(step.push(block[:, channels], last))
        self._samples_taken += len(block)
        due = resampled_length(self._samples_taken, self._fs, self._output_fs)
        count = due - self._samples_given
        if not last:
            count = min(count, *(len(ready) for _, _, ready in self._branches))
        self._samples_given += count

        output = np.empty((count, len(self._tallies)), "f4")
        for channels, _, ready in self._branches:
            output[:, channels] = ready.take(count)
        return output

    def run(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Pass a whole recording through, in chunks of the size that suits the engine."""
        channels = len(self._tallies)
        chunk = max(1, int(self._engine.chunk_seconds * self._fs / channels**0.5))
        pending = Queue(channels)
        for block in blocks:
            pending.put(block)
            while len(pending) > (1 + _SHORT_REMAINDER) * chunk:
                yield self.push(pending.take(chunk))
        yield self.push(pending.take(len(pending)), last=True)

    def findings(self) -> list[Finding]:
        """Describe each channel, as far as it has been processed."""
        return [tally.finding() for tally in self._tallies]

    def _add_branch(self, channels: np.ndarray, step: Step) -> None:
        self._branches.append((channels, step, Queue(len(channels))))

    def _between_resamplers(self, generator: Step, channels: int) -> Step:
        model_fs = self._engine.facts.fs
        to_model: Step
        if self._engine.facts.leaky:
            to_model = LiveResampler(self._fs, model_fs, channels, leaky=True)
        else:
            to_model = self._resampler(self._fs, model_fs, channels)
        from_model = self._resampler(model_fs, self._output_fs, channels)
        if self._fs != self._output_fs or self._fs == model_fs:
            return Chain(to_model, generator, from_model)
        # The input needs no resampling, so only the generator's change to it makes the trip.
        change = Mixed(generator, channels, lambda before, after: after - before)
        return Mixed(Chain(to_model, change, from_model), channels, np.add)
