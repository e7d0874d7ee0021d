"""Keeping signal processing out of mixed precision."""

import torch
from torch import Tensor


def full_precision(like: Tensor) -> torch.autocast:
    """Return a context that turns off any autocast on the device that `like` is on."""
    return torch.autocast(like.device.type, enabled=False)
