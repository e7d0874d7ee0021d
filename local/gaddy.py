"""Import Gaddy and Klein's EMG corpus, split by the lists in Gaddy's code repository."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.download import unpack
from espnet_cisbwe.io.files import file_digest, find_files, read_json
from espnet_cisbwe.recipe.corpus import corpus_folder, warn, write_silent_sets
from espnet_cisbwe.ssi.takes import Take, pair_takes

FOLDER_IS_SILENT = {
    "silent_parallel_data": True,
    "voiced_parallel_data": False,
    "nonparallel_data": False,
}
PHONES = (
    "AA AE AH AO AW AX AXR AY B CH D DH DX EH EL EM EN ER EY F G HH HV IH IY JH K L M N NX NG "
    "OW OY P R S SH T TH UH UW V W Y Z ZH"
)
ARCHIVE_SUFFIXES = {".gz", ".tgz", ".tar", ".zip"}

# The corpus names a sentence by its book and its index in that book.
Sentence = tuple[str, int]


def find_textgrids(place: Path, datadir: Path) -> list[Path]:
    """List the TextGrids in a folder or an archive or, failing that, in the archives inside it.

    An archive is unpacked into `datadir`, because the corpus's own folder may be read-only.
    """
    if place.is_file():
        # Named by content, so that a new archive is unpacked and an unchanged one is not.
        place = unpack(place, datadir / "alignments" / file_digest(place)[:8])
    textgrids = find_files(place, {".textgrid"})
    if not textgrids:
        for archive in find_files(place, ARCHIVE_SUFFIXES):
            textgrids += find_textgrids(archive, datadir)
    return textgrids


def find_alignments(root: Path, datadir: Path) -> dict[str, Path]:
    """Return the TextGrids by their names, such as 5-4_12_audio.

    They may be unpacked, in text_alignments.tar.gz, or in a copy of the repository that holds it.
    """
    places = [*sorted(root.glob("*alignments*")), *sorted(root.glob("emg_data/*alignments*"))]
    places = [place for place in places if place.is_dir() or place.suffix in ARCHIVE_SUFFIXES]
    if not places:
        warn(f"{root} has no text_alignments, so stage 4 will align the text by itself")
        return {}
    for place in sorted(places, key=Path.is_file):
        textgrids = find_textgrids(place, datadir)
        if textgrids:
            return {path.stem: path for path in textgrids}
    raise InputError(f"{places[0]} holds no TextGrids; fetch the alignments again, or remove it")


def read_clip(info_path: Path, text: str, silent: bool, alignments: Mapping[str, Path]) -> Take:
    """Make a take of the files that lie beside one clip's info.json."""
    session = info_path.parent
    kind = session.parent.name.split("_")[0]
    clip = info_path.name.split("_")[0]
    audio = session / f"{clip}_audio_clean.flac"
    if not audio.exists():
        audio = session / f"{clip}_audio.flac"
    return Take(
        id=f"{kind}-{session.name}-{int(clip):04}",
        speaker="gaddy",
        text=text,
        silent=silent,
        session=session.name.removesuffix("_silent"),
        audio=str(audio),
        textgrid=str(alignments.get(f"{session.name}_{clip}_audio", "")),
        emg=str(session / f"{clip}_emg.npy"),
    )


def read_corpus(root: Path, alignments: Mapping[str, Path]) -> dict[Take, Sentence]:
    """Return every take of the corpus, with its sentence."""
    takes = {}
    for folder, silent in FOLDER_IS_SILENT.items():
        for path in sorted((root / "emg_data" / folder).glob("*/[0-9]*_info.json")):
            info = read_json(path)
            is_filler = info["sentence_index"] < 0  # It was recorded between two sentences.
            has_words = any(character.isalpha() for character in info["text"])
            if has_words and not is_filler:
                take = read_clip(path, info["text"], silent, alignments)
                takes[take] = (info["book"], info["sentence_index"])
    if not takes:
        raise InputError(f"{root} holds no clips: GADDY is the folder above emg_data")
    if alignments and not any(take.textgrid for take in takes):
        example = min(alignments.values())
        raise InputError(f"no alignment is named after a clip of the corpus; one is {example}")
    return takes


def read_held_out(path: Path) -> dict[Sentence, str]:
    """Read one of Gaddy's lists, and return "dev" or "test" for each sentence in it."""
    if not path.exists():
        raise InputError(
            f"copy {path.name} from github.com/dgaddy/silent_speech into {path.parent}"
        )
    lists = read_json(path)
    return {(book, index): name for name in lists for book, index in lists[name]}


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("datadir", type=Path)
    parser.add_argument("--split", default="testset_largedev.json", help="a list in GADDY")
    args = parser.parse_args(argv)
    root = corpus_folder("GADDY")
    held_out = read_held_out(root / args.split)
    corpus = read_corpus(root, find_alignments(root, args.datadir.absolute()))
    sentences = {take.id: sentence for take, sentence in corpus.items()}
    takes, problems = pair_takes(list(corpus), lambda take: sentences[take.id])

    # The voiced takes of a held-out sentence are in no set.
    sets: dict[str, list[Take]] = {"train": [], "valid": [], "test_silent": []}
    for take in takes:
        listed_in = held_out.get(sentences[take.id])
        if listed_in is None:
            sets["train"].append(take)
        elif take.silent and listed_in == "dev":
            sets["valid"].append(take)
        elif take.silent and listed_in == "test":
            sets["test_silent"].append(take)
    write_silent_sets(args.datadir, sets, problems, "en", PHONES.split())


if __name__ == "__main__":
    sys.exit(main())
