"""Multilingual LibriSpeech, in FLAC or Opus, with its own split."""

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
SPLITS = {"train": "train", "valid": "dev", "test": "test"}
SUBSETS = {"1h": ["1hr/*"], "9h": ["9hr"], "10h": ["1hr/*", "9hr"]}


def find_corpus(root: Path, language: str) -> Path | None:
    """`root` itself, or the language's folder within it."""
    inside = (f"mls_{language}", f"mls_{language}_opus")
    folders = [root, *(root / n for n in inside), *(root / f"{n}_unpacked" / n for n in inside)]
    return next((f for f in folders if any(f.glob("*/transcripts.txt"))), None)


def read_split(folder: Path, subset: str | None = None) -> list[Utterance]:
    # segments.txt refers to the source MP3s; the audio here is cut already.
    if not folder.is_dir():
        return []
    texts = read_table(folder / "transcripts.txt")
    paths = find_files(folder / "audio", {".flac", ".opus"})
    if subset:
        lists = [
            f for p in SUBSETS[subset] for f in folder.glob(f"limited_supervision/{p}/handles.txt")
        ]
        if not lists:
            raise InputError(f"{folder / 'limited_supervision'} does not list the {subset} subset")
        handles = {handle for path in lists for handle in read_table(path)}
        paths = [path for path in paths if path.stem in handles]
    return [Utterance(p.stem, p.stem.split("_")[0], str(p), texts.get(p.stem)) for p in paths]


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
        name = f"mls_{args.language}" + "_opus" * (args.format == "opus")
        archive = download(f"{args.url}/{name}.tar.gz", root / f"{name}.tar.gz", args.md5)
        unpack(archive, root / f"{name}_unpacked")
    corpus = find_corpus(root, args.language)
    if corpus is None:
        raise InputError(f"{root} holds no MLS {args.language}: found no */transcripts.txt")
    sets = {
        name: read_split(corpus / split, args.subset if name == "train" else None)
        for name, split in SPLITS.items()
    }
    named = corpus.name.removeprefix("mls_").removesuffix("_opus")
    write_sets(args.datadir, sets, LANGUAGES.get(named, LANGUAGES[args.language]))


if __name__ == "__main__":
    sys.exit(main())
