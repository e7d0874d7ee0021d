"""Reconstruction losses. Each stops at its example's true bandwidth."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from espnet_cisbwe.bwe.bands import Bands
from espnet_cisbwe.bwe.generators import Generator, Prediction
from espnet_cisbwe.bwe.generators.published import DualStream, from_polar, to_polar
from espnet_cisbwe.bwe.stft import CentredSTFT, power
from espnet_cisbwe.dsp.spectrum import frame_size
from espnet_cisbwe.errors import InputError

_INAUDIBLE = 1e-4  # Band energy about 36 dB below that of white noise at the speech's level.


@dataclass
class Target:
    """A wave (batch, samples); its bandwidth in Hz and its utterance's RMS, (batch,)."""

    wave: Tensor
    bandwidth: Tensor
    rms: Tensor


def _mean_below(values: Tensor, frequencies: Tensor, bandwidth: Tensor) -> Tensor:
    """The mean of (batch, frames, frequencies), counting nothing above `bandwidth`."""
    counted = frequencies <= bandwidth[:, None] + 1
    return ((values.mean(1) * counted).sum(1) / counted.sum(1)).mean()


def anti_wrap(difference: Tensor) -> Tensor:
    """The size of a difference of angles, in [0, pi]."""
    return (difference - 2 * math.pi * (difference / (2 * math.pi)).round()).abs()


def spectrum_losses(
    prediction: Prediction, target: Target, stft: CentredSTFT, fs: int
) -> dict[str, Tensor]:
    """AP-BWE's four losses on a predicted spectrum."""
    assert prediction.log_magnitude is not None and prediction.phase is not None
    frequencies = torch.fft.rfftfreq(stft.dft.size, 1 / fs, device=target.wave.device)

    def mean(values: Tensor) -> Tensor:
        return _mean_below(values, frequencies[-values.shape[-1] :], target.bandwidth)

    true_spectra = stft(target.wave)
    true_magnitude, true_phase = to_polar(true_spectra)
    spectra = from_polar(prediction.log_magnitude, prediction.phase)
    error = prediction.phase - true_phase
    return {
        "magnitude": mean((prediction.log_magnitude - true_magnitude).square()),
        "phase": mean(anti_wrap(error))
        + mean(anti_wrap(error.diff(dim=2)))
        + mean(anti_wrap(error.diff(dim=1))),
        "complex": mean(power(spectra - true_spectra)) / 2,
        "consistency": mean(power(spectra - stft(prediction.wave))) / 2,
    }


class BandLosses(nn.Module):
    """Losses on a waveform's band energies, which leave the place of each peak free.

    envelope: distance between log energies.
    overshoot: audible energy that the target lacks, which is heard more than energy missing.
    peaks: energy missing where a band is at its loudest; it keeps sibilants strong.
    contrast: how far peaks stand out, at two scales in frequency and one in time.
        Without it the safest guess is a flat band, which sounds like added hiss.
    stripes: peaks and notches that a whole batch shares, which colour every voice alike.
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

    def forward(self, wave: Tensor, target: Target) -> dict[str, Tensor]:
        scale = 1 / (target.rms[:, None] + 1e-6)
        bins, true_bins = (self._power(x * scale, self.window) for x in (wave, target.wave))
        # Contrast compares neighbouring bands, and would copy the cliff at a target's edge.
        beyond = self.fine.frequencies > target.bandwidth[:, None, None]
        energy, *contrasts = self._measure(torch.where(beyond, true_bins, bins), wave * scale)
        true_energy, *true_contrasts = self._measure(true_bins, target.wave * scale)

        def mean(values: Tensor, bands: Bands) -> Tensor:
            # A band reaches to the centre of the next.
            tops = torch.cat([bands.centres[1:], bands.centres[-1:]])
            return _mean_below(values, tops, target.bandwidth)

        heard, true_heard = (x.exp() + _INAUDIBLE for x in (energy, true_energy))
        excess, prominence = (heard / true_heard).log(), true_heard.sqrt()
        prominence = prominence / prominence.mean(1, keepdim=True)
        stripes = self._detail(energy - true_energy).mean(1, keepdim=True)
        counted = (self.fine.centres <= target.bandwidth[:, None, None]).float()
        stripes = (stripes * counted).sum(0) / counted.sum(0).clamp(min=1)
        scales = zip(contrasts, true_contrasts, (self.coarse, self.coarse, self.brief), strict=True)
        return {
            "envelope": mean(
                nn.functional.smooth_l1_loss(energy, true_energy, reduction="none"), self.fine
            ),
            "overshoot": mean((excess - 0.5).relu(), self.fine),
            "peaks": mean(prominence * (-excess).relu(), self.fine),
            "contrast": torch.stack([mean((a - b).abs(), bands) for a, b, bands in scales]).sum(),
            "stripes": stripes.square().mean(),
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
        """Log band energies, then the three contrasts, each (batch, frames, bands)."""
        energy = self.fine.pool(bins).log()
        harmonics = self.coarse.pool(self.fine.spread(energy) - bins.log())
        # Only peaks that move count, or fixed notches would pass for formants.
        detail = self._detail(energy - energy.mean(1, keepdim=True))
        formants = (detail.square() @ self.fine_to_coarse + 1e-2).sqrt()
        brief = self.brief.pool(self._power(wave, self.short_window)).log()
        return energy, *(
            # Over a few frames, because one frame's contrast is mostly chance.
            nn.functional.avg_pool2d(x, (frames, 1))
            for x, frames in ((harmonics, 4), (formants, 4), (brief.diff(dim=1).abs(), 32))
        )


class ReconstructionLoss(nn.Module):
    """The weighted sum of the losses that `weights` names."""

    ON_SPECTRUM = ("magnitude", "phase", "complex", "consistency")
    ON_BANDS = ("envelope", "overshoot", "peaks", "contrast", "stripes")

    def __init__(self, weights: Mapping[str, float], generator: Generator, fs: int) -> None:
        super().__init__()
        self.weights, self.fs = dict(weights), fs
        self.stft = generator.stft if isinstance(generator, DualStream) else None
        known = self.ON_BANDS + (self.ON_SPECTRUM if self.stft else ())
        if not weights or not set(weights) <= set(known):
            raise InputError(f"losses: {dict(weights)}; this generator takes {', '.join(known)}")
        self.band_losses = BandLosses(fs) if set(weights) & set(self.ON_BANDS) else None

    def forward(self, prediction: Prediction, target: Target) -> tuple[Tensor, dict[str, Tensor]]:
        parts = self.band_losses(prediction.wave, target) if self.band_losses else {}
        if self.stft and set(self.weights) & set(self.ON_SPECTRUM):
            parts |= spectrum_losses(prediction, target, self.stft, self.fs)
        total = torch.stack([weight * parts[name] for name, weight in self.weights.items()]).sum()
        return total, parts
