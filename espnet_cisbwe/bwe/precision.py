"""Keeping signal processing out of mixed precision."""

import torch
from torch import Tensor


def full_precision(like: Tensor) -> torch.autocast:
    """A block that computes in its inputs' type whatever autocast is around it."""
    return torch.autocast(like.device.type, enabled=False)
