"""Import one speaker of GRID: video with its soundtrack, and words but no phones."""

import sys
from collections.abc import Sequence
from pathlib import Path
from string import ascii_lowercase

from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.alignments import Interval, format_ctm
from espnet_cisbwe.io.files import find_files, read_text, write_text
from espnet_cisbwe.io.video import VIDEO_SUFFIXES
from espnet_cisbwe.recipe.corpus import (
    GRAMMAR_FILE,
    WORD_TIMES_FILE,
    as_id,
    corpus_folder,
    split_by_group,
    warn_left_out,
    write_silent_sets,
)
from espnet_cisbwe.ssi.takes import Take
from grid_download import URL, fetch_speaker

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
# Every sentence has six words, and its file's name has a character for each: bbaf2n is
# "bin blue at f two now".
WORDS_BY_POSITION = (
    {"b": "bin", "l": "lay", "p": "place", "s": "set"},
    {"b": "blue", "g": "green", "r": "red", "w": "white"},
    {"a": "at", "b": "by", "i": "in", "w": "with"},
    # The corpus leaves out W, the only letter whose name has more than one syllable.
    {letter: letter for letter in ascii_lowercase if letter != "w"},
    dict(zip("z123456789", DIGITS, strict=True)),
    {"a": "again", "n": "now", "p": "please", "s": "soon"},
)
PAUSES = {"sil", "sp"}
# An .align file counts this many steps in a second.
ALIGNMENT_RATE = 25000


def sentence_in_name(name: str) -> str | None:
    """Return the sentence that a clip's name spells, or None if it is not such a name."""
    if len(name) != len(WORDS_BY_POSITION):
        return None
    words = [choices.get(c, "") for c, choices in zip(name.lower(), WORDS_BY_POSITION, strict=True)]
    return " ".join(words) if all(words) else None


def word_times(path: Path) -> list[Interval]:
    """Return the words of an .align file with their times, or none if there is no such file."""
    fields = read_text(path).split() if path.exists() else []
    try:
        return [
            (int(start) / ALIGNMENT_RATE, int(end) / ALIGNMENT_RATE, word)
            for start, end, word in zip(fields[::3], fields[1::3], fields[2::3], strict=True)
            if word not in PAUSES
        ]
    except ValueError:
        raise InputError(f"{path} must have a start, an end and a word on each line") from None


def write_word_files(alignments: Path, takes: Sequence[Take], datadir: Path) -> None:
    """Write the corpus's grammar and, if they are this speaker's, the times of the words."""
    choices = [f"({' | '.join(words.values())})" for words in WORDS_BY_POSITION]
    write_text(datadir / GRAMMAR_FILE, "public <sentence> =\n  " + "\n  ".join(choices) + ";\n")
    times = {take.id: word_times(alignments / f"{Path(take.video).stem}.align") for take in takes}
    (datadir / WORD_TIMES_FILE).unlink(missing_ok=True)
    # Another speaker's folder has a few of the same sentences by chance, with other timing.
    if sum(map(bool, times.values())) > len(takes) / 2:
        write_text(datadir / WORD_TIMES_FILE, format_ctm(times))


def read_speaker(root: Path, speaker: str) -> list[Take]:
    """Return a take for each of a speaker's clips whose sentence is known."""
    paths = find_files(root / speaker, VIDEO_SUFFIXES)
    if not paths:
        raise InputError(f"{root / speaker} holds no videos")
    takes = []
    for path in paths:
        # The name comes first, because the official archive files the alignments of many
        # speakers under other speakers.
        alignment = root / "alignments" / speaker / f"{path.stem}.align"
        text = sentence_in_name(path.stem) or " ".join(word for *_, word in word_times(alignment))
        if text:
            key = as_id(f"{speaker}-{path.stem}")
            takes.append(Take(key, as_id(speaker), text, audio=str(path), video=str(path)))
        else:
            warn_left_out([f"the name of {path} spells no sentence, and it has no alignment"])
    return takes


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("datadir", type=Path)
    parser.add_argument("--speaker", default="s1")
    parser.add_argument("--download", action="store_true", help="fetch the speaker's videos")
    parser.add_argument("--url", default=URL, help="a mirror's folder")
    parser.add_argument("--md5", help="check the archive of videos against this")
    args = parser.parse_args(argv)
    root = corpus_folder("GRID", downloadable=True, downloading=args.download)
    if args.download:
        fetch_speaker(root, args.speaker, args.url, args.md5)
    takes = read_speaker(root, args.speaker)
    sets = split_by_group(takes, lambda take: take.id, "clip")
    write_silent_sets(args.datadir, sets, problems=[], language="en")
    write_word_files(root / "alignments" / args.speaker, takes, args.datadir)


if __name__ == "__main__":
    sys.exit(main())
