import os
import shutil

import huggingface_hub
import pytest
import torch

from espnet_cisbwe import BandwidthExtender, SilentSpeechSynthesizer
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.model_files import BUNDLED, DEFAULT_MODEL, find_model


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
    with pytest.raises(InputError, match="Hugging Face did not supply it"):
        find_model("lab/other")


def test_the_bundled_model_is_within_its_size():
    assert sum(path.stat().st_size for path in (BUNDLED / DEFAULT_MODEL).iterdir()) <= 8e6
