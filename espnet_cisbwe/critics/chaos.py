"""The chaos critics: Lyapunov exponents (MRLD) and detrended fluctuations (MSDFA)."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.chaos import detrended_fluctuation, lyapunov_exponents
from espnet_cisbwe.critics.base import LEAK, LayerOutputs, StackedCritic

# The channels follow from the published parameter counts. The strides are our choice.
_CHANNELS = (1, 32, 64, 128, 256, 1)
_STRIDES = (1, 2, 2, 1, 1)
# An amplitude below the last bit of 16-bit audio. It keeps logarithms finite on silence.
_FLOOR = 1e-5


def _separable_stack(kernels: Sequence[tuple[int, int]], batch_norm: bool) -> LayerOutputs:
    """Make five depthwise-separable convolutions over maps (batch, 1, height, width)."""
    stack = LayerOutputs()
    for (inputs, outputs), kernel, stride in zip(
        pairwise(_CHANNELS), kernels, _STRIDES, strict=True
    ):
        padding = (kernel[0] // 2, kernel[1] // 2)
        stack.append(
            nn.Sequential(
                nn.Conv2d(inputs, inputs, kernel, stride, padding, groups=inputs),
                nn.Conv2d(inputs, outputs, 1),
                nn.BatchNorm2d(outputs) if batch_norm else nn.Identity(),
                nn.LeakyReLU(LEAK) if outputs > 1 else nn.Identity(),
            )
        )
    return stack.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class MRLD(StackedCritic):
    """The multi-resolution Lyapunov discriminator, which judges how unpredictable a wave is.

    Args:
        windows: It has a stack of layers for each of these window sizes, in samples.
        batch_norm: Whether those layers have BatchNorm, as published.

    The other arguments are those of `lyapunov_exponents`.
    """

    def __init__(
        self,
        windows: Sequence[int] = (64, 128, 256, 512, 1024),
        dimension: int = 4,
        delay: int = 1,
        horizon: int = 4,
        theiler: int = 8,
        batch_norm: bool = True,
    ) -> None:
        super().__init__()
        self.windows = windows
        self.embedding = (dimension, delay, horizon, theiler)
        self.horizon = horizon
        self.shares_statistics = batch_norm
        kernels = [(1, 5)] * 4 + [(1, 3)]
        self.stacks = nn.ModuleList(_separable_stack(kernels, batch_norm) for _ in windows)

    def features(self, wave: Tensor) -> list[Tensor]:
        """Return, for each window size, a map of shape (batch, 1, 1, samples // window)."""
        exponents = (lyapunov_exponents(wave, w, *self.embedding) for w in self.windows)
        # A fixed normalisation: one by each map's own statistics would erase their level.
        return [(self.horizon * x - 1)[:, None, None] for x in exponents]


class MSDFA(StackedCritic):
    """The multi-scale detrended fluctuation discriminator, which judges how rough a wave is.

    Args:
        scales: It has a stack of layers for each of these window sizes, in samples.
        map_size: The windows' values are laid out in a square map with this side.
        relative: Measure each fluctuation against its window's sample-to-sample steps.
            On its own it follows loudness and the lowest harmonics, and barely the top band.
    """

    def __init__(
        self,
        scales: Sequence[int] = (100, 200, 300, 500, 600),
        map_size: int = 10,
        relative: bool = True,
        batch_norm: bool = True,
    ) -> None:
        super().__init__()
        self.scales = scales
        self.map_size = map_size
        self.relative = relative
        self.shares_statistics = batch_norm
        self.stacks = nn.ModuleList(_separable_stack([(3, 3)] * 5, batch_norm) for _ in scales)

    def features(self, wave: Tensor) -> list[Tensor]:
        """Return, for each scale, log fluctuations in time order: (batch, 1, side, side)."""
        maps = []
        for scale in self.scales:
            fluctuation = (detrended_fluctuation(wave, scale) + _FLOOR).log()
            if self.relative:
                steps = wave.unfold(1, scale, scale).diff()
                fluctuation = fluctuation - (steps.square().mean(-1) + _FLOOR**2).log() / 2
            tiled = F.adaptive_avg_pool1d(fluctuation, self.map_size**2)
            maps.append(tiled.view(-1, 1, self.map_size, self.map_size))
        return maps
