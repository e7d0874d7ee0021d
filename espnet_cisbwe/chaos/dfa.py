"""Detrended fluctuation analysis."""

import torch
from torch import Tensor


def detrended_fluctuation(wave: Tensor, scale: int) -> Tensor:
    """Measure how far the running sum strays from its best straight line, as an RMS per window.

    Args:
        wave: (batch, samples).
        scale: Samples in a window. What is left over at the end is ignored.

    Returns:
        (batch, samples // scale).
    """
    windows = wave.unfold(-1, scale, scale)
    # The sum carried in from earlier windows and the signal's mean only add a line,
    # which the fit removes. Leaving them out keeps float32 accurate at any length.
    profile = (windows - windows.mean(-1, keepdim=True)).cumsum(-1)
    profile = profile - profile.mean(-1, keepdim=True)
    time = torch.arange(scale, device=wave.device, dtype=wave.dtype) - (scale - 1) / 2
    slope = (profile * time).sum(-1, keepdim=True) / time.square().sum()
    # The offset keeps the root's gradient finite on digital silence.
    return ((profile - slope * time).square().mean(-1) + 1e-20).sqrt()
