"""What training, inference and export ask of a generator."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from espnet_cisbwe.layers.history import History


@dataclass
class Prediction:
    """A waveform, and the spectrum that it came from if one was predicted.

    Attributes:
        wave: (batch, samples).
        log_magnitude: (batch, frames, bins).
        phase: (batch, frames, bins).
    """

    wave: Tensor
    log_magnitude: Tensor | None = None
    phase: Tensor | None = None


class Generator(nn.Module, ABC):
    """A network that extends speech. A config builds it as `cls(fs, **generator_conf)`.

    Attributes:
        hop: Shifting the input by a multiple of this many samples shifts the output alike.
        look_ahead: How many samples of the future an output depends on, a multiple of
            `hop`. Unless the generator is causal, it sees no further into the past.
        any_rate: Whether weights trained at one sampling rate also serve at another.
    """

    hop: int
    look_ahead: int
    any_rate = False

    @abstractmethod
    def forward(self, wave: Tensor, cutoff: Tensor) -> Prediction:
        """Extend `wave` (batch, samples), at the output rate, from `cutoff` (batch,) in Hz."""

    def kept_band(self, wave: Tensor, cutoff: Tensor) -> Tensor:
        """Return the part of `wave` (batch, samples) in the band that the generator leaves alone.

        By default it may change everything. `cutoff` is (batch,), in Hz.
        """
        return torch.zeros_like(wave)

    def quantisable(self) -> list[nn.Module]:
        """Return the parts whose linear layers an int8 export may round. By default, none."""
        return []


class CausalGenerator(Generator):
    """A generator that carries its past in a History, and so streams without overlap."""

    @abstractmethod
    def step(self, wave: Tensor, cutoff: Tensor, history: History) -> Tensor:
        """Take whole hops (batch, samples), and return as many, `look_ahead` samples late."""

    def forward(self, wave: Tensor, cutoff: Tensor) -> Prediction:
        late = self.step(self.padded(wave, self.look_ahead), cutoff, History())
        return Prediction(late[:, self.look_ahead : self.look_ahead + wave.shape[1]])

    def padded(self, wave: Tensor, lag: int) -> Tensor:
        """Append at least `lag` zeros to `wave` (batch, samples), up to a whole hop."""
        samples = wave.shape[1]
        hops = (samples + lag + self.hop - 1) // self.hop
        zeros = wave.new_zeros(wave.shape[0], hops * self.hop - samples)
        return torch.cat([wave, zeros], 1)
