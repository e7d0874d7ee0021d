import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile

import numpy as np
import pytest
import soundfile
import torch
import yaml

from espnet_cisbwe import BandwidthExtender
from espnet_cisbwe.bin.stage import parse_run
from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.io.kaldi import read_table
from espnet_cisbwe.io.marks import is_our_output, read_mark
from espnet_cisbwe.recipe import scoring
from espnet_cisbwe.tasks.bwe import BWETask
from support import ROOT, SPEECH, UNPRIVILEGED, only_error, recipe_command, run, run_recipe, snr

pytestmark = pytest.mark.xdist_group("bwe_recipe")
STEPS = "--max_epoch 2 --num_iters_per_epoch 12 --batch_size 4 --seed 0"
QUICK = ["--tag", "t", "--train-args", STEPS]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipe") / 'l\'été "$HOME" JOB'
    run_recipe(folder, *QUICK, "--nj", 2)
    return folder


def results(folder):
    return json.loads((folder / "exp/bwe_t/results.json").read_text())


def test_the_model_learns_against_all_four_critics(folder):
    scores = results(folder)["test"]
    log = (folder / "exp/bwe_t/train.log").read_text()
    assert set(scores["output"]) == {"lsd", "pesq", "stoi", "si_sdr", "si_snr"}
    assert scores["output"]["lsd"] < 0.45 * scores["input"]["lsd"]
    assert all(f"{name}_critic" in log for name in ("mrld", "msdfa", "mrad", "mrpd"))
    assert "synthetic" in (folder / "exp/bwe_t/RESULTS.md").read_text()
    assert list((folder / "exp/bwe_t/tensorboard/valid").iterdir())


def test_the_page_is_named_and_its_synthetic_clips_are_marked(folder):
    report = folder / "exp/bwe_t/report"
    assert "<h1>Results of bwe_t</h1>" in (report / "index.html").read_text()
    marks = [read_mark(report / f"0_{index}.wav") for index in range(3)]
    assert ["synthetic; model" in mark for mark in marks] == [False, True, False]
    assert is_our_output(report / "0_1.wav")


def test_the_archive_stands_alone(folder, speech, tmp_path):
    archive = shutil.copy(folder / "exp/bwe_t/bwe_t.zip", tmp_path)
    with zipfile.ZipFile(archive) as packed:
        assert set(packed.namelist()) == {
            "meta.yaml",
            "config.yaml",
            "model.pth",
            "model.onnx",
            "README.md",
        }
        config = yaml.safe_load(packed.read("config.yaml"))
        assert config["format_version"] == 3 and str(folder.parent) not in str(config)
        packed.extractall(tmp_path)
    call = resample(speech, 16000, 4000)
    from_archive = BandwidthExtender.from_pretrained(archive)(call, 4000)
    from_experiment = BandwidthExtender.from_pretrained(folder / "exp/bwe_t")(call, 4000)
    assert snr(from_archive, from_experiment) > 80
    model, _ = BWETask.build_model_from_file(tmp_path / "config.yaml", tmp_path / "model.pth")
    assert model.fs == 16000


def test_the_archive_and_its_contents_run_without_torch_unless_stale(folder, tmp_path):
    archive = folder / "exp/bwe_t/bwe_t.zip"
    shutil.unpack_archive(archive, tmp_path)
    code = "import sys, numpy, espnet_cisbwe; sys.modules['torch'] = None\n"
    code += "for model in sys.argv[1:]:\n"
    code += "    espnet_cisbwe.BandwidthExtender.from_pretrained(model)(numpy.ones(99), 4000, 1900)"
    run(sys.executable, "-c", code, archive, tmp_path)
    torch.save({}, tmp_path / "model.pth")
    done = run(sys.executable, "-c", code, tmp_path, succeeds=False)
    assert 'torch is not installed; run pip install ".[train]"' in done.stderr


def test_running_again_with_other_jobs_changes_nothing(folder):
    before = results(folder)["test"]
    shutil.rmtree(folder / "dump")
    run_recipe(folder, *QUICK, "--nj", 1, "--stop_stage", 7)
    assert results(folder)["test"]["output"] == pytest.approx(before["output"], abs=1e-3)


