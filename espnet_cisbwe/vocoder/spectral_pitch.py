"""A small pitch estimator, which gives the probability of each step of a scale."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.vocoder.frame_stack import FrameStack, standardise

# The scale has quarter tones from 50 to 777 Hz.
_LOWEST_HZ = 50
_STEPS_AN_OCTAVE = 24
_STEPS = 96
# A target is a bell of this standard deviation, in steps, which places it between two of them.
_TARGET_SPREAD = 0.7
# Unvoiced frames count a little, so that the pitch glides through them and does not leap.
_UNVOICED_WEIGHT = 0.1
# Scores must differ by tens to pick out one step, which this lets the head reach sooner.
_SCORE_SCALE = 4


class PitchClassifier(nn.Module):
    """Gives every frame a pitch. Whether that pitch is heard is left to the filter.

    Args:
        blocks: Each block sees twice as far as the one before.
    """

    def __init__(self, n_mels: int, width: int, blocks: int) -> None:
        super().__init__()
        self.stack = FrameStack(2 * n_mels, _STEPS, width, [2**index for index in range(blocks)])

    def forward(self, mel: Tensor) -> Tensor:
        """Estimate the pitch of (batch, frames, n_mels) in Hz, as (batch, frames).

        It is the median of the distribution. The mean would be dragged off by a small chance of
        another octave, and the likeliest step would leap about where blurred mels leave doubt.
        """
        probabilities = self._scores(mel).softmax(-1)
        below = probabilities.cumsum(-1) - probabilities
        share_below_median = ((0.5 - below) / probabilities.clamp(min=1e-9)).clamp(0, 1)
        step = share_below_median.sum(-1) - 0.5
        return _LOWEST_HZ * 2 ** (step / _STEPS_AN_OCTAVE)

    def loss(self, mel: Tensor, f0: Tensor, voiced: Tensor) -> Tensor:
        """Return the cross-entropy. `VocoderNetwork.pitch_loss` describes the arguments."""
        true_step = (f0.log2() - math.log2(_LOWEST_HZ)) * _STEPS_AN_OCTAVE
        distance = torch.arange(_STEPS, device=f0.device) - true_step[..., None]
        target = (-0.5 * (distance / _TARGET_SPREAD) ** 2).softmax(-1)
        errors = -(target * self._scores(mel).log_softmax(-1)).sum(-1)
        weights = torch.where(voiced, 1.0, _UNVOICED_WEIGHT)
        return (weights * errors).sum() / weights.sum()

    def _scores(self, mel: Tensor) -> Tensor:
        """Return a score for each step, (batch, frames, steps)."""
        # The harmonics are a small ripple on the envelope, so that ripple is an input of its own.
        ripple = mel - F.avg_pool1d(mel, 5, stride=1, padding=2, count_include_pad=False)
        return _SCORE_SCALE * self.stack(torch.cat([standardise(mel), 2 * ripple], -1)).float()
