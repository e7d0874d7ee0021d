"""Keeping audio within full scale, without changing its level anywhere else."""

from collections.abc import Iterable, Iterator

import numpy as np

# A peak beyond full scale is brought down to -0.1 dB, where no meter shows it as clipped.
_CEILING = 10 ** (-0.1 / 20)
# The gain takes this long to fall before a peak, and to rise again. It is also the delay,
# which is small beside the 80 ms of the bundled model.
_RAMP_SECONDS = 0.002
# The gain stays down for one period of a very low voice (50 Hz), so that it does not flutter
# between the pulses of a loud vowel.
_HOLD_SECONDS = 0.02


class Limiter:
    """A look-ahead limiter, which lowers each channel's gain smoothly around its own peaks.

    Samples that are not within 22 ms of a peak come out exactly as they went in. The output
    is aligned with the input, and does not depend on how the input is cut into blocks.

    Attributes:
        loud_samples: How many of the samples so far were beyond full scale.
    """

    def __init__(self, fs: int, channels: int) -> None:
        self.loud_samples = 0
        self._ramp = max(1, round(_RAMP_SECONDS * fs))
        self._hold = round(_HOLD_SECONDS * fs)
        window = np.hanning(self._ramp + 3)[1:-1]  # Its end points are zeros.
        self._smoothing = window / window.sum()
        # A sample's gain depends on this many samples before it, and on `_ramp` after it.
        self._past = self._hold + self._ramp
        self._kept = np.zeros((self._past, channels), np.float32)

    def push(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        """Take (samples, channels), and return what is ready: all that is left, if `last`."""
        self.loud_samples += int(np.count_nonzero(np.abs(block) > 1))
        silence = np.zeros((self._ramp if last else 0, block.shape[1]), np.float32)
        wave = np.concatenate([self._kept, block, silence])
        ready = max(0, len(wave) - self._past - self._ramp)
        self._kept = wave[ready:].copy()

        output = wave[self._past : self._past + ready]
        if ready:
            for channel in np.flatnonzero((np.abs(wave) > 1).any(axis=0)):
                output[:, channel] *= self._gain(wave[:, channel])
        return output

    def run(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Limit a whole recording, given as blocks (samples, channels)."""
        for block in blocks:
            yield self.push(block)
        yield self.push(self._kept[:0], last=True)

    def _gain(self, wave: np.ndarray) -> np.ndarray:
        """Find the gain for each sample of (samples,) that has its past and its future there.

        Each peak's reduction is spread over a stretch around it, and then smoothed with a
        window short enough to leave the reduction whole at the peak itself.
        """
        size = np.abs(wave, dtype=np.float64)
        reduction = np.where(size > 1, 1 - _CEILING / np.maximum(size, 1), 0)
        spread = _sliding_maximum(reduction, self._hold + self._ramp + 1)
        return 1 - np.convolve(spread, self._smoothing, "valid")


def _sliding_maximum(values: np.ndarray, width: int) -> np.ndarray:
    """Find the maximum of every run of `width` values, by doubling the run's length."""
    covered = 1
    while covered < width:
        step = min(covered, width - covered)
        values = np.maximum(values[:-step], values[step:])
        covered += step
    return values
