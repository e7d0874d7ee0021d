"""A stock ESPnet model that uses our classes is whole in its own config and checkpoint."""

import shutil
from pathlib import Path

import pytest
import torch
import yaml
from espnet2.tasks.asr import ASRTask
from espnet2.tasks.gan_tts import GANTTSTask

from espnet_cisbwe import register
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.model_files import find_model
from support import ROOT

TOKENS = {"token_list": ["<blank>", "<unk>", "a", "<sos/eos>"], "token_type": "char"}
RECOGNISER = TOKENS | {
    "frontend": "cisbwe",
    "frontend_conf": {"model": "bwe_compact.zip"},
    "encoder_conf": {"num_layers": 1, "hidden_size": 8, "output_size": 8},
    "model_conf": {"ctc_weight": 1.0},
    "init": "xavier_uniform",
}


@pytest.fixture(autouse=True)
def beside_the_stored_models(tmp_path, monkeypatch):
    register()
    shutil.unpack_archive(ROOT / "test/stored/format1.zip", tmp_path)
    monkeypatch.chdir(tmp_path)


def set_up_training(task, config, *options):
    """Run the trainer as far as its saving of exp/config.yaml, and return that config."""
    Path("c.yaml").write_text(yaml.safe_dump(config))
    task.main(cmd=["--config", "c.yaml", "--output_dir", "exp", "--dry_run", "true", *options])
    return yaml.safe_load(Path("exp/config.yaml").read_text())


def features(model):
    wave = 0.1 * torch.randn(1, 4000, generator=torch.Generator().manual_seed(0))
    return model.eval().frontend(wave, torch.tensor([4000]))[0]


def test_a_recogniser_outlives_the_extender_that_it_started_from():
    set_up_training(ASRTask, RECOGNISER)
    model, _ = ASRTask.build_model_from_file("exp/config.yaml")
    before_training = features(model)
    start = find_model("bwe_compact.zip").state_dict("generator.")
    torch.testing.assert_close(model.frontend.generator.state_dict(), start)

    for parameter in model.frontend.generator.parameters():
        parameter.data *= 1.5
    assert not torch.allclose(features(model), before_training)
    torch.save(model.state_dict(), "exp/1epoch.pth")
    Path("bwe_compact.zip").unlink()

    loaded, _ = ASRTask.build_model_from_file("exp/config.yaml", "exp/1epoch.pth")
    torch.testing.assert_close(features(loaded), features(model))

    Path("exp/checkpoint.pth").touch()
    resumed = set_up_training(ASRTask, RECOGNISER, "--resume", "true")
    assert resumed["frontend_conf"]["extender"]["generator_conf"]["heads"] == 2


def test_an_extender_with_no_weights_is_never_run():
    set_up_training(ASRTask, RECOGNISER)
    Path("bwe_compact.zip").unlink()
    model, _ = ASRTask.build_model_from_file("exp/config.yaml")
    with pytest.raises(InputError, match=r"bwe_compact\.zip does not exist"):
        features(model)


def test_a_format_1_recogniser_keeps_the_architecture_that_was_bundled_then(monkeypatch):
    saved = set_up_training(ASRTask, RECOGNISER)
    saved["frontend_conf"] = {"fs": "8k"}
    Path("exp/config.yaml").write_text(yaml.safe_dump(saved))
    monkeypatch.setattr("espnet_cisbwe.io.model_files.DEFAULT_MODEL", "bwe_published.zip")
    _, args = ASRTask.build_model_from_file("exp/config.yaml")
    extender = args.frontend_conf["extender"]
    assert extender["generator"] == "cisbwe_compact"
    assert extender["generator_conf"].items() >= {"width": 96, "formants": True}.items()


def test_vits_saves_the_arguments_of_the_chaos_critics():
    generator = {"hidden_channels": 4, "text_encoder_blocks": 1, "decoder_channels": 16}
    tts = {
        "generator_params": generator,
        "discriminator_type": "chaos",
        "discriminator_params": {"mrld": {"windows": [64]}},
    }
    config = TOKENS | {"tts_conf": tts, "feats_extract": "linear_spectrogram", "normalize": None}
    saved = set_up_training(GANTTSTask, config)["tts_conf"]["discriminator_params"]
    assert saved["mrld"].items() >= {"windows": [64], "delay": 1, "batch_norm": False}.items()
    assert saved["msdfa"]["map_size"] == 10
