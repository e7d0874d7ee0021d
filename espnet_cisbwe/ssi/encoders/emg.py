"""The EMG encoders with attention: ResBlocks, and then a Transformer or a Branchformer."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.ssi.encoders.base import Encoder, branchformer
from espnet_cisbwe.ssi.encoders.emg_features import LogSpectra, ResBlocks

# Three halvings take the eight samples of a frame to one vector.
_BLOCKS_TO_FRAME_RATE = 3
# The attention logit of a frame that must not be seen. It is finite even in half precision.
_HIDDEN_LOGIT = -1e4


class RelativeTransformerLayer(nn.Module):
    """A Transformer layer whose attention knows how far apart two frames are.

    It learns a vector for each offset of up to `reach` frames, and sees no further than that.
    Normalisation comes after each residual sum. The arguments are those of `EmgTransformer`.
    """

    def __init__(self, width: int, heads: int, hidden: int, reach: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.reach = reach
        head_size = width // heads
        self.offsets = nn.Parameter(torch.randn(heads, head_size, 2 * reach + 1) * head_size**-0.5)
        self.projections = nn.Linear(width, 3 * width, bias=False)
        self.output = nn.Linear(width, width, bias=False)
        self.dropout = nn.Dropout(dropout)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, hidden), nn.ReLU(), nn.Dropout(dropout), nn.Linear(hidden, width)
        )
        self.first_norm = nn.LayerNorm(width)
        self.second_norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, frames: Tensor) -> Tensor:
        """Transform (batch, time, width), whose rows hold `frames` (batch,) before padding."""
        projected = self.projections(x).unflatten(2, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)  # Each (batch, heads, time, size).
        attended = F.scaled_dot_product_attention(
            query,
            key,
            value,
            attn_mask=self._position_logits(query, frames),
            dropout_p=self.dropout.p if self.training else 0.0,
        )
        attended = self.output(attended.transpose(1, 2).flatten(2))
        x = self.first_norm(x + self.dropout(attended))
        return self.second_norm(x + self.dropout(self.feed_forward(x)))

    def _position_logits(self, query: Tensor, frames: Tensor) -> Tensor:
        """Return what position adds to the attention logits, (batch, heads, time, time)."""
        batch, heads, length, _ = query.shape
        time = torch.arange(length, device=query.device)
        offset = time - time[:, None]
        index = (offset + self.reach).clamp(0, 2 * self.reach).expand(batch, heads, -1, -1)
        logits = (query @ self.offsets).gather(3, index)
        too_far = offset.abs() > self.reach
        padding = time >= frames[:, None, None, None]
        return logits.masked_fill(too_far | padding, _HIDDEN_LOGIT)


class EmgTransformer(Encoder):
    """The network of Gaddy's silent speech code, at its published size by default.

    Args:
        channels: The number of EMG channels.
        width: The size of the vectors in every layer.
        layers: The number of Transformer layers.
        heads: The attention heads in each layer.
        hidden: The width inside each feed-forward module.
        reach: How many frames a layer sees on either side.
        dropout: The share of values that training drops.
    """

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
        self.frontend = nn.Sequential(
            ResBlocks(channels, [width] * _BLOCKS_TO_FRAME_RATE), nn.Linear(width, width)
        )
        self.layers = nn.ModuleList(
            RelativeTransformerLayer(width, heads, hidden, reach, dropout) for _ in range(layers)
        )

    def forward(self, x: Tensor, frames: Tensor) -> Tensor:
        """Encode (batch, 8 * frames, channels) as (batch, frames, width)."""
        x = self.frontend(x)
        for layer in self.layers:
            x = layer(x, frames)
        return x


class EmgBranchformer(Encoder):
    """ResBlocks followed by ESPnet's Branchformer.

    Args:
        channels: The number of EMG channels.
        width: The size of the Branchformer's vectors.
        block_widths: The width of each ResBlock. Each beyond the third halves the rate at
            which the Branchformer runs, and its output is interpolated back to every frame.
        block_kernel: The kernel size of the ResBlocks.
        spectrum_size: If given, log spectra of this many samples join the ResBlocks' output.
        layers: The number of Branchformer layers.
        heads: The attention heads in each layer.
        hidden: The width inside each layer's convolutional branch.
        kernel: The kernel size of that branch.
        dropout: The share of values that training drops.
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
        if len(block_widths) < _BLOCKS_TO_FRAME_RATE:
            raise ValueError(f"block_widths={block_widths} must name at least three ResBlocks")
        self.width = width
        self.frames_per_step = 2 ** (len(block_widths) - _BLOCKS_TO_FRAME_RATE)
        self.frontend = ResBlocks(channels, block_widths, block_kernel)

        inputs = block_widths[-1]
        self.spectra: LogSpectra | None = None
        if spectrum_size:
            self.spectra = LogSpectra(channels, spectrum_size, hop=2 ** len(block_widths))
            inputs += self.spectra.width
        self.encoder = branchformer(
            inputs, width, layers, heads, hidden, dropout, cgmlp_conv_kernel=kernel
        )

    def forward(self, x: Tensor, frames: Tensor) -> Tensor:
        """Encode (batch, 8 * frames, channels) as (batch, frames, width)."""
        features = self.frontend(x)
        if self.spectra is not None:
            features = torch.cat([features, self.spectra(x)], dim=2)
        steps = (frames + self.frames_per_step - 1) // self.frames_per_step
        encoded = self.encoder(features, steps)[0]
        if self.frames_per_step > 1:
            encoded = F.interpolate(encoded.mT, scale_factor=self.frames_per_step, mode="linear").mT
        return encoded[:, : int(frames.max())]
