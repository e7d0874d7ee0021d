"""Short-time power spectra."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def hann(size: int) -> np.ndarray:
    return np.hanning(size + 1)[:-1]


def power_spectra(wave: np.ndarray, size: int, hop: int) -> np.ndarray:
    """Of each whole Hann frame: (..., samples) -> (..., frames, size // 2 + 1)."""
    spectra = np.fft.rfft(sliding_window_view(wave, size, axis=-1)[..., ::hop, :] * hann(size))
    return spectra.real**2 + spectra.imag**2
