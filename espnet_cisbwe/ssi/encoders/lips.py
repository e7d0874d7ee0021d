"""Lip encoders: the published one (Gimeno-Gómez and Martínez-Hinarejos), and a small one."""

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

_OUTER_PARTS = "feed_forward|norm_ff|norm_final"


class MacaronLayer(nn.Module):
    """ESPnet's Branchformer layer between the two feed-forward modules that it lacks."""

    def __init__(self, branches: Any, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.branches = branches
        self.norm_final, branches.norm_final = branches.norm_final, nn.Identity()
        self.feed_forward_macaron, self.feed_forward = (
            PositionwiseFeedForward(width, hidden, dropout, nn.SiLU()) for _ in range(2)
        )
        self.norm_ff_macaron, self.norm_ff = (nn.LayerNorm(width, 1e-12) for _ in range(2))
        self.dropout = nn.Dropout(dropout)

    def forward(self, inputs: tuple[Tensor, Tensor], mask: Tensor) -> tuple[Any, Tensor]:
        x, positions = inputs
        x = x + 0.5 * self.dropout(self.feed_forward_macaron(self.norm_ff_macaron(x)))
        # ESPnet's learned_ave merge cannot run in bfloat16.
        with torch.autocast(x.device.type, enabled=False):
            (x, _), mask = self.branches((x.float(), positions.float()), mask)
        x = x + 0.5 * self.dropout(self.feed_forward(self.norm_ff(x)))
        return (self.norm_final(x), positions), mask


class LipBranchformer(Encoder):
    """A Conv3D ResNet-18 and a Branchformer.

    Args:
        tailored: The authors' second variant, with one branch in each layer.
    """

    def __init__(self, side: int, tailored: bool = False, dropout: float = 0.1) -> None:
        super().__init__()
        self.width, self.tailored = 256, tailored
        self.frontend = ResEncoder("relu", None)
        for module in list(self.frontend.modules()):
            for name, child in module.named_children():
                if isinstance(child, nn.ReLU):  # It loads with ReLU too, but then computes wrongly.
                    setattr(module, name, nn.SiLU())
        merge: dict[str, Any] = {"merge_method": "learned_ave"}
        if tailored:
            merge = {
                "merge_method": "fixed_ave",
                "cgmlp_weight": [float(i == 4) for i in range(12)],
            }
        self.encoder = branchformer(
            512, self.width, 12, 4, 2048, dropout, attention_dropout_rate=float(dropout), **merge
        )
        for i, layer in enumerate(self.encoder.encoders):
            self.encoder.encoders[i] = MacaronLayer(layer, self.width, 2048, dropout)

    def forward(self, x: Tensor, frames: Tensor) -> Tensor:
        return self.encoder(self.frontend(x[:, None]).mT, frames)[0]

    def load_published(self, path: Path) -> None:
        """Load a visual-only checkpoint, leaving out nothing but its decoder and CTC head."""
        state = {
            re.sub(rf"(encoders\.\d+\.)(?!{_OUTER_PARTS})", r"\1branches.", name): tensor
            for name, tensor in read_tensors(path).items()
            if not name.startswith(("decoder.", "ctc."))
        }
        has_layers = any(".branches." in name for name in state)
        if has_layers and self.tailored == any("pooling_proj1" in name for name in state):
            raise InputError(f"{path} needs video_encoder_conf: {{tailored: {not self.tailored}}}")
        load_strictly(self, state, path)


class SmallLipBranchformer(Encoder):
    """A few strided convolutions and a plain Branchformer, to learn on a CPU from nothing."""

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
            self.frontend.extend(
                [nn.Conv2d(inputs, outputs, 3, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU()]
            )
            side = (side + 1) // 2
        self.encoder = branchformer(
            channels[-1] * side**2, width, layers, heads, hidden, dropout, cgmlp_conv_kernel=kernel
        )

    def forward(self, x: Tensor, frames: Tensor) -> Tensor:
        # Three channels: the frame, and how it changed from the last and will to the next.
        motion = 4 * x.diff(dim=1, prepend=x[:, :1], append=x[:, -1:])
        images = torch.stack([x, motion[:, :-1], motion[:, 1:]], -1).flatten(0, 1)
        features = self.frontend(images.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return self.encoder(features.reshape(*x.shape[:2], -1), frames)[0]
