import math

import numpy as np
import pytest
import torch

from espnet_cisbwe.bwe.generators import GENERATORS, Prediction
from espnet_cisbwe.bwe.generators.published import to_polar
from espnet_cisbwe.bwe.losses import ReconstructionLoss, Target
from espnet_cisbwe.bwe.losses.spectrum import anti_wrap
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.layers.bands import low_pass

GENERATOR = GENERATORS.build("ap_bwe", {"width": 8, "blocks": 1}, 16000)
STFT = GENERATOR.stft
WAVE = torch.randn(2, 16000, generator=torch.Generator().manual_seed(0))
ON_SPECTRUM, ON_BANDS = (
    dict.fromkeys(names, 1)
    for names in (ReconstructionLoss.ON_SPECTRUM, ReconstructionLoss.ON_BANDS)
)


def losses(weights, *prediction, bandwidth=8000.0):
    target = Target(WAVE, torch.full((2,), bandwidth), torch.ones(2))
    total, parts = ReconstructionLoss(weights, GENERATOR, 16000)(Prediction(*prediction), target)
    return total.item(), {name: part.item() for name, part in parts.items()}


def test_anti_wrap():
    angles = torch.tensor([0, 2 * math.pi, -0.5, 2 * math.pi - 0.5, 7 * math.pi])
    torch.testing.assert_close(anti_wrap(angles), torch.tensor([0, 0, 0.5, 0.5, math.pi]))


def test_spectrum_losses_of_a_known_error():
    magnitude, phase = to_polar(STFT(WAVE))
    energy = STFT(WAVE).square().mean().item()
    _, doubled = losses(ON_SPECTRUM, 2 * WAVE, magnitude + math.log(2), phase)
    expected = {"magnitude": math.log(2) ** 2, "phase": 0, "complex": energy, "consistency": 0}
    assert doubled == pytest.approx(expected, rel=1e-3, abs=1e-4)
    _, turned = losses(ON_SPECTRUM, WAVE, magnitude, phase + math.pi)
    expected = {"magnitude": 0, "phase": math.pi, "complex": 4 * energy, "consistency": 4 * energy}
    assert turned == pytest.approx(expected, rel=1e-3, abs=1e-4)


def test_overshoot_and_peaks_look_opposite_ways():
    louder, quieter = (losses(ON_BANDS, WAVE * math.e**power)[1] for power in (1, -1))
    expected = {"envelope": 1.5, "transients": 1.5, "overshoot": 1.5, "peaks": 0}
    assert {name: louder[name] for name in expected} == pytest.approx(expected, abs=0.02)
    expected |= {"overshoot": 0, "peaks": 2}
    assert {name: quieter[name] for name in expected} == pytest.approx(expected, abs=0.02)


def test_loudness_and_harmonics_of_a_known_gain():
    _, found = losses(ON_BANDS, WAVE * math.e)
    # Unit noise has a mean power of 3/8 in a Hann frame, and each bin's is exponential.
    loudness = (math.e**0.3 - 1) * (3 / 8) ** 0.15
    assert found["loudness"] == pytest.approx(loudness, rel=0.04)
    assert found["harmonics"] == pytest.approx(loudness * math.gamma(1.15), rel=0.01)


def test_every_loss_stops_at_the_true_bandwidth():
    cut = low_pass(WAVE, torch.full((2,), 7000.0), 16000)
    below, whole = (
        losses(ON_SPECTRUM | ON_BANDS, cut, *to_polar(STFT(cut)), bandwidth=bandwidth)[0]
        for bandwidth in (3500.0, 8000.0)
    )
    assert below < 0.01 * whole


def test_a_weight_can_vary_with_frequency():
    magnitude, phase = to_polar(STFT(WAVE))
    error = torch.linspace(0, 1, 513)
    total, _ = losses({"magnitude": {6000: 1, 2000: 5}}, WAVE, magnitude + error, phase)
    weights = np.clip(7 - np.linspace(0, 8000, 513) / 1000, 1, 5)
    assert total == pytest.approx((weights * error.numpy() ** 2).mean(), rel=1e-4)


@pytest.mark.parametrize("weight", ["high", None, [1, 2], {}, {"2k": 1}])
def test_a_malformed_weight_is_named(weight):
    with pytest.raises(InputError, match="losses: peaks is"):
        losses({"peaks": weight}, WAVE)
