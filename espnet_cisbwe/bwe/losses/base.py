"""What every loss takes and gives."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor


@dataclass
class Target:
    """A wave (batch, samples); its bandwidth in Hz and its utterance's RMS, (batch,)."""

    wave: Tensor
    bandwidth: Tensor
    rms: Tensor


class Errors(NamedTuple):
    """One term of a loss, (batch, frames, n), and how far up each column reaches, (n,) in Hz."""

    values: Tensor
    frequencies: Tensor
