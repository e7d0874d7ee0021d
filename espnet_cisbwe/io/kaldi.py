"""Kaldi data directories."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import ArrayAudio, Audio, open_audio
from espnet_cisbwe.io.files import read_text, write_text


@dataclass(frozen=True)
class Utterance:
    """`audio` is a `wav.scp` value; `segment` is (recording id, start, end in seconds)."""

    id: str
    speaker: str
    audio: str
    text: str | None = None
    segment: tuple[str, float, float] | None = None


def read_table(path: Path) -> dict[str, str]:
    """Lines of `key value`, in the file's order."""
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    table: dict[str, str] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        key, *value = line.split(maxsplit=1)
        if key in table:
            raise InputError(f"{path}, line {number}: {key} is listed twice")
        table[key] = "".join(value).strip()
    return table


def read_scp(path: Path) -> dict[str, str]:
    """A table in which every key needs a value. Quotes round a whole path are dropped."""
    table = read_table(path)
    if not table:
        raise InputError(f"{path} is empty")
    for key, value in table.items():
        if not value:
            raise InputError(f"{path}: expected an id, a space and a value, but found {key!r}")
    return {key: re.sub(r'^"([^"]*)"$', r"\1", value) for key, value in table.items()}


def write_table(path: Path, table: Mapping[str, object]) -> None:
    for key, value in table.items():
        if key.split() != [key] or re.search("[\r\n]", str(value)):
            raise InputError(f"{path}: {key!r} has a space in its id or a line break in its value")
    write_text(path, "".join(f"{key} {table[key]}\n" for key in sorted(table)))


def is_command(entry: str) -> bool:
    """Tell whether opening this `wav.scp` value runs a command."""
    return entry.endswith("|")


def is_plain_path(entry: str) -> bool:
    """False for Kaldi's `command |` and `archive:offset`."""
    return not re.search(r"(\||:\d+)$", entry)


def open_entry(entry: str, fs: int | None = None) -> Audio:
    """A `wav.scp` value: a file, a pipe or a place in an archive."""
    if is_plain_path(entry):
        return open_audio(Path(entry), fs)
    import kaldiio

    try:
        stored_fs, samples = kaldiio.load_mat(entry)
    except Exception as error:  # kaldiio lets through whatever its parsers raise.
        raise InputError(f"{entry} gave no audio: {error or type(error).__name__}") from None
    return ArrayAudio(samples, stored_fs, entry)


def _read_segments(
    path: Path, recordings: Mapping[str, str]
) -> dict[str, tuple[str, float, float]]:
    segments = {}
    for key, value in read_table(path).items():
        try:
            recording, first, last = value.split()
            start, end = float(first), float(last)
        except ValueError:
            raise InputError(f"{path}: {key} needs a recording, a start and an end") from None
        if recording not in recordings:
            raise InputError(f"{path}: the recording {recording} of {key} is not in wav.scp")
        if not (0 <= start < math.inf and (start < end < math.inf or end == -1)):
            raise InputError(f"{path}: {key} runs from {start} s to {end} s")
        segments[key] = (recording, start, end)
    return segments


def read_data_dir(folder: Path) -> list[Utterance]:
    """Utterances sorted by id. Only `wav.scp` is required."""
    audio = read_scp(folder / "wav.scp")
    texts, speakers = (
        read_table(folder / name) if (folder / name).exists() else {}
        for name in ("text", "utt2spk")
    )
    has_segments = (folder / "segments").exists()
    segments = _read_segments(folder / "segments", audio) if has_segments else {}
    keys = sorted(segments if has_segments else audio)
    for name, table in ("text", texts), ("utt2spk", speakers):
        if table and not table.keys() & keys:
            raise InputError(
                f"{folder / name} shares no id with the audio: its first is {next(iter(table))!r}"
            )
    return [
        Utterance(
            key,
            speakers.get(key) or key,
            audio[segments[key][0] if has_segments else key],
            texts.get(key),
            segments.get(key),
        )
        for key in keys
    ]


def write_speakers(folder: Path, speakers: Mapping[str, str]) -> None:
    by_speaker = defaultdict(list)
    for key in sorted(speakers):
        by_speaker[speakers[key]].append(key)
    write_table(folder / "utt2spk", speakers)
    write_table(folder / "spk2utt", {name: " ".join(keys) for name, keys in by_speaker.items()})


def write_data_dir(folder: Path, utterances: Iterable[Utterance]) -> None:
    """Replace the tables in `folder`. Either every utterance has a segment, or none."""
    by_id: dict[str, Utterance] = {}
    for utterance in utterances:
        if by_id.setdefault(utterance.id, utterance) is not utterance:
            other = by_id[utterance.id].audio
            raise InputError(f"{other} and {utterance.audio} have the same id, {utterance.id}")
    for name in "wav.scp", "segments":
        (folder / name).unlink(missing_ok=True)
    listed = by_id.values()
    write_speakers(folder, {u.id: u.speaker for u in listed})
    write_table(folder / "text", {u.id: " ".join(u.text.split()) for u in listed if u.text})
    if segments := {u.id: " ".join(map(str, u.segment)) for u in listed if u.segment}:
        write_table(folder / "segments", segments)
    # Written last, so that a folder which has it is whole.
    write_table(folder / "wav.scp", {u.segment[0] if u.segment else u.id: u.audio for u in listed})
