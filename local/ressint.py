"""Import ReSSInt, or any lab's recordings, from a table. docs/own_corpus.md describes it."""

import sys
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import read_text, write_text
from espnet_cisbwe.io.tables import read_rows
from espnet_cisbwe.recipe.copies import find_audio_copies, find_emg_copies, find_identical_files
from espnet_cisbwe.recipe.corpus import (
    SET_WORDS,
    SETS,
    WORD_FILES,
    as_id,
    as_label,
    corpus_folder,
    held_out,
    require_one_each,
    unify,
    warn,
    warn_left_out,
    write_silent_sets,
)
from espnet_cisbwe.ssi.takes import Take, pair_takes
from espnet_cisbwe.wording import counted, plain_text, sentence_key, without_case_or_accents

REQUIRED_COLUMNS = ("id", "speaker", "session", "mode", "text")
FILE_COLUMNS = ("audio", "textgrid", "emg", "video")
# Besides `split`, these columns give the split if they name a set. They may hold other things.
POSSIBLE_SPLIT_COLUMNS = ("set", "subset", "dataset", "partition", "fold")
IS_SILENT = {"silent": True, "voiced": False, "audible": False}
# What people type in a cell to say that there is no file.
NO_FILE = {"", "-", "na", "n/a", "none", "null", "nan"}
COPY_FINDERS = {"emg": find_emg_copies, "video": find_identical_files, "audio": find_audio_copies}

Row = Mapping[str, str]


def sentence(take: Take) -> str:
    """Return a key that is the same for all takes of one sentence, however it was typed."""
    return sentence_key(take.text or "")


def as_typed(ids: Iterable[str]) -> str:
    """List ids for a message, as the user typed them."""
    return ", ".join(sorted(set(map(unquote, ids))))


def find_table(corpus: Path) -> Path:
    """Return `corpus` if it is a file, or else the one table of takes in that folder."""
    if not corpus.is_dir():
        return corpus
    tables = [path for path in corpus.iterdir() if path.name.lower() in ("takes.csv", "takes.tsv")]
    if len(tables) != 1:
        raise InputError(
            f"{corpus} must hold one takes.csv or takes.tsv (from a spreadsheet, save as "
            "CSV UTF-8); or name the table itself"
        )
    return tables[0]


def find_split_columns(rows: Sequence[Row]) -> list[str]:
    """Return the columns that say which set each take belongs to."""
    columns = []
    for column in rows[0]:
        if column in REQUIRED_COLUMNS or column in FILE_COLUMNS:
            continue
        words = {row[column].lower() for row in rows}
        is_likely = column in POSSIBLE_SPLIT_COLUMNS and not words.isdisjoint(SET_WORDS)
        holds_only_sets = len(words) > 1 and words.issubset(SET_WORDS)
        if column == "split" or is_likely or holds_only_sets:
            columns.append(column)
    return columns


def find_file(folder: Path, cell: str) -> Path:
    """Return the file that a cell names, though the disk may store its accents differently."""
    typed = cell.replace("\\", "/")
    spellings = [typed, unicodedata.normalize("NFC", typed), unicodedata.normalize("NFD", typed)]
    existing = (folder / spelling for spelling in spellings if (folder / spelling).exists())
    return next(existing, folder / typed)


def read_take(row: Row, folder: Path, where: str) -> Take:
    """Make a take of one row, whose paths start from `folder`. `where` names it in errors."""
    if not row["id"] or not row["speaker"]:
        raise InputError(f"{where}: the id or the speaker is empty")
    if row["mode"].lower() not in IS_SILENT:
        raise InputError(f"{where}: mode is {row['mode']!r}, not {' or '.join(IS_SILENT)}")
    files = {
        column: str(find_file(folder, row[column]))
        for column in FILE_COLUMNS
        if row.get(column, "").lower() not in NO_FILE
    }
    return Take(
        id=as_id(row["id"]),
        speaker=as_label(row["speaker"]),
        text=row["text"],
        silent=IS_SILENT[row["mode"].lower()],
        session=as_label(row["session"]),
        **files,
    )


