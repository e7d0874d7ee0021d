"""The ripple that the voice's harmonics leave in a mel spectrogram, at each pitch."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.vocoder.mel import Mel

# These pitches span the speaking voices of adults, in steps of 1%.
_LOWEST_HZ = 70
_HIGHEST_HZ = 400
_PITCHES = 176
# A Hann window spreads a harmonic over this many frequency bins on either side.
_LOBE_BINS = 2
# Between its harmonics, real speech falls to about this share of their height.
_VALLEY = 0.05
# The outline of a spectrum, without its ripple, is taken as the mean of this many bands.
_OUTLINE_BANDS = 7


def _ripple(mel: Tensor) -> Tensor:
    """Take the outline away from log-mels, (frames, n_mels)."""
    outline = F.avg_pool1d(
        mel[:, None], _OUTLINE_BANDS, stride=1, padding=_OUTLINE_BANDS // 2, count_include_pad=False
    )
    return mel - outline[:, 0]


class Harmonics(nn.Module):
    """Finds the pitch in log-mels, and gives the ripple of a pitch. It has nothing to learn.

    A pitch is a number from -1 to 1, on a logarithmic scale from 70 to 400 Hz.

    Args:
        mel: The settings of the mel spectrogram.
    """

    ripples: Tensor
    templates: Tensor

    def __init__(self, mel: Mel) -> None:
        super().__init__()
        pitches = torch.logspace(math.log10(_LOWEST_HZ), math.log10(_HIGHEST_HZ), _PITCHES)
        spacing = pitches[:, None] * mel.n_fft / mel.fs
        bins = torch.arange(mel.n_fft // 2 + 1)
        nearest_harmonic = (bins / spacing).round().clamp(min=1) * spacing
        distance = ((bins - nearest_harmonic).abs() / _LOBE_BINS).clamp(max=1)
        spectra = _VALLEY + torch.cos(distance * math.pi / 2) ** 2
        spectra = spectra / spectra.mean(1, keepdim=True)

        filters = torch.tensor(mel.filters)
        flat = filters.sum(1)
        # A band so narrow that it holds no bin has no ripple.
        ripples = torch.where(flat > 0, spectra @ filters.T / flat, 1).log()
        self.register_buffer("ripples", ripples)
        self.register_buffer("templates", F.normalize(_ripple(ripples), dim=1))

    def find(self, mel: Tensor) -> tuple[Tensor, Tensor]:
        """Return the pitch of each frame of (frames, n_mels), and its strength: both (frames,)."""
        strength, index = (_ripple(mel) @ self.templates.T).max(1)
        return 2 * index / (_PITCHES - 1) - 1, strength.clamp(min=0)

    def forward(self, pitch: Tensor) -> Tensor:
        """Return the ripple of each of the pitches (frames,), as (frames, n_mels)."""
        index = (pitch.clamp(-1, 1) + 1) * (_PITCHES - 1) / 2
        return self.ripples[index.round().long()]
