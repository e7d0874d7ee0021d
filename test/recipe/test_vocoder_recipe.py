import json
import shutil
import zipfile

import numpy as np
import pytest
import yaml

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.io.kaldi import Utterance, write_data_dir
from espnet_cisbwe.metrics.listening.key import read_key
from espnet_cisbwe.vocoder.choices import VOCODERS
from espnet_cisbwe.vocoder.mel import Mel
from support import SPEECH, only_error, run_recipe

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


def test_another_vocoder_is_scored_with_its_own_mel(tmp_path):
    write_data_dir(
        tmp_path / "data/test", [Utterance("a", "s", str(SPEECH / "cori_02.flac"), None)]
    )
    options = ["--recipe", "mini/vocoder1", "--stage", 2, "--metrics", "stoi", "--tag", "t"]
    options += ["--skip_train", "true", "--inference_model", "hiftnet_small"]
    run_recipe(tmp_path, *options, "--train_args", "--mel_conf n_mels=64", "--inference_tag", "x")
    scores = json.loads((tmp_path / "exp/vocoder_t/x/results.json").read_text())["test"]
    assert scores["output"]["stoi"] > 0.9


def test_silent_speech_refuses_it_for_another_mel_before_any_work(folder, tmp_path):
    options = ["--recipe", "mini/ssi1", "--vocoder", "hiftnet", "--vocoder_file"]
    options += [folder / "exp/vocoder_t", "--train_args", "--mel_conf n_mels=64"]
    done = run_recipe(tmp_path, *options, succeeds=False)
    assert "expects 80 mels" in only_error(done.stderr)
    assert not list(tmp_path.iterdir())
