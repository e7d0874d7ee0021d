"""The synthetic speech that ships with the project. The sets share voices, not sentences."""

import sys
from collections.abc import Sequence
from pathlib import Path

from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.io.kaldi import Utterance, read_table
from espnet_cisbwe.recipe.corpus import split_by_group, write_sets


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("datadir", type=Path)
    args = parser.parse_args(argv)
    utterances = [
        Utterance(key, key.split("_")[0], str(args.speech.resolve() / f"{key}.flac"), text)
        for key, text in read_table(args.speech / "text").items()
    ]
    write_sets(args.datadir, split_by_group(utterances, lambda u: str(u.text), "sentence"), "en")


if __name__ == "__main__":
    sys.exit(main())
