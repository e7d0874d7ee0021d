"""Shell scripts that start a job as its recipe would, whatever a scheduler passes on to it."""

import os
import shlex
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from espnet_cisbwe.io.files import write_text

# The variables that shape what a job does. Others may be secrets, or belong to this machine.
_CARRIED = (
    "NOISE",
    "ROOM",
    "PATH",
    "LD_LIBRARY_PATH",
    "PYTHON*",
    "MALLOC_*",
    "NCCL_*",
    "KALDI_ROOT",
    "HOME",
    "XDG_CACHE_HOME",
    "TORCH_HOME",
    "HF_HOME",
    "HF_HUB_CACHE",
    "HF_HUB_OFFLINE",
    "HF_ENDPOINT",
)


def write_job_script(path: Path, command: Sequence[object]) -> list[str]:
    """Write a script that runs `command`, and return the words that run the script.

    Any words that follow those are added to the command.
    """
    lines = ["#!/usr/bin/env bash", f"cd {shlex.quote(str(Path.cwd()))} || exit"]
    for name, value in sorted(os.environ.items()):
        if name.isidentifier() and any(fnmatchcase(name, pattern) for pattern in _CARRIED):
            lines.append(f"export {name}={shlex.quote(value)}")
    lines.append(f'exec {shlex.join(map(str, command))} "$@"')
    write_text(path, "".join(f"{line}\n" for line in lines), keep_bytes=True)
    return ["bash", str(path)]
