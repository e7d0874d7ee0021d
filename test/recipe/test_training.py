"""Stage 5 on tiny models, starting from what release 0.2.0 left behind.

The archive holds, for each task, a corpus of three utterances, its dump, and an experiment that
was trained for one epoch and scored. Release 0.2.0 wrote it, and it is never regenerated.
"""

import json
import math
import shutil
import subprocess
from pathlib import Path

import pytest
import soundfile
import torch
import yaml

from espnet_cisbwe.bin.stage import parse_run
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import read_config, with_overrides, write_config
from espnet_cisbwe.io.locks import TRAINER_LOCK, locked
from espnet_cisbwe.recipe import dumping
from espnet_cisbwe.tasks.bwe import BWETask
from support import ROOT, drop_retired_loss, only_error, run


@pytest.fixture(autouse=True)
def release(tmp_path, monkeypatch):
    archive = Path(__file__).with_name("release_0.2.0.tar.xz")
    shutil.unpack_archive(archive, tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def recipe(task, first, last, *options):
    words = f"--recipe mini/{task}1 --datadir {task} --train_config {task}.yaml --dumpdir dump"
    words += f" --expdir exp --tag t --nj 1 --stage {first} --stop_stage {last}"
    return [ROOT / "run.sh", *words.split(), *options]


def train_in_this_process(experiment, *options):
    BWETask.main(cmd=[f"@exp/{experiment}/train.args", *options])


@pytest.mark.parametrize(
    ("task", "overrides", "first"), [("bwe", "", 2), ("ssi", "--scheduler none", 3)]
)
def test_an_old_experiment_resumes_without_its_corpus(task, overrides, first):
    shutil.rmtree("corpus")
    dumps = sorted(Path("dump").iterdir())
    run(*recipe(task, first, 6, "--train_args", f"{overrides} --max_epoch 2"))
    log = Path(f"exp/{task}_t/train.log").read_text()
    assert "2/2epoch started" in log
    assert "1/2epoch started" not in log
    comment = soundfile.SoundFile(f"exp/{task}_t/decode/test/output/c.wav").comment
    assert "is synthetic" in comment and f"model {task}_t" in comment
    assert sorted(Path("dump").iterdir()) == dumps


@pytest.mark.parametrize(("task", "overrides"), [("bwe", ""), ("ssi", "--scheduler none")])
def test_an_old_dump_is_not_made_again(task, overrides):
    done = run(*recipe(task, 2, 5, "--train_args", overrides), cuda_cmd="true")
    assert "kept 3 of 3" in done.stdout
    assert not list(Path("dump").glob("*/log/stage2*"))


def test_an_experiment_resumes_with_other_gpu_settings_but_no_other_model():
    settings = "--use_tf32 true --cudnn_benchmark true --model_conf cuda_graphs=true"
    run(*recipe("bwe", 2, 5, "--train_args", settings), cuda_cmd="true")
    assert read_config(Path("exp/bwe_t/train.yaml"))["use_tf32"]
    other = recipe("bwe", 5, 5, "--train_args", f"{settings} --model_conf bfloat16=true")
    assert "another config" in only_error(run(*other, succeeds=False).stderr)


def test_a_copy_in_an_old_dump_is_not_scored():
    stamp = Path("dump/bwe_16000/.stage2.json")
    stored = json.loads(stamp.read_text())
    stored["result"].append(stored["result"][0] | {"set": "test", "id": "d"})
    stamp.write_text(json.dumps(stored))
    shutil.copy("dump/bwe_16000/train/audio/a.flac", "dump/bwe_16000/test/audio/d.flac")
    for table, line in {"wav.scp": "d corpus/d.flac", "text": "d a", "utt2spk": "d s"}.items():
        with Path("bwe/test", table).open("a") as file:
            print(line, file=file)
    shutil.rmtree("corpus")
    done = run(*recipe("bwe", 2, 6), cuda_cmd="true")
    assert "left out test/d: it is the same as train/a" in done.stderr
    assert [path.name for path in Path("exp/bwe_t/decode/test/output").iterdir()] == ["c.wav"]


def test_a_second_recipe_is_refused_before_the_first_trainer_has_started():
    launcher = Path("waiting").absolute()
    launcher.write_text("#!/bin/sh\nread -r line\n")
    launcher.chmod(0o755)
    run(*recipe("bwe", 2, 4))
    command = ["env", f"cuda_cmd={launcher}", *recipe("bwe", 5, 5)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        assert b"Stage 5" in first.stdout.readline()
        done = run(*recipe("bwe", 5, 5, "--train_args", "--max_epoch 9"), succeeds=False)
        first.communicate(b"\n")
    assert "another training is writing" in only_error(done.stderr)
    assert read_config(Path("exp/bwe_t/train.yaml"))["max_epoch"] == 1
    assert first.returncode == 0


def test_a_running_trainer_keeps_out_recipes_and_other_trainers(monkeypatch):
    run(*recipe("bwe", 2, 5), cuda_cmd="true")
    refusals = []

    def while_training(**arguments):
        refusals.append(only_error(run(*recipe("bwe", 5, 5), succeeds=False).stderr))

    monkeypatch.setattr(BWETask.trainer, "run", while_training)
    train_in_this_process("bwe_t")
    assert "another training is writing" in refusals[0]

    saved = Path("exp/bwe_t/config.yaml").read_text()
    with locked(Path("exp/bwe_t", TRAINER_LOCK)), pytest.raises(InputError, match="another train"):
        train_in_this_process("bwe_t", "--max_epoch", "9")
    assert Path("exp/bwe_t/config.yaml").read_text() == saved


def test_the_trainer_gets_the_overrides_as_the_recipe_read_them():
    overrides = "--optim_conf lr=2e-4 --scheduler None --losses overshoot.2000=9 overshoot.4000=1"
    overrides += " --best_model_criterion valid,loss,min --freeze_param generator.x --patience 3"
    run(*recipe("bwe", 2, 5, "--tag", "new", "--train_args", overrides), cuda_cmd="true")
    args = BWETask.get_parser().parse_args(["@exp/bwe_new/train.args"])
    assert args.optim_conf == {"lr": 0.0002}
    assert args.scheduler is None
    assert args.losses == {"envelope": 1.0, "contrast": 2.5, "overshoot": {2000: 9, 4000: 1}}
    assert args.best_model_criterion == [["valid", "loss", "min"]]
    assert args.freeze_param == ["generator.x"]
    assert args.patience == 3


def test_the_trainers_own_command_line_reads_values_in_the_same_way():
    words = ["--config", "bwe.yaml", "--optim_conf", "lr=2e-4", "--generator_conf", "width=8"]
    args = BWETask.get_parser().parse_args(words)
    assert args.optim_conf == {"lr": 0.0002}
    assert args.generator_conf == {"hop": 192, "bands": 16, "width": 8, "blocks": 1}

    config = with_overrides({}, ["--optim", "adamx", "--model_conf", "name='2e-4'"])
    write_config(Path("typo.yaml"), config)
    assert read_config(Path("typo.yaml"))["model_conf"] == {"name": "2e-4"}
    with pytest.raises(InputError, match="unknown optim 'adamx'"):
        BWETask.get_parser().parse_args(["--config", "typo.yaml"])


def test_more_epochs_stretch_a_cosine_schedule():
    drop_retired_loss("bwe.yaml")
    overrides = "--optim_conf lr=0.01 --scheduler cosineannealinglr --scheduler_conf T_max=1"
    run(*recipe("bwe", 2, 5, "--tag", "new", "--train_args", overrides), cuda_cmd="true")
    train_in_this_process("bwe_new")
    train_in_this_process("bwe_new", "--max_epoch", "4")
    history = torch.load("exp/bwe_new/checkpoint.pth", weights_only=False)["reporter"]["stats"]
    rates = [history[epoch]["train"]["optim0_lr0"] for epoch in (1, 2, 3, 4)]
    assert rates == pytest.approx([0.005 * (1 + math.cos(math.pi * n / 4)) for n in range(4)])
    saved = yaml.safe_load(Path("exp/bwe_new/config.yaml").read_text())
    assert saved["scheduler_conf"]["T_max"] == 4


def test_a_long_dump_does_not_start_with_a_misspelt_key(monkeypatch):
    monkeypatch.setattr(dumping, "_MANY_UTTERANCES", 2)
    options = "--recipe_dir new --datadir bwe --train_config bwe.yaml --train_args=--max_epohc=2"
    with pytest.raises(InputError, match=r"^bwe\.yaml or --train_args: unknown key max_epohc"):
        parse_run("bwe", options.split()).stage(dumping.Dump).begin()