def read_set(row: Row, columns: Sequence[str], where: str) -> str:
    """Return the set that the split's `columns` give for one row."""
    for column in columns:
        if row[column].lower() not in SET_WORDS:
            raise InputError(f"{where}: {column} is {row[column]!r}, not train, valid or test")
    names = {SET_WORDS[row[column].lower()] for column in columns}
    if len(names) > 1:
        raise InputError(f"{where}: the columns {' and '.join(columns)} name different sets")
    return names.pop()


def read_takes(table: Path) -> tuple[list[Take], dict[str, str]]:
    """Return the table's takes and, if it gives a split, the set of each take by its id."""
    rows = read_rows(table, REQUIRED_COLUMNS)
    if not rows:
        raise InputError(f"{table} lists no takes")
    split_columns = find_split_columns([row for _, row in rows])
    takes: dict[str, Take] = {}
    given_sets = {}
    for line, row in rows:
        where = f"{table}, line {line}"
        take = read_take(row, table.parent, where)
        if take.id in takes:
            raise InputError(f"{where}: the id {take.id} is used twice")
        takes[take.id] = take
        if split_columns:
            given_sets[take.id] = read_set(row, split_columns, where)

    for column in "speaker", "session":
        names = [getattr(take, column) for take in takes.values()]
        for name, other in unify(names, without_case_or_accents).items():
            if name != other:
                raise InputError(f"{table} has the {column}s {other} and {name}; spell them alike")
    return list(takes.values()), given_sets


def choose_speaker(takes: list[Take], wanted: str | None) -> list[Take]:
    """Return the takes of the speaker that `--speaker` names, or of the only one."""
    speakers = {take.speaker for take in takes}
    if wanted == "all" or (wanted is None and len(speakers) == 1):
        return takes
    advice = f'pass --local_data_opts "--speaker X", for X in: {as_typed(speakers)}, all'
    if not wanted:
        raise InputError(advice)
    if as_label(wanted) not in speakers:
        raise InputError(f"there is no speaker {wanted}; {advice}")
    return [take for take in takes if take.speaker == as_label(wanted)]


def takes_that_share(takes: Sequence[Take], column: str) -> list[list[Take]]:
    """Return groups of takes whose files in `column` are one file, or copies of one."""
    takes_of_path = defaultdict(list)
    for take in takes:
        path = Path(getattr(take, column))
        # A silent take's own audio is never used.
        if path.is_file() and not (column == "audio" and take.silent):
            takes_of_path[path].append(take)
    for first, *copies in COPY_FINDERS[column](list(takes_of_path)):
        for copy in copies:
            takes_of_path[first] += takes_of_path.pop(copy)
    return [group for group in takes_of_path.values() if len(group) > 1]


def find_repeats(takes: Sequence[Take]) -> dict[str, str]:
    """Return, by id, the reason to leave out each take that shares a recording with another.

    Of rows that only repeat one another, the first is kept. Rows that give one recording
    different sentences or modes are all left out, since nothing says which of them is right.
    """
    reasons: dict[str, str] = {}
    for column in COPY_FINDERS:
        remaining = [take for take in takes if take.id not in reasons]
        for first, *others in takes_that_share(remaining, column):
            claims = {(sentence(take), take.silent) for take in (first, *others)}
            agree = len(claims) == 1
            if agree and column == "audio" and sentence(first):
                continue  # Several takes of one sentence may have the same voice as their target.
            conflict = "" if agree else ", but another text or mode"
            for take in others:
                reasons[take.id] = f"{take.id} has the same {column} as {first.id}{conflict}"
            if not agree:
                reasons[first.id] = f"{first.id} has the same {column} as {others[0].id}{conflict}"
    return reasons


def name_sentences(takes: Sequence[Take]) -> dict[str, str]:
    """Return each take's sentence by its id, in one spelling for all the ways it was typed."""
    texts = {take.id: plain_text(take.text or "") for take in takes}
    spellings = unify(texts.values(), sentence_key)
    for text, spelling in spellings.items():
        if text != spelling:
            warn(f"{spelling!r} and {text!r} count as one sentence")
    return {key: spellings[text] for key, text in texts.items()}


def draw_sentences(
    takes: Sequence[Take], sentences: Mapping[str, str], spared: Collection[str] = ()
) -> set[str]:
    """Draw a tenth of the sentences that have a silent take or, if none has, a tenth of all."""
    mouthed = [take for take in takes if take.silent] or takes
    candidates = {sentences[take.id] for take in mouthed} - {""}
    require_one_each(len(candidates), "sentence")
    return held_out(candidates, spared=spared)


