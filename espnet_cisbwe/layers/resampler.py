"""Resampling inside a torch or ONNX graph."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.dsp.resample import polyphase_filter
from espnet_cisbwe.errors import InputError

# The convolution has an output channel for each phase of the filter.
_MOST_PHASES = 1000


class Resampler(nn.Module):
    """Applies the filter of `LiveResampler`, from `fs` to `new_fs`, as a strided convolution."""

    kernel: Tensor

    def __init__(self, fs: int, new_fs: int, leaky: bool = False) -> None:
        super().__init__()
        taps, self.down = polyphase_filter(fs, new_fs, leaky)
        self.up = len(taps)
        self.reach = taps.shape[1] // 2
        if self.up > _MOST_PHASES:
            raise InputError(f"{fs} Hz is too odd a ratio to {new_fs} Hz; resample it first")
        # Each phase is shifted to where its output falls within one stride.
        starts = np.arange(self.up) * self.down // self.up
        rows = [np.pad(row, (at, self.down - at)) for row, at in zip(taps, starts, strict=True)]
        self.register_buffer("kernel", torch.from_numpy(np.stack(rows))[:, None], persistent=False)

    def forward(self, wave: Tensor) -> Tensor:
        """Resample (batch, samples), keeping its duration."""
        if self.up == self.down:
            return wave
        padded = F.pad(wave[:, None], (self.reach, self.reach + self.down + 1))
        phases = F.conv1d(padded, self.kernel, stride=self.down)
        # This rounds to the nearest sample in whole numbers, which a graph can do.
        samples = (2 * wave.shape[1] * self.up + self.down) // (2 * self.down)
        return phases.transpose(1, 2).flatten(1)[:, :samples]
