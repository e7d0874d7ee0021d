"""Import any folder of recordings.

Each subfolder is a speaker, and x.txt beside x.wav is its transcript. Folders named train, dev
and test give the split; without them it is drawn by speaker.
"""

import dataclasses
import math
import re
import sys
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from espnet_cisbwe.command_line import Parser, command
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import AUDIO_SUFFIXES, open_audio
from espnet_cisbwe.io.files import count_other_files, find_files, read_text
from espnet_cisbwe.io.kaldi import Utterance
from espnet_cisbwe.recipe.copies import Surveyed, group_copies, survey_audio
from espnet_cisbwe.recipe.corpus import (
    SET_WORDS,
    SETS,
    as_id,
    as_label,
    corpus_folder,
    split_by_group,
    unify,
    warn,
    warn_left_out,
    write_sets,
)
from espnet_cisbwe.wording import counted, without_case_or_accents

# Training draws one crop from each utterance, so a long recording is cut to count as many.
LONGEST_SECONDS = 30
PIECE_SECONDS = 10
# In Kaldi's segments, this end time means the end of the recording.
TO_THE_END = -1
# The speaker of every recording that is in no speaker's folder.
UNKNOWN_SPEAKER = "unknown"
# A set's word in a folder's name, as in "Test", "train-clean-100" and "clean_testset_wav".
SET_WORD = re.compile(rf"(?<![^\W\d_])({'|'.join(SET_WORDS)})(?:set)?(?![^\W\d_])")


def set_named_by(folder_name: str) -> str | None:
    """Return the set that a folder's name stands for, if it stands for exactly one."""
    names = {SET_WORDS[word] for word in SET_WORD.findall(folder_name.lower())}
    return names.pop() if len(names) == 1 else None


def find_set_folders(root: Path, paths: Sequence[Path]) -> dict[Path, str]:
    """Return the folders below `root` that give the user's own split, each with its set."""
    set_folders = {}
    for parent in {path.parent for path in paths}:
        folder = root
        for part in parent.relative_to(root).parts:
            folder = folder / part
            name = set_named_by(part)
            if name:
                set_folders[folder] = name
                break
    # Alone, a speaker called Dev or Val is no split, and nor is one speaker's "mic test" folder.
    at_top = {name for folder, name in set_folders.items() if folder.parent == root}
    is_split = len(set(set_folders.values())) > 1 or bool(at_top & {"train", "test"})
    return set_folders if is_split else {}


def set_folder_of(path: Path, set_folders: dict[Path, str]) -> Path | None:
    """Return the one of `set_folders` that holds a recording, if any does."""
    return next((folder for folder in path.parents if folder in set_folders), None)


def speaker_of(path: Path, root: Path, set_folder: Path | None) -> str:
    """Name a recording's speaker after its first folder below the set's, or else below `root`.

    So both train/ana/1.wav and ana/train/1.wav are Ana's.
    """
    if set_folder is None:
        folders = path.parent.relative_to(root).parts
    else:
        below = path.parent.relative_to(set_folder).parts
        folders = below or set_folder.parent.relative_to(root).parts
    return as_label(folders[0]) if folders else UNKNOWN_SPEAKER


def length_in_seconds(path: Path) -> float:
    """Return the length of a recording, or 0 if it cannot be read."""
    try:
        audio = open_audio(path)
        return audio.samples / audio.fs
    except InputError:
        return 0  # Stage 3 names the files that cannot be read.


def pieces(whole: Utterance, seconds: float) -> list[Utterance]:
    """Cut a long recording into equal pieces, which have no transcript. Keep a short one whole."""
    if seconds <= LONGEST_SECONDS:
        return [dataclasses.replace(whole, segment=(whole.id, 0, TO_THE_END))]
    count = math.ceil(seconds / PIECE_SECONDS)
    edges = [round(seconds * i / count, 2) for i in range(count)] + [TO_THE_END]
    return [
        Utterance(f"{whole.id}-{i:05}", whole.speaker, whole.audio, None, (whole.id, start, end))
        for i, (start, end) in enumerate(pairwise(edges))
    ]


def without_suffix(path: Path | str) -> str:
    """Return what a recording and its transcript have in common, however accents are stored."""
    return unicodedata.normalize("NFC", str(Path(path).with_suffix("")))


def read_folder(root: Path, surveyed: Sequence[Surveyed] = ()) -> list[Utterance]:
    """Return the utterances of every recording below `root`, copies included.

    The files that have been `surveyed` are not opened again to learn their lengths.
    """
    paths = find_files(root, AUDIO_SUFFIXES)
    if not paths:
        raise InputError(f"{root} holds no recordings")
    known_seconds = {file.path: file.seconds for file in surveyed}
    set_folders = find_set_folders(root, paths)
    transcripts = {without_suffix(path): path for path in find_files(root, {".txt"})}
    utterances = []
    for path in paths:
        key = as_id(path.relative_to(root).as_posix())
        speaker = speaker_of(path, root, set_folder_of(path, set_folders))
        transcript = path.with_suffix(".txt")
        if not transcript.is_file():
            transcript = transcripts.get(without_suffix(path), transcript)
        text = read_text(transcript) if transcript.is_file() else None
        seconds = known_seconds.get(path) or length_in_seconds(path)
        utterances += pieces(Utterance(key, speaker, str(path), text), seconds)
    return utterances


