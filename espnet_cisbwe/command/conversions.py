"""Deciding which output file each input becomes."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from espnet_cisbwe.command.options import FileOptions
from espnet_cisbwe.command.transcripts import is_our_transcript
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import AUDIO_SUFFIXES
from espnet_cisbwe.io.entries import is_plain_path
from espnet_cisbwe.io.files import count_other_files, file_name
from espnet_cisbwe.io.kaldi import read_scp, read_table
from espnet_cisbwe.io.marks import has_mark

# A function that lists the files below a folder that a model can read.
Finder = Callable[[Path], list[Path]]


@dataclass(frozen=True)
class Conversion:
    """One input, and the audio file that is to be made from it.

    Attributes:
        source: A file or, as a string, the value of a row of a `wav.scp`.
        output: The file to write.
        key: The id of that row, or an empty string if the input is not from a table.
    """

    source: Path | str
    output: Path
    key: str = ""

    @property
    def source_file(self) -> Path | None:
        """The input, unless it is a command or a place in an archive."""
        is_file = isinstance(self.source, Path) or is_plain_path(self.source)
        return Path(self.source) if is_file else None

    @property
    def plot(self) -> Path:
        """Where the spectrograms go, if they are asked for."""
        return self.output.with_suffix(".png")

    @property
    def transcript(self) -> Path:
        """Where the words go, if the model reads any."""
        return self.output.with_suffix(".txt")


def conversions_of_paths(
    inputs: Sequence[Path], options: FileOptions, find: Finder
) -> list[Conversion]:
    """Send one file to a file, or send files and mirrored folders into a folder."""
    output = options.output
    if not output.is_dir():
        if len(inputs) == 1 and not inputs[0].is_dir():
            if output.suffix:
                return [Conversion(inputs[0], output)]
        elif output.suffix.lower() in AUDIO_SUFFIXES:
            raise InputError(f"{output} names one file, but there are many inputs; name a folder")

    names = _distinct_names(inputs)
    found: list[tuple[Path, Path]] = []
    for path, name in names.items():
        if not path.is_dir():
            found.append((path, name))
            continue
        mirror = name if len(names) > 1 else Path()
        for file in _search(path, output, find):
            found.append((file, mirror / file.relative_to(path)))

    # Files that differ only in suffix keep it: a.wav and a.mp3 become a.wav.wav and a.mp3.wav.
    stem_counts = Counter(_folded_stem(name) for _, name in found)
    conversions = []
    for file, name in found:
        stem = name if stem_counts[_folded_stem(name)] > 1 else name.with_suffix("")
        conversions.append(Conversion(file, output / f"{stem}{options.suffix_for(file)}"))
    return conversions


def conversions_of_table(scp: Path, options: FileOptions) -> list[Conversion]:
    """Send each chosen row of a table to a file named after its id, as ESPnet does."""
    table = read_scp(scp)
    keys = _chosen_keys(table, scp, options.key_file)
    if options.output.resolve() == scp.parent.resolve():
        raise InputError(f"{options.output} holds the input {scp.name}; name another folder")
    folder = options.output / "wav"
    conversions = []
    for key in keys:
        name = file_name(key, options.suffix_for(Path(table[key])))
        conversions.append(Conversion(table[key], folder / name, key))
    return conversions


def outside_output(files: list[Path], folder: Path, output: Path) -> list[Path]:
    """Drop, from the files found in a folder, those that lie in an output folder below it."""
    real_folder = folder.resolve()
    real_output = output.resolve()
    if real_folder not in real_output.parents:
        return files
    results = folder / real_output.relative_to(real_folder)
    return [file for file in files if not file.is_relative_to(results)]


def without_results(files: list[Path], folder: Path, output: Path) -> list[Path]:
    """Drop what we wrote to an output folder below `folder`, but keep the user's files there."""
    outside = set(outside_output(files, folder, output))
    return [file for file in files if file in outside or not _is_result(file)]


def by_suffix(counts: Counter[str]) -> str:
    """Describe counts of files by their suffix, commonest first: "2 .txt, 1 .xyz"."""
    ordered = sorted(counts, key=lambda suffix: (-counts[suffix], suffix))
    return ", ".join(f"{counts[suffix]} {suffix or 'without a suffix'}" for suffix in ordered)


def _is_result(file: Path) -> bool:
    try:
        if file.suffix == ".txt" and file.is_file():
            return any(is_our_transcript(file, file.with_suffix(end)) for end in AUDIO_SUFFIXES)
        return file.is_file() and has_mark(file)
    except OSError:
        return False  # We could read it if we had written it.


def _chosen_keys(table: Mapping[str, str], scp: Path, key_file: Path | None) -> list[str]:
    if key_file is None:
        return list(table)
    keys = list(read_table(key_file))
    if not keys:
        raise InputError(f"{key_file} is empty")
    for key in keys:
        if key not in table:
            raise InputError(f"{key_file} lists {key}, which is not in {scp}")
    return keys


def _distinct_names(inputs: Sequence[Path]) -> dict[Path, Path]:
    """Give each input its own name, with its parent folders if two names are the same."""
    given = {Path(os.path.abspath(path)): path for path in inputs}
    if len({absolute.name for absolute in given}) == len(given):
        return {path: Path(absolute.name) for absolute, path in given.items()}
    common = os.path.commonpath([absolute.parent for absolute in given])
    return {path: absolute.relative_to(common) for absolute, path in given.items()}


def _folded_stem(name: Path) -> str:
    """Drop the suffix and the case, which some file systems ignore."""
    return str(name.with_suffix("")).lower()


def _search(folder: Path, output: Path, find: Finder) -> list[Path]:
    """List the inputs below a folder, of which there must be some."""
    if folder.resolve() == output.resolve():
        raise InputError(f"{output} is also the input; name another folder for the output")
    found = find(folder)
    files = outside_output(found, folder, output)
    if found and not files:
        raise InputError(f"all the inputs in {folder} lie in {output}; name another output")
    if not files:
        others = count_other_files(folder, suffixes=())
        held = f", only {by_suffix(others)}" if others else ""
        raise InputError(f"{folder} holds no files that this model can read{held}")
    return files
