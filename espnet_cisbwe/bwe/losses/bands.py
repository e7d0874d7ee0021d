"""Losses on the band energies of a waveform, which suit any generator."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.bwe.losses.base import Errors, Target
from espnet_cisbwe.dsp.spectrum import frame_size
from espnet_cisbwe.layers.bands import Bands, widening_bands
from espnet_cisbwe.layers.stft import frame_power

# Powers are relative to the utterance's own. This floor is about 85 dB below it.
_FLOOR = 1e-9
# Band energy about 36 dB below that of white noise at the speech's level.
_INAUDIBLE = 1e-4
# An overshoot of up to 2.2 dB is free, since a band's energy varies that much by chance.
_ALLOWED_EXCESS = 0.5
# Loudness grows roughly as power to this exponent.
_LOUDNESS_EXPONENT = 0.15
# Band counts at 48 kHz. A lower rate has fewer, so that the widths stay the same.
_FINE_BANDS = 80
_BRIEF_BANDS = 16
_BRIEF_FRAMES_A_FRAME = 4
# A bandwidth is measured part of the way down its cliff, so single bins stop short of it.
_TRUSTED_SHARE = 0.97


class BandLosses(nn.Module):
    """Losses that leave the exact place of each harmonic free.

    envelope: The distance between log energies in narrow bands.
    transients: The same in wide bands and frames of a few milliseconds, for bursts.
    loudness: The distance between compressed energies, in which loud parts count for more.
    harmonics: The same bin by bin, which puts harmonics in place where they can be foretold.
    overshoot: Audible energy that the target lacks. It is heard more than energy missing.
    peaks: Energy missing where a band is at its loudest. It keeps sibilants strong.
    """

    NAMES = ("envelope", "transients", "loudness", "harmonics", "overshoot", "peaks")

    window: Tensor
    brief_window: Tensor

    def __init__(self, fs: int) -> None:
        super().__init__()
        size = frame_size(fs)
        brief_size = size // _BRIEF_FRAMES_A_FRAME
        extent = math.log1p(fs / 2400) / math.log1p(48000 / 2400)
        self.fine = widening_bands(fs, size, round(_FINE_BANDS * extent))
        self.brief = widening_bands(fs, brief_size, round(_BRIEF_BANDS * extent))
        self.register_buffer("window", torch.hann_window(size), persistent=False)
        self.register_buffer("brief_window", torch.hann_window(brief_size), persistent=False)

    def forward(self, wave: Tensor, target: Target) -> dict[str, list[Errors]]:
        """Return the errors of `wave` (batch, samples) under each name."""
        scale = 1 / (target.rms[:, None] + 1e-6)
        bins, energy, brief = self._log_powers(wave * scale)
        true_bins, true_energy, true_brief = self._log_powers(target.wave * scale)

        heard = energy.exp() + _INAUDIBLE
        truly_heard = true_energy.exp() + _INAUDIBLE
        excess = (heard / truly_heard).log()
        prominence = truly_heard.sqrt()
        prominence = prominence / prominence.mean(1, keepdim=True)

        envelope = F.smooth_l1_loss(energy, true_energy, reduction="none")
        transients = F.smooth_l1_loss(brief, true_brief, reduction="none")
        bin_reach = self.fine.frequencies / _TRUSTED_SHARE
        return {
            "envelope": [_in_bands(envelope, self.fine)],
            "transients": [_in_bands(transients, self.brief)],
            "loudness": [_in_bands(_loudness_distance(energy, true_energy), self.fine)],
            "harmonics": [Errors(_loudness_distance(bins, true_bins), bin_reach)],
            "overshoot": [_in_bands((excess - _ALLOWED_EXCESS).relu(), self.fine)],
            "peaks": [_in_bands(prominence * (-excess).relu(), self.fine)],
        }

    def _log_powers(self, wave: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return log power in bins, fine bands and brief bands, each (batch, frames, n)."""
        bins = frame_power(wave, self.window) + _FLOOR
        brief_bins = frame_power(wave, self.brief_window) + _FLOOR
        return bins.log(), self.fine.pool(bins).log(), self.brief.pool(brief_bins).log()


def _loudness_distance(log_power: Tensor, true_log_power: Tensor) -> Tensor:
    loudness = (_LOUDNESS_EXPONENT * log_power).exp()
    true_loudness = (_LOUDNESS_EXPONENT * true_log_power).exp()
    return (loudness - true_loudness).abs()


def _in_bands(values: Tensor, bands: Bands) -> Errors:
    # A band reaches up to the centre of the next.
    return Errors(values, torch.cat([bands.centres[1:], bands.centres[-1:]]))
