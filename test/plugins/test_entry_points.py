import numpy as np
import torch

from espnet_cisbwe.bwe.generators import GENERATORS
from espnet_cisbwe.critics.adversary import Adversary
from espnet_cisbwe.ssi.network import SilentSpeechNetwork
from espnet_cisbwe.vocoder.choices import VOCODERS

PLUGIN = """
import torch
from espnet_cisbwe.bwe.critics import Critic
from espnet_cisbwe.bwe.generators import Generator, Prediction
from espnet_cisbwe.ssi.encoders import Encoder
from espnet_cisbwe.vocoder.base import Vocoder

class Gain(Generator):
    hop, look_ahead = 1, 0
    def __init__(self, fs, gain):
        super().__init__()
        self.gain = gain
    def forward(self, wave, cutoff):
        return Prediction(self.gain * wave)

class Mean(Critic):
    def features(self, wave):
        return [wave]
    def judge(self, features):
        return [[features[0].mean(1)]]

class Strided(Encoder):
    def __init__(self, channels):
        super().__init__()
        self.width = channels
    def forward(self, x, frames):
        return x[:, ::8]

class Flat(Vocoder):
    def __init__(self, mel, file, device): pass
    def blocks(self, mel):
        yield mel.ravel()
"""


def test_another_package_adds_one_of_each(tmp_path, monkeypatch):
    (tmp_path / "tiny.py").write_text(PLUGIN)
    info = tmp_path / "tiny-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: tiny\nVersion: 1\n")
    classes = {"generator": "Gain", "critic": "Mean", "encoder": "Strided", "vocoder": "Flat"}
    sections = (f"[espnet_cisbwe.{kind}]\ntiny = tiny:{name}\n" for kind, name in classes.items())
    (info / "entry_points.txt").write_text("".join(sections))
    monkeypatch.syspath_prepend(tmp_path)

    wave = GENERATORS.build("tiny", {"gain": 3}, 16000)(torch.ones(1, 4), None).wave
    adversary = Adversary([{"name": "tiny"}])
    assert adversary.critic_loss(adversary.features(wave), adversary.features(wave))[0] == 4
    network = SilentSpeechNetwork({"emg_encoder": "tiny"})
    streams = {"emg": (torch.ones(1, 40, 8), torch.tensor([40]))}
    assert network(streams, torch.tensor([5])).mel.shape == (1, 5, 80)
    assert len(VOCODERS.build("tiny", None, None, None, "cpu")(np.ones((2, 3)))) == 6
