"""A stack of ConvNeXt blocks that runs once for each mel frame."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

# These bring the log-mels of speech near zero mean and unit variance.
_USUAL_MEL = -5.5
_MEL_SCALE = 2.5
_INPUT_KERNEL = 3
_KERNEL = 5
_EXPANSION = 3


def standardise(mel: Tensor) -> Tensor:
    """Return log-mels on the scale that a network's input should have."""
    return (mel - _USUAL_MEL) / _MEL_SCALE


class _AlongTime(nn.Conv2d):
    """Convolves (batch, frames, channels) as an image, which spares reordering the channels."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, dilation: int = 1, groups: int = 1
    ) -> None:
        self.reach = dilation * (kernel // 2)
        super().__init__(
            inputs, outputs, (1, kernel), 1, (0, self.reach), (1, dilation), groups=groups
        )

    def forward(self, x: Tensor) -> Tensor:
        image = x[:, None].permute(0, 3, 1, 2)
        return super().forward(image).permute(0, 2, 3, 1)[:, 0]


class _Block(nn.Module):
    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.mix = _AlongTime(width, width, _KERNEL, dilation, groups=width)
        self.norm = nn.LayerNorm(width)
        self.widen = nn.Linear(width, _EXPANSION * width)
        self.narrow = nn.Linear(_EXPANSION * width, width)

    def forward(self, x: Tensor) -> Tensor:
        mixed = self.norm(x + self.mix(x))
        return x + self.narrow(F.silu(self.widen(mixed)))


class FrameStack(nn.Module):
    """Maps (batch, frames, inputs) to (batch, frames, outputs), which are zero before training.

    Args:
        dilations: There is a block for each of these.

    Attributes:
        reach: An output depends on the frames up to this far away.
    """

    def __init__(self, inputs: int, outputs: int, width: int, dilations: Sequence[int]) -> None:
        super().__init__()
        blocks = [_Block(width, dilation) for dilation in dilations]
        self.embed = _AlongTime(inputs, width, _INPUT_KERNEL)
        self.blocks = nn.Sequential(*blocks)
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, outputs)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.reach = self.embed.reach + sum(block.mix.reach for block in blocks)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.norm(self.blocks(self.embed(x))))
