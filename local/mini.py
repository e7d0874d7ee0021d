"""Import the project's own synthetic speech. The sets share voices, but not sentences."""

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
    utterances = []
    for key, text in read_table(args.speech / "text").items():
        speaker = key.split("_")[0]
        audio = args.speech.resolve() / f"{key}.flac"
        utterances.append(Utterance(key, speaker, str(audio), text))
    sets = split_by_group(utterances, lambda utterance: str(utterance.text), "sentence")
    write_sets(args.datadir, sets, "en")


if __name__ == "__main__":
    sys.exit(main())
