"""What training, inference and export ask of a generator."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from espnet_cisbwe.bwe.history import History


@dataclass
class Prediction:
    """A waveform (batch, samples), and the spectrum it came from, if one was predicted.

    `log_magnitude` and `phase` are (batch, frames, bins).
    """

    wave: Tensor
    log_magnitude: Tensor | None = None
    phase: Tensor | None = None


class Generator(nn.Module, ABC):
    """Built as `cls(fs, **generator_conf)`.

    Attributes:
        hop: Shifting the input by a multiple of this shifts the output alike.
        look_ahead: Samples of the future, a multiple of `hop`, that an output depends
            on. Unless the generator is causal, it sees no further into the past.
        keeps_band: The output is the input below the cut-off.
    """

    hop: int
    look_ahead: int
    keeps_band = False

    @abstractmethod
    def forward(self, wave: Tensor, cutoff: Tensor) -> Prediction:
        """Extend `wave` (batch, samples), at the output rate, from `cutoff` (batch,) Hz."""


class CausalGenerator(Generator):
    """A generator that carries its past in a History, and so streams without overlap."""

    @abstractmethod
    def step(self, wave: Tensor, cutoff: Tensor, history: History) -> Tensor:
        """Take whole hops (batch, samples); return as many, `look_ahead` samples late."""

    def forward(self, wave: Tensor, cutoff: Tensor) -> Prediction:
        return Prediction(self.flushed(wave, cutoff, History(), self.look_ahead))

    def flushed(self, wave: Tensor, cutoff: Tensor, history: History, lag: int | Tensor) -> Tensor:
        """`step` on a wave of any length followed by `lag` zeros, moved `lag` earlier."""
        samples = wave.shape[1]
        padding = (samples + lag + self.hop - 1) // self.hop * self.hop - samples
        padded = torch.cat([wave, wave.new_zeros(wave.shape[0], padding)], 1)  # type: ignore[arg-type]
        return self.step(padded, cutoff, history)[:, lag : lag + samples]
