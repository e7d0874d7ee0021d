"""Differentiable measures of non-linear dynamics."""

from espnet_cisbwe.chaos.dfa import detrended_fluctuation
from espnet_cisbwe.chaos.lyapunov import lyapunov_exponents

__all__ = ["detrended_fluctuation", "lyapunov_exponents"]
