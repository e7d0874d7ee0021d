"""Zero-phase filters, applied to a whole wave through one FFT."""

import numpy as np

# A wave is padded to a multiple of this, and then by as much again. That keeps the FFT's
# size a quick one, and stops a filter's ringing from wrapping round.
_PADDING_STEP = 4096
# Beyond this natural logarithm of attenuation, the exponential would overflow.
_DEEPEST_STOP = 50


def padded_size(samples: int) -> int:
    """Return the size of the FFT in which a wave of this length is filtered."""
    return (-(-samples // _PADDING_STEP) + 1) * _PADDING_STEP


def _frequencies(samples: int, fs: int) -> np.ndarray:
    return np.fft.rfftfreq(padded_size(samples), 1 / fs).astype("f4")


def _apply(wave: np.ndarray, gain: np.ndarray) -> np.ndarray:
    size = padded_size(len(wave))
    spectrum = np.fft.rfft(wave, size) * gain.astype("f4")
    return np.fft.irfft(spectrum, size)[: len(wave)].astype("f4")


def band_pass(
    wave: np.ndarray, fs: int, low: float, high: float, order: float, low_order: float = 6
) -> np.ndarray:
    """Filter `wave` (samples,) so that it is 6 dB down at `low` and at `high`, in Hz.

    It falls by 6 * `order` dB an octave above `high`, and by 6 * `low_order` below `low`.
    """
    frequencies = np.maximum(_frequencies(len(wave), fs), 1e-2)
    excess = np.minimum(order * np.log(frequencies / high), _DEEPEST_STOP)
    gain = 1 / (1 + np.exp(excess))
    if low:
        shortfall = np.minimum(low_order * np.log(low / frequencies), _DEEPEST_STOP)
        gain = gain / (1 + np.exp(shortfall))
    return _apply(wave, gain)


def equalise(wave: np.ndarray, decibels: np.ndarray) -> np.ndarray:
    """Give `wave` (samples,) a smooth frequency response.

    Args:
        decibels: The gains at some points from 0 Hz to half of the sampling rate. The
            points are evenly spaced in the square root of frequency.
    """
    position = np.sqrt(np.linspace(0, 1, padded_size(len(wave)) // 2 + 1))
    gains = 10 ** (decibels / 20)
    return _apply(wave, np.interp(position, np.linspace(0, 1, len(gains)), gains))


def convolve(wave: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Convolve `wave` (samples,) with an impulse response, and keep its length."""
    size = padded_size(len(wave) + len(response))
    spectrum = np.fft.rfft(wave, size) * np.fft.rfft(response, size)
    return np.fft.irfft(spectrum, size)[: len(wave)].astype("f4")
