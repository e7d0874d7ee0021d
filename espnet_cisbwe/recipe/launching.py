"""Starting a stage's jobs through one of the commands of cmd.sh."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

_INTERRUPTED = 130  # The exit status that shells give after Ctrl-C.


@dataclass(frozen=True)
class Launcher:
    """Runs commands through `run_jobs.py`, `slurm.pl` or another program of that kind.

    A launcher reports a failed job itself, so each method then exits without a second message.

    Attributes:
        cmd: The value of `train_cmd`, `cuda_cmd` or `decode_cmd`.
        job_command: Returns the command for one job, given the number of jobs. The word JOB in
            it stands for the job's own number.
    """

    cmd: str
    job_command: Callable[[int], Sequence[str]]

    def run_jobs(self, jobs: int, gpus: int, log: Path) -> None:
        """Run the stage's jobs side by side. The word JOB in `log` becomes each job's number."""
        _run([*self.cmd.split(), "--gpu", gpus, f"JOB=1:{jobs}", log, *self.job_command(jobs)])

    def run_training(self, trainer: Sequence[str], gpus: int, nodes: int, log: Path) -> None:
        """Run the command `trainer` on `gpus` GPUs of each of `nodes` machines."""
        if nodes > 1:
            launch = [sys.executable, "-m", "espnet2.bin.launch", "--cmd", self.cmd, "--log", log]
            launch += ["--ngpu", str(gpus), "--num_nodes", str(nodes)]
            launch += ["--init_file_prefix", log.with_name(".dist_init_")]
            _run([*launch, "--", *trainer])
        else:
            distribution = ["--ngpu", gpus, "--multiprocessing_distributed", "true"]
            _run([*self.cmd.split(), "--gpu", gpus, log, *trainer, *distribution])


def _run(command: Sequence[object]) -> None:
    with subprocess.Popen([str(word) for word in command]) as process:
        try:
            status = process.wait()
        except KeyboardInterrupt:
            # A polite signal lets the launcher stop its own jobs.
            process.terminate()
            process.wait()
            status = _INTERRUPTED
    if status:
        sys.exit(status)
