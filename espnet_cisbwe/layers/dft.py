"""The real DFT in real arithmetic, and a form of it that ONNX Runtime runs quickly."""

import math

import torch
from torch import Tensor, nn


class RealDFT(nn.Module):
    """Turns frames (..., size) into spectra (..., 2, size // 2 + 1), and back.

    torch uses its FFT. ONNX Runtime's own DFT is as slow as a full matrix product, so an
    exported graph holds one step of Cooley and Tukey's algorithm instead. A frame is laid
    out in `rows` and `columns`. One small product transforms down the columns, and a
    second, with the twiddle factors folded in, transforms along the rows. Bin k comes out
    in row k % rows and group k // rows, and only the groups up to the middle are computed.
    """

    down_columns: Tensor
    along_rows: Tensor
    inverse_weights: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.bins = size // 2 + 1
        self.rows = max(n for n in range(1, math.isqrt(size) + 1) if size % n == 0)
        self.columns = size // self.rows
        self.groups = self.columns // 2 + 1
        row = torch.arange(self.rows, dtype=torch.float64)
        column = torch.arange(self.columns, dtype=torch.float64)
        group = torch.arange(self.groups, dtype=torch.float64)

        first = torch.exp(-2j * math.pi * row[:, None] * row / self.rows)
        down_columns = torch.cat([first.real, first.imag])
        frequency = row[:, None, None] + self.rows * group
        second = torch.exp(-2j * math.pi * column[:, None] * frequency / size)
        for_real_parts = torch.cat([second.real, second.imag], -1)
        for_imaginary_parts = torch.cat([-second.imag, second.real], -1)
        along_rows = torch.stack([for_real_parts, for_imaginary_parts])
        # Every bin but the first and the last stands for its mirror image too.
        inverse_weights = torch.full((self.bins,), 2 / size)
        inverse_weights[[0, -1]] = 1 / size
        self.register_buffer("down_columns", down_columns.float(), persistent=False)
        self.register_buffer("along_rows", along_rows.float(), persistent=False)
        self.register_buffer("inverse_weights", inverse_weights, persistent=False)

    def forward(self, frames: Tensor) -> Tensor:
        """Return the spectra of `frames`, with the real part before the imaginary one."""
        if not torch.compiler.is_exporting():
            return torch.view_as_real(torch.fft.rfft(frames)).transpose(-1, -2).contiguous()
        # All frames stand side by side, so that each step is one large product.
        x = frames.reshape(-1, self.rows, self.columns).transpose(0, 1).reshape(self.rows, -1)
        x = (self.down_columns @ x).reshape(2, self.rows, -1, self.columns)
        of_real_parts, of_imaginary_parts = (x @ self.along_rows).unbind()
        x = (of_real_parts + of_imaginary_parts).reshape(self.rows, -1).T
        return x.reshape(*frames.shape[:-1], 2, self.groups * self.rows)[..., : self.bins]

    def inverse(self, spectra: Tensor) -> Tensor:
        """Return the frames of `spectra`. The exported form takes the same steps backwards."""
        if not torch.compiler.is_exporting():
            return torch.fft.irfft(torch.complex(*spectra.unbind(-2)), self.size)
        unused_bins = self.groups * self.rows - self.bins
        x = nn.functional.pad(spectra * self.inverse_weights, (0, unused_bins))
        x = x.reshape(-1, self.rows).T.reshape(self.rows, -1, 2 * self.groups)
        x = (x @ self.along_rows.transpose(2, 3)).reshape(2 * self.rows, -1)
        x = (self.down_columns.T @ x).reshape(self.rows, -1, self.columns).transpose(0, 1)
        return x.reshape(*spectra.shape[:-2], self.size)
