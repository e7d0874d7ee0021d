"""Import one speaker of the EMG-UKA corpus, with the corpus's own test sentences.

A clip's id, such as 002-001-0122, gives its speaker, its session and its number.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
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
from espnet_cisbwe.io.files import atomic_path, read_text, write_text
from espnet_cisbwe.io.kaldi import read_table
from espnet_cisbwe.recipe.corpus import (
    LEXICON_FILE,
    WORD_LIST_FILE,
    corpus_folder,
    split_by_group,
    warn,
    write_silent_sets,
)
from espnet_cisbwe.ssi.takes import Take, pair_takes
from espnet_cisbwe.ssi.words.lexicon import Lexicon, words_of
from espnet_cisbwe.wording import sentence_key

# An EMG file interleaves six channels of EMG and one of markers.
CHANNELS = 7
AUDIO_FS = 16000
ALIGNMENT_FRAMES_PER_SECOND = 100
# The corpus's offsets begin 0.2 s after the marker that starts a recording, and a quick speaker
# has begun by then. So we start this much earlier, which leaves out the thump of the marker.
LEAD_SECONDS = 0.15
EMG_FS = 600
# Each session's speech is scaled to this level, which leaves room for its peaks.
SPEECH_RMS = 0.05
# A sound alignment hardly ever gives a phone twice running. In sessions 002-001 and 002-003,
# 16% of the phones are doubled, and the labels fall ever further behind the speech.
MOST_DOUBLED = 0.05
# The corpus is so small that little can be spared for validation.
VALID_SHARE = 0.04


@dataclass
class Clip:
    """One sentence as the corpus stores it. A silent clip has neither `speech` nor `phones`.

    Attributes:
        emg: (samples, 6), at `EMG_FS`.
        speech: (samples,), at `AUDIO_FS`.
    """

    id: str
    text: str
    emg: np.ndarray
    speech: np.ndarray | None = None
    phones: list[Interval] = field(default_factory=list)


def read_subset(root: Path, name: str, speaker: str) -> list[str]:
    """Return the ids of a speaker's clips in one of the corpus's lists, such as test.silent."""
    sessions = read_table(root / "Subsets" / name).values()
    keys = [entry.removeprefix("emg_") for entries in sessions for entry in entries.split()]
    return [key for key in keys if key.startswith(f"{speaker}-")]


def find_file(folder: Path, prefix: str, key: str) -> Path | None:
    """Return a clip's file in one of the corpus's folders, whatever its suffix."""
    speaker, session, number = key.split("-")
    matches = (folder / speaker / session).glob(f"{prefix}_{speaker}_{session}_{number}.*")
    return next(matches, None)


def require_file(folder: Path, prefix: str, key: str) -> Path:
    """Do what `find_file` does, but refuse a clip that has no such file."""
    path = find_file(folder, prefix, key)
    if path is None:
        raise InputError(f"{key}: it has no file in {folder}")
    return path


def read_alignment(path: Path, delay: float) -> list[Interval]:
    """Read lines that each hold a phone's first frame, its last frame and its label.

    The frames count from the corpus's offset, which lies `delay` seconds into our clip.
    """
    intervals = []
    for line in read_text(path).splitlines():
        if line.strip():
            first, last, phone = line.split()
            start = delay + int(first) / ALIGNMENT_FRAMES_PER_SECOND
            end = delay + (int(last) + 1) / ALIGNMENT_FRAMES_PER_SECOND
            intervals.append((start, end, phone))
    return intervals


def read_clip(root: Path, key: str, silent: bool) -> Clip:
    """Read a clip, and cut its EMG and its audio to the span that the two share."""
    audio_span, emg_span = np.loadtxt(require_file(root / "offset", "offset", key), int)
    lead = min(LEAD_SECONDS, emg_span[0] / EMG_FS)
    if not silent:
        lead = min(lead, audio_span[0] / AUDIO_FS)
    audio_span[0] -= round(lead * AUDIO_FS)
    emg_span[0] -= round(lead * EMG_FS)
    samples = np.fromfile(require_file(root / "emg", "e07", key), "<i2")
    if len(samples) % CHANNELS:
        raise InputError(f"{key}: its EMG file is truncated")
    emg = samples.reshape(-1, CHANNELS)[slice(*emg_span), :-1]
    text = read_text(require_file(root / "Transcripts", "transcript", key)).strip()
    if silent:
        return Clip(key, text, emg)

    audio = open_audio(require_file(root / "audio", "a", key))
    speech = np.concatenate(list(audio.blocks()))[:, 0]  # The other channel holds markers.
    speech = resample(speech, audio.fs, AUDIO_FS)[slice(*audio_span)]
    alignment = find_file(root / "Alignments", "phones", key)
    return Clip(key, text, emg, speech, read_alignment(alignment, lead) if alignment else [])


def read_sessions(root: Path, speaker: str) -> tuple[list[list[Clip]], list[str]]:
    """Return the clips of each session, and a line about each clip that cannot be read."""
    sessions = defaultdict(list)
    problems = []
    for subset in "train.audible", "train.silent", "test.audible", "test.silent":
        for key in read_subset(root, subset, speaker):
            session = key.split("-")[1]
            try:
                sessions[session].append(read_clip(root, key, subset.endswith("silent")))
            except InputError as error:
                problems.append(str(error))
    if not sessions:
        raise InputError(f"{root} has no utterances of speaker {speaker}")
    return list(sessions.values()), problems


def doubled_share(clips: Sequence[Clip]) -> float:
    """Return the share of aligned phones that repeat the phone before them."""
    doubled = []
    for clip in clips:
        labels = [label for _, _, label in clip.phones]
        doubled += [first == second for first, second in pairwise(labels)]
    return sum(doubled) / len(doubled) if doubled else 0


def write_session(clips: Sequence[Clip], folder: Path) -> Iterator[Take]:
    """Save one session's clips in the formats that stage 2 reads, and yield their takes."""
    speaker, session, _ = clips[0].id.split("-")
    # Sessions differ in level by over 20 dB, which no model could tell from their EMG.
    levels = [clip.speech.std() for clip in clips if clip.speech is not None]
    gain = SPEECH_RMS / np.median(levels) if levels else 1
    doubled = doubled_share(clips)
    alignments_are_sound = doubled <= MOST_DOUBLED
    if not alignments_are_sound:
        reason = f"{doubled:.0%} of its phones are doubled"
        warn(f"left out the alignments of {speaker}-{session}: {reason}")

    for clip in clips:
        files = {"emg": folder / f"{clip.id}.npy"}
        with atomic_path(files["emg"]) as partial:
            np.save(partial, clip.emg)
        if clip.speech is not None:
            files["audio"] = folder / f"{clip.id}.wav"
            write_audio(files["audio"], gain * clip.speech, AUDIO_FS)
        if clip.phones and alignments_are_sound:
            files["textgrid"] = folder / f"{clip.id}.TextGrid"
            write_phones(files["textgrid"], clip.phones)
        paths = {name: str(path) for name, path in files.items()}
        yield Take(clip.id, speaker, clip.text, clip.speech is None, session, **paths)


