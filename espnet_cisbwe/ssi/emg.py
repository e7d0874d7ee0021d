"""Turns raw EMG, the voltage of the face's muscles, into the network's input."""

from dataclasses import dataclass

import numpy as np
import scipy  # Its parts load on first use, which most stages never come to.

from espnet_cisbwe.dsp.resample import fit_length, resample
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.wording import counted

# The encoders halve the rate three times, so each mel frame takes eight EMG samples.
SAMPLES_PER_FRAME = 8

# The filters are those of Gaddy's silent speech code.
_NOTCHES = 7
_NOTCH_QUALITY = 30
_HIGH_PASS_ORDER = 3

_SHORTEST_SECONDS = 0.1
# The hum at each end of a recording is estimated from this much of it.
_HUM_SECONDS = 0.5
# Electrodes and effort change the level a few times over. Only another unit, such as
# millivolts for microvolts, changes it by more than this factor.
_LEVEL_RANGE = 100


def filter_design() -> dict[str, float]:
    """Return the constants that shape prepared EMG besides `emg_conf`. They name a dump."""
    return {
        "harmonics": _NOTCHES,
        "notch_quality": _NOTCH_QUALITY,
        "high_pass_order": _HIGH_PASS_ORDER,
        "hum_seconds": _HUM_SECONDS,
        "samples_per_frame": SAMPLES_PER_FRAME,
    }


def level(prepared: np.ndarray) -> float:
    """Return the median of the channels' standard deviations, for (samples, channels)."""
    return float(np.median(prepared.std(0)))


def unit_problem(found: float, usual: float) -> str | None:
    """Return the end of an error message if the level `found` suggests another unit."""
    if usual / _LEVEL_RANGE <= found <= usual * _LEVEL_RANGE:
        return None
    return f"has a level of {found:.2g}, where {usual:.2g} is usual; is it in the same unit?"


@dataclass(frozen=True)
class EmgPreparation:
    """The settings of `emg_conf`. Calling it filters and resamples a recording.

    Attributes:
        fs: The sampling rate of the raw EMG.
        channels: The number of electrode channels.
        mains: The frequency of the mains supply, 50 or 60 Hz. Its hum is removed, with six
            overtones. None leaves the hum in.
        high_pass: Drift below this frequency, in Hz, is removed.
    """

    fs: float = 2048
    channels: int = 8
    mains: float | None = 50
    high_pass: float = 2.0

    def check(self, emg: np.ndarray, name: str) -> None:
        """Raise an `InputError` about `name` unless `emg` is a usable (samples, channels)."""
        if emg.ndim != 2 or emg.dtype.kind not in "fiu":
            raise InputError(f"{name} is {emg.dtype} of shape {emg.shape}, not (samples, channels)")
        if emg.shape[1] != self.channels:
            if emg.shape[0] == self.channels:
                raise InputError(f"{name} is transposed: {emg.shape} is not (samples, channels)")
            raise InputError(f"{name} has {counted(emg.shape[1], 'channel')}, not {self.channels}")
        if len(emg) < _SHORTEST_SECONDS * self.fs:
            raise InputError(f"{name} is shorter than {_SHORTEST_SECONDS} s")

        # The extremes show both faults, and need no copy of a long recording.
        lowest = emg.min(0)
        highest = emg.max(0)
        not_finite = ~np.isfinite(lowest) | ~np.isfinite(highest)
        if not_finite.any():
            channel = not_finite.argmax() + 1
            raise InputError(f"channel {channel} of {name} holds NaN or infinite values")
        flat = lowest == highest
        if flat.any():
            raise InputError(f"channel {flat.argmax() + 1} of {name} is flat")

    def __call__(self, emg: np.ndarray, frames: int, frame_rate: float) -> np.ndarray:
        """Remove hum and drift without delaying the signal, and resample it.

        Args:
            emg: Raw EMG at `fs`, (samples, channels).
            frames: The mel frames that the result is to last.
            frame_rate: Mel frames in a second.

        Returns:
            float32 (SAMPLES_PER_FRAME * frames, channels).
        """
        # The filters settle within a margin of one second on each side.
        margin = int(self.fs)
        padded = self._pad(emg.astype(np.float64), margin)
        filtered = scipy.signal.sosfiltfilt(self._filter_sections(), padded, axis=0, padlen=0)
        filtered = filtered[margin:-margin].astype(np.float32)
        resampled = resample(filtered, self.fs, SAMPLES_PER_FRAME * frame_rate)
        return fit_length(resampled, SAMPLES_PER_FRAME * frames)

    def _hum_frequencies(self) -> list[float]:
        if not self.mains:
            return []
        harmonics = [self.mains * number for number in range(1, _NOTCHES + 1)]
        return [frequency for frequency in harmonics if frequency < self.fs / 2]

    def _filter_sections(self) -> list[np.ndarray]:
        """Return the notches and the high-pass filter as SciPy's second-order sections."""
        notches = [
            np.concatenate(scipy.signal.iirnotch(frequency, _NOTCH_QUALITY, self.fs))
            for frequency in self._hum_frequencies()
        ]
        high_pass = scipy.signal.butter(
            _HIGH_PASS_ORDER, self.high_pass, "highpass", fs=self.fs, output="sos"
        )
        return [*notches, *high_pass]

    def _pad(self, emg: np.ndarray, margin: int) -> np.ndarray:
        """Add `margin` samples to each end of (samples, channels)."""
        before = self._lead_in(emg, margin)
        after = self._lead_in(emg[::-1], margin)[::-1]
        return np.concatenate([before, emg, after])

    def _lead_in(self, emg: np.ndarray, margin: int) -> np.ndarray:
        """Make up the `margin` samples that could have come before (samples, channels).

        The signal is mirrored, but its hum is fitted with sinusoids and carried on in phase,
        because a mirrored hum would set the notches ringing.
        """
        opening = emg[: int(_HUM_SECONDS * self.fs)]
        times = np.arange(-margin, len(opening))
        angles = 2 * np.pi * np.outer(times, self._hum_frequencies()) / self.fs
        basis = np.hstack([np.cos(angles), np.sin(angles), np.ones((len(times), 1))])
        amplitudes = np.linalg.lstsq(basis[margin:], opening)[0]
        hum = basis @ amplitudes
        mirrored = np.pad(opening - hum[margin:], ((margin, 0), (0, 0)), "reflect")
        return (hum + mirrored)[:margin]
