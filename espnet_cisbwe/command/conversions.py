"""Which output file each input becomes. An input is never among the outputs."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import AUDIO_SUFFIXES
from espnet_cisbwe.io.files import file_name, find_files
from espnet_cisbwe.io.kaldi import is_plain_path

# The files in a folder that a model can read.
Finder = Callable[[Path], list[Path]]


@dataclass(frozen=True)
class Conversion:
    """`source` is a file or, as a string, a `wav.scp` value listed under `key`."""

    source: Path | str
    output: Path
    key: str = ""


def find_audio(folder: Path) -> list[Path]:
    return find_files(folder, AUDIO_SUFFIXES)


def targets_of_paths(
    inputs: Sequence[Path], output: Path, suffix: str, find: Finder
) -> list[Conversion]:
    """One file to a file, or files and mirrored folders into a folder."""
    one_file = len(inputs) == 1 and not inputs[0].is_dir()
    if not output.is_dir() and (
        output.suffix if one_file else output.suffix.lower() in AUDIO_SUFFIXES
    ):
        if not one_file:
            raise InputError(f"{output} names one file, but there are many inputs; name a folder")
        return [Conversion(inputs[0], output)]

    inputs = list({os.path.abspath(path): path for path in inputs}.values())
    names = [Path(Path(os.path.abspath(path)).name) for path in inputs]
    if len(set(names)) < len(names):
        parent = os.path.commonpath([Path(os.path.abspath(path)).parent for path in inputs])
        names = [Path(os.path.relpath(path, parent)) for path in inputs]
    found: list[tuple[Path, Path]] = []
    for path, name in zip(inputs, names, strict=True):
        if path.is_dir():
            below = name if len(inputs) > 1 else Path()
            found += [(f, below / f.relative_to(path)) for f in _search(path, output, find)]
        else:
            found.append((path, name))
    # a.wav and a.mp3 side by side become a.wav.wav and a.mp3.wav.
    stems = Counter(str(name.with_suffix("")).lower() for _, name in found)
    return [
        Conversion(path, output / f"{name.with_suffix('') if unique else name}{suffix}")
        for path, name in found
        for unique in [stems[str(name.with_suffix("")).lower()] == 1]
    ]


def _search(folder: Path, output: Path, find: Finder) -> list[Path]:
    inside, results = folder.resolve(), output.resolve()
    if inside == results:
        raise InputError(f"{output} is also the input; name another folder for the output")
    files = find(folder)
    if results.is_relative_to(inside):  # The results of an earlier run are not inputs.
        files = [f for f in files if not f.is_relative_to(folder / results.relative_to(inside))]
    if not files:
        raise InputError(f"{folder} holds no files that this model can read")
    return files


def targets_of_table(table: Mapping[str, str], output: Path, suffix: str) -> list[Conversion]:
    return [Conversion(v, output / "wav" / file_name(k, suffix), k) for k, v in table.items()]


def refuse_overwriting(targets: Sequence[Conversion]) -> None:
    """Stop before any work if an output is an input, by whatever link, or is named twice."""
    read = {_identity(path) for target in targets for path in _files_read(target.source)} - {None}
    written: dict[Path, Conversion] = {}
    for target in targets:
        if _identity(target.output) in read:
            raise InputError(f"{target.output} is an input; name another output")
        if (other := written.setdefault(target.output, target)) is not target:
            raise InputError(f"{other.source} and {target.source} would both be {target.output}")


def _files_read(source: Path | str) -> list[Path]:
    """For a pipe, every word that might be a file."""
    if isinstance(source, Path) or is_plain_path(source):
        return [Path(source)]
    words = re.findall(r""""([^"]*)"|'([^']*)'|([^\s|<>=:;]+)""", source)
    return [Path("".join(word)) for word in words]


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
