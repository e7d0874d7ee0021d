"""VCTK, release 0.92 or 0.80, whole or in part, split as in the literature."""

import sys
from collections.abc import Sequence
from pathlib import Path

from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.download import download, unpack
from espnet_cisbwe.io.files import find_files, read_text
from espnet_cisbwe.io.kaldi import Utterance
from espnet_cisbwe.recipe.corpus import corpus_folder, write_sets

URL = "https://datashare.ed.ac.uk/bitstream/handle/10283/3443/VCTK-Corpus-0.92.zip"
MD5 = "8a6ba2946b36fcbef0212cad601f4bfa"
TEST_SPEAKERS = {"p360", "p361", "p362", "p363", "p364", "p374", "p376", "s5"}
# The literature has no validation set; these come out of its training speakers.
VALID_SPEAKERS = {"p227", "p234", "p255", "p301", "p314", "p330"}
LEFT_OUT = {"p280", "p315"}


def find_audio(root: Path) -> Path | None:
    releases = (root, root / "VCTK-Corpus-0.92", root / "VCTK-Corpus")
    folders = (r / name for r in releases for name in ("wav48_silence_trimmed", "wav48"))
    return next((folder for folder in folders if folder.is_dir()), None)


def prepare(root: Path) -> dict[str, list[Utterance]]:
    audio = find_audio(root)
    if audio is None:
        raise InputError(f"{root} is not VCTK: it has no wav48_silence_trimmed or wav48 folder")
    utterances = []
    for path in find_files(audio, {".flac", ".wav"}):  # 0.80 also has one stray .raw file.
        speaker, key = path.parent.name, path.stem.removesuffix("_mic1")
        if speaker not in LEFT_OUT and not key.endswith("_mic2"):
            transcript = audio.parent / "txt" / speaker / f"{key}.txt"
            text = read_text(transcript) if transcript.exists() else None
            utterances.append(Utterance(key, speaker, str(path), text))

    speakers = {utterance.speaker for utterance in utterances}
    others = speakers - TEST_SPEAKERS
    valid = others & VALID_SPEAKERS or set(sorted(others)[-1:])
    sets = {"train": others - valid, "valid": valid, "test": speakers & TEST_SPEAKERS}
    if not all(sets.values()):
        raise InputError(
            f"{audio} needs a test speaker ({' '.join(sorted(TEST_SPEAKERS))}) and two others"
        )
    return {name: [u for u in utterances if u.speaker in chosen] for name, chosen in sets.items()}


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("datadir", type=Path)
    parser.add_argument("--download", action="store_true", help="fetch release 0.92 (12 GB)")
    parser.add_argument("--url", default=URL, help="a mirror")
    parser.add_argument("--md5", default=MD5)
    args = parser.parse_args(argv)
    root = corpus_folder("VCTK", downloadable=True, downloading=args.download)
    if args.download and not find_audio(root):
        archive = download(args.url, root / "VCTK-Corpus-0.92.zip", args.md5)
        unpack(archive, root / "VCTK-Corpus-0.92")
    write_sets(args.datadir, prepare(root), "en")


if __name__ == "__main__":
    sys.exit(main())
