"""Tabulate scored experiments side by side, each with its paired difference from the first."""

import sys
from collections.abc import Sequence
from pathlib import Path

from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import read_json, read_text
from espnet_cisbwe.metrics.report import comparison


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(prog="cisbwe-compare", description=__doc__)
    parser.add_argument("experiments", nargs="+", type=Path, metavar="EXPERIMENT")
    folders = parser.parse_args(argv).experiments
    if unscored := [folder for folder in folders if not (folder / "scores.json").exists()]:
        raise InputError(f"{unscored[0]} has no scores; run stage 7 for it")
    unique = len({folder.name for folder in folders}) == len(folders)
    scores = {f.name if unique else str(f): read_json(f / "scores.json") for f in folders}
    headings = (read_text(folder / "RESULTS.md").split("\n## ")[0] for folder in folders)
    notes = dict.fromkeys(
        line for text in headings for line in text.split("\n") if line[:2] == "- "
    )
    print(*notes, comparison(scores), sep="\n")


if __name__ == "__main__":
    sys.exit(main())
