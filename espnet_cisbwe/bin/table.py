"""Train and score every experiment of a table, skipping what is done, and write the table.

Any further option, such as --ngpu 1, is passed to each experiment.
"""

import argparse
import shlex
import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from espnet_cisbwe.bin.stage import attach_values
from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import write_text
from espnet_cisbwe.metrics.comparison import read_experiment
from espnet_cisbwe.recipe.launching import run_or_exit
from espnet_cisbwe.recipe.options import boolean
from espnet_cisbwe.recipe.tables.design import Cell, Design, read_design
from espnet_cisbwe.recipe.tables.results import table_markdown

# The table needs the scores, and no archive.
_STAGES = ("--skip_done", "true", "--stop_stage", "7")


def _parser() -> Parser:
    parser = Parser(prog="run.sh", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--recipes", type=Path, required=True, help=argparse.SUPPRESS)
    add("--table", type=Path, required=True, help="a YAML file; see conf/tables")
    add("--recipe", help="default: the one that the file names")
    add("--only", default="*", help='run only the experiments that match, such as "cisbwe_4k*"')
    add("--dry_run", type=boolean, default=False, help="print the commands, and run none")
    add("--table_only", type=boolean, default=False, help="write the table from what is done")
    add("--train_args", default="", help="overrides, which are added to each experiment's own")
    add("--expdir", type=Path, help="default: exp/ in the recipe")
    add("--tag", "--inference_tag", help=argparse.SUPPRESS)
    return parser


def _chosen_cells(design: Design, pattern: str) -> list[Cell]:
    cells = list(design.cells())
    chosen = [cell for cell in cells if fnmatchcase(cell.tag, pattern)]
    if not chosen:
        raise InputError(f"--only {pattern} matches no experiment; the first is {cells[0].tag}")
    return chosen


def _write_table(design: Design, recipe: Path, experiments: Path, path: Path) -> None:
    # A recipe's folder is named after its task, as bwe1 is.
    task = recipe.name.removesuffix("1")
    scored = []
    for cell in design.cells():
        folder = experiments / f"{task}_{cell.tag}" / cell.condition
        finished = (folder / "results.json").exists()
        scored.append((cell, read_experiment(folder) if finished else None))
    text = table_markdown(design, f"{recipe.parent.name}/{recipe.name}", scored)
    write_text(path, text)
    print(f"{text}\nTable: {path}")


@command
def main(argv: Sequence[str]) -> None:
    """Answer `run.sh --table`."""
    args, passed_on = _parser().parse_known_args(attach_values(argv))
    if args.tag:
        raise InputError("a table names its own experiments; keep runs apart with --expdir")
    design = read_design(args.table)
    name = (args.recipe or str(design.recipe)).removeprefix("egs2/")
    recipe = args.recipes / name
    if not (recipe / "run.sh").exists():
        raise InputError(f"there is no recipe {name!r} in {args.recipes}")
    experiments = args.expdir or recipe / "exp"

    cells = [] if args.table_only else _chosen_cells(design, args.only)
    imported = None
    for number, cell in enumerate(cells, 1):
        words = [str(recipe / "run.sh"), *cell.words(args.train_args), *_STAGES]
        corpus = (cell.options.get("datadir"), cell.options.get("local_data_opts"))
        if corpus == imported:
            words += ["--stage", "2"]
        imported = corpus
        words += ["--expdir", str(experiments), *passed_on]
        if args.dry_run:
            print(shlex.join(words))
        else:
            print(f"== {number} of {len(cells)}: {cell.tag}, {cell.condition}", flush=True)
            run_or_exit(words)
    if not args.dry_run:
        _write_table(design, recipe, experiments, experiments / f"{args.table.stem}.md")


if __name__ == "__main__":
    sys.exit(main())
