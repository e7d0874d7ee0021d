"""HiFTNet with random weights, against plain forms of its parts. These tests need no data."""

import json
import shutil

import librosa
import numpy as np
import pytest
import torch
from benchmarks.plain_hiftnet import plain_filter, write_random_checkpoint

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.vocoder import hiftnet
from espnet_cisbwe.vocoder.hiftnet import HiFTNet
from espnet_cisbwe.vocoder.mel import Mel
from support import ROOT, snr

FS = 22050
HOP = 256
PUBLISHED = json.loads((ROOT / "test/hiftnet_config.json").read_text())
NARROW = PUBLISHED | {"upsample_initial_channel": 16}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cp_hifigan")


@pytest.fixture(scope="module", autouse=True)
def weights(folder):
    torch.manual_seed(0)
    (folder / "g_00000001").write_text("an older checkpoint, which is never opened")
    return write_random_checkpoint(folder, NARROW)


@pytest.fixture
def vocoder(folder):
    return HiFTNet(Mel(), str(folder))


@pytest.fixture(scope="module")
def wave(speech):
    return resample(speech, 16000, FS)[: 96 * HOP]


def test_the_mel_equals_librosas(wave):
    padded = np.pad(wave, 384, "reflect")
    expected = librosa.feature.melspectrogram(
        y=padded, sr=FS, n_fft=1024, hop_length=HOP, center=False, power=1, n_mels=80, fmax=8000
    )
    np.testing.assert_allclose(np.exp(Mel()(wave)), expected.T.clip(1e-5), rtol=1e-3, atol=1e-5)


def test_the_filter_equals_its_plain_form(vocoder, weights, wave):
    mel = torch.tensor(Mel()(wave)[40:50])
    spectrum = vocoder.network.source_spectrum(torch.tensor(wave[None, : 10 * HOP]))
    ours = vocoder.network.filter(mel[None], spectrum)[0]
    assert snr(ours, plain_filter(weights, mel, spectrum[0])) > 80


@pytest.mark.parametrize("harmonic", [1, 9])
def test_a_voiced_source_is_made_of_sines_at_multiples_of_the_pitch(vocoder, harmonic):
    mixer = vocoder.network.m_source["l_linear"]
    mixer.weight.copy_(torch.eye(9)[harmonic - 1])
    mixer.bias.zero_()
    source = vocoder.network.source(torch.full((1, 20), 130.0), torch.zeros(1, 20 * HOP, 9))[0]
    # The phase is known at the middle of each frame, where it is that of the frame's end.
    times = (np.arange(20 * HOP) + 0.5 + HOP / 2) / FS
    expected = np.tanh(0.1 * np.sin(2 * np.pi * harmonic * 130 * times))
    assert snr(source[HOP:-HOP], expected[HOP:-HOP]) > 80


def test_an_unvoiced_source_is_noise_alone(vocoder):
    noise = torch.randn(1, 4 * HOP, 9)
    expected = vocoder.network.m_source["l_linear"](noise / 30).tanh()[..., 0]
    torch.testing.assert_close(vocoder.network.source(torch.full((1, 4), 5.0), noise), expected)


def test_chunks_of_a_gliding_voice_join_without_seams(vocoder, wave, monkeypatch):
    monkeypatch.setattr(vocoder, "_pitch", lambda mel: torch.linspace(110, 190, len(mel)))
    mel = Mel()(wave)
    whole = vocoder(mel)
    monkeypatch.setattr(hiftnet, "_FILTER_FRAMES", 30)
    assert len(whole) == len(wave)
    assert snr(vocoder(mel), whole) > 60


def test_zip_folder_and_file_give_the_same_seeded_sound(folder, vocoder, wave, tmp_path):
    archive = shutil.make_archive(tmp_path / "cp_hifigan", "zip", folder.parent, folder.name)
    mel = Mel()(wave)[:1]
    sound = vocoder(mel)
    assert sound.shape == (HOP,) and sound.any()
    for file in (archive, folder / "g_00000002"):
        np.testing.assert_array_equal(HiFTNet(Mel(), str(file))(mel), sound)


def test_a_vocoder_for_another_mel_is_refused(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(PUBLISHED | {"sampling_rate": 24000}))
    (tmp_path / "g_1").touch()
    with pytest.raises(InputError, match=r"24000 Hz.*22050 Hz.*--vocoder_file"):
        HiFTNet(Mel(), str(tmp_path))


def test_weights_that_do_not_fit_their_config_are_refused(folder, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(NARROW | {"upsample_initial_channel": 32}))
    shutil.copy(folder / "g_00000002", tmp_path)
    with pytest.raises(InputError, match="belongs to another model"):
        HiFTNet(Mel(), str(tmp_path))
