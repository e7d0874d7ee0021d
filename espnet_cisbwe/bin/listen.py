"""Make a blind listening test that compares systems, or pool its listeners' answers."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

from espnet_cisbwe.command.overwriting import refuse_replacing
from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.marks import is_our_output
from espnet_cisbwe.metrics.listening import sources
from espnet_cisbwe.metrics.listening.answers import read_listeners
from espnet_cisbwe.metrics.listening.blinding import KINDS, make_test
from espnet_cisbwe.metrics.listening.key import key_path, read_key
from espnet_cisbwe.metrics.listening.pooling import pooled_report
from espnet_cisbwe.wording import counted


def build_parser() -> Parser:
    """Declare the options of `cisbwe-listen`."""
    parser = Parser(prog="cisbwe-listen", description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)

    add = actions.add_parser("make", help="write a test as one web page").add_argument
    add("systems", nargs="+", metavar="[NAME=]FOLDER", help="experiments, or folders of audio")
    add("-o", "--output", type=Path, required=True, metavar="PAGE.html")
    add("--kind", choices=KINDS, help="only ratings, or only pairs (default: both)")
    add("--utterances", type=int, default=12, metavar="N", help="how many to play (default: 12)")
    add("--test_set", help="which to take from experiments that have several")
    add("--every_pair", action="store_true", help="compare all, not only each with the first")
    add("--overwrite", action="store_true", help="replace another test and its key")

    add = actions.add_parser("pool", help="tabulate the answers, with intervals").add_argument
    add("key", type=Path, metavar="PAGE.key.json")
    add("answers", nargs="+", type=Path, metavar="ANSWERS", help="files, or folders of them")
    return parser


def _make(args: Namespace) -> None:
    page = args.output
    if page.suffix.lower() != ".html":
        raise InputError(f"cannot write {page}: its name must end in .html")
    if args.utterances < 1:
        raise InputError(f"--utterances is {args.utterances}; give 1 or more")
    if len(args.systems) < 2 and args.kind != "mos":
        raise InputError("name at least two systems to compare, or pass --kind mos")
    systems = sources.find_systems(args.systems, args.test_set)
    shared = sources.shared_utterances(systems)
    waves, fs = sources.read_waves(systems, sources.spread(shared, args.utterances))
    first, *others = systems
    pairs = list(combinations(systems, 2)) if args.every_pair else [(first, o) for o in others]
    test = make_test(waves, fs, pairs, [args.kind] if args.kind else KINDS)

    key = key_path(page)
    if key.exists() and not args.overwrite and read_key(key).test != test.key.test:
        raise InputError(
            f"{key} belongs to another test, whose answers cannot be read without it; "
            "name another output, or pass --overwrite"
        )
    refuse_replacing([page], is_our_output, args.overwrite)
    test.write(page)
    print(
        f"wrote {page} ({page.stat().st_size / 1e6:.1f} MB): "
        f"{counted(len(test.key.trials), 'question')} on {len(waves)} of the "
        f"{counted(len(shared), 'utterance')} that all the systems have\n"
        f"Send listeners that file alone. Keep {key}, which names the systems."
    )


@command
def main(argv: Sequence[str]) -> None:
    """Run `cisbwe-listen`."""
    args = build_parser().parse_args(argv)
    if args.action == "make":
        _make(args)
        return
    key = read_key(args.key)
    listeners, notes = read_listeners(args.answers, key)
    print(pooled_report(key, listeners, notes))


if __name__ == "__main__":
    sys.exit(main())
