"""The parts of the small HiFTNet, against plain forms of them and against known signals."""

import numpy as np
import pytest
import torch
from scipy.signal import freqz

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.vocoder.framing import Framing, MelAnalysis
from espnet_cisbwe.vocoder.losses import SpectralLoss
from espnet_cisbwe.vocoder.mel import Mel
from espnet_cisbwe.vocoder.perturbation import blur
from espnet_cisbwe.vocoder.spectral_network import SpectralNetwork, _minimum_phase, harmonic_source
from espnet_cisbwe.vocoder.spectral_pitch import PitchClassifier
from support import snr

FS = 22050
ODD_MEL = Mel(n_fft=1100, hop=275, n_mels=64, fmin=60, fmax=11025)


@pytest.fixture(scope="module")
def wave(speech):
    return resample(speech, 16000, FS)[: 120 * 256]


@pytest.mark.parametrize("mel", [Mel(), ODD_MEL, Mel(hop=200)], ids=str)
def test_frames_lie_as_the_mels_do_and_join_again(mel, wave):
    wave = wave[: 50 * mel.hop]
    batch = torch.tensor(wave)[None]
    np.testing.assert_allclose(MelAnalysis(mel)(batch)[0], mel(wave), atol=5e-3)
    framing = Framing(mel.n_fft, mel.hop)
    assert snr(framing.inverse(framing(batch)), batch) > 100


def test_the_source_is_a_sum_of_harmonics():
    phase = 2 * np.pi * 210 * np.arange(1, 2561) / FS
    # 52.5 harmonics would fit, so the 52nd is half faded.
    expected = sum(np.cos(k * phase) for k in range(1, 52)) + 0.5 * np.cos(52 * phase)
    source = harmonic_source(torch.full((1, 10), 210.0), Mel())[0]
    assert snr(source, expected * np.sqrt(2 / 52.5)) > 80


def test_the_phase_is_that_of_a_causal_resonance():
    _, response = freqz([1], [1, -0.9, 0.5], worN=257, include_nyquist=True)
    phase = _minimum_phase(torch.tensor(np.log(np.abs(response))), FS)
    assert snr(phase, np.angle(response)) > 35


def test_a_small_chance_of_another_octave_hardly_moves_the_pitch(monkeypatch):
    steps = torch.arange(96)
    probabilities = 0.9 * (steps == 48) + 0.1 * (steps == 24)
    classifier = PitchClassifier(80, 16, 1)
    monkeypatch.setattr(classifier, "_scores", lambda mel: probabilities.log()[None, None])
    assert classifier(torch.zeros(1, 1, 80)).item() == pytest.approx(200, abs=0.5)


def test_only_true_mels_are_polished(wave):
    torch.manual_seed(0)
    network = SpectralNetwork(Mel(), width=16, blocks=1).eval()
    true = Mel()(wave)
    mels = torch.tensor(np.stack([true, blur(true, 1, 1)]))
    optimiser = torch.optim.Adam(network.exactness.parameters(), 0.01)
    for _ in range(30):
        optimiser.zero_grad()
        network.exactness_loss(mels, torch.tensor([[1.0], [0.0]])).backward()
        optimiser.step()

    inputs = (mels, torch.full((2, 120), 190.0), torch.randn(2, len(wave), 1))
    with torch.no_grad():
        polished = network(*inputs).numpy()
        network.polishes = 0
        plain = network(*inputs).numpy()
    assert np.abs(Mel()(polished[0]) - true).mean() < 0.6 * np.abs(Mel()(plain[0]) - true).mean()
    assert snr(polished[1], plain[1]) > 80


def test_the_losses_tell_a_buzz_from_noise_wherever_its_pulses_fall():
    torch.manual_seed(0)
    f0 = torch.full((1, 40), 110.0)
    buzz, shifted = (
        harmonic_source(f0, Mel(), earlier) + 0.05 * torch.randn(1, 10240) for earlier in (0, 43)
    )
    loss = SpectralLoss({"contrast": 1, "pulses": 1}, Mel())
    near = loss(shifted, buzz)[1]
    far = loss(torch.randn_like(buzz), buzz)[1]
    assert all(near[name] < 0.5 * far[name] for name in near)
