"""What the silent speech network asks of an encoder."""

from abc import ABC, abstractmethod
from typing import Any

from espnet2.asr.encoder.branchformer_encoder import BranchformerEncoder
from torch import Tensor, nn


class Encoder(nn.Module, ABC):
    """Built as `cls(inputs, **conf)`: `inputs` is the EMG's channels, or a crop's side."""

    width: int

    @abstractmethod
    def forward(self, x: Tensor, frames: Tensor) -> Tensor:
        """Encode a padded batch that is to give `frames` (batch,) outputs.

        Args:
            x: EMG (batch, 8 * frames, channels), or video (batch, frames, side, side).

        Returns:
            (batch, frames, width).
        """


def branchformer(
    inputs: int, width: int, layers: int, heads: int, hidden: int, dropout: float, **others: Any
) -> BranchformerEncoder:
    """ESPnet's, with relative positions and no subsampling."""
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
