"""An EMG encoder with no attention, for corpora of under an hour."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from espnet_cisbwe.ssi.encoders.base import Encoder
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
# torch's CPU library compiles a convolution anew for each length. Training therefore pads
# its batches to a multiple of this many steps, so that it meets few lengths.
_TRAINING_MULTIPLE = 128


class _Dropout(nn.Dropout):
    """Dropout that draws its whole mask at once: three times as fast as torch's on a CPU."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        kept = torch.rand(x.shape, device=x.device) >= self.p
        return x * kept.to(x.dtype) / (1 - self.p)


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
        self.dropout = _Dropout(dropout)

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
            _Dropout(dropout),
            *(_Block(width, kernel, dropout) for _ in range(layers)),
            nn.LayerNorm(width),
            nn.Linear(width, _FRAMES_PER_STEP * width),
        )

    def forward(self, x: Tensor, frames: Tensor) -> Tensor:
        """Encode (batch, 8 * frames, channels) as (batch, frames, width)."""
        # The takes are laid end to end, so that unequal lengths cost no work on padding.
        steps = ((frames + _FRAMES_PER_STEP - 1) // _FRAMES_PER_STEP).tolist()
        rows = F.pad(x, (0, 0, 0, _SAMPLES_PER_STEP)).unbind()
        takes = [row[: _SAMPLES_PER_STEP * count] for row, count in zip(rows, steps, strict=True)]
        spare_steps = -sum(steps) % _TRAINING_MULTIPLE if self.training else 0
        joined = F.pad(torch.cat(takes)[None], (0, 0, 0, _SAMPLES_PER_STEP * spare_steps))

        features = torch.cat([frontend(joined).float() for frontend in self.frontends], dim=2)
        *encoded, _ = self.network(features)[0].split([*steps, spare_steps])

        # Each step's vector holds its two frames side by side.
        by_frame = pad_sequence(encoded, batch_first=True).reshape(len(x), -1, self.width)
        return by_frame[:, : int(frames.max())]
