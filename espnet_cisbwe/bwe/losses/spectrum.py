"""Losses for generators that predict a spectrum."""

import math

import torch
from torch import Tensor

from espnet_cisbwe.bwe.generators import Prediction
from espnet_cisbwe.bwe.generators.published import from_polar, to_polar
from espnet_cisbwe.bwe.losses.base import Errors, Target
from espnet_cisbwe.layers.stft import CentredSTFT, power


def anti_wrap(difference: Tensor) -> Tensor:
    """Return the size of a difference of angles, in [0, pi]."""
    return (difference - 2 * math.pi * (difference / (2 * math.pi)).round()).abs()


def spectrum_losses(
    prediction: Prediction, target: Target, stft: CentredSTFT, fs: int
) -> dict[str, list[Errors]]:
    """Return the errors of a predicted spectrum under each of AP-BWE's four losses."""
    assert prediction.log_magnitude is not None and prediction.phase is not None
    frequencies = torch.fft.rfftfreq(stft.dft.size, 1 / fs, device=target.wave.device)

    def terms(*errors: Tensor) -> list[Errors]:
        # A difference along frequency has one column fewer, and starts at the second bin.
        return [Errors(values, frequencies[-values.shape[-1] :]) for values in errors]

    true_spectra = stft(target.wave)
    true_magnitude, true_phase = to_polar(true_spectra)
    spectra = from_polar(prediction.log_magnitude, prediction.phase)
    error = prediction.phase - true_phase
    phase_errors = (error, error.diff(dim=2), error.diff(dim=1))
    return {
        "magnitude": terms((prediction.log_magnitude - true_magnitude).square()),
        "phase": terms(*map(anti_wrap, phase_errors)),
        "complex": terms(power(spectra - true_spectra) / 2),
        "consistency": terms(power(spectra - stft(prediction.wave)) / 2),
    }
