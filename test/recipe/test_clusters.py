"""Jobs on a mock Slurm, whose nodes get none of the environment, and on several GPUs."""

import json
import os
import shutil
import time

import pytest
import soundfile

from espnet_cisbwe.io.kaldi import Utterance, write_data_dir
from support import ROOT, SPEECH, only_error, run, run_recipe

SLURM_JOBS = ROOT / "tools/slurm_jobs.py"
SETS = {"train": ["cori_02", "john_01"], "valid": ["john_04"], "test": ["john_07", "cori_05"]}
NOISY_CONFIG = f"""base: {ROOT / "conf/bwe/mini.yaml"}
noise_snrs: [5]
critics: []
generator_conf: {{width: 16}}
batch_size: 2
num_iters_per_epoch: 1
max_epoch: 1
use_tensorboard: false
"""


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """The folder in which the mock keeps each job's script and options."""
    state = tmp_path / "slurm_state"
    state.mkdir()
    monkeypatch.setenv("MOCK_SLURM", str(state))
    monkeypatch.setenv("PATH", f"{ROOT / 'test/mock_slurm'}:{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    return state


def requests(slurm):
    return [json.loads(path.read_text()) for path in sorted(slurm.glob("*.json"))]


def test_a_noisy_recipe_runs_on_slurm_and_its_jobs_read_only_their_share(slurm, tmp_path):
    for name, keys in SETS.items():
        utterances = [Utterance(key, "s", str(SPEECH / f"{key}.flac")) for key in keys]
        write_data_dir(tmp_path / "data" / name, utterances)
    (tmp_path / "my noise").mkdir()
    for key in "ljspeech_00", "ljspeech_03":
        shutil.copy(SPEECH / f"{key}.flac", tmp_path / "my noise")
    (tmp_path / "noisy.yaml").write_text(NOISY_CONFIG)
    # While the jobs of stages 6 and 7 run, nothing that lists the corpus is there.
    hiding = tmp_path / "hiding"
    hiding.write_text(
        "#!/bin/bash\n"
        "lists=(data/*/wav.scp dump/*/*/.index.json dump/*/.stage3.json exp/stats*/.stage4.json)\n"
        'for list in "${lists[@]}"; do mv "$list" "$list.hidden" || exit; done\n'
        'slurm_jobs.py --time 1:00:00 "$@" || exit\n'
        'for list in "${lists[@]}"; do mv "$list.hidden" "$list"; done\n'
    )
    hiding.chmod(0o755)

    options = ["--train_config", "noisy.yaml", "--stage", 2, "--stop_stage", 7, "--nj", 2]
    options += ["--metrics", "lsd si_snr"]
    settings = {"cmd_backend": "slurm", "decode_cmd": hiding, "NOISE": "my noise"}
    run_recipe(tmp_path, *options, **settings, HF_TOKEN="a-secret")

    scores = json.loads((tmp_path / "exp/bwe_noisy/results.json").read_text())["test"]
    assert scores["input"]["si_snr"] < 7
    dump, train, infer, score = requests(slurm)
    assert [job.get("array") for job in (dump, train, infer, score)].count("0-1%2") == 3
    assert (dump["mem"], infer["time"]) == ("4G", "1:00:00")
    assert "time" not in train and "gres" not in train
    assert not any("a-secret" in path.read_text() for path in tmp_path.glob("exp/**/*.sh"))


def test_each_node_is_given_its_gpus_and_told_its_place(slurm, tmp_path):
    job = ["bash", "-c", "echo $RANK of $WORLD_SIZE at $MASTER_ADDR:$MASTER_PORT"]
    run(SLURM_JOBS, "--partition=big", "--gpu", 4, "--num_nodes", 2, "train.log", *job)
    lines = sorted((tmp_path / "train.log").read_text().splitlines())
    assert lines == [f"{rank} of 2 at 127.0.0.1:20100" for rank in (0, 1)]
    (asked,) = requests(slurm)
    wanted = {"partition": "big", "gres": "gpu:4", "nodes": "2", "cpus-per-task": "20"}
    assert wanted.items() <= asked.items()


def test_a_failed_job_is_reported_and_the_others_are_cancelled(slurm):
    job = ["bash", "-c", "((JOB == 1)) && sleep 300; echo error: no such file; exit 1"]
    done = run(SLURM_JOBS, "JOB=1:2", "JOB.log", *job, succeeds=False)
    assert only_error(done.stderr) == "error: no such file (log: 2.log)"
    deadline = time.monotonic() + 30
    while not (slurm / "100_0.cancelled").exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_job_that_slurm_kills_is_reported(slurm):
    done = run(SLURM_JOBS, "a.log", "bash", "-c", "kill -KILL $PPID", succeeds=False)
    assert "Slurm ended job 100 as OUT_OF_MEMORY" in only_error(done.stderr)


def test_a_refusal_of_sbatch_is_one_line(slurm):
    done = run(SLURM_JOBS, "--partition", "nowhere", "a.log", "true", succeeds=False)
    assert "invalid partition specified" in only_error(done.stderr)


@pytest.mark.parametrize(("options", "most"), [([], 2), (["--jobs_per_gpu", 1], 1)])
def test_local_jobs_take_turns_on_all_the_gpus(options, most, tmp_path):
    job = "echo start $CUDA_VISIBLE_DEVICES; sleep 0.3; echo end $CUDA_VISIBLE_DEVICES"
    words = [*options, "--gpu", 1, "JOB=1:9", tmp_path / "log", "bash", "-c", job]
    run(ROOT / "tools/run_jobs.py", *words, CUDA_VISIBLE_DEVICES="2,5")
    events = [line.split() for line in (tmp_path / "log").read_text().splitlines()]
    running = {"2": 0, "5": 0}
    for event, gpu in events:
        running[gpu] += 1 if event == "start" else -1
        assert running[gpu] <= most
    assert len(events) == 18 and {gpu for _, gpu in events} == {"2", "5"}


def test_lossy_audio_is_dumped_in_16_bits_and_lossless_audio_whole(speech, tmp_path):
    quiet = speech / 3
    soundfile.write(tmp_path / "a.opus", quiet, 16000, format="OGG", subtype="OPUS")
    soundfile.write(tmp_path / "b.flac", quiet, 16000, "PCM_24")
    for name in "train", "valid", "test":
        files = [tmp_path / "a.opus", tmp_path / "b.flac"]
        write_data_dir(tmp_path / "data" / name, [Utterance(f.stem, "s", str(f)) for f in files])
    run_recipe(tmp_path, "--stage", 2, "--stop_stage", 2, "--nj", 1)

    dump = tmp_path / "dump/bwe_16000/train/audio"
    decoded = soundfile.read(tmp_path / "a.opus")[0]
    soundfile.write(tmp_path / "plain.flac", decoded, 16000, "PCM_16")
    assert (dump / "a.flac").stat().st_size < 1.02 * (tmp_path / "plain.flac").stat().st_size
    assert soundfile.read(dump / "a.flac")[0] == pytest.approx(decoded, abs=2**-15)
    assert soundfile.read(dump / "b.flac")[0] == pytest.approx(quiet, abs=2**-21)