def test_another_condition_is_scored_beside_the_experiments_own(folder, tmp_path):
    for name in "ab":
        noise = np.random.default_rng(0).normal(0, 0.1, 16000)
        soundfile.write(tmp_path / f"{name}.wav", noise, 16000)
    before = results(folder)
    options = ["--skip_train", "true", "--snr", -5, "--input_fs", 15000, "--metrics", "si_snr"]
    options += ["--stage", 5, "--stop_stage", 7, "--inference_nj", 1]
    run_recipe(folder, *QUICK, *options, NOISE=tmp_path)
    assert results(folder) == before
    scored = folder / "exp/bwe_t/decode_input_fs_15000_snr_-5"
    rows = list(csv.DictReader((scored / "scores.csv").read_text().splitlines()))
    assert {(row["cutoff"], row["snr"]) for row in rows} == {("7178", "-5.0")}
    measured = [float(row["si_snr"]) for row in rows if row["system"] == "input"]
    # A tenth of the white noise lies above the cut-off.
    assert np.median(measured) == pytest.approx(-4.5, abs=0.2)
    assert "not trained for the cut-off" in (scored / "RESULTS.md").read_text()


def test_another_model_needs_only_a_test_set(folder, tmp_path, monkeypatch):
    shutil.copytree(folder / "data/test", tmp_path / "data/test")
    options = ["--skip_train", "true", "--inference_model", "bundled", "--metrics", "lsd"]
    run_recipe(tmp_path, *options, "--stage", 2, "--nj", 1)
    scored = tmp_path / "exp/bwe_mini/decode_bundled"
    scores = json.loads((scored / "results.json").read_text())["test"]
    assert scores["input"]["lsd"] == pytest.approx(results(folder)["test"]["input"]["lsd"])
    assert scores["output"]["lsd"] < 0.5 * scores["input"]["lsd"]
    assert not list(tmp_path.glob("exp/stats*"))
    assert "Model: cisbwe-48k" in (scored / "RESULTS.md").read_text()

    # Stage 7 again, with a recogniser that always hears the same.
    monkeypatch.setattr(scoring, "load_recogniser", lambda *_: lambda *_: "=the words")
    words = recipe_command(tmp_path, *options, "--metrics", "wer", "--language", "fr")[1:]
    words += ["--recipe_dir", str(ROOT), "--train_config", "conf/bwe/mini.yaml"]
    stage = parse_run("bwe", words).stage(scoring.Scoring)
    stage.finish(list(stage.work(stage.items())))
    rows = list(csv.DictReader((scored / "scores.csv").read_text().splitlines()))
    assert [row["system"] for row in rows[:3]] == ["input", "output", "reference"]
    assert all(row["hypothesis"] == "'=the words" and row["transcript"] for row in rows)


def test_a_missing_recogniser_stops_the_run_before_training(folder):
    options = ["--stage", 5, "--tag", "deaf", "--metrics", "wer", "--recogniser", "./absent"]
    assert "./absent does not exist" in only_error(
        run_recipe(folder, *options, succeeds=False).stderr
    )
    assert not (folder / "exp/bwe_deaf").exists()


def test_a_table_runs_what_is_missing_and_no_more(folder, tmp_path):
    # The training is the fixture's, which spares the test a second one.
    shutil.copytree(folder / "exp/bwe_t", folder / "exp/bwe_a_clean_seed0", symlinks=True)
    design = {"title": "T", "recipe": "mini/bwe1", "seeds": [0], "models": {"a": {}, "b": {}}}
    design["settings"] = {"clean": {"conditions": {"8k": {"input_fs": 8000}}}}
    (tmp_path / "mine.yaml").write_text(yaml.dump(design))
    options = ["--table", tmp_path / "mine.yaml", *QUICK[2:], "--metrics", "lsd", "--only", "a*"]
    first = run_recipe(folder, *options, "--nj", 1).stdout
    assert "Stage 6" in first and "Stage 5" not in first
    assert "Stage" not in run_recipe(folder, *options).stdout

    scores = json.loads((folder / "exp/bwe_a_clean_seed0/8k/results.json").read_text())
    table = (folder / "exp/mine.md").read_text()
    assert f"| a | {scores['test']['output']['lsd']:.3f} [" in table
    assert "cut off at 3828 Hz" in table and "Not run yet: b_clean_seed0" in table


