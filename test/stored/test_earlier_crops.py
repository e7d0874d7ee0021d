"""Models and dumps of releases up to 0.3.0 keep their mouth crops, and no others get them.

The expected names and pixels were printed by release 0.3.0.
"""

import numpy as np
import pytest
import skimage.data
import yaml

from espnet_cisbwe.bin.stage import parse_run
from espnet_cisbwe.io.migrations import migrate
from espnet_cisbwe.recipe.dumping import Dump
from espnet_cisbwe.ssi.streams import Preparation, Recording
from espnet_cisbwe.tasks.ssi import SSITask

FORMAT_1_DUMP = "ssi_35b7370a"
FORMAT_2_DUMP = "ssi_05650598"
CROP = [[199, 188, 162, 186], [182, 188, 156, 164], [199, 198, 172, 172], [188, 202, 172, 134]]


def saved_config(version, **video):
    return {"task": "ssi", "format_version": version, "video_conf": {"crop": "face", **video}}


@pytest.mark.parametrize(("version", "is_earlier"), [(1, True), (2, True), (3, False)])
def test_a_model_is_given_the_crops_that_it_learnt(version, is_earlier):
    preparation = Preparation(migrate(saved_config(version, size=4), "the model"))
    frames = np.stack([skimage.data.astronaut()[:256, 100:356]] * 5)
    crop = Recording(preparation, None, frames).prepare(slice(0, 8))["video"][0]
    assert np.allclose(crop, CROP, atol=1) == is_earlier


@pytest.mark.parametrize("dump", [FORMAT_1_DUMP, FORMAT_2_DUMP])
def test_only_an_earlier_experiment_takes_an_earlier_dump(tmp_path, dump):
    def dump_of(crop):
        config = tmp_path / "lips.yaml"
        config.write_text(f"video_conf: {{crop: {crop}}}")
        options = ["--recipe_dir", str(tmp_path), "--train_config", str(config)]
        return parse_run("ssi", options).stage(Dump).folder.name

    (tmp_path / "dump" / dump).mkdir(parents=True)
    assert dump_of("face") not in (FORMAT_1_DUMP, FORMAT_2_DUMP)
    assert dump_of("face_box") == dump

    experiment = tmp_path / "exp/ssi_lips"
    experiment.mkdir(parents=True)
    (experiment / "config.yaml").write_text(yaml.dump(saved_config(2)))
    (experiment / "checkpoint.pth").touch()
    assert dump_of("face") == dump


@pytest.mark.parametrize(("version", "crop"), [(2, "face_box"), (3, "face")])
def test_a_resumed_training_saves_the_crop_that_it_began_with(version, crop):
    config = saved_config(3)
    SSITask.inherit_from_resumed(config, migrate(saved_config(version), "the experiment"))
    assert config["video_conf"]["crop"] == crop


def test_an_earlier_model_is_scored_on_its_own_crops(tmp_path):
    (tmp_path / "lips.yaml").write_text("video_conf: {crop: face, size: 32}")
    (tmp_path / "config.yaml").write_text(yaml.dump(saved_config(2, size=48)))
    (tmp_path / "model.pth").touch()
    options = ["--recipe_dir", ".", "--train_config", "lips.yaml", "--skip_train", "true"]
    run = parse_run("ssi", [*options, "--inference_model", str(tmp_path)])
    video = run.stage(Dump).preparation.video
    assert (video.crop, video.size) == ("face_box", 48)
