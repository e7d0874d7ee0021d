"""Finding where a recording's content really ends, whatever its sampling rate says."""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from espnet_cisbwe.dsp.resample import PASSBAND
from espnet_cisbwe.dsp.spectrum import frame_size, power_spectra

LOWEST_CUTOFF = 900.0

# Kinds of edge: the ratio of frequencies across it; the fall in dB that speech never
# makes by itself; and the fall that is enough if only steady noise lies beyond.
_CLIFFS = (1.05, 30.0, 9.0), (1.15, 32.0, 8.0)
_SLOPES = (1.5, 40.0, 20.0), (2.0, 48.0, 28.0)
_STEADY_DB = 1.8  # RMS over mean magnitude; Gaussian noise gives 1.05 dB.


def find_cutoffs(blocks: Iterable[np.ndarray], fs: int, channels: int) -> np.ndarray:
    """For each channel of a recording, the frequency at which it is 6 dB down.

    Args:
        blocks: The recording in pieces (samples, channels) of any size.

    Returns:
        (channels,) in Hz. With no edge to be seen, the most that survives resampling.
    """
    size = frame_size(fs)
    magnitude, power = np.zeros((2, channels, size // 2 + 1))
    sounding = np.zeros(channels)
    pending = np.zeros((channels, 0), "f4")
    for block in blocks:
        pending = np.concatenate([pending, block.T], 1)
        if pending.shape[1] >= size:
            frames = power_spectra(pending, size, size)
            magnitude += np.sqrt(frames).sum(1)
            power += frames.sum(1)
            sounding += (frames[..., 1] > 0).sum(1)
            pending = pending[:, frames.shape[1] * size :]
    edges = [
        _lowest_edge(m / n, p / n, fs / size) if n >= 4 else fs / 2
        for m, p, n in zip(magnitude, power, sounding, strict=True)
    ]
    return np.minimum(np.maximum(edges, LOWEST_CUTOFF), PASSBAND * fs / 2)


def _running_median(values: np.ndarray, width: int) -> np.ndarray:
    windows = sliding_window_view(np.pad(values, width // 2, "edge"), width)
    return np.sort(windows)[:, width // 2]


def _lowest_edge(magnitude: np.ndarray, power: np.ndarray, spacing: float) -> float:
    """The first fall, in a mean spectrum, after which speech does not come back."""
    magnitude, power = magnitude[:-1], power[:-1]  # The last bin is real, and so restless.
    floor = magnitude.max() * 1e-7
    # A median keeps an edge where it is, and ignores whistles beyond it.
    level = _running_median(20 * np.log10(magnitude + floor), 11)
    unrest = _running_median(10 * np.log10((power + floor**2) / (magnitude + floor) ** 2), 15)
    bins = np.arange(len(level))

    def first_fall(ratio: float, certain: float, enough: float) -> int:
        """The lowest bin that stands this far above all from `ratio` times its frequency."""
        beyond = (bins * ratio).astype(int) + 4
        inside = (bins * spacing > 700) & (beyond < len(bins) - 3)
        loudest, most_restless = (
            np.maximum.accumulate(x[::-1])[::-1][beyond[inside]] for x in (level, unrest)
        )
        # A codec's noise moves with the speech, but near the top a small fall is enough anyway.
        falls = np.where(
            (most_restless < _STEADY_DB) | (bins[inside] > 0.8 * len(bins)),
            (level + unrest)[inside] - loudest - most_restless > enough,
            level[inside] - loudest > certain,
        )
        return int(bins[inside][falls].min(initial=2 * len(bins)))

    sharp, blunt = (first_fall(*kind) for kind in _CLIFFS)
    # The end of the spectrum is a cliff too, with the roll-off of a resampler before it.
    start = min(sharp, blunt, int(len(bins) / 1.12))
    # A cliff also looks like a gentler fall, but one that ends no sooner than the cliff.
    slope_end = min(int(kind[0] * first_fall(*kind)) + 4 for kind in (_CLIFFS[1], *_SLOPES))
    if slope_end < min(sharp, len(bins) / 1.12):
        # The corner is where the spectrum turns steeper than speech is by itself.
        near = bins[slope_end // 4 : slope_end]
        tilted = level[near] + 22 * np.log2(near)
        return spacing * near[tilted > tilted.max() - 7][-1]
    # Climb the cliff from its foot until the level is within 6 dB of what lies before.
    top = np.median(level[int(0.9 * start) : start + 1])
    foot = min(len(bins) - 1, int(1.15 * start) + 4)
    lowest = np.clip((top + level[foot]) / 2, top - 22, top - 5)
    for edge in range(foot, start, -1):
        before = level[int(0.9 * edge) - 1 : int(0.96 * edge)].mean()
        if level[edge] > max(before - 6, lowest):
            return (edge + 0.5) * spacing
    return start * spacing


def usable_bandwidth(wave: np.ndarray, fs: int) -> float:
    """How far up `wave` (samples,) can serve as a target: to its cut-off or, if they
    begin sooner, to the holes that a lossy codec leaves."""
    cutoff = float(find_cutoffs([wave[:, None]], fs, 1)[0])
    size = frame_size(fs)
    if len(wave) < 4 * size:
        return cutoff
    frames = power_spectra(wave, size, size)
    frames = frames[frames.sum(1) >= 1e-4 * frames.sum(1).max()]
    bands = 10 * np.log10(frames[:, :-1].reshape(len(frames), -1, 4).mean(2) + 1e-20)
    before = sliding_window_view(bands[:, :-1], 8, axis=1).mean(2)
    holed = (bands[:, 8:] < before - 25).mean(0) > 0.12
    lower_edges = np.arange(8, bands.shape[1]) * 4 * fs / size
    # Lower down, the valleys of clean speech are as deep as holes.
    return float(np.min(lower_edges[holed & (lower_edges > 9000)], initial=cutoff))
