"""A small causal network that finds where a recording's band ends, and what in it is noise."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from espnet_cisbwe.bwe.generators.excitation import TINY_POWER
from espnet_cisbwe.bwe.generators.lattice import ConformerNeXt, Embedding
from espnet_cisbwe.dsp.bandwidth import LOWEST_CUTOFF
from espnet_cisbwe.layers.bands import bands_at
from espnet_cisbwe.layers.history import History
from espnet_cisbwe.layers.precision import full_precision
from espnet_cisbwe.layers.running import over_recent_frames

# Up to 4 kHz, where harmonics must be told from the noise between them, every bin of a 20 ms
# frame is a band. Above that each band is 2.8% higher than the last.
_CENTRES = np.concatenate([np.arange(0, 4000, 50), np.geomspace(4000, 24000, 64)])
# Each band's peak and noise floor are taken over this many frames, which is 1.28 s.
_RECENT_FRAMES = 128
# Nothing counts as more than 100 dB under the recent peak, which is below 16-bit rounding.
_DYNAMIC_RANGE = 1e-10
# In natural logarithms. They bring the features near zero mean and unit variance.
_USUAL_DEPTH = 10
_LEVEL_SCALE = 5
_RATIO_SCALE = 3
# Above 1, each band's vote is pushed towards yes or no, so that doubt between two cut-offs
# gives the likelier one and not their mean.
_DECISIVENESS = 3


class Hearing(NamedTuple):
    """What the listener makes of each frame. Both are logits, (batch, frames, bands).

    Attributes:
        observed: Whether the band lies below the cut-off.
        speech: The share of the band's amplitude that is speech and not noise.
    """

    observed: Tensor
    speech: Tensor


class Listener(nn.Module):
    """Reads power spectra, and looks only at the present frame and the past.

    Its bands are fixed in Hz, so the same weights serve at any sampling rate.

    Attributes:
        lower_edges: Where each band's stretch of the frequency axis begins in Hz, (bands,).
        widths: How long that stretch is, (bands,).
    """

    lower_edges: Tensor
    widths: Tensor

    def __init__(self, fs: int, hop: int, width: int, blocks: int, heads: int, span: int) -> None:
        super().__init__()
        count = len(_CENTRES)
        self.bands = bands_at(fs, 2 * hop, _CENTRES)
        centres = self.bands.centres
        edges = torch.cat([centres[:1], (centres[1:] + centres[:-1]) / 2, centres[-1:]])
        self.register_buffer("lower_edges", edges[:-1], persistent=False)
        self.register_buffer("widths", edges.diff(), persistent=False)

        self.embedding = Embedding(3 * count, width, kernel=2)
        self.blocks = nn.ModuleList(
            ConformerNeXt(width, heads, span, width, 2 * width, dropout=0.0) for _ in range(blocks)
        )
        self.observed_out = nn.Linear(width, count)
        self.speech_out = nn.Linear(width, 3 * count)
        nn.init.zeros_(self.observed_out.weight)

    @property
    def has_learnt(self) -> bool:
        """Whether it has had any training, which moves a layer that starts at zero."""
        return bool(self.observed_out.weight.any())

    def forward(self, bin_power: Tensor, history: History) -> Hearing:
        """Listen to power spectra of shape (batch, frames, bins)."""
        with full_precision(bin_power):
            level, peak_level, over_floor = self._features(bin_power, history)
        x = torch.cat([level, peak_level, over_floor], -1)
        x = self.embedding(x, history.of("embedding"))
        for index, block in enumerate(self.blocks):
            x = block(x, history.of(f"block{index}"))

        with full_precision(bin_power):
            # Each band's own level enters its gain directly. That keeps single harmonics,
            # which are too fine a detail to pass through the width of the network.
            offset, floor_weight, level_weight = self.speech_out(x.float()).chunk(3, -1)
            speech = offset + (1 + floor_weight) * _RATIO_SCALE * over_floor
            speech = speech + level_weight * _LEVEL_SCALE * level
            return Hearing(self.observed_out(x.float()), speech)

    def cutoff(self, hearing: Hearing, highest: Tensor) -> Tensor:
        """Add up the observed bands into a cut-off in Hz, (batch, frames, 1).

        Args:
            highest: Where the input is known to have ended, (batch, 1, 1) in Hz.
        """
        possible_widths = torch.minimum((highest - self.lower_edges).relu(), self.widths)
        votes = (_DECISIVENESS * hearing.observed).sigmoid()
        return (votes * possible_widths).sum(-1, keepdim=True).clamp(min=LOWEST_CUTOFF)

    def _features(self, bin_power: Tensor, history: History) -> tuple[Tensor, Tensor, Tensor]:
        """Measure each band in ways that do not depend on the recording's level.

        Returns:
            Its level, its recent peak, and how far it stands above its recent noise floor.
            Each is (batch, frames, bands).
        """
        energy = self.bands.pool(bin_power)
        peak = over_recent_frames(torch.maximum, energy, _RECENT_FRAMES, history.of("peak"))
        reference = peak.amax(-1, keepdim=True) + TINY_POWER
        least = _DYNAMIC_RANGE * reference
        energy = energy + least

        # A harmonic mean of amplitudes is ruled by the quietest frames, which are the noise.
        sounding = (bin_power.amax(-1, keepdim=True) > 0).float()
        terms = torch.cat([sounding, sounding * energy.rsqrt()], -1)
        sums = over_recent_frames(torch.add, terms, _RECENT_FRAMES, history.of("floor"))
        inverse_floor = (sums[..., 1:] + reference.rsqrt()) / (sums[..., :1] + 1)

        level = ((energy / reference).log() + _USUAL_DEPTH) / _LEVEL_SCALE
        peak_level = (((peak + least) / reference).log() + _USUAL_DEPTH) / _LEVEL_SCALE
        over_floor = (energy.log() + 2 * inverse_floor.log()).clamp(-_USUAL_DEPTH, _USUAL_DEPTH)
        return level, peak_level, over_floor / _RATIO_SCALE
