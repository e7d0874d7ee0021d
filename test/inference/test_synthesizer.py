import numpy as np
import pytest

from espnet_cisbwe import SilentSpeechSynthesizer
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.ssi.emg import EmgPreparation
from espnet_cisbwe.ssi.network import SilentSpeechNetwork
from espnet_cisbwe.vocoder.griffin_lim import GriffinLim
from espnet_cisbwe.vocoder.mel import Mel

CONFIG = {
    "emg_conf": {"fs": 600, "channels": 2},
    "emg_encoder": "emg_convolutional",
    "emg_encoder_conf": {"width": 4, "block_widths": [2, 2, 2, 2], "filters": 2, "layers": 1},
}
EMG = np.random.default_rng(0).normal(size=(1800, 2))


@pytest.fixture
def synthesizer():
    return SilentSpeechSynthesizer(SilentSpeechNetwork(CONFIG).eval(), GriffinLim(Mel()), [])


def test_a_take_is_filtered_once(synthesizer, monkeypatch):
    filtered = []
    prepare = EmgPreparation.__call__

    def counting(self, emg, *arguments):
        filtered.append(len(emg))
        return prepare(self, emg, *arguments)

    monkeypatch.setattr(EmgPreparation, "__call__", counting)
    synthesizer.transduce(EMG)
    assert filtered == [len(EMG)]


def test_emg_in_another_unit_is_refused(synthesizer):
    with pytest.raises(InputError, match=r"the EMG has a level of .* in the same unit"):
        synthesizer.transduce(1000 * EMG)