def test_scoring_takes_another_precision_only_when_asked(folder):
    run_recipe(
        folder, *QUICK, "--stage", 6, "--stop_stage", 6, "--nj", 1, "--precision", "bfloat16"
    )
    full = min(folder.glob("exp/bwe_t/decode/test/output/*.wav"))
    reduced = folder / "exp/bwe_t/decode_precision_bfloat16/decode/test/output" / full.name
    assert 20 < snr(soundfile.read(reduced)[0], soundfile.read(full)[0]) < 90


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
    scp = tmp_path / "data/valid/wav.scp"
    scp.write_text("mine mine.wav\n")
    assert "--stage 2" in only_error(run_recipe(tmp_path, succeeds=False).stderr)
    assert scp.read_text() == "mine mine.wav\n" and not (tmp_path / "data/train").exists()


def test_a_mistyped_frequency_is_named(folder, tmp_path):
    config = tmp_path / "typo.yaml"
    config.write_text(
        f"base: {ROOT / 'conf/bwe/mini.yaml'}\nlosses: {{overshoot: {{2000: 9, 8k: 1}}}}\n"
    )
    done = run_recipe(folder, "--stage", 5, "--train_config", config, succeeds=False)
    assert "overshoot is {2000: 9, '8k': 1}" in only_error(done.stderr)


# Every file is written under another name and then renamed. As sitecustomize.py, this kills the
# whole recipe just before the first rename to a path that matches KILL_AT.
KILLER = """
import fnmatch, os, signal, sys

def kill_before_rename(event, arguments):
    if event == "os.rename" and fnmatch.fnmatch(str(arguments[1]), os.environ["KILL_AT"]):
        os.killpg(0, signal.SIGKILL)

sys.addaudithook(kill_before_rename)
"""


@pytest.fixture(scope="module")
def killer(tmp_path_factory):
    """A PYTHONPATH under which every Python process runs `KILLER` first."""
    path = tmp_path_factory.mktemp("killer")
    (path / "sitecustomize.py").write_text(KILLER)
    return os.pathsep.join(filter(None, [str(path), os.environ.get("PYTHONPATH")]))


def products(root, pattern):
    """Return the content of the matching files, without the part of any path that names `root`."""
    files = [path for path in root.glob(pattern) if path.is_file()]
    visible = [path for path in files if not path.name.startswith(".")]
    return {path.relative_to(root): path.read_bytes().replace(bytes(root), b"") for path in visible}


@pytest.mark.parametrize(
    ("stage", "kill_at", "made"),
    [
        (2, "*/.drafts/valid/audio/*", "dump/*/*/audio/*"),
        (2, "*/bwe_16000/valid/audio/*", "dump/*/*/audio/*"),
        (3, "*/valid/utt2rms", "dump/*/[tv]*/*"),
        (4, "*/valid/shape", "exp/stats_*/*/shape"),
        (6, "*/test/output/*", "exp/bwe_t/decode/test/*/*"),
        (7, "*/results.json", "exp/bwe_t/results.json"),
        (8, "*/bwe_t.zip", "exp/bwe_t/*.zip"),
    ],
)
def test_a_killed_stage_is_finished_by_the_same_command(
    stage, kill_at, made, folder, killer, tmp_path
):
    options = [*QUICK, "--datadir", folder / "data", "--nj", 2, "--pack_graph", "false"]
    if stage > 2:
        run_recipe(tmp_path, *options, "--stage", 2, "--stop_stage", min(stage - 1, 4))
    if stage > 5:
        shutil.copytree(folder / "exp/bwe_t", tmp_path / "exp/bwe_t", symlinks=True)
    # Nothing that the stage makes may be there already.
    for path in products(tmp_path, made):
        (tmp_path / path).unlink()
    expected = products(folder, made)
    assert expected

    options += ["--stage", stage, "--stop_stage", stage]
    environment = os.environ | {"PYTHONPATH": killer, "KILL_AT": kill_at}
    command = recipe_command(tmp_path, *options)
    killed = subprocess.run(command, env=environment, start_new_session=True)
    assert killed.returncode == -signal.SIGKILL
    assert products(tmp_path, made).keys() < expected.keys()

    run_recipe(tmp_path, *options)
    found = products(tmp_path, made)
    assert found.keys() == expected.keys()
    if stage <= 4:
        assert found == expected
    elif stage == 6:
        for path in expected:
            audio = soundfile.read(tmp_path / path)[0]
            np.testing.assert_allclose(audio, soundfile.read(folder / path)[0], atol=1e-3)
    elif stage == 7:
        scores = results(tmp_path)["test"]["output"]
        assert scores == pytest.approx(results(folder)["test"]["output"], abs=1e-3)
    else:
        assert zipfile.ZipFile(tmp_path / "exp/bwe_t/bwe_t.zip").testzip() is None


