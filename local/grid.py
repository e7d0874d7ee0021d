"""One speaker of GRID: video with its soundtrack, and words but no phones."""

import sys
from collections.abc import Sequence
from pathlib import Path

from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import find_files, read_text
from espnet_cisbwe.io.video import VIDEO_SUFFIXES
from espnet_cisbwe.recipe.corpus import corpus_folder, split_by_group, write_silent_sets
from espnet_cisbwe.ssi.takes import Take

PAUSES = {"sil", "sp"}


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("datadir", type=Path)
    parser.add_argument("--speaker", default="s1")
    args = parser.parse_args(argv)
    root = corpus_folder("GRID")
    takes = []
    for path in find_files(root / args.speaker, VIDEO_SUFFIXES):
        alignment = root / "alignments" / args.speaker / f"{path.stem}.align"
        words = read_text(alignment).split()[2::3] if alignment.exists() else []
        text = " ".join(word for word in words if word not in PAUSES)
        key = f"{args.speaker}-{path.stem}"
        takes.append(Take(key, args.speaker, text, audio=str(path), video=str(path)))
    if not takes:
        raise InputError(f"{root / args.speaker} holds no videos")
    write_silent_sets(args.datadir, split_by_group(takes, lambda take: take.id, "clips"), [], "en")


if __name__ == "__main__":
    sys.exit(main())
