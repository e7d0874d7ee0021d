"""Short-time power spectra."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def frame_size(fs: int) -> int:
    """Return the power of two that is nearest to 25 ms of samples."""
    return 2 ** round(np.log2(fs / 40))


def power_spectra(wave: np.ndarray, size: int, hop: int) -> np.ndarray:
    """Return the power of each whole Hann frame of (..., samples), as (..., frames, bins)."""
    hann = np.hanning(size + 1)[:-1]
    spectra = np.fft.rfft(sliding_window_view(wave, size, axis=-1)[..., ::hop, :] * hann)
    return spectra.real**2 + spectra.imag**2
