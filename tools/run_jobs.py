#!/usr/bin/env python3
"""Run jobs on this machine, called as Kaldi's run.pl is:

    run_jobs.py [--gpu N] [--other scheduler-option]... [JOB=1:N] LOG COMMAND...

The word JOB in LOG and COMMAND becomes each job's number. No shell reads the command.
Jobs that ask for one GPU are spread over all of them, and at most two share one at a time.
`--jobs_per_gpu N` changes that.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from espnet_cisbwe.threads import available_threads

# This many lines of a failed job's log are shown.
TAIL_LINES = 15
# While one job measures on the CPU, the other can use the GPU. Each may hold gigabytes there.
JOBS_PER_GPU = 2


class Job(NamedTuple):
    """A command, and the file to which its output is added."""

    log: Path
    command: list[str]


def parse_command_line(words: list[str], usage: str) -> tuple[dict[str, str], list[Job]]:
    """Return the leading options, with `_` for `-` in their names, and the jobs."""
    options = {}
    words = list(words)
    while len(words) > 1 and words[0].startswith("-"):
        name, equals, value = words.pop(0).lstrip("-").partition("=")
        options[name.replace("-", "_")] = value if equals else words.pop(0)
    job_range = re.fullmatch(r"(\w+)=(\d+):(\d+)", words[0]) if words else None
    if job_range:
        words = words[1:]
    if len(words) < 2:
        sys.exit(usage)
    if not job_range:
        return options, [Job(Path(words[0]), words[1:])]

    name, first, last = job_range.groups()
    # The word is never replaced in a folder's name, which is the user's to choose.
    placeholder = re.compile(rf"\b{name}\b(?!.*/)")
    jobs = []
    for number in range(int(first), int(last) + 1):
        log, *command = (placeholder.sub(str(number), word) for word in words)
        jobs.append(Job(Path(log), command))
    return options, jobs


def visible_gpus() -> list[str]:
    """Name the GPUs that jobs may use, as CUDA_VISIBLE_DEVICES would."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return [name for name in os.environ["CUDA_VISIBLE_DEVICES"].split(",") if name]
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, text=True)
    return re.findall(r"^GPU (\d+):", listing.stdout, re.MULTILINE)


def places(options: dict[str, str], jobs: int) -> list[dict[str, str]]:
    """Return the variables of each place in which one job at a time can run."""
    found: list[dict[str, str]] = [{}] * jobs
    # With no GPU to be found, it is left to the job to say so.
    gpus = visible_gpus() if options.get("gpu") == "1" and jobs > 1 else []
    if gpus:
        shared = gpus * int(options.get("jobs_per_gpu", JOBS_PER_GPU))
        found = [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in shared[:jobs]]
    # Numba would otherwise take every core, and raise torch's count of threads along with its own.
    threads = str(max(1, available_threads() // len(found)))
    return [place | {"OMP_NUM_THREADS": threads, "NUMBA_NUM_THREADS": threads} for place in found]


def start(job: Job, place: dict[str, str]) -> subprocess.Popen:
    """Start a job with the variables of its place."""
    job.log.parent.mkdir(parents=True, exist_ok=True)
    with job.log.open("a") as output:
        return subprocess.Popen(job.command, stdout=output, stderr=output, env=os.environ | place)


def describe_failure(log: Path, status: int) -> str:
    """Return the job's own line of error if it ended with one, and else the end of its log."""
    lines = log.read_text(errors="replace").splitlines()[-TAIL_LINES:]
    if status > 0 and lines and lines[-1].startswith("error: "):
        return f"{lines[-1]} (log: {log})"
    lines.append(f"error: a job ended with status {status}; above is the end of {log}")
    return "\n".join(lines)


def run(options: dict[str, str], jobs: list[Job]) -> str | None:
    """Run the jobs side by side. If one fails, stop the others and return a description."""
    if not re.fullmatch(r"[1-9]\d*", options.get("jobs_per_gpu", "1")):
        return "error: --jobs_per_gpu must be a whole number, 1 or more"
    waiting = list(jobs)
    free = places(options, len(jobs))
    running: dict[int, tuple[subprocess.Popen, Job, dict[str, str]]] = {}
    try:
        while waiting or running:
            while waiting and free:
                job = waiting.pop(0)
                place = free.pop(0)
                process = start(job, place)
                running[process.pid] = (process, job, place)
            pid, status = os.wait()
            _, job, place = running.pop(pid)
            if status:
                return describe_failure(job.log, os.waitstatus_to_exitcode(status))
            free.append(place)
        return None
    finally:
        for process, _, _ in running.values():
            process.terminate()
            process.wait()


def launch(
    runner: Callable[[dict[str, str], list[Job]], str | None],
    options: dict[str, str],
    jobs: list[Job],
) -> None:
    """Run the jobs with `runner`, and exit with its description of any failure."""
    # As an exception, a polite kill also stops the jobs.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(runner(options, jobs))
    except KeyboardInterrupt:
        sys.exit("error: interrupted")
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}")


if __name__ == "__main__":
    launch(run, *parse_command_line(sys.argv[1:], __doc__))
