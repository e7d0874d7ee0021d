"""Running the commands of a `wav.scp`."""

import shutil
import subprocess
from pathlib import Path

from espnet_cisbwe.errors import InputError

# The status that a shell gives to a command whose reader has gone: 128 + SIGPIPE.
_READER_GONE = 141


def run_to_file(command: str, output: Path) -> None:
    """Run a shell command, and save what it prints in `output`.

    Raises:
        InputError: The command failed, or any command in its pipeline did.
    """
    # Only bash can be relied on to report a failure at the start of a pipeline.
    bash = shutil.which("bash")
    done = _run([bash, "-o", "pipefail", "-c", command] if bash else command, output)
    # A command like `sox - - trim 0 1` stops reading early, which is no fault of its source.
    if done.returncode == _READER_GONE:
        return
    if bash and done.returncode and "Broken pipe" in done.stderr:
        # FFmpeg ends that case with an ordinary error, so only the last command can tell.
        done = _run([bash, "-c", command], output)
    if done.returncode:
        messages = done.stderr.strip().splitlines()
        reason = f": {messages[-1]}" if messages else ""
        raise InputError(
            f"{command} | gave no audio, as it failed with status {done.returncode}{reason}"
        )


def _run(command: list[str] | str, output: Path) -> subprocess.CompletedProcess[str]:
    with output.open("wb") as file:
        return subprocess.run(
            command,
            shell=isinstance(command, str),
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=subprocess.PIPE,
            errors="replace",
        )
