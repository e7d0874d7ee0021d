#!/usr/bin/env python3
"""Run jobs on Slurm through submitit, called as Kaldi's slurm.pl is:

    slurm_jobs.py [--gpu N] [--num_nodes N] [--sbatch-option VALUE]... [JOB=1:N] LOG COMMAND...

Any other option, such as `--partition gpu` or `--mem=8G`, goes to sbatch. It waits for the jobs.
"""

import contextlib
import io
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from run_jobs import Job, describe_failure, launch, parse_command_line

from espnet_cisbwe.errors import InputError, import_extra

# A GPU needs processes that read its data.
_CPUS_A_GPU = 5
_POLL_SECONDS = 1
# The nodes of one training meet at a port in this range, which is chosen by the job's number.
_PORTS = range(20000, 30000)


def run_on_node(log: Path, command: list[str]) -> int:
    """Run one job's command where Slurm has put it, and return its exit status."""
    import submitit

    threads = os.environ.get("SLURM_CPUS_PER_TASK", "1")
    environment = os.environ | {"OMP_NUM_THREADS": threads, "NUMBA_NUM_THREADS": threads}
    place = submitit.JobEnvironment()
    if place.num_nodes > 1:
        environment["WORLD_SIZE"] = str(place.num_nodes)
        environment["RANK"] = str(place.node)
        environment["MASTER_ADDR"] = place.hostnames[0]
        environment["MASTER_PORT"] = str(_PORTS[int(place.raw_job_id) % len(_PORTS)])
    with log.open("a") as output:
        return subprocess.call(command, stdout=output, stderr=output, env=environment)


def sbatch_options(options: dict[str, str]) -> dict[str, str]:
    """Translate Kaldi's options into those of sbatch, and keep the others."""
    options = dict(options)
    gpus = int(options.pop("gpu", "0"))
    threads = options.pop("num_threads", str(max(1, _CPUS_A_GPU * gpus)))
    options.pop("num_nodes", None)
    options.setdefault("cpus_per_task", threads)
    if gpus and not {"gres", "gpus_per_node"} & options.keys():
        options["gres"] = f"gpu:{gpus}"
    return options


def submit(options: dict[str, str], jobs: list[Job]) -> list[Any]:
    """Submit the jobs as one array, and return submitit's handle on each."""
    submitit = import_extra("submitit", "slurm")
    first_log = jobs[0].log.absolute()
    for job in jobs:
        job.log.parent.mkdir(parents=True, exist_ok=True)
    try:
        executor = submitit.SlurmExecutor(first_log.parent / "slurm")
    except RuntimeError:
        raise InputError("Slurm's srun is not on the PATH; set cmd_backend=local") from None
    executor.update_parameters(
        job_name=first_log.name.split(".")[0],
        nodes=int(options.get("num_nodes", "1")),
        ntasks_per_node=1,
        # Left to itself, submitit would ask for five minutes and name a key for accounting.
        time=None,
        wckey=None,
        stderr_to_stdout=True,
        additional_parameters=sbatch_options(options),
    )
    logs = [job.log.absolute() for job in jobs]
    try:
        # submitit passes on what sbatch prints, and then quotes it in its error.
        with contextlib.redirect_stderr(io.StringIO()):
            return executor.map_array(run_on_node, logs, [job.command for job in jobs])
    except submitit.core.utils.FailedJobError as error:
        reason = " ".join(str(error).split())
        raise InputError(f"sbatch refused the jobs: {reason}") from None


def find_failure(handle: Any, log: Path) -> str | None:
    """Describe how a job, or one node's part of it, has failed. It must have ended."""
    try:
        status = handle.result()
    except RuntimeError:  # submitit's errors for a job that left no status.
        return (
            f"error: Slurm ended job {handle.job_id} as {handle.get_info().get('State', 'UNKNOWN')}"
            f"; see {log} and {handle.paths.stdout}. Running the stage again goes on from there"
        )
    return describe_failure(log, status) if status else None


def run(options: dict[str, str], jobs: list[Job]) -> str | None:
    """Wait for the jobs. If one fails, cancel the others and return a description."""
    handles = submit(options, jobs)
    print(f"Waiting for Slurm's job {handles[0].job_id.split('_')[0]}.", flush=True)
    # If one node fails, the others would wait for it for ever, so each is watched.
    waiting = [
        (handle.task(node) if handle.num_tasks > 1 else handle, job.log)
        for handle, job in zip(handles, jobs, strict=True)
        for node in range(handle.num_tasks)
    ]
    try:
        while waiting:
            time.sleep(_POLL_SECONDS)
            for ended in [(handle, log) for handle, log in waiting if handle.done()]:
                waiting.remove(ended)
                failure = find_failure(*ended)
                if failure:
                    return failure
        return None
    finally:
        for handle, _ in waiting:
            handle.cancel(check=False)


if __name__ == "__main__":
    try:
        launch(run, *parse_command_line(sys.argv[1:], __doc__))
    except InputError as error:
        sys.exit(f"error: {error}")
