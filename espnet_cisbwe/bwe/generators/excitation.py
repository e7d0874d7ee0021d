"""Fine structure for the missing band, derived from the observed one. Nothing is learnt."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from espnet_cisbwe.layers.bands import Bands
from espnet_cisbwe.layers.history import History
from espnet_cisbwe.layers.stft import StreamingSTFT, power

# Far below any recording's noise. It keeps logarithms and roots finite on digital silence.
TINY_POWER = 1e-16
# Added to a band's observed share before dividing by it.
TINY_SHARE = 1e-3
# About two seconds, which is too long a repeat to be heard under moving speech.
LOOP_FRAMES = 192

# A band 60 dB under the loudest counts as empty, and is not raised into noise.
_WHITENING_FLOOR = 1e-6


class Whitener(nn.Module):
    """Finds the gains that flatten a spectrum's broad shape and leave its harmonics."""

    def __init__(self, bands: Bands) -> None:
        super().__init__()
        self.bands = bands

    def forward(self, bin_power: Tensor, observed: Tensor | None = None) -> Tensor:
        """Return amplitude gains, (batch, frames, bins).

        Args:
            bin_power: (batch, frames, bins).
            observed: 1 for the bins that hold signal and 0 for the rest. By default, all do.
        """
        energy = self.bands.pool(bin_power)
        if observed is not None:
            energy = energy / (self.bands.pool(observed) + TINY_SHARE)
        energy = energy + _WHITENING_FLOOR * energy.amax(-1, keepdim=True) + TINY_POWER
        return self.bands.spread(-0.5 * energy.log()).exp()


class PitchComb(nn.Module):
    """Draws where harmonics would lie if the pitch of the lowest bins went on upwards.

    Attributes:
        seen: How many of the lowest bins the pitch is read from.
        drawn: How many bins the comb covers.
    """

    SEEN_HZ = 3000
    DRAWN_HZ = 8000
    LOWEST_PITCH_HZ = 75
    HIGHEST_PITCH_HZ = 450
    CANDIDATES = 256
    # How strongly the best candidate for the pitch is preferred to the others.
    DECISIVENESS = 3

    to_periods: Tensor
    to_bins: Tensor

    def __init__(self, fs: int, hop: int) -> None:
        super().__init__()
        frequencies = torch.fft.rfftfreq(2 * hop, 1 / fs)
        periods = torch.linspace(
            1 / self.HIGHEST_PITCH_HZ, 1 / self.LOWEST_PITCH_HZ, self.CANDIDATES
        )
        combs = torch.cos(2 * math.pi * periods[:, None] * frequencies)
        self.seen = int((frequencies < self.SEEN_HZ).sum())
        self.drawn = int((frequencies < self.DRAWN_HZ).sum())
        self.register_buffer("to_periods", combs[:, : self.seen].T.contiguous(), persistent=False)
        self.register_buffer("to_bins", combs[:, : self.drawn].contiguous(), persistent=False)

    def forward(self, ripple: Tensor) -> Tensor:
        """Turn zero-mean detail (batch, frames, seen) into (batch, frames, drawn) in [-1, 1]."""
        unit = ripple * ((ripple * ripple).sum(-1, keepdim=True) + TINY_SHARE).rsqrt()
        return (self.DECISIVENESS * unit @ self.to_periods).softmax(-1) @ self.to_bins


class Loop(nn.Module):
    """Plays the rows of a fixed table (LOOP_FRAMES, ...) in turn, one a frame.

    It stands in for random numbers, so that a recording always gives the same output.
    """

    table: Tensor

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self.register_buffer("table", table, persistent=False)

    def forward(self, like: Tensor, history: History) -> Tensor:
        """Return a row for each frame of `like` (batch, frames, ...)."""
        position = history.count("position", like, LOOP_FRAMES)
        if self.training:
            start = torch.randint_like(position[:, :1], LOOP_FRAMES)
            position = (position + start) % LOOP_FRAMES
        return self.table[position]


def _normal(seed: int, size: int) -> Tensor:
    # RandomState, because NumPy promises that its stream never changes.
    return torch.from_numpy(np.random.RandomState(seed).randn(LOOP_FRAMES, size)).float()


def white_noise(stft: StreamingSTFT) -> Loop:
    """Make a loop of noise spectra of unit power, each (2, bins)."""
    hops = _normal(0, stft.hop)[None]
    # The last hop comes before the first, which closes the loop without a seam.
    spectra = stft(hops, History({"last_hop": hops[:, -1:]}))[0]
    return Loop(spectra / power(spectra).mean().sqrt())


def wandering_formants(bands: int) -> Loop:
    """Make a loop of peaks and valleys of unit variance, two bands wide and slow to move."""
    cycles_a_loop = 14
    draws = _normal(1, bands + 1)
    spectrum = torch.fft.rfft(draws[:, 1:] + draws[:, :-1], dim=0)
    cycles = torch.arange(len(spectrum))[:, None]
    smoothing = (-((cycles / cycles_a_loop) ** 2)).exp()
    # Nothing is left at zero cycles, so that no band is coloured on average.
    table = torch.fft.irfft(spectrum * (cycles > 0) * smoothing, dim=0)
    return Loop(table / table.std(0))