def read_dictionary(path: Path) -> Lexicon:
    """Read a dictionary of the Janus toolkit, with lines such as `{AND(2)} { { AE WB} { N WB}}`."""
    entries = defaultdict(list)
    for line in read_text(path).splitlines():
        # WB marks the phones at a word's boundaries.
        fields = re.sub(r"[{}]|\(\d+\)|\bWB\b", " ", line).split()
        # The entry for silence is `$`, which holds no word.
        if fields and words_of(fields[0]):
            entries[words_of(fields[0])[0]].append(tuple(fields[1:]))
    return Lexicon(entries)


def write_word_files(root: Path, datadir: Path) -> None:
    """Write the corpus's pronunciations, and the words that its recognisers may choose from."""
    tested = read_dictionary(root / "Supplementary" / "dictionary.test")
    lexicon = read_dictionary(root / "Supplementary" / "dictionary.full").updated(tested)
    write_text(datadir / LEXICON_FILE, lexicon.as_text())
    write_text(datadir / WORD_LIST_FILE, "".join(f"{word}\n" for word in sorted(tested.entries)))


def sentence(take: Take) -> str:
    """Return a key that is the same for all takes of one sentence."""
    return sentence_key(take.text or "")


def with_other_partners(test: Sequence[Take]) -> list[Take]:
    """Pair again the silent test takes whose partners have no phones.

    Every session has the same test sentences, so a take from another one can supply them.
    """
    unaligned = [take for take in test if take.silent and not take.textgrid]
    aligned = [take for take in test if take.textgrid]
    paired, _ = pair_takes(unaligned + aligned, sentence)
    unaligned_ids = {take.id for take in unaligned}
    return [take for take in paired if take.id in unaligned_ids]


def split(takes: Sequence[Take], test_ids: Collection[str]) -> dict[str, list[Take]]:
    """Divide takes so that no take of a test sentence is trained on."""
    test = [take for take in takes if take.id in test_ids]
    test_sentences = {sentence(take) for take in test}
    rest = [take for take in takes if sentence(take) not in test_sentences]
    valid = split_by_group(rest, lambda take: str(take.text), "sentence", VALID_SHARE)["valid"]
    sets = {"train": [take for take in rest if take not in valid], "valid": valid}
    for take in test:
        name = "test_silent" if take.silent else f"test_audible_{take.session}"
        sets.setdefault(name, []).append(take)
    sets["test_silent_other_partner"] = with_other_partners(test)
    return sets


@command
def main(argv: Sequence[str]) -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("datadir", type=Path)
    parser.add_argument("--speaker", default="002")
    args = parser.parse_args(argv)
    root = corpus_folder("EMG_UKA")

    sessions, unreadable = read_sessions(root, args.speaker)
    takes: list[Take] = []
    for clips in sessions:
        takes += write_session(clips, args.datadir.absolute() / "files")
    takes, unpaired = pair_takes(takes, sentence)

    test_ids = set(read_subset(root, "test.audible", args.speaker))
    test_ids.update(read_subset(root, "test.silent", args.speaker))
    phones = read_text(root / "Supplementary" / "phoneList").split()
    write_silent_sets(args.datadir, split(takes, test_ids), unreadable + unpaired, "en", phones)
    write_word_files(root, args.datadir)


if __name__ == "__main__":
    sys.exit(main())
