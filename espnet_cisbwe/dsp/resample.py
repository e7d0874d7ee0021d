"""Changing the sampling rate: soxr for recordings, and its FIR twin for live audio."""

import math

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from espnet_cisbwe.errors import InputError

# The share of the lower rate's Nyquist frequency at which soxr is 6 dB down.
PASSBAND = 0.957
_HALF_WIDTH = 92  # Samples of the lower rate; with the window below, it matches soxr.
_KAISER_BETA = 13.0
# torchaudio's default filter: a sinc of this many zero crossings a side, under a Hann window. It is
# so short that it leaks well past the cut-off. We need its twin for streams and ONNX graphs.
_LEAKY_CROSSINGS = 6
_LEAKY_PASSBAND = 0.99
# These two bound the memory of a live filter, and of one product with it.
_MOST_TAPS = 5_000_000
_OUTPUTS_AT_ONCE = 4096


def resampled_length(samples: int, fs: float, new_fs: float) -> int:
    """Return how many samples at `new_fs` last as long, rounded as soxr rounds."""
    return int(samples * new_fs / fs + 0.5)


def fit_length(audio: np.ndarray, samples: int) -> np.ndarray:
    """Cut (samples, ...) to this length, or add zeros."""
    missing = max(0, samples - len(audio))
    return np.concatenate([audio[:samples], np.zeros((missing, *audio.shape[1:]), audio.dtype)])


def resample(audio: np.ndarray, fs: float, new_fs: float) -> np.ndarray:
    """Return (samples,) or (samples, channels) at another rate, with the same duration."""
    return audio if fs == new_fs else soxr.resample(audio, fs, new_fs)


def through_rate(wave: np.ndarray, fs: int, low_fs: float) -> np.ndarray:
    """Resample `wave` (samples,) down to `low_fs` and back, which removes its upper band."""
    return fit_length(resample(resample(wave, fs, low_fs), low_fs, fs), len(wave))


def leaky_resample(wave: np.ndarray, fs: int, new_fs: int) -> np.ndarray:
    """Resample `wave` (samples,) as `torchaudio.functional.resample` does by default."""
    return LiveResampler(fs, new_fs, 1, leaky=True).push(wave[:, None], last=True)[:, 0]


def polyphase_filter(fs: int, new_fs: int, leaky: bool = False) -> tuple[np.ndarray, int]:
    """Design a windowed-sinc filter for the ratio new_fs / fs = up / down.

    Args:
        leaky: Match torchaudio's filter instead of soxr's.

    Returns:
        The taps, (up, 2 * reach + 1), and `down`. Output n is row n % up applied to the
        inputs that are centred on n * down // up.
    """
    common = math.gcd(fs, new_fs)
    up = new_fs // common
    down = fs // common
    scale = min(1.0, up / down)
    band = scale * (_LEAKY_PASSBAND if leaky else PASSBAND)
    reach = math.ceil(_LEAKY_CROSSINGS / band if leaky else _HALF_WIDTH / scale)
    if up * reach > _MOST_TAPS:
        raise InputError(f"{fs} and {new_fs} Hz share too few factors to be resampled live")
    fraction_of_a_sample = np.arange(up) * down % up / up
    offset = np.arange(-reach, reach + 1) - fraction_of_a_sample[:, None]
    if leaky:
        position = np.clip(band * offset / _LEAKY_CROSSINGS, -1, 1)
        window = np.cos(np.pi / 2 * position) ** 2
    else:
        position = offset / (reach + 1)
        window = np.i0(_KAISER_BETA * np.sqrt(1 - position**2)) / np.i0(_KAISER_BETA)
    taps = band * np.sinc(band * offset) * window
    return taps.astype("f4"), down


class RecordingResampler:
    """Resamples a recording block by block with soxr, which is fast but holds back 175 ms."""

    def __init__(self, fs: int, new_fs: int, channels: int) -> None:
        self._stream = soxr.ResampleStream(fs, new_fs, channels) if fs != new_fs else None

    def push(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        """Take (samples, channels), and return what is ready. With `last`, return the rest."""
        if self._stream is None:
            return block
        return self._stream.resample_chunk(np.ascontiguousarray(block), last)


class LiveResampler:
    """Does the same with a fixed filter, and holds back only `latency` seconds."""

    def __init__(self, fs: int, new_fs: int, channels: int, leaky: bool = False) -> None:
        self._taps = np.ones((1, 1), "f4")
        self._down = 1
        if fs != new_fs:
            self._taps, self._down = polyphase_filter(fs, new_fs, leaky)
        self._reach = self._taps.shape[1] // 2
        self._pending = np.zeros((channels, self._reach), "f4")
        self.latency = self._reach / fs
        # Both count from the last instant at which an input and an output coincided.
        self._first_input = 0
        self._next_output = 0

    def push(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        """Take (samples, channels), and return what is ready. With `last`, return the rest."""
        up, width = self._taps.shape
        flush = np.zeros((block.shape[1], self._reach if last else 0), "f4")
        pending = np.concatenate([self._pending, block.T, flush], 1)
        whole_windows = self._first_input + pending.shape[1] - width + 1
        outputs = np.arange(self._next_output, math.ceil(whole_windows * up / self._down))

        resampled = np.empty((len(outputs), len(pending)), "f4")
        for start in range(0, len(outputs), _OUTPUTS_AT_ONCE):
            part = slice(start, start + _OUTPUTS_AT_ONCE)
            window_starts = outputs[part] * self._down // up - self._first_input
            windows = sliding_window_view(pending, width, axis=1)[:, window_starts]
            resampled[part] = np.einsum("cnt,nt->nc", windows, self._taps[outputs[part] % up])

        # Whole periods are forgotten, so that the counts stay small in an endless stream.
        periods, self._next_output = divmod(self._next_output + len(outputs), up)
        first_needed = self._next_output * self._down // up
        self._pending = pending[:, periods * self._down + first_needed - self._first_input :]
        self._first_input = first_needed
        return resampled
