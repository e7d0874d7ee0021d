"""The lip encoders: the published one (Gimeno-Gómez and Martínez-Hinarejos), and a small one."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from espnet2.asr.encoder.avhubert_encoder import ResEncoder
from espnet2.asr.encoder.e_branchformer_encoder import PositionwiseFeedForward
from torch import Tensor, nn

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.model_files import load_strictly, read_tensors
from espnet_cisbwe.ssi.encoders.base import Encoder, branchformer

# The sizes of the published encoder, which its checkpoints fix.
_RESNET_WIDTH = 512
_WIDTH = 256
_LAYERS = 12
_HEADS = 4
_HIDDEN = 2048
# In the authors' tailored variant this layer has only the convolutional branch, and every
# other layer has only attention.
_TAILORED_CONVOLUTION_LAYER = 4
# The epsilon of ESPnet's own LayerNorm.
_NORM_EPSILON = 1e-12

# A published checkpoint keeps all of a layer's tensors side by side. Here, those that match
# this pattern belong one level down, in `MacaronLayer.branches`.
_BRANCH_TENSOR = re.compile(r"(encoders\.\d+\.)(?!feed_forward|norm_ff|norm_final)")

# A frame differs little from the one before, so the small encoder enlarges the difference.
_MOTION_GAIN = 4


class MacaronLayer(nn.Module):
    """One of ESPnet's Branchformer layers, between two feed-forward modules.

    The published encoder has those modules, and ESPnet's layer lacks them. The attribute
    names are those of the published checkpoints.
    """

    def __init__(self, branches: Any, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.branches = branches
        # The layer's last normalisation must now follow the second feed-forward module.
        self.norm_final = branches.norm_final
        branches.norm_final = nn.Identity()
        self.feed_forward_macaron = PositionwiseFeedForward(width, hidden, dropout, nn.SiLU())
        self.feed_forward = PositionwiseFeedForward(width, hidden, dropout, nn.SiLU())
        self.norm_ff_macaron = nn.LayerNorm(width, _NORM_EPSILON)
        self.norm_ff = nn.LayerNorm(width, _NORM_EPSILON)
        self.dropout = nn.Dropout(dropout)

    def forward(self, inputs: tuple[Tensor, Tensor], mask: Tensor) -> tuple[Any, Tensor]:
        """Transform (batch, frames, width), which ESPnet pairs with its position encodings."""
        x, positions = inputs
        x = x + 0.5 * self.dropout(self.feed_forward_macaron(self.norm_ff_macaron(x)))
        # ESPnet's learned_ave merge cannot run in bfloat16.
        with torch.autocast(x.device.type, enabled=False):
            (x, _), mask = self.branches((x.float(), positions.float()), mask)
        x = x + 0.5 * self.dropout(self.feed_forward(self.norm_ff(x)))
        return (self.norm_final(x), positions), mask


class LipBranchformer(Encoder):
    """The published lip-reading encoder: a 3-D convolution, a ResNet-18 and a Branchformer.

    Args:
        side: The side of a video frame. The ResNet pools over it, so any size will do.
        tailored: Build the authors' second variant, which has one branch in each layer.
        dropout: The share of values that training drops.
    """

    def __init__(self, side: int, tailored: bool = False, dropout: float = 0.1) -> None:
        super().__init__()
        self.width = _WIDTH
        self.tailored = tailored
        self.frontend = _resnet_with_silu()

        merging: dict[str, Any] = {"merge_method": "learned_ave"}
        if tailored:
            convolution_shares = [0.0] * _LAYERS
            convolution_shares[_TAILORED_CONVOLUTION_LAYER] = 1.0
            merging = {"merge_method": "fixed_ave", "cgmlp_weight": convolution_shares}
        self.encoder = branchformer(
            _RESNET_WIDTH,
            _WIDTH,
            _LAYERS,
            _HEADS,
            _HIDDEN,
            dropout,
            attention_dropout_rate=float(dropout),
            **merging,
        )
        for index, layer in enumerate(self.encoder.encoders):
            self.encoder.encoders[index] = MacaronLayer(layer, _WIDTH, _HIDDEN, dropout)

    def forward(self, x: Tensor, frames: Tensor) -> Tensor:
        """Encode (batch, frames, side, side) as (batch, frames, width)."""
        features = self.frontend(x[:, None]).mT
        return self.encoder(features, frames)[0]

    def load_published(self, path: Path) -> None:
        """Load the authors' visual-only checkpoint: all of it but its decoder and CTC head."""
        state = {
            _BRANCH_TENSOR.sub(r"\1branches.", name): tensor
            for name, tensor in read_tensors(path).items()
            if not name.startswith(("decoder.", "ctc."))
        }
        has_layers = any(".branches." in name for name in state)
        # Only a layer with two branches has this projection, with which it weighs them.
        is_tailored = not any("pooling_proj1" in name for name in state)
        if has_layers and is_tailored != self.tailored:
            raise InputError(f"{path} needs video_encoder_conf: {{tailored: {is_tailored}}}")
        load_strictly(self, state, path)


def _resnet_with_silu() -> ResEncoder:
    """Build ESPnet's video ResNet with the activation that the published weights expect.

    The weights would load into the ReLU version too, but it would compute something else.
    """
    resnet = ResEncoder("relu", None)
    for module in list(resnet.modules()):
        for name, child in module.named_children():
            if isinstance(child, nn.ReLU):
                setattr(module, name, nn.SiLU())
    return resnet


class SmallLipBranchformer(Encoder):
    """A few strided convolutions and a plain Branchformer, small enough to train on a CPU.

    Args:
        side: The side of a video frame, in pixels.
        width: The size of the Branchformer's vectors.
        channels: The channels of each convolution. Each halves the side.
        layers: The number of Branchformer layers.
        heads: The attention heads in each layer.
        hidden: The width inside each layer's convolutional branch.
        kernel: The kernel size of that branch.
        dropout: The share of values that training drops.
    """

    def __init__(
        self,
        side: int,
        width: int = 128,
        channels: Sequence[int] = (16, 32, 64),
        layers: int = 3,
        heads: int = 2,
        hidden: int = 384,
        kernel: int = 15,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.width = width
        self.frontend = nn.Sequential()
        for inputs, outputs in pairwise([3, *channels]):
            self.frontend.append(nn.Conv2d(inputs, outputs, kernel_size=3, stride=2, padding=1))
            self.frontend.append(nn.BatchNorm2d(outputs))
            self.frontend.append(nn.ReLU())
            side = (side + 1) // 2
        self.encoder = branchformer(
            channels[-1] * side**2, width, layers, heads, hidden, dropout, cgmlp_conv_kernel=kernel
        )

    def forward(self, x: Tensor, frames: Tensor) -> Tensor:
        """Encode (batch, frames, side, side) as (batch, frames, width)."""
        batch, length = x.shape[:2]
        # Each image has three channels: the frame, its change from the last, and to the next.
        motion = _MOTION_GAIN * x.diff(dim=1, prepend=x[:, :1], append=x[:, -1:])
        images = torch.stack([x, motion[:, :-1], motion[:, 1:]], dim=-1).flatten(0, 1)
        features = self.frontend(images.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return self.encoder(features.reshape(batch, length, -1), frames)[0]
