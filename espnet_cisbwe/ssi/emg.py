"""From raw EMG to the network's input."""

from dataclasses import dataclass

import numpy as np
import scipy  # Its parts load on first use, which most stages never come to.

from espnet_cisbwe.dsp.resample import fit_length, resample
from espnet_cisbwe.errors import InputError

SAMPLES_PER_FRAME = 8
_SHORTEST_SECONDS = 0.1
_HUM_SECONDS = 0.5
# Electrodes and effort change the level several times; only a change of unit, this much.
_LEVEL_RANGE = 100


def level(prepared: np.ndarray) -> float:
    """The median channel's deviation, of (samples, channels)."""
    return float(np.median(prepared.std(0)))


def unit_problem(found: float, usual: float) -> str | None:
    if usual / _LEVEL_RANGE <= found <= usual * _LEVEL_RANGE:
        return None
    return f"has a level of {found:.2g}, where {usual:.2g} is usual; is it in the same unit?"


@dataclass(frozen=True)
class EmgPreparation:
    """`emg_conf`.

    Attributes:
        mains: 50 or 60 Hz; its first seven harmonics are notched. None for no notches.
        high_pass: In Hz.
    """

    fs: float = 2048
    channels: int = 8
    mains: float | None = 50
    high_pass: float = 2.0

    def check(self, emg: np.ndarray, name: str) -> None:
        if emg.ndim != 2 or emg.dtype.kind not in "fiu":
            raise InputError(f"{name} is {emg.dtype} of shape {emg.shape}, not (samples, channels)")
        if emg.shape[1] != self.channels:
            if emg.shape[0] == self.channels:
                raise InputError(f"{name} is transposed: {emg.shape} is not (samples, channels)")
            raise InputError(f"{name} has {emg.shape[1]} channels, not {self.channels}")
        if len(emg) < _SHORTEST_SECONDS * self.fs:
            raise InputError(f"{name} is shorter than {_SHORTEST_SECONDS} s")
        lowest, highest = emg.min(0), emg.max(0)
        for faulty, fault in (
            (~np.isfinite(lowest) | ~np.isfinite(highest), "holds NaN or infinite values"),
            (lowest == highest, "is flat"),
        ):
            if faulty.any():
                raise InputError(f"channel {faulty.argmax() + 1} of {name} {fault}")

    def __call__(self, emg: np.ndarray, frames: int, frame_rate: float) -> np.ndarray:
        """Filter and resample (samples, channels) to (SAMPLES_PER_FRAME * frames, channels)."""
        hum = (
            [self.mains * k for k in range(1, 8) if self.mains * k < self.fs / 2]
            if self.mains
            else []
        )
        sections = [np.concatenate(scipy.signal.iirnotch(f, 30, self.fs)) for f in hum]
        sections += list(
            scipy.signal.butter(3, self.high_pass, "highpass", fs=self.fs, output="sos")
        )
        margin = int(self.fs)
        padded = self._continued(emg.astype("f8"), hum, margin)
        filtered = scipy.signal.sosfiltfilt(sections, padded, axis=0, padlen=0)[margin:-margin]
        resampled = resample(filtered.astype("f4"), self.fs, SAMPLES_PER_FRAME * frame_rate)
        return fit_length(resampled, SAMPLES_PER_FRAME * frames)

    def _continued(self, emg: np.ndarray, hum: list[float], margin: int) -> np.ndarray:
        """Mirror `margin` samples onto each end, but carry the hum on in phase: a
        mirrored hum would set the notches ringing."""
        span = min(len(emg), int(_HUM_SECONDS * self.fs))
        angles = 2 * np.pi * np.outer(np.arange(-margin, span), hum) / self.fs
        waves = np.hstack([np.cos(angles), np.sin(angles), np.ones((margin + span, 1))])

        def before(edge: np.ndarray) -> np.ndarray:
            fitted = waves @ np.linalg.lstsq(waves[margin:], edge)[0]
            rest = np.pad(edge - fitted[margin:], ((margin, 0), (0, 0)), "reflect")
            return (fitted + rest)[:margin]

        return np.concatenate([before(emg[:span]), emg, before(emg[::-1][:span])[::-1]])
