"""Fine structure for the missing band, derived from the observed one. Nothing is learnt."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from espnet_cisbwe.bwe.bands import Bands
from espnet_cisbwe.bwe.history import History
from espnet_cisbwe.bwe.stft import StreamingSTFT, power

TINY_POWER = 1e-16
LOOP_FRAMES = 192


class Whitener(nn.Module):
    """Finds the gains that flatten a spectrum's broad shape and leave its harmonics."""

    def __init__(self, fs: int, hop: int) -> None:
        super().__init__()
        self.bands = Bands(fs, 2 * hop, 24)

    def forward(self, bin_power: Tensor, observed: Tensor | None = None) -> Tensor:
        """Gains (batch, frames, bins) for that power, of which `observed` is the support."""
        energy = self.bands.pool(bin_power)
        if observed is not None:
            energy = energy / (self.bands.pool(observed) + 1e-3)
        # The floor stops an empty band from being raised into noise.
        energy = energy + 1e-6 * energy.amax(-1, keepdim=True) + TINY_POWER
        return self.bands.spread(-0.5 * energy.log()).exp()


class PitchComb(nn.Module):
    """Where harmonics would lie if the pitch of the lowest bins went on upwards."""

    SEEN_HZ, DRAWN_HZ = 3000, 8000
    to_periods: Tensor
    to_bins: Tensor

    def __init__(self, fs: int, hop: int) -> None:
        super().__init__()
        frequencies = torch.fft.rfftfreq(2 * hop, 1 / fs)
        periods = torch.linspace(1 / 450, 1 / 75, 256)
        combs = torch.cos(2 * math.pi * periods[:, None] * frequencies)
        self.seen = int((frequencies < self.SEEN_HZ).sum())
        self.drawn = int((frequencies < self.DRAWN_HZ).sum())
        self.register_buffer("to_periods", combs[:, : self.seen].T.contiguous(), False)
        self.register_buffer("to_bins", combs[:, : self.drawn].contiguous(), False)

    def forward(self, ripple: Tensor) -> Tensor:
        """Zero-mean detail (batch, frames, seen) -> (batch, frames, drawn) in [-1, 1]."""
        unit = ripple * ((ripple * ripple).sum(-1, keepdim=True) + 1e-3).rsqrt()
        return (3 * unit @ self.to_periods).softmax(-1) @ self.to_bins


class Loop(nn.Module):
    """Frames of a fixed table (LOOP_FRAMES, ...), looked up by position in the stream."""

    table: Tensor

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self.register_buffer("table", table, False)

    def forward(self, like: Tensor, history: History) -> Tensor:
        """Rows for the frames of `like` (batch, frames, ...)."""
        position = history.count(like, LOOP_FRAMES)
        if self.training:
            position = (position + torch.randint_like(position[:, :1], LOOP_FRAMES)) % LOOP_FRAMES
        return self.table[position]


def _normal(seed: int, size: int) -> Tensor:
    # RandomState, because NumPy promises that its stream never changes.
    return torch.from_numpy(np.random.RandomState(seed).randn(LOOP_FRAMES, size)).float()


def white_noise(hop: int) -> Loop:
    """Spectra of unit power: (2, bins) a frame."""
    hops = _normal(0, hop)[None]
    spectra = StreamingSTFT(hop)(hops, History([hops[:, -1:]]))[0]
    return Loop(spectra / power(spectra).mean().sqrt())


def wandering_formants(bands: int) -> Loop:
    """Peaks and valleys of unit variance, two bands wide and some ten frames long."""
    draws = _normal(1, bands + 1)
    spectrum = torch.fft.rfft(draws[:, 1:] + draws[:, :-1], dim=0)
    cycles = torch.arange(len(spectrum))[:, None]
    # Nothing at zero cycles, so that no band is coloured on average.
    table = torch.fft.irfft(spectrum * (cycles > 0) * (-((cycles / 14) ** 2)).exp(), dim=0)
    return Loop(table / table.std(0))
