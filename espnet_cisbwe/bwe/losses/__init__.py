"""Reconstruction losses. Each stops at its example's true bandwidth."""

from espnet_cisbwe.bwe.losses.base import Target
from espnet_cisbwe.bwe.losses.weighted import ReconstructionLoss

__all__ = ["ReconstructionLoss", "Target"]
