"""What the corpus importers in local/ share."""

import os
import re
import shutil
import sys
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import read_text, write_text
from espnet_cisbwe.io.kaldi import write_data_dir
from espnet_cisbwe.ssi.takes import Take, write_takes

T = TypeVar("T")


def corpus_folder(variable: str, downloadable: bool = False, downloading: bool = False) -> Path:
    """The folder, or file, that a variable of db.sh names."""
    hint = '; to fetch it there, add --local_data_opts "--download"' * downloadable
    if not (value := os.environ.get(variable)):
        raise InputError(
            f"set {variable} to the corpus's folder, in db.sh or the environment{hint}"
        )
    path = Path(os.path.abspath(Path(value).expanduser()))
    if not (downloading or path.exists()):
        raise InputError(f"{variable} is {value}, which does not exist{hint}")
    return path


def as_id(name: str) -> str:
    """A name as a Kaldi id. Different names give different ids."""
    return re.sub(r"[\s%]", lambda found: f"%{ord(found[0]):02X}", name)


def held_out(
    names: Iterable[str], what: str, share: float = 0.1, spared: Collection[str] = ()
) -> set[str]:
    """A `share` of the distinct names, chosen by name alone from those not `spared`."""
    drawn = sorted(set(names), key=lambda name: (zlib.crc32(name.encode()), name))
    if len(drawn) < 3:
        raise InputError(f"found {len(drawn)} {what}, but train, valid and test need one each")
    return set([name for name in drawn if name not in spared][: max(1, int(len(drawn) * share))])


def split_by_group(
    items: Sequence[T], group: Callable[[T], str], what: str, share: float = 0.1
) -> dict[str, list[T]]:
    """A `share` of the groups each for `valid` and `test`."""
    groups = set(map(group, items))
    test = held_out(groups, what, share)
    valid = held_out(groups, what, share, spared=test)
    names = dict.fromkeys(test, "test") | dict.fromkeys(valid, "valid")
    sets: dict[str, list[T]] = {"train": [], "valid": [], "test": []}
    for item in items:
        sets[names.get(group(item), "train")].append(item)
    return sets


def write_sets(
    folder: Path,
    sets: Mapping[str, Sequence[Any]],
    language: str | None,
    write: Callable[[Path, Iterable[Any]], None] = write_data_dir,
) -> None:
    """Write a data directory for each set that has utterances, and note their language."""
    # Sets from an earlier import must not linger; those that the user made by hand may.
    imported = folder / ".imported"
    earlier = read_text(imported).split() if imported.exists() else []
    filled = [name for name in sets if sets[name]]
    if taken := [name for name in filled if name not in earlier and any((folder / name).glob("*"))]:
        raise InputError(
            f"stage 1 did not make {folder / taken[0]}, and will not overwrite it; "
            "pass --stage 2 to use it, or choose another --datadir"
        )
    for name in earlier:
        shutil.rmtree(folder / name, ignore_errors=True)
    write_text(imported, " ".join(filled))
    for name in filled:
        write(folder / name, sets[name])
    (folder / "language").unlink(missing_ok=True)
    if language:
        write_text(folder / "language", f"{language}\n")
    print(", ".join(f"{name}: {len(found)}" for name, found in sets.items()), "utterances")
    present = {name.split("_")[0] for name, found in sets.items() if found}
    if empty := [name for name in ("train", "valid", "test") if name not in present]:
        print(f"warning: the corpus has nothing for {' or '.join(empty)}", file=sys.stderr)


def write_silent_sets(
    folder: Path,
    sets: Mapping[str, Sequence[Take]],
    problems: Sequence[str],
    language: str,
    phones: Iterable[str] = (),
) -> None:
    """`write_sets` for takes, with the corpus's own phones if it has any."""
    for problem in problems:
        print(f"warning: {problem}; left out", file=sys.stderr)
    write_sets(folder, sets, language, write_takes)
    (folder / "phones.txt").unlink(missing_ok=True)
    if phones:
        write_text(folder / "phones.txt", "".join(f"{phone}\n" for phone in phones))
