"""Keeping a voice in its place between two channels.

A little separate noise in each channel would give each a different added band, and the
voice would seem to spread as it rises in frequency. So while one source rules both
channels, the generator is shown that source alone, scaled as each channel has it. Two
people on a channel each are left apart.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from espnet_cisbwe.dsp.resample import fit_length
from espnet_cisbwe.inference.steps import Queue, Step

# The channels are compared over this many hops, which is about a third of a second.
_RECENT_HOPS = 32
# Between these correlations, two channels go from being apart to being one source. The
# upper one is what separate noise 10 dB under the voice leaves.
_CORRELATION_APART = 0.75
_CORRELATION_TOGETHER = 0.9
# Channels whose treble differs by this much have lost different bands, so each needs its own
# extension. Treble is measured by differencing the samples so many times.
_TREBLE_MISMATCH_DB = (6, 12)
_TREBLE_ORDER = 4
_TINY = 1e-100


def _energies(hops: np.ndarray) -> np.ndarray:
    """Measure (hops, samples, 2), giving (hops, 5).

    The columns are the energy on the left and on the right, the sum of their product, and
    the energy of the treble on the left and on the right.
    """
    product = (hops[..., :1] * hops[..., 1:]).sum(1)
    treble = np.diff(hops, _TREBLE_ORDER, axis=1)
    return np.concatenate([np.square(hops).sum(1), product, np.square(treble).sum(1)], 1)


def _mixing_matrices(energies: np.ndarray) -> np.ndarray:
    """Turn recent `_energies` into what to multiply pairs of samples by, (hops, 2, 2)."""
    left, right, both, left_treble, right_treble = energies.T
    correlation = np.abs(both) / np.sqrt(left * right + _TINY)
    treble_mismatch = (left_treble * right + _TINY) / (right_treble * left + _TINY)
    together = np.interp(correlation, [_CORRELATION_APART, _CORRELATION_TOGETHER], [0, 1])
    together *= np.interp(np.abs(10 * np.log10(treble_mismatch)), _TREBLE_MISMATCH_DB, [1, 0])

    angle = np.arctan2(2 * both, left - right) / 2
    direction = np.stack([np.cos(angle), np.sin(angle)], 1)
    onto_source = direction[:, :, None] * direction[:, None]
    return np.eye(2) + together[:, None, None] * (onto_source - np.eye(2))


class LinkedPair:
    """Runs a generator on two channels, so that what it adds comes from where the voice is.

    Args:
        hop: The generator's hop. It waits for whole hops anyway, so this adds no delay.
        denoise: The share of the noise to remove. What the channels do not share is noise.
    """

    def __init__(self, generator: Step, hop: int, denoise: float) -> None:
        self._generator = generator
        self._hop = hop
        self._denoise = np.float32(denoise)
        self._pending = Queue(2)
        self._recent_energies = _energies(np.zeros((_RECENT_HOPS, hop, 2)))
        self._originals = Queue(2)
        self._shown = Queue(2)

    def push(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        self._pending.put(block)
        count = len(self._pending) if last else len(self._pending) // self._hop * self._hop
        original = self._pending.take(count)
        shown = self._source_alone(original)
        self._originals.put(original)
        self._shown.put(shown)

        output = self._generator.push(shown, last)
        original = self._originals.take(len(output))
        shown = self._shown.take(len(output))
        return original + (output - shown) - self._denoise * (original - shown)

    def _source_alone(self, block: np.ndarray) -> np.ndarray:
        hop_count = -(-len(block) // self._hop)
        hops = fit_length(block, hop_count * self._hop).reshape(hop_count, self._hop, 2)
        precise_hops = hops.astype(float)
        energies = np.concatenate([self._recent_energies, _energies(precise_hops)])
        self._recent_energies = energies[-_RECENT_HOPS:]
        # There is one for the hop before this block, and one for each of its own.
        matrices = _mixing_matrices(sliding_window_view(energies, _RECENT_HOPS, 0).sum(-1))

        # Each hop glides from the last mixture to its own, so that a change makes no click.
        at_start = precise_hops @ matrices[:-1]
        at_end = precise_hops @ matrices[1:]
        glide = np.arange(1, self._hop + 1)[:, None] / self._hop
        shown = at_start + glide * (at_end - at_start)
        return shown.reshape(-1, 2)[: len(block)].astype("f4")
