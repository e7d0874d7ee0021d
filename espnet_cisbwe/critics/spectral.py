"""The multi-resolution amplitude (MRAD) and phase (MRPD) critics."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import weight_norm

from espnet_cisbwe.critics.base import LEAK, LayerOutputs, StackedCritic
from espnet_cisbwe.layers.stft import angle

# The published kernel and stride of each layer, as (frequency, time).
_LAYERS = (
    ((7, 5), (2, 2)),
    ((5, 3), (2, 1)),
    ((5, 3), (2, 2)),
    ((3, 3), (2, 1)),
    ((3, 3), (2, 2)),
)


def _stack(channels: int) -> LayerOutputs:
    stack = LayerOutputs()
    inputs = 1
    for kernel, stride in _LAYERS:
        padding = (kernel[0] // 2, kernel[1] // 2)
        conv = nn.Conv2d(inputs, channels, kernel, stride, padding)
        inputs = channels
        stack.append(nn.Sequential(weight_norm(conv), nn.LeakyReLU(LEAK, inplace=True)))
    stack.append(weight_norm(nn.Conv2d(channels, 1, 3, padding=1)))
    return stack


class _SpectralCritic(StackedCritic):
    def __init__(self, sizes: Sequence[int] = (512, 1024, 2048), channels: int = 64) -> None:
        super().__init__()
        self.sizes = sizes
        self.stacks = nn.ModuleList(_stack(channels) for _ in sizes)

    def spectra(self, wave: Tensor) -> list[Tensor]:
        """Return complex STFTs with rectangular windows, each (batch, bins, frames)."""
        return [
            torch.stft(wave, size, size // 4, window=wave.new_ones(size), return_complex=True)
            for size in self.sizes
        ]

    @staticmethod
    def as_image(x: Tensor) -> Tensor:
        """Return (batch, 1, bins, frames) with channels last, the layout that convolves fastest."""
        return x.contiguous()[..., None].permute(0, 3, 1, 2)


class MRAD(_SpectralCritic):
    """The multi-resolution amplitude discriminator, which judges STFT magnitudes.

    Args:
        sizes: It has a stack of layers for each of these STFT sizes.
        exponent: Magnitudes are raised to this. Below 1, weak bands count for more.
    """

    def __init__(
        self, sizes: Sequence[int] = (512, 1024, 2048), channels: int = 64, exponent: float = 1.0
    ) -> None:
        super().__init__(sizes, channels)
        self.exponent = exponent

    def features(self, wave: Tensor) -> list[Tensor]:
        return [self.as_image((x.abs() + 1e-6) ** self.exponent) for x in self.spectra(wave)]


class MRPD(_SpectralCritic):
    """The multi-resolution phase discriminator, which judges STFT phases."""

    def features(self, wave: Tensor) -> list[Tensor]:
        return [self.as_image(angle(x.real, x.imag)) for x in self.spectra(wave)]
