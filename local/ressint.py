"""ReSSInt, or any lab's recordings, listed in a table. docs/own_corpus.md describes it."""

import sys
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from urllib.parse import unquote

from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import read_text
from espnet_cisbwe.io.tables import read_rows
from espnet_cisbwe.metrics.text import normalise
from espnet_cisbwe.recipe.corpus import as_id, corpus_folder, held_out, write_silent_sets
from espnet_cisbwe.ssi.takes import Take, pair_takes

COLUMNS = ("id", "speaker", "session", "mode", "text")
FILES = ("audio", "textgrid", "emg", "video")
IS_SILENT = {"silent": True, "voiced": False, "audible": False}
SPLITS = {"train": "train", "valid": "valid", "dev": "valid", "test": "test"}
NOTHING = {"", "-", "na", "n/a", "none", "null", "nan"}


def sentence(take: Take) -> str:
    return normalise(take.text or "", None)


def find_table(corpus: Path) -> Path:
    tables = [corpus]
    if corpus.is_dir():
        tables = [p for p in corpus.iterdir() if p.name.lower() in ("takes.csv", "takes.tsv")]
    if len(tables) != 1:
        raise InputError(
            f"{corpus} must hold one takes.csv or takes.tsv (from a spreadsheet, save as "
            "CSV UTF-8); or name the table itself"
        )
    return tables[0]


def read_takes(table: Path) -> tuple[list[Take], dict[str, str]]:
    """The takes, and the set of each if the table has a `split` column."""
    takes, splits = {}, {}
    for line, row in read_rows(table, COLUMNS):
        where, key = f"{table}, line {line}", as_id(row["id"])
        if not key or not row["speaker"]:
            raise InputError(f"{where}: the id or the speaker is empty")
        if key in takes:
            raise InputError(f"{where}: the id {key} is used twice")
        for column, allowed in ("mode", IS_SILENT), ("split", SPLITS):
            if column in row and row[column].lower() not in allowed:
                raise InputError(
                    f"{where}: {column} is {row[column]!r}, not {' or '.join(allowed)}"
                )
        if "split" in row:
            splits[key] = SPLITS[row["split"].lower()]
        files = {
            name: str(table.parent / row[name].replace("\\", "/"))
            for name in FILES
            if row.get(name, "").lower() not in NOTHING
        }
        silent = IS_SILENT[row["mode"].lower()]
        takes[key] = Take(
            key, as_id(row["speaker"]), row["text"], silent, as_id(row["session"]), **files
        )
    if not takes:
        raise InputError(f"{table} lists no takes")
    for column in "speaker", "session":
        spellings: dict[str, str] = {}
        for name in sorted({getattr(take, column) for take in takes.values()}):
            if (other := spellings.setdefault(name.casefold(), name)) != name:
                raise InputError(f"{table} has the {column}s {other} and {name}; spell them alike")
    return list(takes.values()), splits


def as_typed(ids: Iterable[str]) -> str:
    return ", ".join(sorted(set(map(unquote, ids))))


def choose_speaker(takes: list[Take], wanted: str | None) -> list[Take]:
    speakers = {take.speaker for take in takes}
    if wanted == "all" or (wanted is None and len(speakers) == 1):
        return takes
    if wanted is None or as_id(wanted) not in speakers:
        raise InputError(
            f"there is no speaker {wanted}; " * bool(wanted)
            + f'pass --local_data_opts "--speaker X", for X in: {as_typed(speakers)}, all'
        )
    return [take for take in takes if take.speaker == as_id(wanted)]


def draw_sentences(takes: list[Take], spared: Collection[str] = ()) -> set[str]:
    """A tenth of the sentences that were mouthed or, if none was, of all."""
    mouthed = [take for take in takes if take.silent] or takes
    return held_out(filter(None, map(sentence, mouthed)), "sentences", spared=spared)


def draw_sets(takes: list[Take], sessions: Sequence[str]) -> dict[str, str]:
    """The set of each take, by its sentence."""
    inside = [take for take in takes if take.session in sessions] or takes
    outside = [take for take in takes if take.session not in sessions]
    # What only the held-out sessions say could not be trained on anyway.
    test = draw_sentences(inside) | set(map(sentence, inside)) - set(map(sentence, outside))
    names = dict.fromkeys(test, "test") | dict.fromkeys(draw_sentences(outside, test), "valid")
    return {take.id: names.get(sentence(take), "train") for take in takes}


def split(
    takes: list[Take], given: dict[str, str], sessions: Sequence[str]
) -> dict[str, list[Take]]:
    """No test sentence is trained on, nor any take from the held-out `sessions`."""
    known = {take.session for take in takes}
    if unknown := set(sessions) - known:
        raise InputError(f"there is no session {as_typed(unknown)}; there are: {as_typed(known)}")
    names = given or draw_sets(takes, sessions)
    sets = {name: [t for t in takes if names[t.id] == name] for name in ("train", "valid", "test")}
    trained = {sentence(take): take.id for take in sets["train"] + sets["valid"] if sentence(take)}
    if leaks := [take for take in sets["test"] if sentence(take) in trained]:
        raise InputError(
            f"the test take {leaks[0].id} has the text of {trained[sentence(leaks[0])]}"
        )
    if sessions:
        sets = {
            n: [t for t in s if (t.session in sessions) == (n == "test")] for n, s in sets.items()
        }
        if unused := len(takes) - sum(map(len, sets.values())):
            print(f"{unused} takes are unused, to keep both sessions and sentences apart")
    test = sets.pop("test")
    return sets | {
        "test_silent": [take for take in test if take.silent],
        "test_voiced": [take for take in test if not take.silent],
    }


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("datadir", type=Path)
    parser.add_argument("--table", type=Path, help="default: the one at RESSINT")
    parser.add_argument("--speaker", help="one of the table's speakers, or `all`")
    parser.add_argument("--test_sessions", nargs="+", default=[], help="hold these out too")
    parser.add_argument("--language", default="es")
    args = parser.parse_args(argv)

    table = find_table(args.table.absolute() if args.table else corpus_folder("RESSINT"))
    takes, given = read_takes(table)
    chosen = {take.id for take in choose_speaker(takes, args.speaker)}
    # Paired among all speakers, because one who has no voice borrows another's.
    paired, problems = pair_takes(takes, sentence)
    sets = split([t for t in paired if t.id in chosen], given, list(map(as_id, args.test_sessions)))
    problems = [problem for problem in problems if problem.split()[0] in chosen]
    print(f"language: {args.language}")
    own_phones = table.with_name("phones.txt")
    phones = read_text(own_phones).split() if own_phones.exists() else []
    write_silent_sets(args.datadir, sets, problems, args.language, phones)


if __name__ == "__main__":
    sys.exit(main())
