"""One speaker of the EMG-UKA corpus, with its own test sentences."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np

from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.alignments import Interval, write_phones
from espnet_cisbwe.io.audio import open_audio
from espnet_cisbwe.io.audio_output import write_audio
from espnet_cisbwe.io.files import atomic_path, read_text
from espnet_cisbwe.io.kaldi import read_table
from espnet_cisbwe.recipe.corpus import corpus_folder, split_by_group, write_silent_sets
from espnet_cisbwe.ssi.takes import Take, pair_takes
from espnet_cisbwe.wording import sentence_key

CHANNELS = 7  # The last is a marker.
AUDIO_FS = 16000
SPEECH_RMS = 0.05
# Sound alignments hardly ever give a phone twice running. In some recordings many phones
# are doubled, so that the labels fall ever further behind the speech.
MOST_DOUBLED = 0.05


@dataclass
class Utterance:
    """Cut to its offsets. A silent one has neither `speech` nor `phones`."""

    key: str
    text: str
    emg: np.ndarray
    speech: np.ndarray | None = None
    phones: list[Interval] = field(default_factory=list)


def read_utterance(root: Path, key: str, silent: bool) -> Utterance:
    speaker, session, _ = key.split("-")

    def source(folder: str, prefix: str) -> Path | None:
        return next(
            (root / folder / speaker / session).glob(f"{prefix}_{key.replace('-', '_')}.*"), None
        )

    def required(folder: str, prefix: str) -> Path:
        if path := source(folder, prefix):
            return path
        raise InputError(f"{key}: it has no file in {root / folder}")

    audio_span, emg_span = np.loadtxt(required("offset", "offset"), int)
    samples = np.fromfile(required("emg", "e07"), "<i2")
    if len(samples) % CHANNELS:
        raise InputError(f"{key}: its EMG file is truncated")
    text = read_text(required("Transcripts", "transcript")).strip()
    utterance = Utterance(key, text, samples.reshape(-1, CHANNELS)[slice(*emg_span), :-1])
    if not silent:
        audio = open_audio(required("audio", "a"))
        speech = np.concatenate(list(audio.blocks()))[:, 0]  # The other channel is a marker.
        utterance.speech = resample(speech, audio.fs, AUDIO_FS)[slice(*audio_span)]
        if alignment := source("Alignments", "phones"):
            rows = [line.split() for line in read_text(alignment).splitlines() if line.strip()]
            utterance.phones = [(int(a) / 100, (int(b) + 1) / 100, phone) for a, b, phone in rows]
    return utterance


def write_recording(utterances: list[Utterance], out: Path) -> Iterator[Take]:
    """Save one recording's utterances in the formats that stage 2 reads."""
    speaker, session, _ = utterances[0].key.split("-")
    # Recordings differ in level by over 20 dB, which no EMG could foretell.
    gain = SPEECH_RMS / np.median([u.speech.std() for u in utterances if u.speech is not None] or 1)
    doubled = [a[2] == b[2] for u in utterances for a, b in pairwise(u.phones)]
    trusted = sum(doubled) <= MOST_DOUBLED * len(doubled)
    if not trusted:
        share = f"{np.mean(doubled):.0%} of its phones are doubled"
        print(f"warning: left out the alignments of {speaker}-{session}: {share}", file=sys.stderr)
    for utterance in utterances:
        files = {"emg": out / f"{utterance.key}.npy"}
        with atomic_path(files["emg"]) as partial:
            np.save(partial, utterance.emg)
        if utterance.speech is not None:
            files["audio"] = out / f"{utterance.key}.wav"
            write_audio(files["audio"], gain * utterance.speech, AUDIO_FS)
        if utterance.phones and trusted:
            files["textgrid"] = out / f"{utterance.key}.TextGrid"
            write_phones(files["textgrid"], utterance.phones)
        paths = {name: str(path) for name, path in files.items()}
        yield Take(
            utterance.key, speaker, utterance.text, utterance.speech is None, session, **paths
        )


def sentence(take: Take) -> str:
    """Return a key that is the same for all takes of one sentence."""
    return sentence_key(take.text or "")


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("datadir", type=Path)
    parser.add_argument("--speaker", default="002")
    args = parser.parse_args(argv)
    root = corpus_folder("EMG_UKA")

    recordings: dict[str, list[Utterance]] = defaultdict(list)
    problems, tested = [], set()
    for part, mode in ((p, m) for p in ("train", "test") for m in ("audible", "silent")):
        for name in " ".join(read_table(root / "Subsets" / f"{part}.{mode}").values()).split():
            key = name.removeprefix("emg_")
            if not key.startswith(f"{args.speaker}-"):
                continue
            tested |= {key} if part == "test" else set()
            try:
                recordings[key.split("-")[1]].append(read_utterance(root, key, mode == "silent"))
            except InputError as error:
                problems.append(str(error))
    if not recordings:
        raise InputError(f"{root} has no utterances of speaker {args.speaker}")

    out = args.datadir.absolute() / "files"
    takes = [take for found in recordings.values() for take in write_recording(found, out)]
    takes, unpaired = pair_takes(takes, sentence)
    test = [take for take in takes if take.id in tested]
    test_texts = {sentence(take) for take in test}
    rest = [take for take in takes if sentence(take) not in test_texts]
    valid = split_by_group(rest, lambda take: str(take.text), "sentence", share=0.04)["valid"]
    sets = {"train": [take for take in rest if take not in valid], "valid": valid}
    for take in test:
        sets.setdefault(
            "test_silent" if take.silent else f"test_audible_{take.session}", []
        ).append(take)
    # Every recording has the test sentences, so another's take can supply the phones.
    unaligned = [take for take in test if take.silent and not take.textgrid]
    lent, _ = pair_takes([*unaligned, *(t for t in test if t.textgrid)], sentence)
    sets["test_silent_other_partner"] = [t for t in lent if t.id in {u.id for u in unaligned}]
    phones = read_text(root / "Supplementary" / "phoneList").split()
    write_silent_sets(args.datadir, sets, problems + unpaired, "en", phones)


if __name__ == "__main__":
    sys.exit(main())
