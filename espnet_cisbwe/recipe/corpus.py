"""What the corpus importers in local/ share: finding a corpus, splitting it, and writing it."""

import os
import re
import shutil
import sys
import tempfile
import unicodedata
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import escape_odd_bytes, read_text, write_text
from espnet_cisbwe.io.kaldi import write_data_dir
from espnet_cisbwe.ssi.takes import Take, write_takes
from espnet_cisbwe.wording import counted

T = TypeVar("T")

SETS = ("train", "valid", "test")
# The words that people use for each set, in the names of folders and in the cells of tables.
SET_WORDS = {
    "train": "train",
    "training": "train",
    "valid": "valid",
    "validation": "valid",
    "val": "valid",
    "dev": "valid",
    "development": "valid",
    "test": "test",
    "testing": "test",
    "eval": "test",
    "evaluation": "test",
}
# The share of a corpus that goes to validation, and the share that goes to test.
HELD_OUT_SHARE = 0.1
# The files that a silent speech corpus may have beside its data directories.
LEXICON_FILE = "lexicon.txt"
WORD_TIMES_FILE = "words.ctm"
WORD_LIST_FILE = "words.txt"
GRAMMAR_FILE = "grammar.jsgf"
WORD_FILES = (LEXICON_FILE, WORD_TIMES_FILE, WORD_LIST_FILE, GRAMMAR_FILE)


def corpus_folder(variable: str, downloadable: bool = False, downloading: bool = False) -> Path:
    """Return the folder, or file, that a variable of db.sh names.

    Args:
        variable: The name of the environment variable, such as "VCTK".
        downloadable: Whether an error should advise the importer's `--download` option.
        downloading: Whether that option was given, so that the folder need not exist yet.
    """
    hint = '; to fetch it there, add --local_data_opts "--download"' if downloadable else ""
    value = os.environ.get(variable)
    if not value:
        raise InputError(
            f"set {variable} to the corpus's folder, in db.sh or the environment{hint}"
        )
    path = Path(os.path.abspath(Path(value).expanduser()))
    if not (downloading or path.exists()):
        raise InputError(f"{variable} is {value}, which does not exist{hint}")
    return path


def warn(message: str) -> None:
    """Print a warning on standard error."""
    print(f"warning: {message}", file=sys.stderr)


def warn_left_out(problems: Iterable[str]) -> None:
    """Print a warning for each thing that an importer has left out of the corpus."""
    for problem in problems:
        warn(f"{problem}; left out")


def as_id(name: str) -> str:
    """Turn a name into a Kaldi id, which has no spaces. Different names give different ids."""
    escaped = re.sub(r"[\s%]", lambda found: f"%{ord(found[0]):02X}", name)
    return escape_odd_bytes(escaped)


def as_label(name: str) -> str:
    """Turn the name of a speaker or a session into a Kaldi id.

    macOS stores "é" as a letter and an accent, and other systems as one character. Both forms
    give the same id.
    """
    return as_id(unicodedata.normalize("NFC", name))


def unify(names: Iterable[str], key: Callable[[str], str]) -> dict[str, str]:
    """Map each name to the first, in sorted order, of all the names that have the same key."""
    first_with_key: dict[str, str] = {}
    return {name: first_with_key.setdefault(key(name), name) for name in sorted(set(names))}


def held_out(
    names: Iterable[str], share: float = HELD_OUT_SHARE, spared: Collection[str] = ()
) -> set[str]:
    """Choose a `share` of the distinct names, and at least one, from those that are not `spared`.

    The choice depends only on the names, so it is the same in every run and on every machine.
    """
    shuffled = sorted(set(names), key=lambda name: (zlib.crc32(name.encode()), name))
    count = max(1, int(len(shuffled) * share))
    return set([name for name in shuffled if name not in spared][:count])


def require_one_each(count: int, noun: str, sets: Sequence[str] = SETS) -> None:
    """Refuse to divide `count` things, which `noun` names, among more sets than that."""
    if count < len(sets):
        listed = f"{', '.join(sets[:-1])} and {sets[-1]}"
        raise InputError(f"found {counted(count, noun)}, but {listed} need one each")


def split_by_group(
    items: Sequence[T],
    group: Callable[[T], str],
    noun: str,
    share: float = HELD_OUT_SHARE,
    sets: Sequence[str] = SETS,
) -> dict[str, list[T]]:
    """Divide items among sets so that no group has items in two of them.

    Args:
        items: The utterances or takes.
        group: Gives the name of an item's group, such as its speaker.
        noun: What one group is called in a message, such as "speaker".
        share: The share of the groups that goes to each set but the first.
        sets: The names of the sets. The first receives all the other groups.
    """
    groups = set(map(group, items))
    require_one_each(len(groups), noun, sets)
    set_of_group: dict[str, str] = {}
    for name in reversed(sets[1:]):
        set_of_group |= dict.fromkeys(held_out(groups, share, spared=set_of_group), name)
    divided: dict[str, list[T]] = {name: [] for name in sets}
    for item in items:
        divided[set_of_group.get(group(item), sets[0])].append(item)
    return divided


def write_sets(
    folder: Path,
    sets: Mapping[str, Sequence[Any]],
    language: str | None,
    write: Callable[[Path, Iterable[Any]], None] = write_data_dir,
) -> None:
    """Write a data directory in `folder` for each set that has utterances.

    The sets of an earlier import are removed, but only once the new ones are whole. Those that
    the user made by hand are never touched.

    Args:
        folder: The recipe's data folder.
        sets: The utterances of each set.
        language: A code such as "en", which stage 7 passes to the recogniser, or None.
        write: Writes one set's data directory.
    """
    filled = {name: utterances for name, utterances in sets.items() if utterances}
    record = folder / ".imported"
    earlier = read_text(record).split() if record.exists() else []
    for name in filled:
        if name not in earlier and any((folder / name).glob("*")):
            raise InputError(
                f"stage 1 did not make {folder / name}, and will not overwrite it; "
                "pass --stage 2 to use it, or choose another --datadir"
            )

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as staging:
        for name, utterances in filled.items():
            write(Path(staging, name), utterances)
        for name in earlier:
            shutil.rmtree(folder / name, ignore_errors=True)
        write_text(record, " ".join(filled))
        for name in filled:
            shutil.copytree(Path(staging, name), folder / name, dirs_exist_ok=True)
    (folder / "language").unlink(missing_ok=True)
    if language:
        write_text(folder / "language", f"{language}\n")

    print(", ".join(f"{name}: {counted(len(found), 'utterance')}" for name, found in sets.items()))
    # A test set may have a longer name, such as test_silent.
    present = {name.split("_")[0] for name in filled}
    missing = [name for name in SETS if name not in present]
    if missing:
        warn(f"the corpus has nothing for {' or '.join(missing)}")


def write_silent_sets(
    folder: Path,
    sets: Mapping[str, Sequence[Take]],
    problems: Sequence[str],
    language: str,
    phones: Iterable[str] = (),
) -> None:
    """Do what `write_sets` does, for the takes of a silent speech corpus.

    Args:
        folder: The recipe's data folder.
        sets: The takes of each set.
        problems: A line about each take that was left out, to be printed as a warning.
        language: A code such as "en".
        phones: The corpus's own phone set, if it has one.
    """
    warn_left_out(problems)
    write_sets(folder, sets, language, write_takes)
    (folder / "phones.txt").unlink(missing_ok=True)
    if phones:
        write_text(folder / "phones.txt", "".join(f"{phone}\n" for phone in phones))