def test_a_kill_while_a_checkpoint_is_written_costs_one_epoch(folder):
    options = ["--tag", "killed", "--stage", 5, "--stop_stage", 5, *QUICK[2:]]
    process = subprocess.Popen(recipe_command(folder, *options), start_new_session=True)
    whole = folder / "exp/bwe_killed/.checkpoint.whole"
    while not (whole.exists() and whole.stat().st_size) and process.poll() is None:
        time.sleep(0.02)
    os.killpg(process.pid, signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL
    assert not whole.with_name("2epoch.pth").exists()
    os.truncate(whole.with_name("checkpoint.pth"), 1000)
    run_recipe(folder, *options)
    assert whole.with_name("train.log").read_text().count("1/2epoch started") == 1
    resumed = torch.load(folder / "exp/bwe_killed/2epoch.pth")
    unbroken = torch.load(folder / "exp/bwe_t/2epoch.pth")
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
        ("--recipe mini/ssi1 --finetune_vocoder true --vocoder griffin_lim", "needs a HiFTNet"),
        ("--recipe mini/ssi1 --init_model bundled", "a model for bwe, not for ssi"),
        ("--recipe mini/ssi1 --train_args=--vocabulary_size=many", "vocabulary_size is 'many'"),
        ("--metrics snr", "unknown metric snr"),
        ("--inference_model bundled", "add --skip_train true"),
        ("--inference_tag decode", "cannot name a folder"),
        ("--snr 5", "set NOISE"),
    ],
)
def test_mistakes_stop_at_once_with_one_line(options, cause, tmp_path):
    done = run_recipe(tmp_path, *options.split(), succeeds=False, cwd=ROOT, VCTK="", NOISE="")
    assert cause in only_error(done.stderr)


def test_a_failed_job_shows_the_end_of_its_log(tmp_path):
    job = ["bash", "-c", "echo last words $0; exit $(($0 - 1))", "JOB"]
    launcher = [ROOT / "tools/run_jobs.py", "--mem", "1G"]
    done = run(*launcher, "JOB=1:2", tmp_path / "JOB.log", *job, succeeds=False)
    assert done.stderr.startswith("last words 2\nerror:") and "2.log" in done.stderr


def test_own_audio_fine_tunes_the_bundled_model(tmp_path):
    for path in sorted(SPEECH.glob("*.flac"))[::4]:
        speaker = tmp_path / "audio" / f"{path.stem[:4]} é"
        speaker.mkdir(parents=True, exist_ok=True)
        soundfile.write(speaker / f"{path.stem[-2:]}.MP3", *soundfile.read(path))
        (speaker / "broken.wav").write_text("not audio")
    options = ["--recipe", "own_audio/bwe1", "--init_model", "bundled"]
    options += ["--metrics", "lsd", "--tag", "t"]
    options += ["--train_args", "--max_epoch 1 --num_iters_per_epoch 2 --batch_size 2"]
    done = run_recipe(tmp_path, *options, "--stop_stage", 7, OWN_AUDIO=tmp_path / "audio")
    assert done.stderr.count("broken.wav cannot be read") == 3
    bandwidths = read_table(tmp_path / "dump/bwe_48000/train/utt2bandwidth").values()
    assert all(6000 < int(value) < 8000 for value in bandwidths)
    scores = results(tmp_path)["test"]
    assert scores["output"]["lsd"] < 0.5 * scores["input"]["lsd"]
