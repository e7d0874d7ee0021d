"""The bundled model's data: VCTK's split, with a folder of more speakers to train on."""

import dataclasses
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import own_audio
import vctk
from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.io.kaldi import Utterance
from espnet_cisbwe.recipe.corpus import corpus_folder, write_sets

# Lossless recordings are the only teachers of the top octave, and there are few of them.
LOSSLESS_UTTERANCES_A_SPEAKER = 40
MOST_REPEATS = 8


def balanced(utterances: list[Utterance]) -> list[Utterance]:
    counts = Counter(utterance.speaker for utterance in utterances)

    def repeats(utterance: Utterance) -> int:
        if utterance.audio.lower().endswith(".mp3"):
            return 1
        return max(1, min(MOST_REPEATS, LOSSLESS_UTTERANCES_A_SPEAKER // counts[utterance.speaker]))

    return [
        dataclasses.replace(u, id=f"{u.id}-{i}", segment=u.segment or (u.id, 0, -1))
        for u in utterances
        for i in range(repeats(u))
    ]


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("datadir", type=Path)
    args = parser.parse_args(argv)
    sets = vctk.prepare(corpus_folder("VCTK"))
    held_out = vctk.TEST_SPEAKERS | {utterance.speaker for utterance in sets["valid"]}
    more = own_audio.read_folder(corpus_folder("OWN_AUDIO"))
    more = [u for u in more if u.speaker.removeprefix("vctk_") not in held_out]
    write_sets(args.datadir, sets | {"train": balanced(sets["train"] + more)}, "en")


if __name__ == "__main__":
    sys.exit(main())
