"""Grouping the bins of a spectrum into bands, and cutting a wave off sharply in frequency."""

import math

import numpy as np
import torch
from torch import Tensor, nn

# Like the ear's, our bands are evenly spaced well below this and widen in proportion above it.
_KNEE_HZ = 1200.0
_LOW_PASS_TRANSITION_HZ = 50


class Bands(nn.Module):
    """Overlapping triangles over the bins of an STFT, which sum to one at every bin.

    Args:
        frequencies: Of each bin in Hz, (bins,).
        positions: Where each bin lies among the bands, (bins,). At 2.5 it is halfway
            between the centres of bands 2 and 3.
        centres: Of each band in Hz, (bands,). A band beyond the last bin is always empty.
    """

    centres: Tensor
    frequencies: Tensor
    triangles: Tensor
    averages: Tensor

    def __init__(self, frequencies: Tensor, positions: Tensor, centres: Tensor) -> None:
        super().__init__()
        distance = (positions - torch.arange(len(centres))[:, None]).abs()
        triangles = (1 - distance).relu()
        averages = triangles / triangles.sum(1, keepdim=True).clamp(min=1e-9)
        self.register_buffer("centres", centres, persistent=False)
        self.register_buffer("frequencies", frequencies, persistent=False)
        self.register_buffer("triangles", triangles, persistent=False)
        self.register_buffer("averages", averages.T.contiguous(), persistent=False)

    def pool(self, bins: Tensor) -> Tensor:
        """Take the mean of each band: (..., bins) -> (..., bands)."""
        return bins @ self.averages

    def spread(self, bands: Tensor) -> Tensor:
        """Interpolate between the centres of the bands: (..., bands) -> (..., bins)."""
        return bands @ self.triangles


def widening_bands(fs: int, n_fft: int, count: int, top: float | None = None) -> Bands:
    """Make `count` bands that widen with frequency.

    Args:
        top: The centre of the last band in Hz. By default it is half of `fs`.
    """
    frequencies = torch.fft.rfftfreq(n_fft, 1 / fs)
    step = math.log1p((top or fs / 2) / _KNEE_HZ) / (count - 1)
    positions = torch.log1p(frequencies / _KNEE_HZ) / step
    centres = torch.expm1(torch.arange(count) * step) * _KNEE_HZ
    return Bands(frequencies, positions, centres)


def bands_at(fs: int, n_fft: int, centres: np.ndarray) -> Bands:
    """Make bands with these rising `centres`, in Hz."""
    frequencies = np.fft.rfftfreq(n_fft, 1 / fs)
    positions = np.interp(frequencies, centres, np.arange(len(centres)))
    return Bands(_as_tensor(frequencies), _as_tensor(positions), _as_tensor(centres))


def _as_tensor(values: np.ndarray) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)


def low_pass(wave: Tensor, edge: Tensor, fs: int) -> Tensor:
    """Remove from `wave` (batch, samples) what lies above `edge` (batch,), in Hz."""
    frequencies = torch.fft.rfftfreq(wave.shape[1], 1 / fs, device=wave.device)
    gain = ((edge[:, None] - frequencies) / _LOW_PASS_TRANSITION_HZ + 1).clamp(0, 1)
    return torch.fft.irfft(torch.fft.rfft(wave) * gain, wave.shape[1])
