"""Resampling inside a torch or ONNX graph."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.dsp.resample import polyphase_filter
from espnet_cisbwe.errors import InputError


class Resampler(nn.Module):
    """`LiveResampler` as one strided convolution: (batch, samples) at `fs` to `new_fs`."""

    kernel: Tensor

    def __init__(self, fs: int, new_fs: int) -> None:
        super().__init__()
        taps, self.down = polyphase_filter(fs, new_fs)
        self.up, self.reach = len(taps), taps.shape[1] // 2
        if self.up > 1000:
            raise InputError(f"{fs} Hz is too odd a ratio to {new_fs} Hz; resample it first")
        starts = np.arange(self.up) * self.down // self.up
        rows = [np.pad(row, (at, self.down - at)) for row, at in zip(taps, starts, strict=True)]
        self.register_buffer("kernel", torch.from_numpy(np.stack(rows))[:, None], False)

    def forward(self, wave: Tensor) -> Tensor:
        if self.up == self.down:
            return wave
        padded = F.pad(wave[:, None], (self.reach, self.reach + self.down + 1))
        samples = (2 * wave.shape[1] * self.up + self.down) // (2 * self.down)
        return (
            F.conv1d(padded, self.kernel, stride=self.down).transpose(1, 2).flatten(1)[:, :samples]
        )
