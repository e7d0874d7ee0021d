import math

import pytest
import torch

from espnet_cisbwe.bwe.bands import low_pass
from espnet_cisbwe.bwe.generators import Prediction
from espnet_cisbwe.bwe.generators.published import to_polar
from espnet_cisbwe.bwe.losses import BandLosses, Target, anti_wrap, spectrum_losses
from espnet_cisbwe.bwe.stft import CentredSTFT

STFT = CentredSTFT(1024, 80, 320)
WAVE = torch.randn(2, 16000, generator=torch.Generator().manual_seed(0))


def target(bandwidth=8000.0):
    return Target(WAVE, torch.full((2,), bandwidth), torch.ones(2))


def test_anti_wrap():
    angles = torch.tensor([0, 2 * math.pi, -0.5, 2 * math.pi - 0.5, 7 * math.pi])
    torch.testing.assert_close(anti_wrap(angles), torch.tensor([0, 0, 0.5, 0.5, math.pi]))


def test_spectrum_losses_of_a_known_error():
    magnitude, phase = to_polar(STFT(WAVE))
    energy = STFT(WAVE).square().mean().item()
    doubled = spectrum_losses(
        Prediction(2 * WAVE, magnitude + math.log(2), phase), target(), STFT, 16000
    )
    expected = {"magnitude": math.log(2) ** 2, "phase": 0, "complex": energy, "consistency": 0}
    assert doubled == pytest.approx(expected, rel=1e-3, abs=1e-4)
    turned = spectrum_losses(Prediction(WAVE, magnitude, phase + math.pi), target(), STFT, 16000)
    expected = {"magnitude": 0, "phase": math.pi, "complex": 4 * energy, "consistency": 4 * energy}
    assert turned == pytest.approx(expected, rel=1e-3, abs=1e-4)


def test_overshoot_and_peaks_look_opposite_ways():
    louder, quieter = (BandLosses(16000)(WAVE * math.e**power, target()) for power in (1, -1))
    expected = {"envelope": 1.5, "overshoot": 1.5, "peaks": 0, "contrast": 0, "stripes": 0}
    assert louder == pytest.approx(expected, abs=0.02)
    assert quieter == pytest.approx(expected | {"overshoot": 0, "peaks": 2}, abs=0.02)


def test_every_loss_stops_at_the_true_bandwidth():
    cut = low_pass(WAVE, torch.full((2,), 7000.0), 16000)

    def total(bandwidth):
        prediction = Prediction(cut, *to_polar(STFT(cut)))
        parts = spectrum_losses(prediction, target(bandwidth), STFT, 16000)
        return sum((parts | BandLosses(16000)(cut, target(bandwidth))).values())

    assert total(3500.0) < 0.01 * total(8000.0)
