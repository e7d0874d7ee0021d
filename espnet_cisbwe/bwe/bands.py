"""Frequency bands that widen with frequency, and sharp limits in frequency."""

import math

import torch
from torch import Tensor, nn

_KNEE_HZ = 1200.0  # Bands are evenly spaced well below this, and in proportion well above.


class Bands(nn.Module):
    """Overlapping triangles over the bins of an STFT, which sum to one at every bin."""

    centres: Tensor
    frequencies: Tensor
    triangles: Tensor
    averages: Tensor

    def __init__(self, fs: int, n_fft: int, count: int) -> None:
        super().__init__()
        frequencies = torch.fft.rfftfreq(n_fft, 1 / fs)
        step = math.log1p(fs / 2 / _KNEE_HZ) / (count - 1)
        position = torch.log1p(frequencies / _KNEE_HZ) / step
        triangles = (1 - (position - torch.arange(count)[:, None]).abs()).relu()
        averages = (triangles / triangles.sum(1, keepdim=True).clamp(min=1e-9)).T.contiguous()
        self.register_buffer("centres", torch.expm1(torch.arange(count) * step) * _KNEE_HZ, False)
        self.register_buffer("frequencies", frequencies, False)
        self.register_buffer("triangles", triangles, False)
        self.register_buffer("averages", averages, False)

    def pool(self, bins: Tensor) -> Tensor:
        """The mean of each band: (..., bins) -> (..., count)."""
        return bins @ self.averages

    def spread(self, bands: Tensor) -> Tensor:
        """Interpolate between band centres: (..., count) -> (..., bins)."""
        return bands @ self.triangles


def low_pass(wave: Tensor, edge: Tensor, fs: int) -> Tensor:
    """Remove from `wave` (batch, samples) what lies above `edge` (batch,), in Hz."""
    frequencies = torch.fft.rfftfreq(wave.shape[1], 1 / fs, device=wave.device)
    gain = ((edge[:, None] - frequencies) / 50 + 1).clamp(0, 1)
    return torch.fft.irfft(torch.fft.rfft(wave) * gain, wave.shape[1])
