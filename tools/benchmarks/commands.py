"""Whole commands and recipe stages."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import soundfile
import torch

from benchmarks.inference import write_hiftnet
from benchmarks.timing import ROOT, SPEECH, race, speech
from espnet_cisbwe import BandwidthExtender
from espnet_cisbwe.io.config import read_config
from espnet_cisbwe.io.files import write_json
from espnet_cisbwe.io.kaldi import Utterance, write_data_dir

CISBWE = Path(sys.executable).with_name("cisbwe")


def _recipe(folder: Path, *options: object) -> list[str]:
    places = [word for name in ("data", "dump", "exp") for word in (f"--{name}dir", folder / name)]
    return list(map(str, [ROOT / "run.sh", *places, *options]))


def _extend(source: Path) -> list[object]:
    return [CISBWE, source, "-o", source.with_name(f"extended_{source.name}")]


def whole_process(scratch: Path) -> None:
    soundfile.write(scratch / "a.wav", speech(5, 8000), 8000)
    race(
        {
            "cisbwe, one 5 s file": _extend(scratch / "a.wav"),
            "import torch": [sys.executable, "-c", "import torch"],
        }
    )


def many_files(scratch: Path) -> None:
    extender, clips = BandwidthExtender.from_pretrained(), speech(3000, 16000).reshape(1000, -1)
    for count in 100, 1000:
        (scratch / str(count)).mkdir()
        for number in range(count):
            soundfile.write(scratch / f"{count}/{number}.wav", clips[number], 16000)
    race(
        {
            "cisbwe, 1,000 files of 3 s": _extend(scratch / "1000"),
            "Python calls in memory": lambda: all(extender(clip, 16000).size for clip in clips),
            "100 files": _extend(scratch / "100"),
        },
        1,
    )


def long_file(scratch: Path) -> None:
    for minutes in 3, 30:
        soundfile.write(scratch / f"{minutes}.wav", speech(60 * minutes, 8000), 8000)
    race({f"cisbwe, {minutes} min": _extend(scratch / f"{minutes}.wav") for minutes in (3, 30)}, 1)


def long_silent_speech(scratch: Path) -> None:
    from espnet_cisbwe.ssi.network import SilentSpeechNetwork

    config = read_config(ROOT / "conf/ssi/emg_uka.yaml") | {"task": "ssi", "units": []}
    (model := scratch / "model").mkdir()
    write_json(model / "config.yaml", config)
    torch.save(SilentSpeechNetwork(config).state_dict(prefix="network."), model / "model.pth")
    write_hiftnet(scratch)
    commands = {}
    for seconds in 15, 150:
        np.save(
            scratch / f"{seconds}.npy", np.random.default_rng(0).normal(size=(600 * seconds, 6))
        )
        command = [CISBWE, scratch / f"{seconds}.npy", "-o", scratch / "a.wav", "--model", model]
        commands[f"cisbwe, {seconds} s of EMG, HiFTNet"] = [*command, "--vocoder_file", scratch]
    race(commands, 1)


def scoring(scratch: Path) -> None:
    paths = sorted(SPEECH.glob("*.flac"))
    options = ["--train_args", "--max_epoch 1 --num_iters_per_epoch 5"]
    options += ["--metrics", "lsd pesq stoi si_sdr si_snr nisqa"]
    serial = [sys.executable, Path(__file__).with_name("serial_scoring.py"), scratch]
    for tested in 100, 1000:
        for name, count in ("train", 8), ("valid", 2), ("test", tested):
            utterances = [Utterance(f"u{i}", "s", str(paths[i % len(paths)])) for i in range(count)]
            write_data_dir(scratch / "data" / name, utterances)
        prepare = _recipe(scratch, *options, "--stage", 2, "--stop_stage", 6)
        subprocess.run(prepare, check=True, capture_output=True)
        ours = _recipe(scratch, *options, "--stage", 7, "--stop_stage", 7)
        race({f"stage 7, {tested:,} utterances": ours, "the same libraries in a loop": serial}, 1)


def large_corpus(scratch: Path) -> None:
    soundfile.write(scratch / "clip.wav", speech(1, 16000)[8000:], 16000)
    commands = {}
    for count in 5000, 50000:
        for number in range(count):
            path = scratch / f"{count}/audio/speaker{number % 100}/{number}.wav"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(scratch / "clip.wav")
        folder = scratch / str(count)
        command = _recipe(folder, "--recipe", "own_audio/bwe1", "--stop_stage", 3)
        commands[f"stages 1 to 3, {count:,} files"] = ["env", f"OWN_AUDIO={folder}/audio", *command]
    race(commands, 1)


def recipes(scratch: Path) -> None:
    """Each stage of both mini recipes, and the share of the whole that goes on imports."""
    for recipe in "mini/bwe1", "mini/ssi1":
        folder, total, importing = scratch / recipe, 0.0, 0.0
        for stage in range(1, 9):
            command = _recipe(folder, "--recipe", recipe, "--stage", stage, "--stop_stage", stage)
            started = time.perf_counter()
            profiled = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
            done = subprocess.run(command, env=profiled, check=True, capture_output=True, text=True)
            seconds = time.perf_counter() - started
            # Jobs import side by side, so the first stands for all.
            logs = folder.rglob("train.log" if stage == 5 else f"stage{stage}.1.log")
            text = done.stderr + "".join(log.read_text() for log in logs)
            importing += sum(map(int, re.findall(r"import time:\s*(\d+) \|", text))) / 1e6
            total += seconds
            print(f"| {recipe}, stage {stage} | {seconds:.3g} | | | | | |", flush=True)
        print(f"| {recipe}, imports | {importing:.3g} | | all stages | {total:.3g} | | |")
