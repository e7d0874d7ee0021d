"""What the compact generator is told about the observed band.

Everything is measured against the signal's own level, so a quiet recording is treated
exactly as a loud one is. The offsets and divisors only bring typical speech near zero
mean and unit variance; stored weights depend on them.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from espnet_cisbwe.bwe.generators.excitation import TINY_POWER, TINY_SHARE
from espnet_cisbwe.layers.bands import Bands
from espnet_cisbwe.layers.history import History
from espnet_cisbwe.layers.running import over_recent_frames

# The loudest of this many frames, about two thirds of a second, is the speech's level.
_PEAK_FRAMES = 64
# A band's energy counts as no less than 90 dB under the frame's.
_ENERGY_FLOOR = 1e-9
# In natural logarithms: how far the top octave, and a whole frame, usually lie under the peak.
_USUAL_ANCHOR_DEPTH = 5
_USUAL_FRAME_DEPTH = 2
_LOWEST_LEVEL = -15
# The valleys between harmonics count as no deeper than 17 dB.
_RIPPLE_FLOOR = 0.02


class Envelope(NamedTuple):
    """The broad shape of the observed band.

    Attributes:
        features: Each band's energy and two levels, (batch, frames, bands + 2).
        coverage: The share of each band that is observed, (batch, 1 or frames, bands).
        anchor: The log energy of the octave below the cut-off, (batch, frames, 1). The
            missing envelope is predicted relative to it.
    """

    features: Tensor
    coverage: Tensor
    anchor: Tensor


def observed_envelope(
    bands: Bands, seen_power: Tensor, observed: Tensor, edge: Tensor, history: History
) -> Envelope:
    """Describe the envelope below the cut-off.

    Args:
        seen_power: The power of the observed bins, (batch, frames, bins).
        observed: 1 for those bins and 0 for the others, (batch, 1 or frames, bins).
        edge: Where they end in Hz, (batch, 1 or frames, 1).
    """
    coverage = bands.pool(observed)
    energy = bands.pool(seen_power) / (coverage + TINY_SHARE)
    total = energy.mean(-1, keepdim=True) + TINY_POWER
    log_energy = (energy + _ENERGY_FLOOR * total).log()

    top_octave = coverage * (bands.centres > edge / 2)
    anchor = (log_energy * top_octave).sum(-1, keepdim=True) / top_octave.sum(-1, keepdim=True)
    shape = (log_energy - anchor) * coverage / 2

    peak = over_recent_frames(torch.maximum, total, _PEAK_FRAMES, history).log()
    anchor_level = anchor - peak + _USUAL_ANCHOR_DEPTH
    frame_level = total.log() - peak + _USUAL_FRAME_DEPTH
    levels = torch.cat([anchor_level, frame_level], -1).clamp(min=_LOWEST_LEVEL)
    return Envelope(torch.cat([shape, levels], -1) / 2, coverage, anchor)


def harmonic_ripple(whitened_power: Tensor, observed: Tensor) -> Tensor:
    """Return how far each bin stands above or below the envelope, which shows the pitch.

    Args:
        whitened_power: (batch, frames, bins).
        observed: 1 for the bins below the cut-off, (batch, 1 or frames, bins).

    Returns:
        (batch, frames, bins), with zero mean over the observed bins and zero elsewhere.
    """
    flat = (whitened_power + _RIPPLE_FLOOR).log()
    mean = (flat * observed).sum(-1, keepdim=True) / observed.sum(-1, keepdim=True)
    return (flat - mean) * observed / 2
