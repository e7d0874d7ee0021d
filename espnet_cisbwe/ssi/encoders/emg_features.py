"""The first layers of the EMG encoders, which turn samples into features at a lower rate."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Added to a power before its logarithm. Scaled EMG has a power of about 1.
POWER_FLOOR = 1e-3
# Movement of the skin is estimated as the mean of this many samples (13 ms).
_MOVEMENT_SAMPLES = 9


def as_image(x: Tensor) -> Tensor:
    """View (batch, time, width) as an image one pixel high, (batch, width, 1, time).

    Nothing is copied, so the image has its channels last in memory. A CPU convolves that
    layout faster than it does a sequence.
    """
    return x[:, None].permute(0, 3, 1, 2)


def as_sequence(image: Tensor) -> Tensor:
    """View (batch, width, 1, time) as (batch, time, width)."""
    return image[:, :, 0].mT


def skin_movement(emg: Tensor) -> Tensor:
    """Return the slow part of (batch, samples, channels), which can drown the muscles' signal."""
    return F.avg_pool1d(emg.mT, _MOVEMENT_SAMPLES, stride=1, padding=_MOVEMENT_SAMPLES // 2).mT


class ResBlock(nn.Module):
    """Two convolutions with a shortcut round them, which together halve the rate."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        padding = (0, kernel // 2)
        self.main = nn.Sequential(
            nn.Conv2d(inputs, outputs, (1, kernel), stride=(1, 2), padding=padding),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            nn.Conv2d(outputs, outputs, (1, kernel), padding=padding),
            nn.BatchNorm2d(outputs),
        )
        self.skip = nn.Sequential(nn.Conv2d(inputs, outputs, 1), nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        """Map (batch, inputs, 1, samples) to (batch, outputs, 1, samples / 2)."""
        # The shortcut slices and does not stride, because torch's CPU library, oneDNN,
        # corrupts memory on a strided 1x1 convolution of few channels.
        return F.relu(self.main(x) + self.skip(x[..., ::2]))


class ResBlocks(nn.Sequential):
    """A chain of one `ResBlock` for each of `widths`."""

    def __init__(self, channels: int, widths: Sequence[int], kernel: int = 3) -> None:
        super().__init__()
        for inputs, outputs in pairwise([channels, *widths]):
            self.append(ResBlock(inputs, outputs, kernel))

    def forward(self, emg: Tensor) -> Tensor:
        """Map (batch, samples, channels) to (batch, samples / 2 ** blocks, widths[-1])."""
        return as_sequence(super().forward(as_image(emg)))


class LogSpectra(nn.Module):
    """Each channel's short-time log power, which ResBlocks would take many epochs to learn.

    Args:
        channels: The number of EMG channels.
        size: The samples in a window.
        hop: The samples from one window to the next.
    """

    window: Tensor

    def __init__(self, channels: int, size: int, hop: int) -> None:
        super().__init__()
        self.hop = hop
        self.width = channels * (size // 2 + 1)
        self.register_buffer("window", torch.hann_window(size), persistent=False)
        self.norm = nn.BatchNorm1d(self.width)

    def forward(self, emg: Tensor) -> Tensor:
        """Map (batch, samples, channels) to (batch, samples / hop, width)."""
        size = len(self.window)
        # This centres each window on its hop, and gives a last partial hop a window too.
        before = (size - self.hop) // 2
        after = (size + self.hop) // 2 - 1
        windows = F.pad(emg, (0, 0, before, after)).unfold(1, size, self.hop)
        power = torch.fft.rfft(windows * self.window).abs().square()
        log_power = (power + POWER_FLOOR).log().flatten(2)
        return self.norm(log_power.mT).mT


class FilterEnergies(nn.Module):
    """The log energies of learnt filters that span time and channels.

    Such a filter can single out a muscle that no one electrode does. Its energy is measured
    once a frame, and two frames make one output vector.
    """

    # The filters step by two samples, so this many of their outputs make a frame.
    OUTPUTS_PER_FRAME = 4

    def __init__(self, channels: int, filters: int) -> None:
        super().__init__()
        self.width = 2 * filters
        self.filters = nn.Conv2d(
            channels, filters, kernel_size=(1, 16), stride=(1, 2), padding=(0, 7), bias=False
        )
        self.norm = nn.BatchNorm1d(self.width)

    def forward(self, emg: Tensor) -> Tensor:
        """Map (batch, samples, channels) to (batch, samples / 16, width)."""
        filtered = as_sequence(self.filters(as_image(emg - skin_movement(emg))))
        energy = (filtered * filtered).unflatten(1, (-1, self.OUTPUTS_PER_FRAME)).mean(2).float()
        log_energy = (energy + POWER_FLOOR).log().reshape(len(emg), -1, self.width)
        return self.norm(log_energy.mT).mT