def draw_sets(
    takes: Sequence[Take], sentences: Mapping[str, str], test_sessions: Collection[str]
) -> dict[str, str]:
    """Return the set of each take by its id, keeping all takes of a sentence together."""
    testable = [take for take in takes if take.session in test_sessions] or takes
    trainable = [take for take in takes if take.session not in test_sessions]
    # What only the held-out sessions say could not be trained on anyway.
    untrainable = {sentences[t.id] for t in testable} - {sentences[t.id] for t in trainable}
    test = draw_sentences(testable, sentences) | untrainable
    valid = draw_sentences(trainable, sentences, spared=test)
    set_of_sentence = dict.fromkeys(test, "test") | dict.fromkeys(valid, "valid")
    return {take.id: set_of_sentence.get(sentences[take.id], "train") for take in takes}


def with_validation(
    takes: Sequence[Take], sentences: Mapping[str, str], given_sets: Mapping[str, str]
) -> dict[str, str]:
    """Complete a given split that has no validation set, by drawing one from its training set."""
    train = [take for take in takes if given_sets[take.id] == "train"]
    if not train or any(given_sets[take.id] == "valid" for take in takes):
        return dict(given_sets)
    valid = draw_sentences(train, sentences)
    print(f"the table has no valid set, so {counted(len(valid), 'sentence')} of train will serve")
    return {**given_sets, **{take.id: "valid" for take in train if sentences[take.id] in valid}}


def refuse_shared_sentences(takes: Sequence[Take], set_of_take: Mapping[str, str]) -> None:
    """Refuse a split in which a test sentence is also trained or validated on."""
    seen = {sentence(take): take.id for take in takes if set_of_take[take.id] != "test"}
    for take in takes:
        if set_of_take[take.id] == "test" and sentence(take) and sentence(take) in seen:
            raise InputError(f"the test take {take.id} has the text of {seen[sentence(take)]}")


def split(
    takes: Sequence[Take], given_sets: Mapping[str, str], test_sessions: Collection[str]
) -> dict[str, list[Take]]:
    """Divide takes so that no test sentence is trained on, nor any take of `test_sessions`."""
    sessions = {take.session for take in takes}
    unknown = set(test_sessions) - sessions
    if unknown:
        raise InputError(
            f"there is no session {as_typed(unknown)}; there are: {as_typed(sessions)}"
        )
    if given_sets:
        refuse_shared_sentences(takes, given_sets)
        set_of_take = with_validation(takes, name_sentences(takes), given_sets)
    else:
        set_of_take = draw_sets(takes, name_sentences(takes), test_sessions)

    sets: dict[str, list[Take]] = {name: [] for name in SETS}
    unused = 0
    for take in takes:
        name = set_of_take[take.id]
        if test_sessions and (take.session in test_sessions) != (name == "test"):
            unused += 1
        else:
            sets[name].append(take)
    if unused:
        print(f"left {counted(unused, 'take')} unused, to keep both sessions and sentences apart")
    test = sets.pop("test")
    sets["test_silent"] = [take for take in test if take.silent]
    sets["test_voiced"] = [take for take in test if not take.silent]
    return sets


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
    takes, given_sets = read_takes(table)
    chosen = choose_speaker(takes, args.speaker)
    repeats = find_repeats(chosen)
    warn_left_out(repeats.values())

    # Takes are paired among all speakers, because one who has no voice borrows another's.
    paired, problems = pair_takes([take for take in takes if take.id not in repeats], sentence)
    chosen_ids = {take.id for take in chosen}
    paired = [take for take in paired if take.id in chosen_ids]
    problems = [problem for problem in problems if problem.split()[0] in chosen_ids]
    sets = split(paired, given_sets, [as_label(session) for session in args.test_sessions])

    print(f"language: {args.language}")
    own_phones = table.with_name("phones.txt")
    phones = read_text(own_phones).split() if own_phones.exists() else []
    write_silent_sets(args.datadir, sets, problems, args.language, phones)
    for name in WORD_FILES:
        if table.with_name(name).exists():
            write_text(args.datadir / name, read_text(table.with_name(name)))


if __name__ == "__main__":
    sys.exit(main())
