"""Silent speech data directories: Kaldi's tables, with a few more."""

import dataclasses
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.kaldi import Utterance, read_data_dir, read_table, write_data_dir, write_table

_TABLES = {
    "emg": "emg.scp",
    "video": "video.scp",
    "textgrid": "textgrid.scp",
    "session": "utt2session",
}


@dataclass(frozen=True)
class Take:
    """One recording. A silent take's `audio` and `textgrid` are its voiced partner's."""

    id: str
    speaker: str
    text: str | None
    silent: bool = False
    session: str = ""
    audio: str = ""
    textgrid: str = ""
    emg: str = ""
    video: str = ""


def pair_takes(
    takes: Sequence[Take], sentence: Callable[[Take], Hashable]
) -> tuple[list[Take], list[str]]:
    """Give each silent take the targets of a voiced take of the same sentence: from the
    same session if there is one, else the same speaker, else anyone.

    Returns:
        The takes that have targets, and a line about each that has none.
    """

    def keys(take: Take) -> list[tuple]:
        return [(sentence(take), take.speaker, take.session)[:size] for size in (3, 2, 1)]

    voiced: dict[tuple, Take] = {}
    for take in sorted(takes, key=lambda take: take.id):
        if take.audio and not take.silent and sentence(take):
            for key in keys(take):
                voiced.setdefault(key, take)
    paired, problems = [], []
    for take in takes:
        partner = (
            next((voiced[k] for k in keys(take) if k in voiced), None) if take.silent else take
        )
        if partner and partner.audio:
            paired.append(dataclasses.replace(take, audio=partner.audio, textgrid=partner.textgrid))
        else:
            reason = "is silent, and no voiced take has its text" if take.silent else "has no audio"
            problems.append(f"{take.id} {reason}")
    return paired, problems


def write_takes(folder: Path, takes: Iterable[Take]) -> None:
    takes = list(takes)
    (folder / "wav.scp").unlink(missing_ok=True)
    for field, table in _TABLES.items():
        write_table(folder / table, {t.id: getattr(t, field) for t in takes if getattr(t, field)})
    write_table(folder / "utt2mode", {t.id: "silent" if t.silent else "voiced" for t in takes})
    write_data_dir(folder, [Utterance(t.id, t.speaker, t.audio, t.text) for t in takes])


def read_takes(folder: Path) -> list[Take]:
    utterances = read_data_dir(folder)
    modes = {key: mode.lower() for key, mode in read_table(folder / "utt2mode").items()}
    if wrong := [u.id for u in utterances if modes.get(u.id) not in ("silent", "voiced")]:
        raise InputError(f"{folder / 'utt2mode'} must say `silent` or `voiced` for {wrong[0]}")
    tables = {
        f: read_table(folder / name) for f, name in _TABLES.items() if (folder / name).exists()
    }
    return [
        Take(
            u.id,
            u.speaker,
            u.text,
            modes[u.id] == "silent",
            audio=u.audio,
            **{field: table.get(u.id, "") for field, table in tables.items()},
        )
        for u in utterances
    ]
