import os
import shutil
from pathlib import Path

import huggingface_hub
import pytest
import torch

from espnet_cisbwe import BandwidthExtender, SilentSpeechSynthesizer
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.model_files import BUNDLED, DEFAULT_MODEL, find_model
from espnet_cisbwe.metrics.recognisers import load_recogniser


@pytest.fixture
def folder(tmp_path):
    shutil.copy(BUNDLED / DEFAULT_MODEL / "config.yaml", tmp_path)
    return tmp_path


def test_loading_runs_no_code(folder):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(folder / "ran"),)

    torch.save({"generator.x": MakesAFolder()}, folder / "model.pth")
    with pytest.raises(InputError, match="something other than weights"):
        BandwidthExtender.from_pretrained(folder)
    assert not (folder / "ran").exists()


def test_another_models_checkpoint_is_refused(folder):
    torch.save({"generator.x": torch.ones(1)}, folder / "model.pth")
    with pytest.raises(InputError, match=r"model\.pth belongs to another model"):
        BandwidthExtender.from_pretrained(folder)
    with pytest.raises(InputError, match="for bwe, not for ssi"):
        SilentSpeechSynthesizer.from_pretrained(folder)


def test_a_newer_format_is_refused(folder):
    (folder / "config.yaml").write_text("task: bwe\nformat_version: 99")
    (folder / "model.pth").touch()
    with pytest.raises(InputError, match="newer format"):
        find_model(folder)


def test_a_hub_id_is_fetched(folder, monkeypatch):
    shutil.copy(BUNDLED / DEFAULT_MODEL / "model.safetensors", folder)
    monkeypatch.setattr(
        huggingface_hub, "snapshot_download", lambda name, **_: {"lab/m": folder}[name]
    )
    assert BandwidthExtender.from_pretrained("lab/m").fs == 48000
    assert find_model("hf://lab/m").config["fs"] == 48000
    with pytest.raises(InputError, match="Hugging Face did not supply it"):
        find_model("lab/other")


@pytest.fixture
def hub_requests(tmp_path, monkeypatch):
    """The ids that are asked of a mock hub, from a folder that holds `trained/clinic`."""
    asked = []

    def download(name, **_):
        asked.append(name)
        raise OSError

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.chdir(tmp_path)
    Path("trained/clinic").mkdir(parents=True)
    return asked


@pytest.mark.parametrize(
    "name",
    [
        "trained/clinik",
        "trianed/clinic",
        "Trained/clinic",
        "exp/train_mini",
        "exp_old/train_mini",
        "models/clinic",
        "elsewhere/clinic.zip",
        "elsewhere/valid.lsd.best.pth",
        "./elsewhere/clinic",
        Path("elsewhere/clinic"),
    ],
)
def test_a_wrong_path_is_not_sent_to_the_hub(name, hub_requests):
    with pytest.raises(InputError, match="does not exist"):
        find_model(name)
    assert hub_requests == []


def test_a_wrong_path_to_a_recogniser_is_refused_before_transformers_sees_it(monkeypatch):
    monkeypatch.setattr("espnet_cisbwe.metrics.recognisers._whisper", lambda name, *_: name)
    with pytest.raises(InputError, match="exp/asr_typo does not exist"):
        load_recogniser("exp/asr_typo", "en")
    assert load_recogniser("openai/whisper-tiny", "en") == "openai/whisper-tiny"


def test_an_id_reaches_the_hub_even_beside_the_model_that_was_uploaded(hub_requests):
    for name in "espnet/clinic", "hf://trained/clinic":
        with pytest.raises(InputError, match="did not supply it"):
            find_model(name)
    assert hub_requests == ["espnet/clinic", "trained/clinic"]


def test_the_bundled_model_is_within_its_size():
    assert sum(path.stat().st_size for path in (BUNDLED / DEFAULT_MODEL).iterdir()) <= 12e6
