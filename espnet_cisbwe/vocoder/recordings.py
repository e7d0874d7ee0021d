"""The files that a vocoder trains on: a recording's samples, with the pitch that Praat finds."""

from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from espnet_cisbwe.dsp.resample import fit_length, resample
from espnet_cisbwe.errors import InputError, import_extra
from espnet_cisbwe.io.files import atomic_path

# Value n of a pitch track belongs to the time n / PITCH_RATE seconds.
PITCH_RATE = 200
# Praat is given the band in which harmonics are clear, and looks at it every 10 ms.
_TRACKING_FS = 8000
_TRACKING_STEP_SECONDS = 0.01
_LOWEST_HZ = 55
_HIGHEST_HZ = 750
# A first search takes only the loud and clearly periodic frames, to learn the voice's range. The
# second is lenient, but stays between these multiples of the first one's lower and upper quartiles.
# That prevents most leaps by an octave, and most of the pitch that is found in breaths.
_STRICT = {"silence_threshold": 0.1, "voicing_threshold": 0.65}
_LENIENT = {"silence_threshold": 0.02, "voicing_threshold": 0.45}
_BELOW_LOWER_QUARTILE = 0.6
_ABOVE_UPPER_QUARTILE = 1.8
# A recording with no voiced frame, such as a whisper, is given this pitch.
_USUAL_HZ = 150.0
_FULL_SCALE = 32767


def track_pitch(wave: np.ndarray, fs: int) -> np.ndarray:
    """Return the pitch of (samples,) in Hz at `PITCH_RATE`, with zeros where it is unvoiced."""
    praat = import_extra("parselmouth", "pitch")
    sound = praat.Sound(resample(wave, fs, _TRACKING_FS).astype("f8"), _TRACKING_FS)

    def search(
        lowest: float, highest: float, thresholds: dict[str, float]
    ) -> tuple[np.ndarray, np.ndarray]:
        found = sound.to_pitch_ac(
            time_step=_TRACKING_STEP_SECONDS,
            pitch_floor=max(lowest, _LOWEST_HZ),
            pitch_ceiling=min(highest, _HIGHEST_HZ),
            **thresholds,
        )
        return found.xs(), found.selected_array["frequency"]

    times, f0 = search(_LOWEST_HZ, _HIGHEST_HZ, _STRICT)
    if f0.any():
        lower, upper = np.percentile(f0[f0 > 0], [25, 75])
        times, f0 = search(_BELOW_LOWER_QUARTILE * lower, _ABOVE_UPPER_QUARTILE * upper, _LENIENT)
    grid = np.arange(len(wave) * PITCH_RATE // fs + 1) / PITCH_RATE
    filled, voiced = _interpolate_pitch(times, f0, grid)
    return np.where(voiced, filled, 0).astype("f4")


def _interpolate_pitch(
    times: np.ndarray, f0: np.ndarray, new_times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pitch at `new_times`, with the unvoiced gaps bridged, and where it is voiced."""
    found = f0 > 0
    voiced = np.interp(new_times, times, found) > 0.5
    if not found.any():
        return np.full(len(new_times), _USUAL_HZ), voiced
    return np.interp(new_times, times[found], f0[found]), voiced


def write_recording(path: Path, wave: np.ndarray, fs: int) -> None:
    """Track the pitch of `wave`, (samples,) within [-1, 1], and write both as safetensors."""
    arrays = {
        "samples": (wave.clip(-1, 1) * _FULL_SCALE).round().astype("i2"),
        "pitch": track_pitch(wave, fs),
        "fs": np.array(fs),
        "rms": np.array(wave.std(), "f4"),
    }
    with atomic_path(path) as partial:
        partial.write_bytes(save(arrays))


class Recording:
    """A file of `write_recording`, of whose samples only those that are asked for are read.

    Attributes:
        fs: Its sampling rate.
        rms: The standard deviation of all its samples.
        length: The number of those.
    """

    def __init__(self, path: str | Path) -> None:
        try:
            file = safe_open(path, "numpy")
            self._samples = file.get_slice("samples")
            self._pitch = file.get_tensor("pitch")
            self.fs = int(file.get_tensor("fs"))
            self.rms = float(file.get_tensor("rms"))
        except (SafetensorError, OSError) as error:
            raise InputError(f"{path} is no recording of a vocoder's dump: {error}") from None
        self.length = self._samples.get_shape()[0]

    def wave(self, start: int = 0, samples: int | None = None) -> np.ndarray:
        """Return so many samples from `start` on, or all of them. Past the end they are zero."""
        samples = samples or self.length - start
        stored = self._samples[start : min(start + samples, self.length)]
        return fit_length(stored.astype("f4") / _FULL_SCALE, samples)

    def pitch(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the pitch in Hz at these samples, with its gaps bridged, and which are voiced."""
        times = np.arange(len(self._pitch)) / PITCH_RATE
        return _interpolate_pitch(times, self._pitch, positions / self.fs)
