"""Import VCTK, release 0.92 or 0.80, whole or in part, and split it as the literature does."""

import sys
from collections.abc import Sequence
from pathlib import Path

from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.download import download, unpack
from espnet_cisbwe.io.files import find_files, read_text
from espnet_cisbwe.io.kaldi import Utterance
from espnet_cisbwe.recipe.corpus import corpus_folder, write_sets

# The host has changed its software, and either form of the address may be the one that answers.
URLS = (
    "https://datashare.ed.ac.uk/server/api/core/bitstreams/535f4286-e54c-4038-838c-a02285e32cb2/content",
    "https://datashare.ed.ac.uk/bitstream/handle/10283/3443/VCTK-Corpus-0.92.zip",
)
MD5 = "8a6ba2946b36fcbef0212cad601f4bfa"
TEST_SPEAKERS = {"p360", "p361", "p362", "p363", "p364", "p374", "p376", "s5"}
# The literature has no validation set; these come out of its training speakers.
VALID_SPEAKERS = {"p227", "p234", "p255", "p301", "p314", "p330"}
# The literature leaves these two out. Neither has a second microphone, and p315 has no text.
LEFT_OUT = {"p280", "p315"}


def find_audio(root: Path) -> Path | None:
    """Return the folder of either release that holds a folder of audio for each speaker."""
    for release in root, root / "VCTK-Corpus-0.92", root / "VCTK-Corpus":
        for name in "wav48_silence_trimmed", "wav48":
            if (release / name).is_dir():
                return release / name
    return None


def read_utterances(audio: Path) -> list[Utterance]:
    """Return the recordings of the first microphone, with their transcripts where they exist."""
    utterances = []
    for path in find_files(audio, {".flac", ".wav"}):  # 0.80 also has one stray .raw file.
        speaker = path.parent.name
        key = path.stem.removesuffix("_mic1")
        if speaker in LEFT_OUT or key.endswith("_mic2"):
            continue
        transcript = audio.parent / "txt" / speaker / f"{key}.txt"
        text = read_text(transcript) if transcript.exists() else None
        utterances.append(Utterance(key, speaker, str(path), text))
    return utterances


def prepare(root: Path) -> dict[str, list[Utterance]]:
    """Return the utterances of train, valid and test, which share no speakers."""
    audio = find_audio(root)
    if audio is None:
        raise InputError(f"{root} is not VCTK: it has no wav48_silence_trimmed or wav48 folder")
    utterances = read_utterances(audio)

    speakers = {utterance.speaker for utterance in utterances}
    test = speakers & TEST_SPEAKERS
    others = speakers - TEST_SPEAKERS
    # A part of the corpus may have none of the usual validation speakers.
    valid = (others & VALID_SPEAKERS) or set(sorted(others)[-1:])
    sets = {"train": others - valid, "valid": valid, "test": test}
    if not all(sets.values()):
        raise InputError(
            f"{audio} needs a test speaker ({' '.join(sorted(TEST_SPEAKERS))}) and two others"
        )
    return {name: [u for u in utterances if u.speaker in chosen] for name, chosen in sets.items()}


def fetch(urls: Sequence[str], path: Path, md5: str) -> Path:
    """Download the archive from the first of these addresses that supplies it."""
    *earlier, last = urls
    for url in earlier:
        try:
            return download(url, path, md5)
        except InputError as error:
            print(f"warning: {error}. Trying the next address.", file=sys.stderr)
    return download(last, path, md5)


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("datadir", type=Path)
    parser.add_argument("--download", action="store_true", help="fetch release 0.92 (12 GB)")
    parser.add_argument("--url", help="a mirror")
    parser.add_argument("--md5", default=MD5)
    args = parser.parse_args(argv)
    root = corpus_folder("VCTK", downloadable=True, downloading=args.download)
    if args.download and not find_audio(root):
        archive = fetch([args.url] if args.url else URLS, root / "VCTK-Corpus-0.92.zip", args.md5)
        unpack(archive, root / "VCTK-Corpus-0.92")
    write_sets(args.datadir, prepare(root), "en")


if __name__ == "__main__":
    sys.exit(main())
