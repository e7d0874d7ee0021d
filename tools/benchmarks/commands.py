"""Benchmarks of whole commands and recipe stages, each run as a process of its own."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import soundfile
import torch

from benchmarks.inference import HIFTNET_CONFIG
from benchmarks.plain_hiftnet import write_random_checkpoint
from benchmarks.timing import ROOT, SPEECH, Contender, print_row, race, speech
from espnet_cisbwe import BandwidthExtender
from espnet_cisbwe.io.config import read_config
from espnet_cisbwe.io.files import read_json, write_json
from espnet_cisbwe.io.kaldi import Utterance, write_data_dir

CISBWE = Path(sys.executable).with_name("cisbwe")


def _recipe(folder: Path, *options: object) -> list[str]:
    """Return the command that runs a recipe with all of its files in `folder`."""
    command: list[object] = [ROOT / "run.sh"]
    for name in ("data", "dump", "exp"):
        command += [f"--{name}dir", folder / name]
    return [str(word) for word in [*command, *options]]


def _extend(source: Path) -> list[object]:
    """Return the command that extends a file or a folder, even if that has been done."""
    return [CISBWE, source, "-o", source.with_name(f"extended_{source.name}"), "--overwrite"]


def whole_process(scratch: Path) -> None:
    """Time the command on one short file against merely importing torch."""
    soundfile.write(scratch / "a.wav", speech(5, 8000), 8000)
    race(
        {
            "cisbwe, one 5 s file": _extend(scratch / "a.wav"),
            "import torch": [sys.executable, "-c", "import torch"],
        }
    )


def many_files(scratch: Path) -> None:
    """Time the command on a large folder against the same clips in memory, and a small folder."""
    extender = BandwidthExtender.from_pretrained()
    clips = speech(3000, 16000).reshape(1000, -1)
    for count in (100, 1000):
        folder = scratch / str(count)
        folder.mkdir()
        for number in range(count):
            soundfile.write(folder / f"{number}.wav", clips[number], 16000)

    def extend_in_memory() -> None:
        for clip in clips:
            extender(clip, 16000)

    contenders: dict[str, Contender] = {
        "cisbwe, 1,000 files of 3 s": _extend(scratch / "1000"),
        "Python calls in memory": extend_in_memory,
        "100 files": _extend(scratch / "100"),
    }
    race(contenders, rounds=1)


def long_file(scratch: Path) -> None:
    """Show how the command's time and memory grow with the length of a file."""
    commands = {}
    for minutes in (3, 30):
        path = scratch / f"{minutes}.wav"
        soundfile.write(path, speech(60 * minutes, 8000), 8000)
        commands[f"cisbwe, {minutes} min"] = _extend(path)
    race(commands, rounds=1)


def long_silent_speech(scratch: Path) -> None:
    """Show how the time and memory of synthesis grow with the length of the EMG."""
    from espnet_cisbwe.ssi.network import SilentSpeechNetwork

    config = read_config(ROOT / "conf/ssi/emg_uka.yaml") | {"task": "ssi", "units": []}
    network = SilentSpeechNetwork(config)
    model = scratch / "model"
    model.mkdir()
    write_json(model / "config.yaml", config)
    torch.save(network.state_dict(prefix="network."), model / "model.pth")
    write_random_checkpoint(scratch, read_json(HIFTNET_CONFIG))

    settings = network.preparation.emg
    options = ["-o", scratch / "a.wav", "--model", model, "--vocoder_file", scratch]
    commands = {}
    for seconds in (15, 150):
        path = scratch / f"{seconds}.npy"
        shape = (round(seconds * settings.fs), settings.channels)
        np.save(path, np.random.default_rng(0).normal(size=shape))
        commands[f"cisbwe, {seconds} s of EMG, HiFTNet"] = [CISBWE, path, *options]
    race(commands, rounds=1)


def scoring(scratch: Path) -> None:
    """Time stage 7 against a plain loop over the same metric libraries."""
    paths = sorted(SPEECH.glob("*.flac"))
    options = ["--train_args", "--max_epoch 1 --num_iters_per_epoch 5"]
    options += ["--metrics", "lsd pesq stoi si_sdr si_snr nisqa"]
    serial = [sys.executable, Path(__file__).with_name("serial_scoring.py"), scratch]
    for tested in (100, 1000):
        for name, count in (("train", 8), ("valid", 2), ("test", tested)):
            utterances = [Utterance(f"u{i}", "s", str(paths[i % len(paths)])) for i in range(count)]
            write_data_dir(scratch / "data" / name, utterances)
        prepare = _recipe(scratch, *options, "--stage", 2, "--stop_stage", 6)
        subprocess.run(prepare, check=True, capture_output=True)
        contenders: dict[str, Contender] = {
            f"stage 7, {tested:,} utterances": _recipe(
                scratch, *options, "--stage", 7, "--stop_stage", 7
            ),
            "the same libraries in a loop": serial,
        }
        race(contenders, rounds=1)


def large_corpus(scratch: Path) -> None:
    """Show how the time and memory of preparing data grow with the number of files."""
    soundfile.write(scratch / "clip.wav", speech(1, 16000)[8000:], 16000)
    commands = {}
    for count in (5000, 50000):
        folder = scratch / str(count)
        for number in range(count):
            path = folder / f"audio/speaker{number % 100}/{number}.wav"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(scratch / "clip.wav")
        command = _recipe(folder, "--recipe", "own_audio/bwe1", "--stop_stage", 3)
        commands[f"stages 1 to 3, {count:,} files"] = ["env", f"OWN_AUDIO={folder}/audio", *command]
    race(commands, rounds=1)


def recipes(scratch: Path) -> None:
    """Time each stage of both mini recipes, and how much of the whole goes on imports."""
    profiling = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    for recipe in ("mini/bwe1", "mini/ssi1"):
        folder = scratch / recipe
        total = 0.0
        importing = 0.0
        for stage in range(1, 9):
            command = _recipe(folder, "--recipe", recipe, "--stage", stage, "--stop_stage", stage)
            started = time.perf_counter()
            done = subprocess.run(
                command, env=profiling, check=True, capture_output=True, text=True
            )
            seconds = time.perf_counter() - started
            total += seconds
            print_row(f"{recipe}, stage {stage}", f"{seconds:.3g}")

            # Jobs import side by side, so the first one's log stands for them all.
            importing += _import_seconds(done.stderr)
            for log in folder.rglob("train.log" if stage == 5 else f"stage{stage}.1.log"):
                importing += _import_seconds(log.read_text())
        print_row(f"{recipe}, imports", f"{importing:.3g}", "", "all stages", f"{total:.3g}")


def _import_seconds(log: str) -> float:
    """Add up the times that Python's import profiler printed."""
    microseconds = re.findall(r"import time:\s*(\d+) \|", log)
    return sum(map(int, microseconds)) / 1e6
