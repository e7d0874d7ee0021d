"""Checks, made before any work, that a run will destroy nothing."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.entries import is_plain_path
from espnet_cisbwe.wording import counted

# A word of a shell command: in double quotes, in single quotes, or bare.
_SHELL_WORD = re.compile(r""""([^"]*)"|'([^']*)'|([^\s|<>=:;]+)""")


def refuse_writing_to_inputs(outputs: Iterable[Path], sources: Iterable[Path | str]) -> None:
    """Raise `InputError` if an output is an input, by whatever name or link.

    Args:
        sources: The inputs, as files or as the values of a `wav.scp`.
    """
    read = {identity(path) for source in sources for path in files_read(source)} - {None}
    for output in outputs:
        if identity(output) in read:
            raise InputError(f"{output} is an input; name another output")


def refuse_replacing(
    outputs: Iterable[Path], is_ours: Callable[[Path], bool], overwrite: bool
) -> None:
    """Raise `InputError` unless each output is new, is an empty file, or is one that we wrote.

    Args:
        is_ours: The function that tells whether a file is as we wrote it.
        overwrite: Whether the user allows us to replace other files too.
    """
    foreign = []
    for path in outputs:
        if not path.exists():
            continue
        if not path.is_file():
            raise InputError(f"{path} exists, and is not a file; name another output")
        if not overwrite and path.stat().st_size > 0 and not is_ours(path):
            foreign.append(path)
    if foreign:
        others = f" (and {counted(len(foreign) - 1, 'other file')})" if len(foreign) > 1 else ""
        raise InputError(
            f"{foreign[0]}{others} would be lost: cisbwe did not write it, or it has been changed "
            "since; name another output, or pass --overwrite"
        )


def files_read(source: Path | str) -> list[Path]:
    """List the files behind an input. For a command, that is every word that might be one."""
    if isinstance(source, Path) or is_plain_path(source):
        return [Path(source)]
    return [Path("".join(groups)) for groups in _SHELL_WORD.findall(source)]


def identity(path: Path) -> tuple[int, int] | None:
    """Return a value that all the names of one file share, or None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
