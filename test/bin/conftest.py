import pytest
import soundfile

from espnet_cisbwe.dsp.resample import resample


@pytest.fixture
def call(speech, tmp_path, monkeypatch):
    """A second of a call, as call.wav in the current folder."""
    monkeypatch.chdir(tmp_path)
    soundfile.write("call.wav", resample(speech[:16000], 16000, 8000), 8000)
    return soundfile.read("call.wav", dtype="float32")[0]
