"""The real DFT in real arithmetic, and a form of it that ONNX Runtime runs quickly."""

import math

import torch
from torch import Tensor, nn


class RealDFT(nn.Module):
    """Frames (..., size) to spectra (..., 2, size // 2 + 1), real then imaginary, and back.

    ONNX Runtime's own DFT is as slow as a full matrix product. An exported graph
    instead holds one Cooley-Tukey split, size = rows * columns: two small products.
    """

    first: Tensor
    second: Tensor
    share: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, self.bins = size, size // 2 + 1
        self.rows = max(n for n in range(1, math.isqrt(size) + 1) if size % n == 0)
        self.columns = size // self.rows
        self.groups = self.columns // 2 + 1
        row, column, group = (
            torch.arange(n, dtype=torch.float64) for n in (self.rows, self.columns, self.groups)
        )
        first = torch.exp(-2j * math.pi * row[:, None] * row / self.rows)
        frequency = row[:, None, None] + self.rows * group
        second = torch.exp(-2j * math.pi * column[:, None] * frequency / size)
        second = torch.stack([torch.cat([z.real, z.imag], -1) for z in (second, 1j * second)])
        # Every bin but the first and the last stands for its mirror image too.
        share = torch.full((self.bins,), 2 / size)
        share[[0, -1]] = 1 / size
        self.register_buffer("first", torch.cat([first.real, first.imag]).float(), False)
        self.register_buffer("second", second.float(), False)
        self.register_buffer("share", share, False)

    def forward(self, frames: Tensor) -> Tensor:
        if not torch.jit.is_tracing():
            return torch.view_as_real(torch.fft.rfft(frames)).transpose(-1, -2).contiguous()
        x = frames.reshape(-1, self.rows, self.columns).transpose(0, 1).reshape(self.rows, -1)
        x = (self.first @ x).reshape(2, self.rows, -1, self.columns)
        real, imaginary = (x @ self.second).unbind()
        x = (real + imaginary).reshape(self.rows, -1).T
        return x.reshape(*frames.shape[:-1], 2, self.groups * self.rows)[..., : self.bins]

    def inverse(self, spectra: Tensor) -> Tensor:
        if not torch.jit.is_tracing():
            return torch.fft.irfft(torch.complex(*spectra.unbind(-2)), self.size)
        x = nn.functional.pad(spectra * self.share, (0, self.groups * self.rows - self.bins))
        x = x.reshape(-1, self.rows).T.reshape(self.rows, -1, 2 * self.groups)
        x = self.first.T @ (x @ self.second.transpose(2, 3)).reshape(2 * self.rows, -1)
        x = x.reshape(self.rows, -1, self.columns).transpose(0, 1)
        return x.reshape(*spectra.shape[:-2], self.size)
