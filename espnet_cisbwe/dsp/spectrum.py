"""Short-time power spectra."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def frame_size(fs: int) -> int:
    """The power of two nearest to 25 ms."""
    return 2 ** round(np.log2(fs / 40))


def power_spectra(wave: np.ndarray, size: int, hop: int) -> np.ndarray:
    """Of each whole Hann frame: (..., samples) -> (..., frames, size // 2 + 1)."""
    hann = np.hanning(size + 1)[:-1]
    spectra = np.fft.rfft(sliding_window_view(wave, size, axis=-1)[..., ::hop, :] * hann)
    return spectra.real**2 + spectra.imag**2
