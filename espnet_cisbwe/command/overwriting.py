"""Checks, made before any work, that a run will destroy nothing."""

import re
from collections.abc import Sequence
from pathlib import Path

from espnet_cisbwe.command.conversions import Conversion
from espnet_cisbwe.command.options import FileOptions
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio_output import output_format
from espnet_cisbwe.io.kaldi import is_plain_path

# A word of a shell command: in double quotes, in single quotes, or bare.
_SHELL_WORD = re.compile(r""""([^"]*)"|'([^']*)'|([^\s|<>=:;]+)""")


def check_outputs(conversions: Sequence[Conversion], options: FileOptions) -> None:
    """Raise `InputError` unless every output can be written, and none is an input."""
    output_format(conversions[0].output, options.subtype)
    _refuse_shared_outputs(conversions)
    read = {identity(path) for each in conversions for path in files_read(each.source)} - {None}
    for conversion in conversions:
        if identity(conversion.output) in read:
            raise InputError(f"{conversion.output} is an input; name another output")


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


def _refuse_shared_outputs(conversions: Sequence[Conversion]) -> None:
    sources: dict[Path, Path | str] = {}
    for conversion in conversions:
        if conversion.output in sources:
            first = sources[conversion.output]
            raise InputError(f"{first} and {conversion.source} would both be {conversion.output}")
        sources[conversion.output] = conversion.source
