import json
import shutil
import zipfile

import numpy as np
import pytest
import yaml

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.metrics.listening.key import read_key
from espnet_cisbwe.vocoder.choices import VOCODERS
from espnet_cisbwe.vocoder.mel import Mel
from support import only_error, run_recipe

pytestmark = pytest.mark.xdist_group("vocoder_recipe")
STEPS = "--max_epoch 2 --num_iters_per_epoch 10 --batch_size 4 --model_conf warm_up_steps=18"
QUICK = ["--recipe", "mini/vocoder1", "--tag", "t", "--train_args", STEPS, "--nj", 1]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vocoder")
    run_recipe(folder, *QUICK, "--metrics", "lsd stoi")
    return folder


def test_it_speaks_after_a_few_steps_and_is_scored_beside_griffin_lim(folder):
    experiment = folder / "exp/vocoder_t"
    scores = json.loads((experiment / "results.json").read_text())["test"]
    assert set(scores) == {"griffin_lim", "output", "griffin_lim_blurred", "output_blurred"}
    assert scores["output"]["stoi"] > max(0.9, scores["output_blurred"]["stoi"])
    assert "output_blurred - griffin_lim_blurred" in (experiment / "RESULTS.md").read_text()
    key = read_key(experiment / "report/listening.key.json")
    assert key.pairs == [("griffin_lim", "output"), ("griffin_lim_blurred", "output_blurred")]
    log = (experiment / "train.log").read_text()
    assert all(f"{name}_critic" in log for name in ("frames", "patches", "mrld", "msdfa"))


def test_the_archive_stands_alone_and_holds_the_newest_weights(folder, speech, tmp_path):
    experiment = folder / "exp/vocoder_t"
    archive = shutil.copy(experiment / "vocoder_t.zip", tmp_path)
    with zipfile.ZipFile(archive) as packed:
        assert str(folder) not in str(yaml.safe_load(packed.read("config.yaml")))
        assert b"--vocoder_file vocoder_t.zip" in packed.read("README.md")
    mel = Mel()(resample(speech[:16000], 16000, 22050))
    sound = VOCODERS.build("hiftnet", None, Mel(), archive)(mel)
    for file in (experiment, experiment / "latest.pth"):
        np.testing.assert_array_equal(VOCODERS.build("hiftnet", None, Mel(), str(file))(mel), sound)


def test_the_archive_is_scored_with_its_own_mel(folder, tmp_path):
    options = ["--recipe", "mini/vocoder1", "--datadir", folder / "data", "--stage", 2, "--nj", 1]
    options += ["--skip_train", "true", "--inference_model", folder / "exp/vocoder_t/vocoder_t.zip"]
    options += ["--train_args", "--mel_conf n_mels=64", "--tag", "t", "--inference_tag", "zip"]
    run_recipe(tmp_path, *options, "--metrics", "lsd")
    found = json.loads((tmp_path / "exp/vocoder_t/zip/results.json").read_text())["test"]
    own = json.loads((folder / "exp/vocoder_t/results.json").read_text())["test"]
    assert found["output"]["lsd"] == pytest.approx(own["output"]["lsd"], abs=1e-3)


def test_silent_speech_refuses_it_for_another_mel_before_any_work(folder, tmp_path):
    options = ["--recipe", "mini/ssi1", "--vocoder", "hiftnet", "--vocoder_file"]
    options += [folder / "exp/vocoder_t", "--train_args", "--mel_conf n_mels=64"]
    done = run_recipe(tmp_path, *options, succeeds=False)
    assert "expects 80 mels" in only_error(done.stderr)
    assert not list(tmp_path.iterdir())
