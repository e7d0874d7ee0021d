import numpy as np
import pytest
import torch

from espnet_cisbwe.bwe.generators import GENERATORS
from espnet_cisbwe.critics import CRITICS
from espnet_cisbwe.critics.adversary import Adversary
from espnet_cisbwe.dsp.resample import resample, through_rate
from espnet_cisbwe.io.audio import open_audio
from support import SPEECH

SMALL = {
    "mrld": {},
    "msdfa": {},
    "mrad": {"channels": 8},
    "mrpd": {"channels": 8},
    "frames": {"channels": 16},
    "patches": {"channels": 8},
    "mpd": {"periods": [2], "max_channels": 32},
}


@pytest.mark.parametrize(
    ("name", "count"), [("mrld", 235_565), ("msdfa", 247_745), ("mrad", 600_198), ("mrpd", 600_198)]
)
def test_published_sizes(name, count):
    assert sum(p.numel() for p in CRITICS.build(name, {}).parameters()) == count


@pytest.fixture(scope="module")
def voices(shared):
    """Wideband and narrowband speech of two speakers to learn from, and of two others."""
    found = []
    for speakers in ("p225", "p226"), ("p228", "p232"):
        folders = [shared / "data/vctk/wav48_silence_trimmed" / name for name in speakers]
        wave = np.concatenate([open_audio(p).mono() for f in folders for p in sorted(f.iterdir())])
        wave = resample(wave, 48000, 16000)
        found.append(torch.tensor(np.stack([wave, through_rate(wave, 16000, 4000)])))
    return found


def crops(pair, count):
    starts = torch.randint(pair.shape[1] - 4096, (count, 1))
    return pair[:, starts + torch.arange(4096)]


@pytest.mark.parametrize("name", SMALL)
def test_each_critic_alone_learns_to_tell_narrowband_speech(name, voices):
    torch.manual_seed(0)
    adversary = Adversary([{"name": name, "conf": SMALL[name]}])
    optimiser = torch.optim.Adam(adversary.parameters(), 3e-3, (0.8, 0.99), fused=True)
    for _ in range(120):
        optimiser.zero_grad()
        adversary.critic_loss(*map(adversary.features, crops(voices[0], 8)))[0].backward()
        optimiser.step()
    critic = adversary.critics[name].eval()
    with torch.no_grad():
        real, narrow = (
            sum(layers[-1].flatten(1).mean(1) for layers in critic(waves[:, None]))
            for waves in crops(voices[1], 200)
        )
    # Guessing would give 0.5 +- 0.035.
    assert (real > narrow).float().mean() > 0.7


@pytest.mark.parametrize("name", SMALL)
def test_each_critic_sends_the_generator_a_gradient(name):
    adversary = Adversary([{"name": name, "conf": SMALL[name]}])
    generator = GENERATORS.build("cisbwe", {"width": 16, "blocks": 1}, 16000)
    wave = torch.tensor(open_audio(SPEECH / "john_01.flac").mono()[8000:16192]).view(2, -1)
    fake = generator(wave, torch.full((2,), 2000.0)).wave
    adversary.generator_loss(adversary.features(wave), adversary.features(fake))[0].backward()
    gradient = torch.cat([p.grad.flatten() for p in generator.parameters()])
    assert gradient.isfinite().all() and gradient.norm() > 0
    assert all(p.grad is None and p.requires_grad for p in adversary.critics.parameters())


@pytest.mark.parametrize("name", SMALL)
def test_digital_silence_gives_a_finite_gradient(name):
    adversary = Adversary([{"name": name, "conf": SMALL[name]}])
    silence = torch.zeros(2, 4096, requires_grad=True)
    real = adversary.features(torch.randn(2, 4096))
    adversary.generator_loss(real, adversary.features(silence))[0].backward()
    assert silence.grad.isfinite().all()


def test_batch_norm_does_not_hide_a_shift_between_real_and_fake():
    adversary = Adversary([{"name": "mrld"}])
    real = adversary.features(torch.randn(4, 4096))
    shifted = {"mrld": [x + 1 for x in real["mrld"]]}
    assert adversary.generator_loss(real, real)[1]["mrld_matching"] < 1e-4
    assert adversary.generator_loss(real, shifted)[1]["mrld_matching"] > 5
