"""Any folder of recordings. A subfolder is a speaker; x.txt beside x.wav is its transcript."""

import dataclasses
import math
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import AUDIO_SUFFIXES, open_audio
from espnet_cisbwe.io.files import find_files, read_text
from espnet_cisbwe.io.kaldi import Utterance
from espnet_cisbwe.recipe.corpus import as_id, corpus_folder, split_by_group, write_sets

# Training draws one crop an utterance, so a long recording must count as many.
LONGEST_SECONDS = 30
PIECE_SECONDS = 10


def pieces(whole: Utterance) -> list[Utterance]:
    try:
        audio = open_audio(Path(whole.audio))
        seconds = audio.samples / audio.fs
    except InputError:
        seconds = 0  # Stage 3 names it.
    if seconds <= LONGEST_SECONDS:
        return [dataclasses.replace(whole, segment=(whole.id, 0, -1))]
    count = math.ceil(seconds / PIECE_SECONDS)
    edges = [round(seconds * i / count, 2) for i in range(count)] + [-1]
    return [
        Utterance(f"{whole.id}-{i:05}", whole.speaker, whole.audio, None, (whole.id, start, end))
        for i, (start, end) in enumerate(pairwise(edges))
    ]


def read_folder(root: Path) -> list[Utterance]:
    paths = find_files(root, AUDIO_SUFFIXES)
    if not paths:
        raise InputError(f"{root} holds no recordings")
    transcripts = {path.with_suffix(""): path for path in find_files(root, {".txt"})}
    utterances = []
    for path in paths:
        parts = path.relative_to(root).parts
        transcript = transcripts.get(path.with_suffix(""))
        text = read_text(transcript) if transcript else None
        utterances += pieces(Utterance(as_id("/".join(parts)), as_id(parts[0]), str(path), text))
    return utterances


def split(utterances: list[Utterance]) -> dict[str, list[Utterance]]:
    """By speaker or, with fewer than three, by recording, and failing that by piece."""
    for what, group in (("speakers", lambda u: u.speaker), ("recordings", lambda u: u.audio)):
        if len(set(map(group, utterances))) >= 3:
            return split_by_group(utterances, group, what)
        print(
            f"warning: there are under three {what}, so the test set shares them", file=sys.stderr
        )
    return split_by_group(utterances, lambda u: u.id, "utterances")


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("datadir", type=Path)
    args = parser.parse_args(argv)
    write_sets(args.datadir, split(read_folder(corpus_folder("OWN_AUDIO"))), None)


if __name__ == "__main__":
    sys.exit(main())
