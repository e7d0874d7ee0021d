import json
import os
import random
import shutil
import signal
import subprocess
import time
import zipfile

import numpy as np
import pytest
import soundfile
import torch
import yaml

from espnet_cisbwe import BandwidthExtender
from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.io.kaldi import read_table
from espnet_cisbwe.tasks.bwe import BWETask
from support import ROOT, SPEECH, UNPRIVILEGED, only_error, recipe_command, run, run_recipe

pytestmark = pytest.mark.xdist_group("bwe_recipe")
QUICK = ["--tag", "t", "--train-args", "--max_epoch 2 --num_iters_per_epoch 12 --batch_size 4"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipe") / 'l\'été "$HOME" JOB'
    run_recipe(folder, *QUICK, "--nj", 2)
    return folder


def results(folder):
    return json.loads((folder / "exp/bwe_t/results.json").read_text())


def test_the_model_learns_against_all_four_critics(folder):
    scores, log = results(folder)["test"], (folder / "exp/bwe_t/train.log").read_text()
    assert set(scores["output"]) == {"lsd", "pesq", "stoi", "si_sdr", "si_snr"}
    assert scores["output"]["lsd"] < 0.45 * scores["input"]["lsd"]
    assert all(f"{name}_critic" in log for name in ("mrld", "msdfa", "mrad", "mrpd"))
    assert "synthetic" in (folder / "exp/bwe_t/RESULTS.md").read_text()
    assert list((folder / "exp/bwe_t/tensorboard/valid").iterdir())


def test_the_archive_stands_alone(folder, speech, tmp_path):
    archive = shutil.copy(folder / "exp/bwe_t/bwe_t.zip", tmp_path)
    with zipfile.ZipFile(archive) as packed:
        assert set(packed.namelist()) == {"meta.yaml", "config.yaml", "model.pth", "README.md"}
        config = yaml.safe_load(packed.read("config.yaml"))
        assert config["format_version"] == 2 and str(folder.parent) not in str(config)
        packed.extractall(tmp_path)
    call = resample(speech, 16000, 4000)
    outputs = (
        BandwidthExtender.from_pretrained(m)(call, 4000) for m in (archive, folder / "exp/bwe_t")
    )
    assert np.array_equal(*outputs)
    assert (
        BWETask.build_model_from_file(tmp_path / "config.yaml", tmp_path / "model.pth")[0].fs
        == 16000
    )


def test_running_again_with_other_jobs_changes_nothing(folder):
    before = results(folder)["test"]
    shutil.rmtree(folder / "dump")
    run_recipe(folder, *QUICK, "--nj", 1, "--stop_stage", 7)
    assert results(folder)["test"]["output"] == pytest.approx(before["output"], abs=1e-3)


def test_another_config_never_overwrites_an_experiment(folder):
    done = run_recipe(folder, "--tag", "t", "--stage", 5, succeeds=False)
    assert "another config or other data" in only_error(done.stderr)


def test_changed_data_makes_the_dump_stale(folder, tmp_path):
    shutil.copytree(folder / "data", tmp_path / "data")
    scp = tmp_path / "data/train/wav.scp"
    scp.write_text("".join(scp.read_text().splitlines(True)[1:]))
    done = run_recipe(folder, *QUICK, "--datadir", tmp_path / "data", "--stage", 7, succeeds=False)
    assert "other data or settings; run with --stage 2" in only_error(done.stderr)


def test_a_dump_is_kept_until_a_recording_changes(tmp_path):
    corpus = shutil.copytree(SPEECH, tmp_path / "audio")
    options = ["--recipe", "own_audio/bwe1", "--stop_stage", 3]
    times = []
    for _ in range(2):
        run_recipe(tmp_path, *options, OWN_AUDIO=corpus, OMP_NUM_THREADS=3)
        times.append({path: path.stat().st_mtime_ns for path in tmp_path.glob("dump/**/*.flac")})
    assert times[0] == times[1] and len(times[0]) == 42
    shutil.copy(corpus / "john_01.flac", corpus / "john_04.flac")
    done = run_recipe(tmp_path, *options, "--stage", 3, succeeds=False)
    assert "run with --stage 2" in only_error(done.stderr)


def test_a_full_disk_in_training_is_one_line(folder):
    command = recipe_command(folder, "--stage", 5, "--train_args", "--num_iters_per_epoch 1")
    done = run("bash", "-c", 'ulimit -f 1000; exec "$@"', "-", *command, succeeds=False)
    assert "disk full" in only_error(done.stderr)
    assert not list(folder.glob("exp/*iters_per_epoch_1/*.best.pth"))


def test_a_read_only_folder_is_one_line(folder, tmp_path):
    (tmp_path / "dump").mkdir(0o555)
    command = recipe_command(tmp_path, "--datadir", folder / "data", "--stage", 2)
    assert "Permission denied" in only_error(run(*UNPRIVILEGED, *command, succeeds=False).stderr)
    assert not list((tmp_path / "dump").iterdir())


def test_stage_1_never_overwrites_a_data_directory_made_by_hand(tmp_path):
    (tmp_path / "data/valid").mkdir(parents=True)
    (scp := tmp_path / "data/valid/wav.scp").write_text("mine mine.wav\n")
    assert "--stage 2" in only_error(run_recipe(tmp_path, succeeds=False).stderr)
    assert scp.read_text() == "mine mine.wav\n" and not (tmp_path / "data/train").exists()


def test_a_mistyped_frequency_is_named(folder, tmp_path):
    (config := tmp_path / "typo.yaml").write_text(
        f"base: {ROOT / 'conf/bwe/mini.yaml'}\nlosses: {{overshoot: {{2000: 9, 8k: 1}}}}\n"
    )
    done = run_recipe(folder, "--stage", 5, "--train_config", config, succeeds=False)
    assert "overshoot is {2000: 9, '8k': 1}" in only_error(done.stderr)


@pytest.mark.parametrize("stage", [2, 3, 4, 6, 7, 8])
def test_a_killed_stage_is_finished_by_the_same_command(stage, folder, tmp_path):
    shutil.copytree(folder / "exp", tmp_path / "exp", symlinks=True)
    options = [*QUICK, "--datadir", folder / "data", "--nj", 2]
    if stage > 2:
        run_recipe(tmp_path, *options, "--stage", 2, "--stop_stage", min(stage - 1, 4))
    options += ["--stage", stage, "--stop_stage", stage]
    process = subprocess.Popen(
        recipe_command(tmp_path, *options), stdout=subprocess.PIPE, start_new_session=True
    )
    process.stdout.readline()  # The stage has begun.
    time.sleep(random.Random(stage).uniform(0, 0.4 if stage < 5 else 2))
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    run_recipe(tmp_path, *options, "--stop_stage", 4 if stage < 5 else max(stage, 7))
    assert results(tmp_path)["test"]["output"] == pytest.approx(
        results(folder)["test"]["output"], abs=1e-3
    )
    for name in "utt2rms", "utt2num_samples":
        assert (
            len({(f / "dump/bwe_16000/train" / name).read_text() for f in (folder, tmp_path)}) == 1
        )
    assert zipfile.ZipFile(tmp_path / "exp/bwe_t/bwe_t.zip").testzip() is None


def test_a_kill_while_a_checkpoint_is_written_costs_one_epoch(folder):
    options = ["--tag", "killed", "--stage", 5, "--stop_stage", 5, *QUICK[2:]]
    process = subprocess.Popen(recipe_command(folder, *options), start_new_session=True)
    whole = folder / "exp/bwe_killed/.checkpoint.whole"
    while not (whole.exists() and whole.stat().st_size) and process.poll() is None:
        time.sleep(0.02)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    os.truncate(whole.with_name("checkpoint.pth"), 1000)
    run_recipe(folder, *options)
    assert whole.with_name("train.log").read_text().count("1/2epoch started") == 1
    resumed, unbroken = (
        torch.load(folder / f"exp/bwe_{tag}/2epoch.pth") for tag in ("killed", "t")
    )
    torch.testing.assert_close(resumed, unbroken)


def test_training_stops_when_it_turns_nan(folder):
    options = ["--stage", 5, "--train_args", "--losses envelope=.nan --num_iters_per_epoch 2"]
    assert "turned NaN in epoch 1" in only_error(
        run_recipe(folder, *options, succeeds=False).stderr
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--recipe vctk/bwe1", "set VCTK to"),
        ("--recipe vtck/bwe1", "vctk/bwe1"),
        ("--stge 2", "--stge"),
        ("--stage 2", "run with --stage 1"),
        ("--stage 6", "run with --stage 1"),
        ("--train_config none.yaml", "none.yaml does not exist"),
        ("--train_config conf/bwe/cisbwe_8k_to_48k.yaml", "recordings are at 16000 Hz"),
        ("--train_config conf/bwe/cisbwe_16k_noisy.yaml", "set NOISE"),
        ("--init_model espnet_cisbwe/pretrained/cisbwe-48k/model.onnx", "is an exported model"),
        ("--recipe mini/ssi1 --init_model bundled", "a model for bwe, not for ssi"),
        ("--recipe mini/ssi1 --train_args=--vocabulary_size=many", "vocabulary_size is 'many'"),
        ("--metrics snr", "unknown metric snr"),
    ],
)
def test_mistakes_stop_at_once_with_one_line(options, cause, tmp_path):
    done = run_recipe(tmp_path, *options.split(), succeeds=False, cwd=ROOT, VCTK="", NOISE="")
    assert cause in only_error(done.stderr)


