"""The bundled model's data: VCTK's split, with a folder of many more speakers.

Only clean recordings are kept, because they are the targets: training adds noise itself.
"""

import dataclasses
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

import own_audio
import vctk
from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import open_audio
from espnet_cisbwe.io.kaldi import Utterance
from espnet_cisbwe.recipe.corpus import corpus_folder, write_sets

# Common Voice has so many speakers that some can be spared, one recording from each.
SPARED_PREFIX = "cv_"
VALID_SPEAKERS = 40
OTHER_TEST_SPEAKERS = 100

# Training draws one crop from each utterance, so these two even out the speakers. Those
# of VCTK are repeated because lossless recordings are the only teachers of the top octave.
MOST_UTTERANCES_A_SPEAKER = 250
FEWEST_UTTERANCES_A_VCTK_SPEAKER = 32

FRAME_SECONDS = 0.025
LEAST_DB_BETWEEN_SPEECH_AND_PAUSES = 33
MOST_CLIPPED_SHARE = 1e-4


def is_clean(utterance: Utterance) -> bool:
    """Whether the recording has quiet pauses and is not clipped."""
    try:
        audio = open_audio(Path(utterance.audio))
        wave = audio.mono()
    except InputError:
        return False
    size = round(FRAME_SECONDS * audio.fs)
    energy = np.square(wave[: len(wave) // size * size]).reshape(-1, size).mean(1)
    # Digital silence at the ends says nothing about the room.
    energy = energy[energy > 1e-12]
    if not len(energy):
        return False
    pauses, speech = 10 * np.log10(np.percentile(energy, [10, 95]))
    clipped = float(np.mean(np.abs(wave) > 0.99))
    has_quiet_pauses = bool(speech - pauses >= LEAST_DB_BETWEEN_SPEECH_AND_PAUSES)
    return has_quiet_pauses and clipped <= MOST_CLIPPED_SHARE


def by_speaker(utterances: Iterable[Utterance]) -> dict[str, list[Utterance]]:
    """Each speaker's utterances, both in an order that is shuffled but never changes."""
    groups = defaultdict(list)
    for utterance in sorted(utterances, key=lambda u: zlib.crc32(u.id.encode())):
        groups[utterance.speaker].append(utterance)
    return dict(sorted(groups.items(), key=lambda group: zlib.crc32(group[0].encode())))


def repeated(utterances: list[Utterance]) -> list[Utterance]:
    """One speaker's utterances, as often as it takes to make enough of them."""
    repeats = max(1, FEWEST_UTTERANCES_A_VCTK_SPEAKER // len(utterances))
    return [
        dataclasses.replace(u, id=f"{u.id}-{copy}", segment=u.segment or (u.id, 0, -1))
        for u in utterances
        for copy in range(repeats)
    ]


def split(
    vctk_sets: dict[str, list[Utterance]], more: list[Utterance]
) -> dict[str, list[Utterance]]:
    """Add `more` to VCTK's sets, and hold out `test_others` from it."""
    held_out = vctk.TEST_SPEAKERS | {utterance.speaker for utterance in vctk_sets["valid"]}
    vctk_train = {utterance.id: utterance for utterance in vctk_sets["train"]}
    others = []
    for utterance in more:
        speaker = utterance.speaker.removeprefix("vctk_")
        if speaker == utterance.speaker:
            others.append(utterance)
        elif speaker not in held_out:
            name = Path(utterance.audio).stem.removesuffix("_mic1")
            vctk_train.setdefault(name, dataclasses.replace(utterance, speaker=speaker))

    train = []
    for utterances in by_speaker(vctk_train.values()).values():
        train += repeated(utterances[:MOST_UTTERANCES_A_SPEAKER])
    spared: list[Utterance] = []
    for speaker, utterances in by_speaker(others).items():
        clean = list(filter(is_clean, utterances[:MOST_UTTERANCES_A_SPEAKER]))
        wanted = len(spared) < VALID_SPEAKERS + OTHER_TEST_SPEAKERS
        if wanted and speaker.startswith(SPARED_PREFIX):
            spared += clean[:1]
        else:
            train += clean
    valid = vctk_sets["valid"] + spared[:VALID_SPEAKERS]
    return {
        "train": train,
        "valid": [dataclasses.replace(u, segment=u.segment or (u.id, 0, -1)) for u in valid],
        "test": vctk_sets["test"],
        "test_others": spared[VALID_SPEAKERS:],
    }


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("datadir", type=Path)
    args = parser.parse_args(argv)
    vctk_sets = vctk.prepare(corpus_folder("VCTK"))
    more = own_audio.read_folder(corpus_folder("OWN_AUDIO"))
    write_sets(args.datadir, split(vctk_sets, more), "en")


if __name__ == "__main__":
    sys.exit(main())
