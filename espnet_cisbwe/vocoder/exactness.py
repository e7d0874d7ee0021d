"""Telling mels that were measured on audio from those that were predicted or smoothed."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.vocoder.frame_stack import FrameStack

_WIDTH = 32
_DILATIONS = (1, 3)
# The smallest ripple that the detector is shown, in natural logarithms of the mels.
_LEAST_RIPPLE = 0.02
# Mels count as exact in part from even odds upwards, and wholly from these log odds.
_CERTAIN_ODDS = 1.5


class ExactnessDetector(nn.Module):
    """Judges mels by their fine ripple. Real sound always has one, and predictions lack it."""

    def __init__(self, n_mels: int) -> None:
        super().__init__()
        self.stack = FrameStack(2 * (n_mels - 2), 1, _WIDTH, _DILATIONS)

    def forward(self, mel: Tensor) -> Tensor:
        """Rate each frame of (batch, frames, n_mels) from 0 to 1, as (batch, frames, 1)."""
        return (self._odds(mel) / _CERTAIN_ODDS).clamp(0, 1)

    def loss(self, mel: Tensor, exact: Tensor) -> Tensor:
        """Return the cross-entropy. `VocoderNetwork.exactness_loss` describes the arguments."""
        odds = self._odds(mel)[..., 0]
        return F.binary_cross_entropy_with_logits(odds, exact.expand_as(odds))

    def _odds(self, mel: Tensor) -> Tensor:
        along_bands = mel.diff(n=2, dim=2)
        along_frames = along_bands.diff(dim=1, prepend=along_bands[:, :1])
        ripple = torch.cat([along_bands, along_frames], -1).abs()
        # The ripple of real speech is about ten times the least, and becomes about zero.
        return self.stack((ripple / _LEAST_RIPPLE + 1).log10() - 1).float()
