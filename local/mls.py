"""Import one language of Multilingual LibriSpeech, in FLAC or Opus, with its own split."""

import sys
from collections.abc import Sequence
from pathlib import Path

from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.download import download, unpack
from espnet_cisbwe.io.files import find_files
from espnet_cisbwe.io.kaldi import Utterance, read_table
from espnet_cisbwe.recipe.corpus import corpus_folder, write_sets

URL = "https://dl.fbaipublicfiles.com/mls"
LANGUAGES = {
    "french": "fr",
    "english": "en",
    "german": "de",
    "dutch": "nl",
    "spanish": "es",
    "italian": "it",
    "portuguese": "pt",
    "polish": "pl",
}
# The folders under limited_supervision that list each of the small training sets.
SUBSETS = {"1h": ["1hr/*"], "9h": ["9hr"], "10h": ["1hr/*", "9hr"]}


def find_corpus(root: Path, language: str) -> Path | None:
    """Return the folder that holds train, dev and test: `root` itself, or one within it."""
    names = [f"mls_{language}", f"mls_{language}_opus"]
    folders = [root]
    folders += [root / name for name in names]
    folders += [root / f"{name}_unpacked" / name for name in names]
    return next((folder for folder in folders if any(folder.glob("*/transcripts.txt"))), None)


def read_subset(folder: Path, subset: str) -> set[str]:
    """Return the ids of the utterances in one of the small training sets."""
    lists: list[Path] = []
    for pattern in SUBSETS[subset]:
        lists += folder.glob(f"limited_supervision/{pattern}/handles.txt")
    if not lists:
        raise InputError(f"{folder / 'limited_supervision'} does not list the {subset} subset")
    return {key for path in lists for key in read_table(path)}


def read_split(folder: Path, subset: str | None = None) -> list[Utterance]:
    """Return the utterances in one of train, dev and test, or none if that folder is absent."""
    if not folder.is_dir():
        return []
    # The folder's segments.txt is of no use: it refers to the MP3s that the audio was cut from.
    texts = read_table(folder / "transcripts.txt")
    paths = find_files(folder / "audio", {".flac", ".opus"})
    if subset:
        chosen = read_subset(folder, subset)
        paths = [path for path in paths if path.stem in chosen]
    utterances = []
    for path in paths:
        speaker = path.stem.split("_")[0]
        utterances.append(Utterance(path.stem, speaker, str(path), texts.get(path.stem)))
    return utterances


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("datadir", type=Path)
    parser.add_argument("--language", choices=LANGUAGES, default="french", type=str.lower)
    parser.add_argument("--subset", choices=SUBSETS, help="train on a limited-supervision set")
    parser.add_argument("--download", action="store_true", help="French is 64 GB, or 16 as Opus")
    parser.add_argument("--format", choices=["flac", "opus"], default="flac", help="to download")
    parser.add_argument("--url", default=URL, help="a mirror's folder")
    parser.add_argument("--md5", help="check the download against this")
    args = parser.parse_args(argv)

    root = corpus_folder("MLS", downloadable=True, downloading=args.download)
    if args.download and not find_corpus(root, args.language):
        name = f"mls_{args.language}_opus" if args.format == "opus" else f"mls_{args.language}"
        archive = download(f"{args.url}/{name}.tar.gz", root / f"{name}.tar.gz", args.md5)
        unpack(archive, root / f"{name}_unpacked")
    corpus = find_corpus(root, args.language)
    if corpus is None:
        raise InputError(f"{root} holds no MLS {args.language}: found no */transcripts.txt")
    sets = {
        "train": read_split(corpus / "train", args.subset),
        "valid": read_split(corpus / "dev"),
        "test": read_split(corpus / "test"),
    }
    # MLS may point straight at one language's folder, whose name then overrules the option.
    folder_language = corpus.name.removeprefix("mls_").removesuffix("_opus")
    language = folder_language if folder_language in LANGUAGES else args.language
    write_sets(args.datadir, sets, LANGUAGES[language])


if __name__ == "__main__":
    sys.exit(main())
