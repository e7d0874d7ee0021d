"""ConvNeXt, ConformerNeXt and the lattice. Tensors are (batch, frames, width)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.bwe.attention import LocalAttention
from espnet_cisbwe.bwe.history import History
from espnet_cisbwe.bwe.linear import Linear


class FrameConv(nn.Conv1d):
    """A convolution over frames: centred or, given a History, causal."""

    def forward(self, x: Tensor, history: History | None = None) -> Tensor:  # type: ignore[override]
        reach = self.kernel_size[0] - 1
        padding = reach // 2 if history is None else 0
        if history is not None:
            x = history.prepend(x, reach)
        # Seen as an image one pixel high, x is channels-last already: nothing is copied.
        image = x[:, None].permute(0, 3, 1, 2)
        image = F.conv2d(image, self.weight[:, :, None], self.bias, 1, (0, padding), 1, self.groups)
        return image.permute(0, 2, 3, 1).flatten(1, 2)


class Embedding(nn.Module):
    """The entrance of a stream: convolution and LayerNorm."""

    def __init__(self, features: int, width: int, kernel: int = 7) -> None:
        super().__init__()
        self.conv = FrameConv(features, width, kernel)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, history: History | None = None) -> Tensor:
        return self.norm(self.conv(x, history))


class ConvNeXt(nn.Module):
    REACH = 3  # Frames seen on either side, when centred.

    def __init__(
        self, width: int, hidden: int, layer_scale: float, linear: type[nn.Linear] = nn.Linear
    ) -> None:
        super().__init__()
        self.depthwise = FrameConv(width, width, 2 * self.REACH + 1, groups=width)
        self.pointwise = nn.Sequential(
            nn.LayerNorm(width), linear(width, hidden), nn.GELU(), linear(hidden, width)
        )
        self.scale = nn.Parameter(torch.full((width,), layer_scale))

    def forward(self, x: Tensor, history: History | None = None) -> Tensor:
        return x + self.scale * self.pointwise(self.depthwise(x, history))


class ConformerNeXt(nn.Module):
    """A Conformer block whose convolution module is a ConvNeXt."""

    def __init__(
        self, width: int, heads: int, span: int, feed_forward: int, conv_hidden: int, dropout: float
    ) -> None:
        super().__init__()
        self.first, self.last = (
            nn.Sequential(
                nn.LayerNorm(width),
                Linear(width, feed_forward),
                nn.SiLU(),
                Linear(feed_forward, width),
            )
            for _ in range(2)
        )
        self.attention_norm = nn.LayerNorm(width)
        self.attention = LocalAttention(width, heads, span)
        self.conv = ConvNeXt(width, conv_hidden, layer_scale=0.25, linear=Linear)
        self.norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, history: History | None = None) -> Tensor:
        x = x + 0.5 * self.dropout(self.first(x))
        x = x + self.dropout(self.attention(self.attention_norm(x), history))
        x = self.conv(x, history)
        return self.norm(x + 0.5 * self.dropout(self.last(x)))


class LatticeBlock(nn.Module):
    """Two ConformerNeXts between which magnitude and phase cross through learnt gates."""

    def __init__(self, make_block: Callable[[], ConformerNeXt]) -> None:
        super().__init__()
        self.phase_block, self.magnitude_block = make_block(), make_block()
        self.gates = nn.Parameter(torch.full((4,), 0.5))

    def forward(
        self, magnitude: Tensor, phase: Tensor, history: History | None = None
    ) -> tuple[Tensor, Tensor]:
        a1, a2, b1, b2 = self.gates.unbind()
        phase = self.phase_block(phase, history)
        magnitude, phase = magnitude + a1 * phase, phase + a2 * magnitude
        magnitude = self.magnitude_block(magnitude, history)
        return magnitude + b1 * phase, phase + b2 * magnitude
