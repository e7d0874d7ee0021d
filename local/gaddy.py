"""Gaddy and Klein's corpus, split by the lists in his code repository."""

import sys
from collections.abc import Sequence
from pathlib import Path

from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import read_json
from espnet_cisbwe.recipe.corpus import corpus_folder, write_silent_sets
from espnet_cisbwe.ssi.takes import Take, pair_takes

FOLDERS = {"silent_parallel_data": True, "voiced_parallel_data": False, "nonparallel_data": False}
PHONES = (
    "AA AE AH AO AW AX AXR AY B CH D DH DX EH EL EM EN ER EY F G HH HV IH IY JH K L M N NX NG "
    "OW OY P R S SH T TH UH UW V W Y Z ZH"
)


def read_corpus(root: Path) -> dict[Take, tuple[str, int]]:
    """Each take, with the book and the index of its sentence."""
    takes = {}
    for folder, silent in FOLDERS.items():
        for path in sorted((root / "emg_data" / folder).glob("*/[0-9]*_info.json")):
            info, session, clip = read_json(path), path.parent.name, path.name.split("_")[0]
            # Index -1 marks the filler between sentences.
            if info["sentence_index"] < 0 or not any(c.isalpha() for c in info["text"]):
                continue
            cleaned = path.with_name(f"{clip}_audio_clean.flac")
            grid = root / "text_alignments" / session / f"{session}_{clip}_audio.TextGrid"
            take = Take(
                f"{folder.split('_')[0]}-{session}-{int(clip):04}",
                "gaddy",
                info["text"],
                silent,
                session.removesuffix("_silent"),
                audio=str(cleaned if cleaned.exists() else path.with_name(f"{clip}_audio.flac")),
                textgrid=str(grid) if grid.exists() else "",
                emg=str(path.with_name(f"{clip}_emg.npy")),
            )
            takes[take] = info["book"], info["sentence_index"]
    if not takes:
        raise InputError(f"{root} holds no clips: GADDY is the folder above emg_data")
    return takes


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("datadir", type=Path)
    parser.add_argument("--split", default="testset_largedev.json", help="a list in GADDY")
    args = parser.parse_args(argv)
    root = corpus_folder("GADDY")
    if not (root / args.split).exists():
        raise InputError(f"copy {args.split} from github.com/dgaddy/silent_speech into {root}")
    held_out = {tuple(key): n for n, keys in read_json(root / args.split).items() for key in keys}

    corpus = read_corpus(root)
    sentences = {take.id: key for take, key in corpus.items()}
    takes, problems = pair_takes(list(corpus), lambda take: sentences[take.id])
    sets = {"train": [take for take in takes if sentences[take.id] not in held_out]}
    for name, his_name in ("valid", "dev"), ("test_silent", "test"):
        sets[name] = [t for t in takes if t.silent and held_out.get(sentences[t.id]) == his_name]
    write_silent_sets(args.datadir, sets, problems, "en", PHONES.split())


if __name__ == "__main__":
    sys.exit(main())
