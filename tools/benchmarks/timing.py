"""Measures the time and peak memory of rivals in turn. It works only on Linux."""

import ctypes
import gc
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.io.audio import open_audio

ROOT = Path(__file__).resolve().parents[2]
SPEECH = ROOT / "egs2/mini/bwe1/speech"
_SPEECH_FS = 16000

_COLUMNS = ("what", "seconds", "peak MB", "against", "seconds", "peak MB", "speed-up")
# A contender's threads go on spinning for a while after it ends, and would slow the next.
_PAUSE_SECONDS = 0.05

# A function to call, or a command to run.
Contender = Callable[[], object] | Sequence[object]

# A child's peak memory starts at its parent's, so a small parent must launch the command.
_LAUNCHER = """import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - started)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""


class _Cost(NamedTuple):
    seconds: float
    megabytes: float


def speech(seconds: float, fs: int) -> np.ndarray:
    """Return the mini recipe's sentences at `fs`, repeated or cut to last `seconds`."""
    wave = np.concatenate([open_audio(path).mono() for path in sorted(SPEECH.glob("*.flac"))])
    return np.resize(resample(wave, _SPEECH_FS, fs), round(seconds * fs))


def print_header() -> None:
    """Print the head of the table."""
    print_row(*_COLUMNS)
    print_row(*["---"] * len(_COLUMNS))


def print_row(*cells: str) -> None:
    """Print a row of the table, leaving its remaining columns empty."""
    empty = [""] * (len(_COLUMNS) - len(cells))
    print("|", " | ".join([*cells, *empty]), "|", flush=True)


def race(contenders: Mapping[str, Contender], rounds: int = 5, rehearse: bool = False) -> None:
    """Print a row that compares the first contender with each of the others.

    The contenders take turns, so that a change in the machine's load affects them alike.

    Args:
        contenders: What to measure, by its label in the table.
        rounds: How often each is timed. The median is reported.
        rehearse: Run each once more, just before it is timed. Otherwise a short call may be
            charged with returning its rival's gigabytes to the system.
    """
    # A function's memory is taken from its warm-up, before the allocator has any in hand.
    megabytes = {}
    for name, contender in contenders.items():
        if callable(contender):
            gc.collect()
            ctypes.CDLL(None).malloc_trim(0)
            megabytes[name] = _measure(contender).megabytes

    timings: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            if rehearse:
                _measure(contender)
            time.sleep(_PAUSE_SECONDS)
            cost = _measure(contender)
            timings[name].append(cost.seconds)
            megabytes.setdefault(name, cost.megabytes)

    seconds = {name: statistics.median(timings[name]) for name in contenders}
    cells = {name: [name, f"{seconds[name]:.3g}", f"{megabytes[name]:.0f}"] for name in contenders}
    ours, *rivals = contenders
    for rival in rivals:
        print_row(*cells[ours], *cells[rival], f"{seconds[rival] / seconds[ours]:.2f}")
    if not rivals:
        print_row(*cells[ours])


def _measure(contender: Contender) -> _Cost:
    return _measure_call(contender) if callable(contender) else _measure_command(contender)


def _measure_command(command: Sequence[object]) -> _Cost:
    """Run a command. Its memory is the peak of its largest process."""
    printed = subprocess.check_output([sys.executable, "-c", _LAUNCHER, *map(str, command)])
    seconds, megabytes = printed.split()
    return _Cost(float(seconds), float(megabytes))


def _measure_call(function: Callable[[], object]) -> _Cost:
    """Call a function. Its memory is the most that this process gained meanwhile."""
    Path("/proc/self/clear_refs").write_text("5")  # This resets the recorded peak, VmHWM.
    before = _status_megabytes("VmRSS")
    started = time.perf_counter()
    function()
    return _Cost(time.perf_counter() - started, _status_megabytes("VmHWM") - before)


def _status_megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    kilobytes = re.findall(rf"{field}:\s*(\d+)", status)[0]
    return int(kilobytes) / 1024
