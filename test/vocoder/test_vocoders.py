import numpy as np
import pytest
import torch

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.model_files import BUNDLED, SMALL_VOCODER
from espnet_cisbwe.vocoder import griffin_lim, hiftnet
from espnet_cisbwe.vocoder.choices import VOCODERS
from espnet_cisbwe.vocoder.mel import Mel
from espnet_cisbwe.vocoder.perturbation import blur
from espnet_cisbwe.vocoder.recordings import track_pitch
from published import write_hiftnet
from support import snr


@pytest.fixture(scope="module")
def folder(shared, tmp_path_factory):
    return write_hiftnet(shared, tmp_path_factory.mktemp("vocoder"))


@pytest.fixture(scope="module")
def vectors(shared):
    return {k: torch.tensor(v) for k, v in np.load(shared / "compat/hiftnet_io.npz").items()}


def test_the_mel_is_hiftnets(vectors):
    np.testing.assert_allclose(Mel()(vectors["audio"].numpy()), vectors["mel"].T, atol=1e-3)


def test_hiftnet_matches_its_authors_stage_by_stage(folder, vectors):
    network = hiftnet.HiFTNet(Mel(), str(folder)).network
    batch = {name: tensor[None] for name, tensor in vectors.items()}
    mel = batch["mel"].mT
    assert snr(network.pitch(mel), batch["f0"]) > 80
    assert snr(network.source(batch["f0"], torch.zeros(1, 6144, 9)), batch["source"]) > 40
    ours = torch.polar(*network.source_spectrum(batch["source"]).chunk(2, 1))
    theirs = torch.polar(*batch["source_spectrum"].chunk(2, 1))
    assert snr(ours, theirs) > 80
    assert snr(network.filter(mel, batch["source_spectrum"]), batch["waveform"]) > 60


def test_hiftnets_chunks_leave_no_seams(folder, vectors, monkeypatch):
    vocoder = hiftnet.HiFTNet(Mel(), str(folder))
    mel = np.tile(vectors["mel"].T, (4, 1))
    whole = vocoder(mel)
    monkeypatch.setattr(hiftnet, "_FILTER_FRAMES", 48)
    assert snr(vocoder(mel), whole) > 30


def test_bfloat16_stays_near_the_exact_output(folder, vectors):
    mel = vectors["mel"].T.numpy()
    reduced = hiftnet.HiFTNetBfloat16(Mel(), str(folder))(mel)
    exact = hiftnet.HiFTNet(Mel(), str(folder))(mel)
    assert 25 < snr(reduced, exact) < 90


def test_griffin_lim_gives_back_its_mel_in_step(speech, monkeypatch):
    monkeypatch.setattr(griffin_lim, "_CHUNK_FRAMES", 70)
    mel = Mel()(resample(speech, 16000, 22050))
    vocoder = griffin_lim.GriffinLim(Mel())
    assert np.abs(Mel()(vocoder(mel)) - mel).mean() < 0.2
    assert np.array_equal(vocoder(mel), vocoder(mel))


def test_the_bundled_hiftnet_finds_the_voice_in_blurred_mels(speech):
    wave = resample(speech, 16000, 22050)
    mel = Mel()(wave)
    blurred = blur(mel, 1, 1)
    vocoded = VOCODERS.build("hiftnet_small", None, Mel(), None, "cpu")(blurred)
    assert np.abs(Mel()(vocoded) - mel).mean() < np.abs(blurred - mel).mean() + 0.1

    true_pitch = track_pitch(wave[: len(vocoded)], 22050)
    voiced = true_pitch > 0
    ratios = track_pitch(vocoded, 22050)[voiced] / true_pitch[voiced]
    assert np.mean(np.abs(ratios - 1) < 0.05) > 0.75


def test_the_bundled_hiftnet_is_small_and_refuses_another_mel():
    assert sum(path.stat().st_size for path in (BUNDLED / SMALL_VOCODER).iterdir()) <= 10e6
    with pytest.raises(InputError, match="hiftnet_small expects 80 mels"):
        VOCODERS.build("hiftnet_small", None, Mel(n_mels=100), None, "cpu")
