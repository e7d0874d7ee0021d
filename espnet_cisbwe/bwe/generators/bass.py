"""The band below 300 Hz, which a telephone line cuts off, and with it most voices' fundamental."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.bwe.generators.excitation import TINY_POWER
from espnet_cisbwe.layers.bands import low_pass
from espnet_cisbwe.layers.history import History
from espnet_cisbwe.layers.stft import StreamingSTFT, power

# Bins are 50 Hz apart. Those from 50 to 400 Hz are restored, and those from there up to
# 1 kHz give the level.
_RESTORED = slice(1, 9)
_BINS = _RESTORED.stop - _RESTORED.start
_LEVEL_BINS = 20
# The same band in Hz, for training. What lies under it is rumble and not voice.
_EDGES = (30.0, 400.0)
# Only telephones lose their bass along with their treble. Between these cut-offs, in Hz,
# the bass fades out, so that wider speech keeps its own exactly.
_WIDEST_TELEPHONE = 4200
_NARROWEST_WIDEBAND = 4600
# The most that a bin is raised is 35 dB, as a natural logarithm of amplitude.
_GREATEST_BOOST = 4.0
# These make an untrained network add little.
_BOOST_OFFSET = -2.0
_HARMONICS_OFFSET = -1.0
# The harmonics are multiplied by their power to this exponent, which halves their range in dB.
_LEVELLING = -0.25
_VALLEY_FLOOR = 1e-3
# The input is whitened before it is rectified, so its mean is far above this unless it is silent.
_TINY_MEAN = 1e-3
# The gate is a sigmoid less this much, so that it shuts fully where the bass is intact.
_GATE_MARGIN = 0.1


def _share(cutoff: Tensor) -> Tensor:
    """Return how far speech with each cut-off, in Hz, may gain a bass, from 0 to 1."""
    fade_width = _NARROWEST_WIDEBAND - _WIDEST_TELEPHONE
    return ((_NARROWEST_WIDEBAND - cutoff) / fade_width).clamp(0, 1)


def restored_bass(wave: Tensor, cutoff: Tensor, fs: int) -> Tensor:
    """Return the part of `wave` (batch, samples) that `Bass` answers for, at each cut-off."""
    rumble = low_pass(wave, torch.full_like(cutoff, _EDGES[0]), fs)
    bass = low_pass(wave, torch.full_like(cutoff, _EDGES[1]), fs) - rumble
    return _share(cutoff)[:, None] * bass


class Bass(nn.Module):
    """Raises what the line has left of the lowest harmonics, and makes up those that are gone.

    Args:
        width: Channels in the features that steer it.
        future: How many frames late those features are.
    """

    constant: Tensor

    def __init__(self, stft: StreamingSTFT, width: int, future: int) -> None:
        super().__init__()
        # The spectrum of a constant signal, (2, bins), scaled to be 1 at 0 Hz.
        constant = stft.dft(stft.analysis[None, None])[0, 0] / stft.analysis.sum()
        self.register_buffer("constant", constant[:, _RESTORED].clone(), persistent=False)
        self.future = future
        self.norm = nn.LayerNorm(width)
        self.out = nn.Linear(width, 2 * _BINS + 1)

    def forward(
        self, features: Tensor, spectra: Tensor, rectified: Tensor, cutoff: Tensor, history: History
    ) -> Tensor:
        """Return the spectra to add, (batch, frames, 2, bins), `future` frames late.

        Args:
            features: (batch, frames, width), as late as the result.
            spectra: Of the input, (batch, frames, 2, bins).
            rectified: The spectra of the rectified input, as late as the result.
            cutoff: In Hz, (batch, 1 or frames, 1).
        """
        lowest = history.delay("spectra", spectra[..., :_LEVEL_BINS], self.future)
        level_power = power(lowest[..., _RESTORED.stop :]).mean(-1, keepdim=True)
        level = level_power * (level_power + TINY_POWER).rsqrt()
        boost, loudness, gate = self.out(self.norm(features)).split([_BINS, _BINS, 1], -1)

        boost = (_GREATEST_BOOST * (boost + _BOOST_OFFSET).sigmoid()).exp() - 1
        raised = lowest[..., _RESTORED] * boost[:, :, None]

        # Rectifying leaves a mean, which would leak into these bins as a hum at the frame rate.
        mean = rectified[:, :, :1, :1]
        harmonics = (rectified[..., _RESTORED] - mean * self.constant) / (mean + _TINY_MEAN)
        levelling = _LEVELLING * (power(harmonics) + _VALLEY_FLOOR).log()
        amplitude = level * (levelling + loudness + _HARMONICS_OFFSET).exp()
        made_up = harmonics * amplitude[:, :, None]

        gate = torch.relu(gate.sigmoid() - _GATE_MARGIN) * _share(cutoff)
        bass = (raised + made_up) * gate[:, :, None]
        return F.pad(bass, (_RESTORED.start, spectra.shape[-1] - _RESTORED.stop))
