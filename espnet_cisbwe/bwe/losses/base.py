"""What every loss takes and gives."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor


@dataclass
class Target:
    """What a generator should have made.

    Attributes:
        wave: (batch, samples).
        bandwidth: How far up the wave holds real signal, (batch,) in Hz.
        rms: The level of the utterance that the wave was cut from, (batch,).
    """

    wave: Tensor
    bandwidth: Tensor
    rms: Tensor


class Errors(NamedTuple):
    """One term of a loss, before it is averaged.

    Attributes:
        values: (batch, frames, columns), where a column is a bin or a band.
        frequencies: How far up each column reaches, (columns,) in Hz.
    """

    values: Tensor
    frequencies: Tensor
