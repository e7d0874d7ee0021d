"""Losses on a waveform, for any generator."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from espnet_cisbwe.bwe.bands import Bands
from espnet_cisbwe.bwe.losses.base import Errors, Target
from espnet_cisbwe.dsp.spectrum import frame_size

_INAUDIBLE = 1e-4  # Band energy about 36 dB below that of white noise at the speech's level.


class BandLosses(nn.Module):
    """Losses on a waveform's band energies, which leave the place of each peak free.

    envelope: distance between log energies.
    overshoot: audible energy that the target lacks, which is heard more than energy missing.
    peaks: energy missing where a band is at its loudest; it keeps sibilants strong.
    contrast: how far peaks stand out, at two scales in frequency and one in time.
        Without it the safest guess is a flat band, which sounds like added hiss.
    formants: the broadest of those three scales alone.
    stripes: peaks and notches that a whole batch shares, which colour every voice alike.
    bins: squared distance between log powers, bin by bin. It smooths the band, which suits
        high frequencies, where the ear resolves no harmonics.
    """

    fine_to_coarse: Tensor
    coarse_to_fine: Tensor
    window: Tensor
    short_window: Tensor

    def __init__(self, fs: int) -> None:
        super().__init__()
        size = frame_size(fs)
        # As many bands as 80 and 24 make at 48 kHz, so that their widths ignore the rate.
        extent = math.log1p(fs / 2400) / math.log1p(20)
        self.fine, self.coarse = (Bands(fs, size, round(n * extent)) for n in (80, 16))
        self.brief = Bands(fs, size // 8, round(8 * extent))
        self.register_buffer("fine_to_coarse", self.coarse.pool(self.fine.triangles), False)
        self.register_buffer("coarse_to_fine", self.fine.pool(self.coarse.triangles), False)
        self.register_buffer("window", torch.hann_window(size), False)
        self.register_buffer("short_window", torch.hann_window(size // 8), False)

    def forward(self, wave: Tensor, target: Target) -> dict[str, list[Errors]]:
        scale = 1 / (target.rms[:, None] + 1e-6)
        bins, true_bins = (self._power(x * scale, self.window) for x in (wave, target.wave))
        # Contrast compares neighbouring bands, and would copy the cliff at a target's edge.
        beyond = self.fine.frequencies > target.bandwidth[:, None, None]
        log_bins, energy, *contrasts = self._measure(
            torch.where(beyond, true_bins, bins), wave * scale
        )
        true_log_bins, true_energy, *true_contrasts = self._measure(true_bins, target.wave * scale)

        def term(values: Tensor, bands: Bands = self.fine) -> Errors:
            # A band reaches to the centre of the next.
            return Errors(values, torch.cat([bands.centres[1:], bands.centres[-1:]]))

        heard, true_heard = (x.exp() + _INAUDIBLE for x in (energy, true_energy))
        excess, prominence = (heard / true_heard).log(), true_heard.sqrt()
        prominence = prominence / prominence.mean(1, keepdim=True)
        stripes = self._detail(energy - true_energy).mean(1, keepdim=True)
        counted = (self.fine.centres <= target.bandwidth[:, None, None]).float()
        stripes = (stripes * counted).sum(0, keepdim=True) / counted.sum(0).clamp(min=1)
        scales = zip(contrasts, true_contrasts, (self.coarse, self.coarse, self.brief), strict=True)
        contrast = [term((a - b).abs(), bands) for a, b, bands in scales]
        return {
            "envelope": [term(F.smooth_l1_loss(energy, true_energy, reduction="none"))],
            "overshoot": [term((excess - 0.5).relu())],
            "peaks": [term(prominence * (-excess).relu())],
            "contrast": contrast,
            "formants": contrast[1:2],
            "stripes": [term(stripes.square())],
            # Stopping short, because a bandwidth is measured part of the way down its cliff.
            "bins": [Errors((log_bins - true_log_bins).square(), self.fine.frequencies / 0.97)],
        }

    @staticmethod
    def _power(wave: Tensor, window: Tensor) -> Tensor:
        frames = wave.unfold(1, len(window), len(window) // 2) * window
        real, imaginary = torch.view_as_real(torch.fft.rfft(frames)).unbind(-1)
        return torch.addcmul(real * real, imaginary, imaginary) / len(window) + 1e-9

    def _detail(self, energy: Tensor) -> Tensor:
        """Fine band energies less their broad shape."""
        return energy - energy @ self.fine_to_coarse @ self.coarse_to_fine

    def _measure(self, bins: Tensor, wave: Tensor) -> tuple[Tensor, ...]:
        """Log power in bins and in bands, then the three contrasts: (batch, frames, n) each."""
        log_bins, energy = bins.log(), self.fine.pool(bins).log()
        harmonics = self.coarse.pool(self.fine.spread(energy) - log_bins)
        # Only peaks that move count, or fixed notches would pass for formants. Nor is this
        # an RMS, which one deep, flickering notch would satisfy.
        detail = self._detail(energy - energy.mean(1, keepdim=True))
        formants = 1.25 * detail.abs() @ self.fine_to_coarse
        brief = self.brief.pool(self._power(wave, self.short_window)).log()
        scales = (harmonics, 4), (formants, 4), (brief.diff(dim=1).abs(), 32)
        # Over a few frames, because one frame's contrast is mostly chance.
        return log_bins, energy, *(F.avg_pool2d(x, (frames, 1)) for x, frames in scales)
