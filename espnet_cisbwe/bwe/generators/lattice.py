"""ConvNeXt, ConformerNeXt and the lattice.

Tensors are (batch, frames, width). Every block looks both ways in time, unless it is
given a History, which makes it causal.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.layers.attention import LocalAttention
from espnet_cisbwe.layers.history import History
from espnet_cisbwe.layers.linear import Linear

# The paper gives no starting values for these two.
LAYER_SCALE = 0.25
_LATTICE_GATE = 0.5


def _part_of(history: History | None, child: str) -> History | None:
    return None if history is None else history.of(child)


class FrameConv(nn.Conv1d):
    """A convolution over frames, which keeps their number."""

    def forward(self, x: Tensor, history: History | None = None) -> Tensor:  # type: ignore[override]
        reach = self.kernel_size[0] - 1
        padding = reach // 2
        if history is not None:
            x = history.prepend("frames", x, reach)
            padding = 0
        # Seen as an image one pixel high, x is channels-last already, so nothing is copied.
        image = x[:, None].permute(0, 3, 1, 2)
        kernel = self.weight[:, :, None]
        image = F.conv2d(image, kernel, self.bias, padding=(0, padding), groups=self.groups)
        return image.permute(0, 2, 3, 1).flatten(1, 2)


class Embedding(nn.Module):
    """The entrance of a stream: a convolution from `features` to `width`, and LayerNorm."""

    def __init__(self, features: int, width: int, kernel: int = 7) -> None:
        super().__init__()
        self.conv = FrameConv(features, width, kernel)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, history: History | None = None) -> Tensor:
        return self.norm(self.conv(x, history))


class ConvNeXt(nn.Module):
    """A residual block: a depthwise convolution over time, then a small network a frame."""

    REACH = 3  # Frames seen on either side, when it is not causal.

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


def _feed_forward(width: int, hidden: int) -> nn.Sequential:
    return nn.Sequential(
        nn.LayerNorm(width), Linear(width, hidden), nn.SiLU(), Linear(hidden, width)
    )


class ConformerNeXt(nn.Module):
    """A Conformer block whose convolution module is a ConvNeXt."""

    def __init__(
        self, width: int, heads: int, span: int, feed_forward: int, conv_hidden: int, dropout: float
    ) -> None:
        super().__init__()
        self.first = _feed_forward(width, feed_forward)
        self.last = _feed_forward(width, feed_forward)
        self.attention_norm = nn.LayerNorm(width)
        self.attention = LocalAttention(width, heads, span)
        self.conv = ConvNeXt(width, conv_hidden, LAYER_SCALE, Linear)
        self.norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, history: History | None = None) -> Tensor:
        x = x + 0.5 * self.dropout(self.first(x))
        attended = self.attention(self.attention_norm(x), _part_of(history, "attention"))
        x = x + self.dropout(attended)
        x = self.conv(x, _part_of(history, "conv"))
        return self.norm(x + 0.5 * self.dropout(self.last(x)))


class LatticeBlock(nn.Module):
    """Two ConformerNeXts, between which magnitude and phase cross through learnt gates."""

    def __init__(self, make_block: Callable[[], ConformerNeXt | ConvNeXt]) -> None:
        super().__init__()
        self.phase_block = make_block()
        self.magnitude_block = make_block()
        self.gates = nn.Parameter(torch.full((4,), _LATTICE_GATE))

    def shut_gates(self) -> None:
        """Keep the two streams apart, now and in training."""
        self.gates.requires_grad_(False).zero_()

    def forward(
        self, magnitude: Tensor, phase: Tensor, history: History | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the new magnitude and phase streams. The gates have the paper's names."""
        a1, a2, b1, b2 = self.gates.unbind()
        refined_phase = self.phase_block(phase, _part_of(history, "phase"))
        crossed_magnitude = magnitude + a1 * refined_phase
        crossed_phase = refined_phase + a2 * magnitude
        refined_magnitude = self.magnitude_block(crossed_magnitude, _part_of(history, "magnitude"))
        return refined_magnitude + b1 * crossed_phase, crossed_phase + b2 * refined_magnitude
