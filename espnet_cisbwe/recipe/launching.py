"""Starting a stage's jobs through one of the commands of cmd.sh."""

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from espnet_cisbwe.recipe.job_scripts import write_job_script

# This takes `--num_nodes` itself. ESPnet's own launcher knows how to ask any other.
_SLURM_LAUNCHER = "slurm_jobs.py"
_INTERRUPTED = 130  # The exit status that shells give after Ctrl-C.


@dataclass(frozen=True)
class Launcher:
    """Runs commands through `run_jobs.py`, `slurm.pl` or another program of that kind.

    A launcher reports a failed job itself, so each method then exits without a second message.

    Attributes:
        cmd: The value of `train_cmd`, `cuda_cmd` or `decode_cmd`.
        job_command: The command for one job, less the job's number, which comes last.
    """

    cmd: str
    job_command: Sequence[str]

    def run_jobs(self, jobs: int, gpus: int, log: Path) -> None:
        """Run the stage's jobs side by side. The word JOB in `log` becomes each job's number."""
        script = log.with_name(log.name.replace("JOB.log", "sh"))
        job = write_job_script(script, self.job_command)
        run_or_exit([*self.cmd.split(), "--gpu", gpus, f"JOB=1:{jobs}", log, *job, "JOB"])

    def run_training(self, trainer: Sequence[str], gpus: int, nodes: int, log: Path) -> None:
        """Run the command `trainer` on `gpus` GPUs of each of `nodes` machines."""
        job = write_job_script(log.with_suffix(".sh"), trainer)
        launch: list[object] = [*self.cmd.split(), "--gpu", gpus]
        distribution = ["--ngpu", gpus, "--multiprocessing_distributed", "true"]
        if nodes == 1:
            run_or_exit([*launch, log, *job, *distribution])
        elif Path(self.cmd.split()[0]).name == _SLURM_LAUNCHER:
            backend = [] if gpus else ["--dist_backend", "gloo"]
            run_or_exit([*launch, "--num_nodes", nodes, log, *job, *distribution, *backend])
        else:
            launch = [sys.executable, "-m", "espnet2.bin.launch", "--cmd", self.cmd, "--log", log]
            launch += ["--ngpu", gpus, "--num_nodes", nodes]
            launch += ["--init_file_prefix", log.with_name(".dist_init_")]
            run_or_exit([*launch, "--", *job])


def run_or_exit(command: Sequence[object]) -> None:
    """Run a command that reports its own errors, and exit with its status if it fails."""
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
