import numpy as np
import pytest
import torch

from espnet_cisbwe.ssi import guided_mel
from espnet_cisbwe.ssi.guided_mel import GuidedMel
from espnet_cisbwe.ssi.harmonics import Harmonics
from espnet_cisbwe.vocoder.mel import Mel


def buzz(hertz):
    """The log-mels of half a second of a voice at one pitch."""
    phases = 2 * np.pi * hertz * np.arange(11025) / 22050
    wave = sum(np.sin(number * phases) / number for number in range(1, 7000 // hertz))
    return torch.tensor(Mel()(wave + np.random.default_rng(0).normal(0, 0.01, len(wave))))


@pytest.mark.parametrize("hertz", [90, 120, 200, 310])
def test_the_pitch_of_a_buzz_is_found(hertz):
    pitch, _ = Harmonics(Mel()).find(buzz(hertz))
    found = 70 * (400 / 70) ** ((pitch.median() + 1) / 2)
    assert found == pytest.approx(hertz, rel=0.02)


def test_it_learns_to_believe_the_labels_over_the_hints():
    torch.manual_seed(0)
    sounds = torch.stack([buzz(110)[9], buzz(220)[9] - 2]) / 2 + 1
    step = GuidedMel(Mel(), classes=2, inputs=2, width=16, dilations=[1], share=1)
    optimiser = torch.optim.Adam(step.parameters(), lr=0.01)
    for _ in range(150):
        labels = torch.randint(2, (2, 4)).repeat_interleave(16, dim=1)
        loss = step.loss(labels, torch.eye(2)[labels], sounds[labels], torch.tensor([64, 64]))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    labels = torch.tensor([0, 1, 0]).repeat_interleave(16)
    mel = step.eval()(labels, step.hint(torch.eye(2)[1 - labels]))
    assert (mel - sounds[labels]).abs().mean() < 0.25 * (mel - sounds[1 - labels]).abs().mean()


def test_windows_join_into_the_whole(monkeypatch):
    step = GuidedMel(Mel(), classes=3, inputs=2, width=16).eval()
    labels = torch.randint(3, (41,)).repeat_interleave(5)
    hints = torch.randn(len(labels), 8)
    whole = step(labels, hints)
    monkeypatch.setattr(guided_mel, "_WINDOW_FRAMES", 32)
    torch.testing.assert_close(step(labels, hints), whole)


def test_a_batch_with_no_labels_costs_nothing():
    step = GuidedMel(Mel(), classes=3, inputs=2, width=16)
    labels = torch.full((2, 9), -1)
    assert step.loss(labels, torch.ones(2, 9, 2), torch.ones(2, 9, 80), torch.tensor([9, 5])) == 0
