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

TAIL_LINES = 15


def start(log: Path, command: list[str], jobs: int) -> subprocess.Popen:
    log.parent.mkdir(parents=True, exist_ok=True)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = int(os.environ.get("OMP_NUM_THREADS") or cores or 1)
    environment = {**os.environ, "OMP_NUM_THREADS": str(max(1, threads // jobs))}
    with log.open("a") as output:
        return subprocess.Popen(command, stdout=output, stderr=output, env=environment)


def describe_failure(log: Path, status: int) -> str:
    lines = log.read_text(errors="replace").splitlines()[-TAIL_LINES:]
    if status > 0 and lines and lines[-1].startswith("error: "):
        return f"{lines[-1]} (log: {log})"
    return "\n".join(
        [*lines, f"error: a job ended with status {status}; above is the end of {log}"]
    )


def run(words: list[str]) -> str | None:
    """The first failure, if any."""
    while words and words[0].startswith("-"):
        words = words[2:]
    array = re.fullmatch(r"(\w+)=(\d+):(\d+)", words[0]) if words else None
    if len(words) < 2 + bool(array):
        return __doc__
    jobs = [words]
    if array:
        # Never in a folder's name, which is the user's to choose.
        name = re.compile(rf"\b{array[1]}\b(?!.*/)")
        numbers = range(int(array[2]), int(array[3]) + 1)
        jobs = [[name.sub(str(number), word) for word in words[1:]] for number in numbers]
    running = {}
    try:
        for log, *command in jobs:
            process = start(Path(log), command, len(jobs))
            running[process.pid] = process, Path(log)
        while running:
            pid, status = os.wait()
            _, path = running.pop(pid)
            if status:
                return describe_failure(path, os.waitstatus_to_exitcode(status))
        return None
    finally:
        for process, _ in running.values():
            process.terminate()
            process.wait()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(run(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit("error: interrupted")
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}")
