import numpy as np
import pytest
import torch

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.vocoder import griffin_lim, hiftnet
from espnet_cisbwe.vocoder.mel import Mel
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
