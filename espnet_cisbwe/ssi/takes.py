"""Data directories of silent speech, which have Kaldi's tables and a few more."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.kaldi import Utterance, read_data_dir, read_table, write_data_dir, write_table
from espnet_cisbwe.wording import plain_text

# The optional tables, by the field of `Take` that each one holds.
_TABLES = {
    "emg": "emg.scp",
    "video": "video.scp",
    "textgrid": "textgrid.scp",
    "session": "utt2session",
}


@dataclass(frozen=True)
class Take:
    """One sentence, spoken aloud or mouthed silently, with the paths of its recordings.

    A path is empty if there is no such file. A silent take has no sound of its own, so its
    `audio` and `textgrid` are those of its partner, a voiced take of the same sentence.
    """

    id: str
    speaker: str
    text: str | None
    silent: bool = False
    session: str = ""
    audio: str = ""
    textgrid: str = ""
    emg: str = ""
    video: str = ""


def _partner_keys(take: Take, sentence: Hashable) -> list[tuple]:
    """List what a take may have in common with a partner, from the best match to the worst."""
    # Accents may be all that tells two words apart, so a take that is spelt alike comes first.
    spelling = plain_text(take.text or "")
    any_spelling = None
    return [
        (sentence, spelling, take.speaker, take.session),
        (sentence, spelling, take.speaker),
        (sentence, any_spelling, take.speaker, take.session),
        (sentence, any_spelling, take.speaker),
        (sentence, spelling),
        (sentence, any_spelling),
    ]


def pair_takes(
    takes: Sequence[Take], sentence: Callable[[Take], Hashable]
) -> tuple[list[Take], list[str]]:
    """Give each silent take the audio and the phones of a voiced take of the same sentence.

    The partner comes from the same session if possible, or else from the same speaker, or else
    from anyone.

    Args:
        takes: Voiced and silent takes.
        sentence: Gives a key that is the same for all takes of one sentence.

    Returns:
        The takes that have audio, and for each that has none a line that begins with its id.
    """
    voiced: dict[tuple, Take] = {}
    for take in sorted(takes, key=lambda take: take.id):
        if take.audio and not take.silent and sentence(take):
            for key in _partner_keys(take, sentence(take)):
                voiced.setdefault(key, take)

    paired = []
    problems = []
    for take in takes:
        if take.silent:
            keys = _partner_keys(take, sentence(take))
            partner = next((voiced[key] for key in keys if key in voiced), None)
            if partner:
                paired.append(replace(take, audio=partner.audio, textgrid=partner.textgrid))
            else:
                problems.append(f"{take.id} is silent, and no voiced take has its text")
        elif take.audio:
            paired.append(take)
        else:
            problems.append(f"{take.id} has no audio")
    return paired, problems


def write_takes(folder: Path, takes: Iterable[Take]) -> None:
    """Write takes as a data directory, replacing any tables that are there."""
    takes = list(takes)
    # A folder counts as whole if it has wav.scp, which `write_data_dir` writes last.
    (folder / "wav.scp").unlink(missing_ok=True)
    for field, name in _TABLES.items():
        values = {take.id: getattr(take, field) for take in takes}
        write_table(folder / name, {key: value for key, value in values.items() if value})
    modes = {take.id: "silent" if take.silent else "voiced" for take in takes}
    write_table(folder / "utt2mode", modes)
    utterances = [Utterance(take.id, take.speaker, take.audio, take.text) for take in takes]
    write_data_dir(folder, utterances)


def read_takes(folder: Path) -> list[Take]:
    """Read a data directory's takes, sorted by id. It needs `wav.scp` and `utt2mode`."""
    utterances = read_data_dir(folder)
    modes = read_table(folder / "utt2mode")
    tables = {}
    for field, name in _TABLES.items():
        if (folder / name).exists():
            tables[field] = read_table(folder / name)

    takes = []
    for utterance in utterances:
        key = utterance.id
        mode = modes.get(key, "").lower()
        if mode not in ("silent", "voiced"):
            raise InputError(f"{folder / 'utt2mode'} must say `silent` or `voiced` for {key}")
        fields = {field: table.get(key, "") for field, table in tables.items()}
        fields["audio"] = utterance.audio
        takes.append(Take(key, utterance.speaker, utterance.text, mode == "silent", **fields))
    return takes
