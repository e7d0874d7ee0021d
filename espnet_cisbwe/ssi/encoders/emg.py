"""EMG encoders: three strided ResBlocks, then a Transformer or a Branchformer."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.ssi.encoders.base import Encoder, branchformer


class ResBlock(nn.Module):
    """Halves the rate of (batch, channels, 1, samples), held channels-last for speed."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        padding = (0, kernel // 2)
        self.main = nn.Sequential(
            nn.Conv2d(inputs, outputs, (1, kernel), (1, 2), padding),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            nn.Conv2d(outputs, outputs, (1, kernel), 1, padding),
            nn.BatchNorm2d(outputs),
        )
        self.skip = nn.Sequential(nn.Conv2d(inputs, outputs, 1), nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        # Sliced, because oneDNN corrupts memory on a strided 1x1 convolution of few channels.
        return F.relu(self.main(x) + self.skip(x[..., ::2]))


class ResBlocks(nn.Sequential):
    def __init__(self, channels: int, widths: Sequence[int], kernel: int = 3) -> None:
        super().__init__(*(ResBlock(*pair, kernel) for pair in pairwise([channels, *widths])))

    def forward(self, emg: Tensor) -> Tensor:
        """(batch, samples, channels) -> (batch, samples / 2 ** blocks, widths[-1])."""
        return super().forward(emg[:, None].permute(0, 3, 1, 2))[:, :, 0].transpose(1, 2)


class LogSpectra(nn.Module):
    """Each channel's short-time log power, which ResBlocks take many epochs to find."""

    window: Tensor

    def __init__(self, channels: int, size: int, hop: int) -> None:
        super().__init__()
        self.hop, self.width = hop, channels * (size // 2 + 1)
        self.register_buffer("window", torch.hann_window(size), False)
        self.norm = nn.BatchNorm1d(self.width)

    def forward(self, emg: Tensor) -> Tensor:
        """(batch, samples, channels) -> (batch, samples / hop, width)."""
        size = len(self.window)
        padded = F.pad(emg, (0, 0, (size - self.hop) // 2, (size + self.hop) // 2 - 1))
        spectra = torch.fft.rfft(padded.unfold(1, size, self.hop) * self.window)
        return self.norm((spectra.abs().square() + 1e-3).log().flatten(2).mT).mT


class RelativeTransformerLayer(nn.Module):
    """Post-norm, with a learnt vector for each offset up to `reach`; it sees no further."""

    def __init__(self, width: int, heads: int, hidden: int, reach: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.reach = heads, reach
        size = width // heads
        self.offsets = nn.Parameter(torch.randn(heads, size, 2 * reach + 1) * size**-0.5)
        self.projections = nn.Linear(width, 3 * width, bias=False)
        self.output = nn.Linear(width, width, bias=False)
        self.dropout = nn.Dropout(dropout)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, hidden), nn.ReLU(), nn.Dropout(dropout), nn.Linear(hidden, width)
        )
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x: Tensor, frames: Tensor) -> Tensor:
        query, key, value = (
            self.projections(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        )
        time = torch.arange(x.shape[1], device=x.device)
        offset = time - time[:, None]
        index = (offset + self.reach).clamp(0, 2 * self.reach).expand(*query.shape[:2], -1, -1)
        unseen = (offset.abs() > self.reach) | (time >= frames[:, None, None, None])
        bias = (query @ self.offsets).gather(3, index).masked_fill(unseen, -1e4)
        attended = F.scaled_dot_product_attention(
            query, key, value, bias, self.dropout.p * self.training
        )
        x = self.first_norm(x + self.dropout(self.output(attended.transpose(1, 2).flatten(2))))
        return self.second_norm(x + self.dropout(self.feed_forward(x)))


class EmgTransformer(Encoder):
    """Gaddy's network, at its published size by default."""

    def __init__(
        self,
        channels: int,
        width: int = 768,
        layers: int = 6,
        heads: int = 8,
        hidden: int = 3072,
        reach: int = 99,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        self.width = width
        self.frontend = nn.Sequential(ResBlocks(channels, [width] * 3), nn.Linear(width, width))
        self.layers = nn.ModuleList(
            RelativeTransformerLayer(width, heads, hidden, reach, dropout) for _ in range(layers)
        )

    def forward(self, x: Tensor, frames: Tensor) -> Tensor:
        x = self.frontend(x)
        for layer in self.layers:
            x = layer(x, frames)
        return x


class EmgBranchformer(Encoder):
    """Args:
    block_widths: One for each ResBlock. Each beyond three halves the rate at which
        the Branchformer runs, and its outputs are interpolated back.
    spectrum_size: If given, log spectra of so many samples join the ResBlocks' output.
    """

    def __init__(
        self,
        channels: int,
        width: int = 768,
        block_widths: Sequence[int] = (768, 768, 768),
        block_kernel: int = 3,
        spectrum_size: int | None = None,
        layers: int = 6,
        heads: int = 8,
        hidden: int = 3072,
        kernel: int = 31,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        if len(block_widths) < 3:
            raise ValueError(f"block_widths={block_widths} must name at least three ResBlocks")
        self.width, self.stride = width, 2 ** (len(block_widths) - 3)
        self.frontend = ResBlocks(channels, block_widths, block_kernel)
        hop = 2 ** len(block_widths)
        self.spectra = LogSpectra(channels, spectrum_size, hop) if spectrum_size else None
        inputs = block_widths[-1] + (self.spectra.width if self.spectra else 0)
        self.encoder = branchformer(
            inputs, width, layers, heads, hidden, dropout, cgmlp_conv_kernel=kernel
        )

    def forward(self, x: Tensor, frames: Tensor) -> Tensor:
        features = self.frontend(x)
        if self.spectra:
            features = torch.cat([features, self.spectra(x)], 2)
        encoded = self.encoder(features, (frames + self.stride - 1) // self.stride)[0]
        if self.stride > 1:
            encoded = F.interpolate(encoded.mT, scale_factor=self.stride, mode="linear").mT
        return encoded[:, : int(frames.max())]
