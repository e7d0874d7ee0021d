"""One speaker of the EMG-UKA corpus, with its own test sentences."""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from espnet_cisbwe.bin.reporting import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.alignments import write_phones
from espnet_cisbwe.io.audio import open_audio
from espnet_cisbwe.io.audio_output import write_audio
from espnet_cisbwe.io.files import atomic_path, read_text
from espnet_cisbwe.io.kaldi import read_table
from espnet_cisbwe.recipe.corpus import corpus_folder, split_by_group, write_silent_sets
from espnet_cisbwe.ssi.takes import Take, pair_takes

CHANNELS = 7  # The last is a marker.
AUDIO_FS = 16000


def convert(root: Path, key: str, silent: bool, out: Path) -> Take:
    """Cut one utterance to its offsets, and save it in the formats that stage 2 reads."""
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
    files = {"emg": out / f"{key}.npy"}
    with atomic_path(files["emg"]) as partial:
        np.save(partial, samples.reshape(-1, CHANNELS)[slice(*emg_span), :-1])
    if not silent:
        audio = open_audio(required("audio", "a"))
        speech = np.concatenate(list(audio.blocks()))[:, 0]  # The other channel is a marker.
        files["audio"] = out / f"{key}.flac"
        write_audio(files["audio"], speech[slice(*audio_span * audio.fs // AUDIO_FS)], audio.fs)
        if alignment := source("Alignments", "phones"):
            rows = [line.split() for line in read_text(alignment).splitlines() if line.strip()]
            files["textgrid"] = out / f"{key}.TextGrid"
            write_phones(
                files["textgrid"], [(int(a) / 100, (int(b) + 1) / 100, p) for a, b, p in rows]
            )
    text = read_text(required("Transcripts", "transcript")).strip()
    return Take(key, speaker, text, silent, session, **{k: str(v) for k, v in files.items()})


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("datadir", type=Path)
    parser.add_argument("--speaker", default="002")
    args = parser.parse_args(argv)
    root = corpus_folder("EMG_UKA")

    takes, problems, tested = [], [], set()
    for part, mode in ((p, m) for p in ("train", "test") for m in ("audible", "silent")):
        for name in " ".join(read_table(root / "Subsets" / f"{part}.{mode}").values()).split():
            key = name.removeprefix("emg_")
            if not key.startswith(f"{args.speaker}-"):
                continue
            tested |= {key} if part == "test" else set()
            try:
                takes.append(
                    convert(root, key, mode == "silent", args.datadir.absolute() / "files")
                )
            except InputError as error:
                problems.append(str(error))
    if not takes:
        raise InputError(f"{root} has no utterances of speaker {args.speaker}")

    takes, unpaired = pair_takes(takes, lambda take: take.text)
    test = [take for take in takes if take.id in tested]
    test_texts = {take.text for take in test}
    rest = [take for take in takes if take.text not in test_texts]
    valid = split_by_group(rest, lambda take: str(take.text), "sentences", share=0.04)["valid"]
    sets = {"train": [take for take in rest if take not in valid], "valid": valid}
    for take in test:
        sets.setdefault(
            "test_silent" if take.silent else f"test_audible_{take.session}", []
        ).append(take)
    phones = read_text(root / "Supplementary" / "phoneList").split()
    write_silent_sets(args.datadir, sets, problems + unpaired, "en", phones)


if __name__ == "__main__":
    sys.exit(main())
