"""A linear layer that trains faster on a CPU."""

import torch
from torch import Tensor, nn

_LARGE = 1 << 28  # Multiplications. Below this, reordering the weights costs more than it gains.


class Linear(nn.Linear):
    """A linear layer that runs large products as 1x1 convolutions.

    Convolutions go to oneDNN, which uses AVX-512 on any CPU that has it. Products go to
    MKL, which does so only on Intel's.
    """

    def forward(self, x: Tensor) -> Tensor:
        """Turn (batch, frames, inputs) into (batch, frames, outputs)."""
        if torch.compiler.is_exporting() or not x.is_cpu or x.numel() * self.out_features < _LARGE:
            return super().forward(x)
        image = x[:, None].permute(0, 3, 1, 2)
        return nn.functional.conv2d(image, self.weight[..., None, None], self.bias)[:, :, 0].mT
