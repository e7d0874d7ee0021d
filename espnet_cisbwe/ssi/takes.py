"""Silent speech data directories: Kaldi's tables, with a few more."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.kaldi import Utterance, read_data_dir, read_table, write_data_dir, write_table
from espnet_cisbwe.wording import plain_text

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
