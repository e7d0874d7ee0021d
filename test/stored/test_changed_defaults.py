"""A saved model stays the same when a constructor's default changes."""

import inspect
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
import yaml

from espnet_cisbwe import BandwidthExtender, SilentSpeechSynthesizer
from espnet_cisbwe.bwe.generators import GENERATORS
from espnet_cisbwe.critics.chaos import MRLD
from espnet_cisbwe.io.model_files import find_model
from espnet_cisbwe.ssi.emg import EmgPreparation
from espnet_cisbwe.tasks.bwe import BWETask
from espnet_cisbwe.tasks.ssi import SSITask
from support import drop_retired_loss, snr


def extend(model):
    return BandwidthExtender.from_pretrained(model)(*soundfile.read("a.flac"), 1914)


def transduce(model):
    synthesizer = SilentSpeechSynthesizer.from_pretrained(model, vocoder="griffin_lim")
    return synthesizer.transduce("a.npy", "a.npz").mel


@dataclass
class Case:
    """A stored model, and a default that alters its output but none of its tensors' shapes."""

    name: str
    task: type
    config: str
    run: object
    owner: type
    section: str
    argument: str
    value: object


COMPACT = GENERATORS.find("cisbwe_compact")
HEADS = Case("bwe_compact", BWETask, "compact.yaml", extend, COMPACT, "generator_conf", "heads", 1)
FILTER = Case(
    "ssi_silent", SSITask, "silent.yaml", transduce, EmgPreparation, "emg_conf", "high_pass", 90
)
each_case = pytest.mark.parametrize("case", [HEADS, FILTER], ids=lambda case: case.name)


@pytest.fixture
def change_default(monkeypatch):
    def change(owner, argument, value):
        parameters = inspect.signature(owner).parameters.values()
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        assert defaults[argument] != value
        defaults[argument] = value
        monkeypatch.setattr(owner.__init__, "__defaults__", tuple(defaults.values()))

    return change


def set_up_training(task, config, *options):
    """Run the trainer as far as its saving of exp/config.yaml, and return that config."""
    drop_retired_loss("compact.yaml")
    task.main(cmd=["--config", config, "--output_dir", "exp", "--dry_run", "true", *options])
    return yaml.safe_load(Path("exp/config.yaml").read_text())


@each_case
def test_a_format_1_model_keeps_its_output(case, change_default):
    change_default(case.owner, case.argument, case.value)
    assert snr(case.run(f"{case.name}.zip"), np.load("outputs.npz")[case.name]) > 60


@each_case
def test_a_format_2_model_keeps_its_output(case, change_default):
    units = find_model(f"{case.name}.zip").config.get("units")
    saved = set_up_training(case.task, case.config, *(["--units", *units] if units else []))
    assert saved["format_version"] == 3
    torch.save(find_model(f"{case.name}.zip").state_dict(), "exp/model.pth")
    before = case.run("exp")

    change_default(case.owner, case.argument, case.value)
    np.testing.assert_array_equal(case.run("exp"), before)

    # Without the saved value, the new default does alter the output.
    del saved[case.section][case.argument]
    Path("exp/config.yaml").write_text(yaml.safe_dump(saved))
    assert not np.array_equal(case.run("exp"), before)


@each_case
def test_espnets_loader_and_a_resumed_training_keep_format_1s_defaults(case, change_default):
    original = inspect.signature(case.owner).parameters[case.argument].default
    change_default(case.owner, case.argument, case.value)
    shutil.unpack_archive(f"{case.name}.zip", "exp")
    _, args = case.task.build_model_from_file("exp/config.yaml", "exp/model.pth")
    assert getattr(args, case.section)[case.argument] == original

    Path("exp/checkpoint.pth").touch()
    resumed = set_up_training(case.task, case.config, "--resume", "true")
    assert resumed[case.section][case.argument] == original
    fresh = set_up_training(case.task, case.config)
    assert fresh[case.section][case.argument] == case.value


def test_a_fine_tune_keeps_its_starting_models_defaults_and_outlives_it(change_default):
    change_default(COMPACT, "heads", 1)
    saved = set_up_training(BWETask, "compact.yaml", "--init_model", "bwe_compact.zip")
    assert saved["generator_conf"]["heads"] == 2

    state = find_model("bwe_compact.zip").state_dict()
    torch.save(state, "exp/1epoch.pth")
    Path("bwe_compact.zip").unlink()
    model, _ = BWETask.build_model_from_file(model_file="exp/1epoch.pth")
    torch.testing.assert_close(model.state_dict(), state)


def test_a_resumed_training_keeps_its_critics_defaults(change_default):
    options = ["--critics", "[{name: mrld, conf: {windows: [64]}}]", "--resume", "true"]
    set_up_training(BWETask, "compact.yaml", *options)
    Path("exp/checkpoint.pth").touch()
    change_default(MRLD, "delay", 3)
    (critic,) = set_up_training(BWETask, "compact.yaml", *options)["critics"]
    assert critic["conf"]["delay"] == 1
    assert critic["conf"]["windows"] == [64]


def test_another_packages_class_is_saved_with_its_defaults(monkeypatch):
    class Added(COMPACT):
        def __init__(self, fs, sizes=(8, 1), activation=torch.nn.ReLU):
            assert isinstance(sizes, tuple)
            super().__init__(fs, width=sizes[0], blocks=sizes[1])

    monkeypatch.setitem(GENERATORS.built_in, "cisbwe_compact", Added)
    Path("added.yaml").write_text("base: compact.yaml\ngenerator_conf: null")
    assert set_up_training(BWETask, "added.yaml")["generator_conf"] == {"sizes": [8, 1]}


def test_a_stream_that_is_not_used_gains_no_settings():
    Path("emg.yaml").write_text("base: silent.yaml\nvideo_conf: null\nvideo_encoder: null")
    assert not set_up_training(SSITask, "emg.yaml")["video_conf"]
