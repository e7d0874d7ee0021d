"""Two cheap critics of the log spectrogram, for training on a CPU.

Both expect speech at an RMS of about `REFERENCE_RMS`, because they have a fixed floor.
"""

import torch
from torch import Tensor, nn

from espnet_cisbwe.critics.base import LEAK, REFERENCE_RMS, LayerOutputs, StackedCritic
from espnet_cisbwe.layers.stft import frame_power

# Frames of 32 ms have this many bins up to 8 kHz. Above that the ear resolves no harmonics.
_SINGLE_BINS = 256
_BINS_POOLED_ABOVE = 4
# Detail 50 dB under the speech is hidden. That is where MP3 leaves its holes, which a
# critic would otherwise learn to demand.
_FLOOR = 4e-6
# In natural logarithms. They bring the features near zero mean and unit variance.
_USUAL_LEVEL = -6
_LEVEL_SCALE = 4


class _SpectrogramCritic(StackedCritic):
    window: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        pooled_bins = size // 2 - _SINGLE_BINS
        if pooled_bins < 0 or pooled_bins % _BINS_POOLED_ABOVE:
            raise ValueError(f"size={size} must be a multiple of 8, and at least 512")
        self.columns = _SINGLE_BINS + pooled_bins // _BINS_POOLED_ABOVE
        self.register_buffer("window", torch.hann_window(size), persistent=False)

    def log_spectrogram(self, wave: Tensor) -> Tensor:
        """Turn (batch, samples) into (batch, frames, columns)."""
        bins = frame_power(wave / REFERENCE_RMS, self.window)[..., :-1]
        pooled = bins[..., _SINGLE_BINS:].unflatten(-1, (-1, _BINS_POOLED_ABOVE)).mean(-1)
        columns = torch.cat([bins[..., :_SINGLE_BINS], pooled], -1)
        # White noise spreads its power over more bins at a higher rate.
        columns = columns * (2 * _SINGLE_BINS / len(self.window))
        return ((columns + _FLOOR).log() - _USUAL_LEVEL) / _LEVEL_SCALE


def _layer(
    inputs: int, outputs: int, kernel: tuple[int, int], stride: tuple[int, int]
) -> nn.Module:
    padding = (kernel[0] // 2, kernel[1] // 2)
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, padding), nn.LeakyReLU(LEAK))


def _one_stack(*layers: nn.Module) -> nn.ModuleList:
    stack = LayerOutputs(layers).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return nn.ModuleList([stack])


class FrameCritic(_SpectrogramCritic):
    """Takes each frame whole, so it can tell whether the upper band suits the lower.

    Args:
        size: Samples in a frame of 32 ms.
    """

    def __init__(self, size: int = 512, channels: int = 128) -> None:
        super().__init__(size)
        self.stacks = _one_stack(
            _layer(self.columns, channels, (3, 1), (1, 1)),
            _layer(channels, channels, (3, 1), (1, 1)),
            _layer(channels, channels, (3, 1), (2, 1)),
            nn.Conv2d(channels, 1, 1),
        )

    def features(self, wave: Tensor) -> list[Tensor]:
        """Return one map of shape (batch, columns, frames, 1)."""
        return [self.log_spectrogram(wave)[:, :, None].permute(0, 3, 1, 2)]


class PatchCritic(_SpectrogramCritic):
    """Looks at small patches of time and frequency, so it judges texture.

    Args:
        size: Samples in a frame of 32 ms.
    """

    def __init__(self, size: int = 512, channels: int = 32) -> None:
        super().__init__(size)
        # Kernels and strides are (time, frequency).
        self.stacks = _one_stack(
            _layer(2, channels // 2, (3, 7), (1, 4)),
            _layer(channels // 2, channels, (3, 5), (2, 2)),
            _layer(channels, channels, (3, 3), (1, 2)),
            nn.Conv2d(channels, 1, 3, padding=1),
        )

    def features(self, wave: Tensor) -> list[Tensor]:
        """Return one map (batch, 2, frames, columns): the level, and each column's place."""
        level = self.log_spectrogram(wave)
        place = torch.arange(self.columns, device=wave.device) / (_SINGLE_BINS / 2) - 1
        return [torch.stack([level, place.expand_as(level)], -1).permute(0, 3, 1, 2)]
