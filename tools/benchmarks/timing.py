"""Interleaved timing with peak memory, on Linux."""

import ctypes
import gc
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.io.audio import open_audio

ROOT = Path(__file__).resolve().parents[2]
SPEECH = ROOT / "egs2/mini/bwe1/speech"

# A function to call, or a command to run.
Contender = Callable[[], object] | Sequence[object]

# A child's peak memory starts at its parent's, so a small parent must launch the command.
_LAUNCHER = """import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - started)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""


def speech(seconds: float, fs: int) -> np.ndarray:
    wave = np.concatenate([open_audio(path).mono() for path in sorted(SPEECH.glob("*.flac"))])
    return np.resize(resample(wave, 16000, fs), round(seconds * fs))


def _megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _run(contender: Contender) -> tuple[float, float]:
    """Seconds, and peak MB: of a command's largest process, or gained during a call."""
    if not callable(contender):
        launch = [sys.executable, "-c", _LAUNCHER, *map(str, contender)]
        seconds, peak = map(float, subprocess.check_output(launch).split())
        return seconds, peak
    Path("/proc/self/clear_refs").write_text("5")
    before, started = _megabytes("VmRSS"), time.perf_counter()
    contender()
    return time.perf_counter() - started, _megabytes("VmHWM") - before


def race(contenders: Mapping[str, Contender], rounds: int = 5) -> None:
    """Print the first contender's median time against each other's.

    A call's memory is that of its warm-up, before the allocator has any in hand.
    """
    peaks = {}
    for name, contender in contenders.items():
        if callable(contender):
            gc.collect()
            ctypes.CDLL(None).malloc_trim(0)
            peaks[name] = _run(contender)[1]
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            time.sleep(0.05)  # The last contender's threads go on spinning for a while.
            runs[name].append(_run(contender))
    seconds = {name: statistics.median(run[0] for run in found) for name, found in runs.items()}
    ours, *others = (
        (f"{name} | {seconds[name]:.3g} | {peaks.get(name, runs[name][0][1]):.0f}", seconds[name])
        for name in contenders
    )
    for cells, theirs in others:
        print(f"| {ours[0]} | {cells} | {theirs / ours[1]:.2f} |", flush=True)
    if not others:
        print(f"| {ours[0]} | | | | |", flush=True)
