"""The convolutions over time that the small encoders and the guided mel step share."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from espnet_cisbwe.ssi.encoders.emg_features import as_image, as_sequence

# torch's CPU library compiles a convolution anew for each length. Training therefore pads
# its batches to a multiple of this many steps, so that it meets few lengths.
_TRAINING_MULTIPLE = 32


class QuickDropout(nn.Dropout):
    """Dropout that draws its whole mask at once: three times as fast as torch's on a CPU."""

    def forward(self, x: Tensor) -> Tensor:
        """Zero some values of `x` in training, and scale up the others."""
        if not self.training:
            return x
        kept = torch.rand(x.shape, device=x.device) >= self.p
        return x * (kept.to(x.dtype) / (1 - self.p))


class EndToEnd:
    """Lays the takes of a batch end to end, so that unequal lengths cost no work on padding.

    Args:
        frames: The frames in each take, (batch,).
        frames_per_step: How many frames make one step of the network.
        training: Whether the network is in training.

    Attributes:
        steps: The steps in each take.
    """

    def __init__(self, frames: Tensor, frames_per_step: int, training: bool) -> None:
        self.steps: list[int] = ((frames + frames_per_step - 1) // frames_per_step).tolist()
        self._frames_per_step = frames_per_step
        self._longest = int(frames.max())
        self._spare_steps = -sum(self.steps) % _TRAINING_MULTIPLE if training else 0

    def join(self, batch: Iterable[Tensor], per_frame: int = 1) -> Tensor:
        """Turn each take's (per_frame * frames, size) into one (1, items of all steps, size)."""
        per_step = per_frame * self._frames_per_step
        parts = []
        for take, steps in zip(batch, self.steps, strict=True):
            kept = take[: per_step * steps]
            parts += [kept, kept.new_zeros(per_step * steps - len(kept), kept.shape[1])]
        parts.append(kept.new_zeros(per_step * self._spare_steps, kept.shape[1]))
        return torch.cat(parts)[None]

    def split(self, joined: Tensor) -> Tensor:
        """Turn (1, steps, frames_per_step * size) into (batch, frames, size)."""
        *takes, _ = joined[0].split([*self.steps, self._spare_steps])
        # Each step's vector holds its frames side by side.
        by_step = pad_sequence(takes, batch_first=True)
        return by_step.unflatten(2, (self._frames_per_step, -1)).flatten(1, 2)[:, : self._longest]


class DilatedStack(nn.Module):
    """Residual convolutions over time, each of which reads three steps a set distance apart.

    Nearly all their work is matrix products, so a CPU runs them faster than gated or depthwise
    convolutions with as many weights.

    Args:
        inputs: The size of an input vector.
        width: The size of an output vector.
        dilations: For each layer, the distance between the steps that it reads.
        dropout: The share of values that training drops.

    Attributes:
        reach: How many steps on either side can affect an output.
    """

    def __init__(self, inputs: int, width: int, dilations: Sequence[int], dropout: float) -> None:
        super().__init__()
        self.reach = sum(dilations)
        self.entry = nn.Linear(inputs, width)
        self.layers = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(width, width, (1, 3), padding=(0, gap), dilation=(1, gap), bias=False),
                nn.BatchNorm2d(width),
                nn.ReLU(inplace=True),
            )
            for gap in dilations
        )
        self.dropout = QuickDropout(dropout)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        """Map (batch, steps, inputs) to (batch, steps, width)."""
        x = self.dropout(self.entry(x))
        for layer in self.layers:
            x = x + self.dropout(as_sequence(layer(as_image(x))))
        return self.norm(x)
