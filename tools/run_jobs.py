#!/usr/bin/env python3
"""Run jobs on this machine, called as Kaldi's run.pl is:

    run_jobs.py [--gpu N] [--other scheduler-option]... [JOB=1:N] LOG COMMAND...

The word JOB in LOG and COMMAND becomes each job's number. No shell reads the command.
"""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

# This many lines of a failed job's log are shown.
TAIL_LINES = 15


def available_threads() -> int:
    """Return how many threads all the jobs together may use."""
    if os.environ.get("OMP_NUM_THREADS"):
        return int(os.environ["OMP_NUM_THREADS"])
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def expand_jobs(words: list[str]) -> list[list[str]]:
    """Return the log and the command of each job, as one list of words a job."""
    # Options such as --gpu are meant for a scheduler, and mean nothing here.
    while words and words[0].startswith("-"):
        words = words[2:]
    job_range = re.fullmatch(r"(\w+)=(\d+):(\d+)", words[0]) if words else None
    if job_range:
        words = words[1:]
    if len(words) < 2:
        sys.exit(__doc__)
    if not job_range:
        return [words]

    name, first, last = job_range.groups()
    # The word is never replaced in a folder's name, which is the user's to choose.
    placeholder = re.compile(rf"\b{name}\b(?!.*/)")
    return [
        [placeholder.sub(str(number), word) for word in words]
        for number in range(int(first), int(last) + 1)
    ]


def start(log: Path, command: list[str], threads: int) -> subprocess.Popen:
    """Start a job that adds its output to `log`."""
    log.parent.mkdir(parents=True, exist_ok=True)
    # Numba would otherwise take every core, and raise torch's count of threads along with its own.
    environment = os.environ | {"OMP_NUM_THREADS": str(threads), "NUMBA_NUM_THREADS": str(threads)}
    with log.open("a") as output:
        return subprocess.Popen(command, stdout=output, stderr=output, env=environment)


def describe_failure(log: Path, status: int) -> str:
    """Return the job's own line of error if it ended with one, and else the end of its log."""
    lines = log.read_text(errors="replace").splitlines()[-TAIL_LINES:]
    if status > 0 and lines and lines[-1].startswith("error: "):
        return f"{lines[-1]} (log: {log})"
    lines.append(f"error: a job ended with status {status}; above is the end of {log}")
    return "\n".join(lines)


def run(jobs: list[list[str]]) -> str | None:
    """Run the jobs side by side. If one fails, stop the others and return a description."""
    running = {}
    try:
        for log, *command in jobs:
            process = start(Path(log), command, threads=max(1, available_threads() // len(jobs)))
            running[process.pid] = (process, Path(log))
        while running:
            pid, status = os.wait()
            _, log_path = running.pop(pid)
            if status:
                return describe_failure(log_path, os.waitstatus_to_exitcode(status))
        return None
    finally:
        for process, _ in running.values():
            process.terminate()
            process.wait()


if __name__ == "__main__":
    # As an exception, a polite kill also stops the jobs.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(run(expand_jobs(sys.argv[1:])))
    except KeyboardInterrupt:
        sys.exit("error: interrupted")
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}")
