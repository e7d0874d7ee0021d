"""Tabulate scored experiments side by side, each with its paired difference from the first."""

import sys
from collections.abc import Sequence
from pathlib import Path

from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.metrics.comparison import compare, read_experiment


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(prog="cisbwe-compare", description=__doc__)
    parser.add_argument("experiments", nargs="+", type=Path, metavar="EXPERIMENT")
    folders = parser.parse_args(argv).experiments
    names = [folder.absolute().name for folder in folders]
    if len(set(names)) < len(names):
        names = [str(folder) for folder in folders]
    experiments = dict(zip(names, map(read_experiment, folders), strict=True))
    print(compare(experiments))


if __name__ == "__main__":
    sys.exit(main())
