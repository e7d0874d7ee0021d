"""Measuring where a whole recording's content ends, whatever its sampling rate says.

This serves the models that cannot follow the band by themselves, and stage 2. Its
thresholds were chosen by trial, on speech cut off by known filters, resamplers and codecs.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from espnet_cisbwe.dsp.resample import PASSBAND
from espnet_cisbwe.dsp.spectrum import frame_size, power_spectra

LOWEST_CUTOFF = 900.0
# Audio that reaches this far in Hz, or this share of the output's band, has nothing missing.
FULL_BAND_HZ = 17000.0
FULL_SHARE = 0.9


class _Fall(NamedTuple):
    """A kind of edge in a spectrum.

    Attributes:
        ratio: The frequency at its foot over that at its top.
        certain_db: A fall across it that speech never makes by itself.
        enough_db: A smaller fall, which is enough if only steady noise lies beyond.
    """

    ratio: float
    certain_db: float
    enough_db: float


_SHARP_CLIFF = _Fall(1.05, 30.0, 9.0)
_BLUNT_CLIFF = _Fall(1.15, 32.0, 8.0)
_SLOPES = (_BLUNT_CLIFF, _Fall(1.5, 40.0, 20.0), _Fall(2.0, 48.0, 28.0))

_FEWEST_FRAMES = 4
# The window's own leakage spreads an edge over this many bins.
_LEAKAGE_BINS = 4
# Medians over this many bins keep an edge where it is, and ignore whistles beyond it.
_LEVEL_MEDIAN_BINS = 11
_UNREST_MEDIAN_BINS = 15
# A bin's unrest is its RMS over its mean magnitude. Gaussian noise gives 1.05 dB.
_STEADY_DB = 1.8
# Below this, the first formant makes falls of its own.
_LOWEST_FALL_HZ = 700
# Above this share of the spectrum, a small fall is enough even if a codec's noise moves.
_NEAR_THE_TOP = 0.8
# A resampler's roll-off takes up about this ratio at the end of the spectrum.
_ROLL_OFF_RATIO = 1.12
# Speech by itself falls no faster than this, in dB an octave. A slope's corner is the
# last bin within so many dB of that line.
_STEEPEST_SPEECH_DB = 22
_CORNER_DB = 7
# A cut-off lies this far under what comes before it, and within this range under the top.
_CUTOFF_DB = 6
_CLIFF_DEPTH_DB = (5, 22)

# A codec's hole is a band of a few bins that lies this far under the bands before it.
_HOLE_BAND_BINS = 4
_BANDS_BEFORE_A_HOLE = 8
_HOLE_DB = 25
# A band is spoilt if it is a hole in this share of the frames within 40 dB of the loudest.
_HOLED_SHARE = 0.12
_QUIETEST_FRAME = 1e-4
# Lower down, the valleys of clean speech are as deep as holes.
_LOWEST_HOLE_HZ = 9000


def find_cutoffs(blocks: Iterable[np.ndarray], fs: int, channels: int) -> np.ndarray:
    """Find, for each channel of a recording, the frequency at which it is 6 dB down.

    Args:
        blocks: The recording in pieces (samples, channels) of any size.

    Returns:
        (channels,) in Hz. With no edge to be seen, it is the most that survives resampling.
    """
    size = frame_size(fs)
    magnitude = np.zeros((channels, size // 2 + 1))
    power = np.zeros((channels, size // 2 + 1))
    sounding_frames = np.zeros(channels)
    pending = np.zeros((channels, 0), "f4")
    for block in blocks:
        pending = np.concatenate([pending, block.T], 1)
        if pending.shape[1] >= size:
            frames = power_spectra(pending, size, size)
            magnitude += np.sqrt(frames).sum(1)
            power += frames.sum(1)
            sounding_frames += (frames[..., 1] > 0).sum(1)
            pending = pending[:, frames.shape[1] * size :]

    cutoffs = np.full(channels, fs / 2)
    for channel, count in enumerate(sounding_frames):
        if count >= _FEWEST_FRAMES:
            spectrum = _MeanSpectrum(magnitude[channel] / count, power[channel] / count, fs / size)
            cutoffs[channel] = spectrum.lowest_edge()
    return np.minimum(np.maximum(cutoffs, LOWEST_CUTOFF), PASSBAND * fs / 2)


def _running_median(values: np.ndarray, width: int) -> np.ndarray:
    windows = sliding_window_view(np.pad(values, width // 2, "edge"), width)
    return np.sort(windows)[:, width // 2]


def _most_from_here_up(values: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(values[::-1])[::-1]


class _MeanSpectrum:
    """The long-term spectrum of one channel.

    Args:
        magnitude: The mean over frames, (bins,).
        power: Likewise.
        spacing: The distance between bins in Hz.
    """

    def __init__(self, magnitude: np.ndarray, power: np.ndarray, spacing: float) -> None:
        # The last bin is real, which makes it seem restless.
        floor = magnitude[:-1].max() * 1e-7
        magnitude = magnitude[:-1] + floor
        power = power[:-1] + floor**2
        self.level = _running_median(20 * np.log10(magnitude), _LEVEL_MEDIAN_BINS)
        self.unrest = _running_median(10 * np.log10(power / magnitude**2), _UNREST_MEDIAN_BINS)
        self.spacing = spacing
        self.size = len(self.level)

    def lowest_edge(self) -> float:
        """Return the frequency of the first fall after which speech does not come back."""
        # The end of the spectrum counts as a cliff too.
        roll_off = self.size / _ROLL_OFF_RATIO
        sharp_cliff = self._first_fall(_SHARP_CLIFF)
        # A cliff also looks like a gentler fall, but like one that ends no sooner than it.
        slope_end = min(int(kind.ratio * self._first_fall(kind)) for kind in _SLOPES)
        slope_end += _LEAKAGE_BINS
        if slope_end < min(sharp_cliff, roll_off):
            return self._corner_of_slope(slope_end)
        return self._edge_of_cliff(min(sharp_cliff, self._first_fall(_BLUNT_CLIFF), int(roll_off)))

    def _first_fall(self, kind: _Fall) -> int:
        """Return the lowest bin at the top of such a fall, or a number past the last bin."""
        tops = np.arange(self.size)
        feet = (tops * kind.ratio).astype(int) + _LEAKAGE_BINS
        possible = (tops * self.spacing > _LOWEST_FALL_HZ) & (feet <= self.size - _LEAKAGE_BINS)
        tops = tops[possible]
        feet = feet[possible]

        unrest_beyond = _most_from_here_up(self.unrest)[feet]
        fall = self.level[tops] - _most_from_here_up(self.level)[feet]
        rms_fall = fall + self.unrest[tops] - unrest_beyond
        lenient = (unrest_beyond < _STEADY_DB) | (tops > _NEAR_THE_TOP * self.size)
        falls = np.where(lenient, rms_fall > kind.enough_db, fall > kind.certain_db)
        return int(tops[falls].min(initial=2 * self.size))

    def _corner_of_slope(self, end: int) -> float:
        """Return where, in the two octaves below `end`, the spectrum turns steeper than speech."""
        near = np.arange(end // 4, end)
        tilted = self.level[near] + _STEEPEST_SPEECH_DB * np.log2(near)
        return self.spacing * near[tilted > tilted.max() - _CORNER_DB][-1]

    def _edge_of_cliff(self, start: int) -> float:
        """Climb the cliff that begins at bin `start` from its foot, until it is 6 dB down."""
        top = np.median(self.level[int(0.9 * start) : start + 1])
        foot = min(self.size - 1, int(_BLUNT_CLIFF.ratio * start) + _LEAKAGE_BINS)
        halfway = (top + self.level[foot]) / 2
        lowest = np.clip(halfway, top - _CLIFF_DEPTH_DB[1], top - _CLIFF_DEPTH_DB[0])
        for edge in range(foot, start, -1):
            just_before = self.level[int(0.9 * edge) - 1 : int(0.96 * edge)].mean()
            if self.level[edge] > max(just_before - _CUTOFF_DB, lowest):
                return (edge + 0.5) * self.spacing
        return start * self.spacing


def usable_bandwidth(wave: np.ndarray, fs: int) -> float:
    """Return how far up, in Hz, `wave` (samples,) can serve as a target.

    That is its cut-off or, if they begin sooner, the holes that a lossy codec leaves.
    """
    cutoff = float(find_cutoffs([wave[:, None]], fs, 1)[0])
    size = frame_size(fs)
    if len(wave) < _FEWEST_FRAMES * size:
        return cutoff
    frames = power_spectra(wave, size, size)
    frames = frames[frames.sum(1) >= _QUIETEST_FRAME * frames.sum(1).max()]
    band_power = frames[:, :-1].reshape(len(frames), -1, _HOLE_BAND_BINS).mean(2)
    levels = 10 * np.log10(band_power + 1e-20)

    before = sliding_window_view(levels[:, :-1], _BANDS_BEFORE_A_HOLE, axis=1).mean(2)
    is_hole = levels[:, _BANDS_BEFORE_A_HOLE:] < before - _HOLE_DB
    lower_edges = np.arange(_BANDS_BEFORE_A_HOLE, levels.shape[1]) * _HOLE_BAND_BINS * fs / size
    spoilt = (is_hole.mean(0) > _HOLED_SHARE) & (lower_edges > _LOWEST_HOLE_HZ)
    return float(np.min(lower_edges[spoilt], initial=cutoff))
