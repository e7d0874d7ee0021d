"""An EMG encoder with no attention, for corpora of under an hour."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from espnet_cisbwe.ssi.emg import SAMPLES_PER_FRAME
from espnet_cisbwe.ssi.encoders.base import Encoder
from espnet_cisbwe.ssi.encoders.dilated import EndToEnd, QuickDropout
from espnet_cisbwe.ssi.encoders.emg_features import (
    FilterEnergies,
    LogSpectra,
    ResBlocks,
    as_image,
    as_sequence,
)

# The network takes one step for every two mel frames, which is 16 samples of EMG.
_FRAMES_PER_STEP = 2
_SAMPLES_PER_STEP = 16


class _Block(nn.Module):
    """A Conformer layer without its attention: a gated convolution, and a feed-forward module."""

    def __init__(self, width: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GLU())
        self.depthwise = nn.Sequential(
            nn.Conv2d(width, width, (1, kernel), padding=(0, kernel // 2), groups=width),
            nn.BatchNorm2d(width),
            nn.SiLU(),
        )
        self.output = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.dropout = QuickDropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        """Transform (batch, time, width), keeping its shape."""
        convolved = as_sequence(self.depthwise(as_image(self.gate(x))))
        x = x + self.dropout(self.output(convolved))
        return x + self.dropout(self.feed_forward(x))


class EmgConvolutional(Encoder):
    """Three kinds of EMG feature side by side, and then convolutions at half the frame rate.

    Args:
        channels: The number of EMG channels.
        width: The size of the vectors in the convolutional layers.
        block_widths: The widths of the four ResBlocks.
        filters: The number of learnt filters whose energies are features.
        layers: The number of convolutional layers.
        kernel: Their kernel size, which must be odd.
        dropout: The share of values that training drops.
    """

    def __init__(
        self,
        channels: int,
        width: int = 128,
        block_widths: Sequence[int] = (32, 48, 64, 96),
        filters: int = 96,
        layers: int = 4,
        kernel: int = 15,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        if len(block_widths) != 4 or kernel % 2 == 0:
            raise ValueError("it takes four block_widths and an odd kernel")
        self.width = width
        spectra = LogSpectra(channels, size=2 * _SAMPLES_PER_STEP, hop=_SAMPLES_PER_STEP)
        energies = FilterEnergies(channels, filters)
        blocks = ResBlocks(channels, block_widths, kernel=5)
        self.frontends = nn.ModuleList([blocks, spectra, energies])
        self.network = nn.Sequential(
            nn.Linear(block_widths[-1] + spectra.width + energies.width, width),
            QuickDropout(dropout),
            *(_Block(width, kernel, dropout) for _ in range(layers)),
            nn.LayerNorm(width),
            nn.Linear(width, _FRAMES_PER_STEP * width),
        )

    def forward(self, x: Tensor, frames: Tensor) -> Tensor:
        """Encode (batch, 8 * frames, channels) as (batch, frames, width)."""
        takes = EndToEnd(frames, _FRAMES_PER_STEP, self.training)
        joined = takes.join(x, SAMPLES_PER_FRAME)
        features = torch.cat([frontend(joined).float() for frontend in self.frontends], dim=2)
        return takes.split(self.network(features))
