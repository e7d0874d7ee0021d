"""An EMG encoder with no attention, for corpora of under an hour."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from espnet_cisbwe.ssi.encoders.base import Encoder
from espnet_cisbwe.ssi.encoders.emg import LogSpectra, ResBlocks

_HOP = 16  # Samples, or two mel frames.
_TRAINING_MULTIPLE = 128  # Hops.


def _as_image(x: Tensor) -> Tensor:
    """(batch, time, width) -> channels-last (batch, width, 1, time), with no copy."""
    return x[:, None].permute(0, 3, 1, 2)


class _Dropout(nn.Dropout):
    """Three times as fast on a CPU as torch's, which draws its mask one value at a time."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        return x * (torch.rand(x.shape, device=x.device) >= self.p).to(x.dtype) / (1 - self.p)


class FilterEnergies(nn.Module):
    """Log energies behind learnt filters across time and channels, which can single out
    a muscle that no one electrode does."""

    def __init__(self, channels: int, filters: int) -> None:
        super().__init__()
        self.width = 2 * filters
        self.filters = nn.Conv2d(channels, filters, (1, 16), (1, 2), (0, 7), bias=False)
        self.norm = nn.BatchNorm1d(self.width)

    def forward(self, emg: Tensor) -> Tensor:
        """(batch, samples, channels) -> (batch, samples / 16, width)."""
        # Movement of the skin, which is slow and large, would drown the muscles.
        fast = emg - F.avg_pool1d(emg.mT, 9, 1, 4).mT
        filtered = self.filters(_as_image(fast))[:, :, 0].mT
        energy = (filtered * filtered).unflatten(1, (-1, 4)).mean(2).float()
        return self.norm((energy + 1e-3).log().reshape(len(emg), -1, self.width).mT).mT


class _Block(nn.Module):
    """A Conformer's convolution and feed-forward modules, on (batch, time, width)."""

    def __init__(self, width: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GLU())
        self.depthwise = nn.Sequential(
            nn.Conv2d(width, width, (1, kernel), 1, (0, kernel // 2), groups=width),
            nn.BatchNorm2d(width),
            nn.SiLU(),
        )
        self.output = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.dropout = _Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.dropout(self.output(self.depthwise(_as_image(self.gate(x)))[:, :, 0].mT))
        return x + self.dropout(self.feed_forward(x))


class EmgConvolutional(Encoder):
    """ResBlocks, log spectra and filter energies, then convolutions at half the frame rate."""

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
        spectra, energies = LogSpectra(channels, 32, _HOP), FilterEnergies(channels, filters)
        self.frontends = nn.ModuleList([ResBlocks(channels, block_widths, 5), spectra, energies])
        self.network = nn.Sequential(
            nn.Linear(block_widths[-1] + spectra.width + energies.width, width),
            _Dropout(dropout),
            *(_Block(width, kernel, dropout) for _ in range(layers)),
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
        )

    def forward(self, x: Tensor, frames: Tensor) -> Tensor:
        # Takes go end to end, so a batch of unequal lengths costs no padding.
        hops = ((frames + 1) // 2).tolist()
        rows = F.pad(x, (0, 0, 0, _HOP)).unbind()
        joined = torch.cat([row[: _HOP * n] for row, n in zip(rows, hops, strict=True)])[None]
        # oneDNN compiles its convolutions anew for each length, so training uses few.
        spare = -sum(hops) % _TRAINING_MULTIPLE if self.training else 0
        joined = F.pad(joined, (0, 0, 0, _HOP * spare))
        features = torch.cat([frontend(joined).float() for frontend in self.frontends], 2)
        *takes, _ = self.network(features)[0].split([*hops, spare])
        encoded = pad_sequence(takes, batch_first=True)
        return encoded.reshape(len(x), -1, self.width)[:, : int(frames.max())]
