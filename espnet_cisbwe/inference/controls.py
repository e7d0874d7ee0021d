"""What a generator is told about each channel, and what it reports back."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from espnet_cisbwe.dsp.bandwidth import LOWEST_CUTOFF

# The cut-off that asks a model to find the band by itself.
FOLLOW = 0.0

# Cut-offs are tallied in steps of half a percent.
_TALLY_CUTOFFS = np.geomspace(LOWEST_CUTOFF, 24000, 660)
# A listener may doubt for a moment, so less of the speech than this does not count as narrow.
_LEAST_NARROW_SHARE = 0.02
_TINY_POWER = 1e-30


class Controls(NamedTuple):
    """The settings of a generator. Each is float32 of shape (channels,).

    A generator that does not follow the band uses only `cutoff`.

    Attributes:
        cutoff: In Hz; FOLLOW; or NaN for a channel that the generator need not see.
        highest_cutoff: The most that the input's sampling rate can hold, in Hz.
        full_band: A frame whose band reaches this far, in Hz, has nothing missing.
        denoise: The share of the noise's amplitude to remove, from 0 to 1.
        strength: A factor on the amplitude of the added band.
    """

    cutoff: np.ndarray
    highest_cutoff: np.ndarray
    full_band: np.ndarray
    denoise: np.ndarray
    strength: np.ndarray

    def of_channels(self, channels: np.ndarray) -> "Controls":
        """Return the settings of the channels with these indices."""
        return Controls(*(values[channels] for values in self))


def join_controls(parts: Sequence[Controls]) -> Controls:
    """Return the settings of several recordings that are run as channels of one."""
    return Controls(*map(np.concatenate, zip(*parts, strict=True)))


class Finding(NamedTuple):
    """What one channel turned out to hold.

    Attributes:
        cutoff: The typical cut-off of its narrowband speech in Hz, or None if it had none.
        narrow_share: How much of its speech was narrowband, from 0 to 1.
        snr: How far its speech stood above its noise in dB, or None if that is not known.
    """

    cutoff: float | None
    narrow_share: float
    snr: float | None


class Tally:
    """Sums up what a generator hears in one channel, in memory that does not grow.

    Args:
        cutoff: The channel's setting, which stands if the generator reports nothing.
        full_band: As in `Controls`.
    """

    def __init__(self, cutoff: float, full_band: float) -> None:
        self._cutoff = cutoff
        self._full_band = full_band
        self._narrow_weights = np.zeros(len(_TALLY_CUTOFFS))
        self._total_weight = 0.0
        self._speech_power = 0.0
        self._noise_power = 0.0

    def add(self, heard: np.ndarray) -> None:
        """Count frames (frames, 3) of cut-off, speech power and noise power."""
        cutoffs, speech_power, noise_power = heard.T
        # Frames count by their amplitude, so that pauses have no say.
        weights = np.sqrt(speech_power)
        steps = np.searchsorted(_TALLY_CUTOFFS[:-1], cutoffs)
        narrow_weights = weights * (cutoffs < self._full_band)
        self._narrow_weights += np.bincount(steps, narrow_weights, len(_TALLY_CUTOFFS))
        self._total_weight += float(weights.sum())
        self._speech_power += float(speech_power.sum())
        self._noise_power += float(noise_power.sum())

    def finding(self) -> Finding:
        """Describe all that has been counted."""
        snr = None
        if self._speech_power > 0:
            snr = float(10 * np.log10(self._speech_power / (self._noise_power + _TINY_POWER)))
        if self._cutoff != FOLLOW:
            is_narrow = self._cutoff < self._full_band
            return Finding(self._cutoff if is_narrow else None, float(is_narrow), snr)

        cumulative = self._narrow_weights.cumsum()
        if cumulative[-1] <= _LEAST_NARROW_SHARE * self._total_weight:
            return Finding(None, 0.0, snr)
        median = _TALLY_CUTOFFS[np.searchsorted(cumulative, cumulative[-1] / 2)]
        return Finding(float(median), float(cumulative[-1] / self._total_weight), snr)
