"""The base class of the encoders, and the Branchformer that several of them use."""

from abc import ABC, abstractmethod
from typing import Any

from espnet2.asr.encoder.branchformer_encoder import BranchformerEncoder
from torch import Tensor, nn


class Encoder(nn.Module, ABC):
    """Turns one stream, EMG or video, into a vector for each frame.

    A subclass is built as `cls(inputs, **conf)`. `inputs` is the number of EMG channels, or
    the side of a video frame in pixels, and `conf` is the config's `emg_encoder_conf` or
    `video_encoder_conf`.

    Attributes:
        width: The size of the vectors. A subclass must set it.

    Example:
        class Strided(Encoder):
            def __init__(self, channels: int, width: int = 64) -> None:
                super().__init__()
                self.width = width
                self.conv = nn.Conv1d(channels, width, kernel_size=8, stride=8)

            def forward(self, x: Tensor, frames: Tensor) -> Tensor:
                return self.conv(x.mT).mT
    """

    width: int

    @abstractmethod
    def forward(self, x: Tensor, frames: Tensor) -> Tensor:
        """Encode a padded batch.

        Args:
            x: EMG (batch, 8 * frames, channels), or video (batch, frames, side, side).
            frames: The frames in each take, (batch,).

        Returns:
            (batch, frames, width).
        """


def branchformer(
    inputs: int, width: int, layers: int, heads: int, hidden: int, dropout: float, **others: Any
) -> BranchformerEncoder:
    """Build ESPnet's Branchformer, with relative positions and no subsampling.

    Each of its layers has two branches side by side: attention, which sees the whole take,
    and a gated convolution, which sees the frames nearby.

    Args:
        inputs: The size of an input vector.
        width: The size of an output vector.
        layers: The number of layers.
        heads: The attention heads in each layer.
        hidden: The width inside the convolutional branch.
        dropout: The share of values that training drops.
        others: Further arguments of ESPnet's `BranchformerEncoder`.
    """
    return BranchformerEncoder(
        inputs,
        width,
        attention_heads=heads,
        cgmlp_linear_units=hidden,
        num_blocks=layers,
        dropout_rate=float(dropout),
        positional_dropout_rate=float(dropout),
        input_layer="linear",
        **others,
    )