def given_sets(root: Path, utterances: Sequence[Utterance]) -> dict[str, list[Utterance]]:
    """Sort utterances by the user's own folders. Those in no set's folder go to training."""
    set_folders = find_set_folders(root, [Path(utterance.audio) for utterance in utterances])
    sets: dict[str, list[Utterance]] = {name: [] for name in SETS}
    for utterance in utterances:
        folder = set_folder_of(Path(utterance.audio), set_folders)
        sets[set_folders[folder] if folder else "train"].append(utterance)
    for name in SETS:
        folders = sorted(f.relative_to(root) for f in set_folders if set_folders[f] == name)
        if folders:
            more = f" and {counted(len(folders) - 1, 'more folder')}" if len(folders) > 1 else ""
            print(f"the {name} set is taken from {folders[0]}{more}")
    return sets


def without_copies(
    sets: dict[str, list[Utterance]], surveyed: Sequence[Surveyed]
) -> dict[str, list[Utterance]]:
    """Keep one copy of each recording: the best of those in test, or else valid, or else train."""
    set_of_path = {Path(u.audio): name for name, utterances in sets.items() for u in utterances}
    left_out: set[str] = set()
    for group in group_copies(surveyed):
        kept = max(group, key=lambda path: SETS.index(set_of_path[path]))
        copies = [path for path in group if path != kept]
        warn_left_out(f"{path} is the same recording as {kept}" for path in copies)
        left_out.update(map(str, copies))
    return {name: [u for u in found if u.audio not in left_out] for name, found in sets.items()}


def split(utterances: Sequence[Utterance], names: Sequence[str]) -> dict[str, list[Utterance]]:
    """Divide utterances among the named sets: by speaker, or else by recording, or by piece."""
    speakers = unify((u.speaker for u in utterances), without_case_or_accents)
    speaker_count = len(set(speakers.values()))
    if speaker_count >= len(names):
        if UNKNOWN_SPEAKER in speakers:
            warn("the recordings that are in no speaker's folder count as one speaker")
        return split_by_group(utterances, lambda u: speakers[u.speaker], "speaker", sets=names)

    # x.wav and x.mp3 stay together even if one was trimmed, and so is no longer a copy.
    recordings = unify(map(recording_id, utterances), without_suffix)
    recording_count = len(set(recordings.values()))
    if recording_count >= len(names):
        has_folders = set(speakers) != {UNKNOWN_SPEAKER}
        found = f"only {counted(speaker_count, 'speaker')}" if has_folders else "no speaker folders"
        warn(f"found {found}, so the split is by recording, and the sets may share speakers")
        return split_by_group(
            utterances, lambda u: recordings[recording_id(u)], "recording", sets=names
        )

    sets = split_by_group(utterances, lambda u: u.id, "utterance", sets=names)
    warn(f"found only {counted(recording_count, 'recording')}, so the sets share recordings")
    return sets


def recording_id(utterance: Utterance) -> str:
    """Return the id of the recording that an utterance was cut from."""
    return utterance.segment[0] if utterance.segment else utterance.id


def warn_of_shared_speakers(sets: dict[str, list[Utterance]]) -> None:
    """Say so if the user's own split tests on speakers that it trains on."""
    shared = {u.speaker for u in sets["train"]} & {u.speaker for u in sets["test"]}
    shared.discard(UNKNOWN_SPEAKER)
    if shared:
        warn(f"train and test share {counted(len(shared), 'speaker')}, such as {min(shared)}")


def report_other_files(root: Path) -> None:
    """Count, by suffix, the files that are neither recordings nor transcripts."""
    counts = count_other_files(root, {*AUDIO_SUFFIXES, ".txt"})
    if counts:
        listed = ", ".join(
            f"{n} {suffix or 'with no suffix'}" for suffix, n in counts.most_common()
        )
        warn(f"passed over {counted(counts.total(), 'file')} of other kinds: {listed}")


def prepare(root: Path) -> dict[str, list[Utterance]]:
    """Return the utterances of each set. Sets that the user has not given are drawn from train."""
    report_other_files(root)
    surveyed = survey_audio(find_files(root, AUDIO_SUFFIXES))
    sets = without_copies(given_sets(root, read_folder(root, surveyed)), surveyed)
    warn_of_shared_speakers(sets)
    missing = [name for name in ("valid", "test") if not sets[name]]
    if missing and sets["train"]:
        sets |= split(sets["train"], ["train", *missing])
    return sets


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("datadir", type=Path)
    args = parser.parse_args(argv)
    write_sets(args.datadir, prepare(corpus_folder("OWN_AUDIO")), language=None)


if __name__ == "__main__":
    sys.exit(main())