def test_a_failed_job_shows_the_end_of_its_log(tmp_path):
    job = ["bash", "-c", "echo last words $0; exit $(($0 - 1))", "JOB"]
    done = run(
        ROOT / "tools/run_jobs.py",
        "--mem",
        "1G",
        "JOB=1:2",
        tmp_path / "JOB.log",
        *job,
        succeeds=False,
    )
    assert done.stderr.startswith("last words 2\nerror:") and "2.log" in done.stderr


def test_own_audio_fine_tunes_the_bundled_model(tmp_path):
    for path in sorted(SPEECH.glob("*.flac"))[::4]:
        (speaker := tmp_path / "audio" / f"{path.stem[:4]} é").mkdir(parents=True, exist_ok=True)
        soundfile.write(speaker / f"{path.stem[-2:]}.MP3", *soundfile.read(path))
        (speaker / "broken.wav").write_text("not audio")
    options = [
        "--recipe",
        "own_audio/bwe1",
        "--init_model",
        "bundled",
        "--metrics",
        "lsd",
        "--tag",
        "t",
    ]
    options += ["--train_args", "--max_epoch 1 --num_iters_per_epoch 2 --batch_size 2"]
    done = run_recipe(tmp_path, *options, "--stop_stage", 7, OWN_AUDIO=tmp_path / "audio")
    assert done.stderr.count("broken.wav cannot be read") == 3
    bandwidths = read_table(tmp_path / "dump/bwe_48000/train/utt2bandwidth").values()
    assert all(6000 < int(value) < 8000 for value in bandwidths)
    assert (
        results(tmp_path)["test"]["output"]["lsd"] < 0.5 * results(tmp_path)["test"]["input"]["lsd"]
    )
