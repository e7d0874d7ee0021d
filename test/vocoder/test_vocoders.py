import json
import shutil

import numpy as np
import pytest
import torch

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.errors import InputError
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
    network, mel = hiftnet.HiFTNet(Mel(), str(folder)).network, vectors["mel"].T
    assert snr(network.F0_model(mel), vectors["f0"]) > 80
    assert snr(network.source(vectors["f0"], torch.zeros(6144, 9)), vectors["source"]) > 40
    spectra = network.source_spectrum(vectors["source"]), vectors["source_spectrum"]
    assert snr(*(torch.polar(*x.chunk(2)) for x in spectra)) > 80
    assert snr(network.filter(mel, vectors["source_spectrum"]), vectors["waveform"]) > 60


def test_zip_folder_and_file_give_the_same_seeded_sound(folder, vectors, tmp_path):
    archive = shutil.make_archive(tmp_path / "cp_hifigan", "zip", folder.parent, folder.name)
    mel = vectors["mel"].T.numpy()[:1]
    first, *others = (
        hiftnet.HiFTNet(Mel(), str(f))(mel) for f in (archive, folder, folder / "g_00000002")
    )
    assert first.shape == (256,) and all(np.array_equal(first, other) for other in others)


def test_hiftnets_chunks_leave_no_seams(folder, vectors, monkeypatch):
    vocoder, mel = hiftnet.HiFTNet(Mel(), str(folder)), np.tile(vectors["mel"].T, (4, 1))
    whole = vocoder(mel)
    monkeypatch.setattr(hiftnet, "_FILTER_WINDOW", (48, hiftnet._FILTER_WINDOW[1]))
    assert snr(vocoder(mel), whole) > 30


def test_bfloat16_stays_near_the_exact_output(folder, vectors):
    kinds, mel = (hiftnet.HiFTNetBfloat16, hiftnet.HiFTNet), vectors["mel"].T.numpy()
    assert 25 < snr(*(kind(Mel(), str(folder))(mel) for kind in kinds)) < 90


def test_a_vocoder_for_another_mel_is_refused(folder, tmp_path):
    config = json.loads((folder / "config.json").read_text()) | {"sampling_rate": 24000}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "g_1").touch()
    with pytest.raises(InputError, match=r"24000 Hz.*22050 Hz.*--vocoder_file"):
        hiftnet.HiFTNet(Mel(), str(tmp_path))


def test_griffin_lim_gives_back_its_mel_in_step(speech, monkeypatch):
    monkeypatch.setattr(griffin_lim, "_CHUNK_FRAMES", 70)
    mel, vocoder = Mel()(resample(speech, 16000, 22050)), griffin_lim.GriffinLim(Mel())
    assert np.abs(Mel()(vocoder(mel)) - mel).mean() < 0.2
    assert np.array_equal(vocoder(mel), vocoder(mel))
