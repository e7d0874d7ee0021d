"""Kaldi data directories: folders of text tables, each with an id and a value on every line."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.entries import is_plain_path
from espnet_cisbwe.io.files import escape_odd_bytes, read_text, write_text

# The values of these tables are ids, which are often made from the names of files.
_TABLES_OF_IDS = ("utt2spk", "spk2utt", "segments", "utt2session")


# The id of a recording, and a start and an end in seconds. An end of -1 means the recording's end.
Segment = tuple[str, float, float]


@dataclass(frozen=True)
class Utterance:
    """What a data directory says about one utterance.

    Attributes:
        audio: Its value in `wav.scp`, which `open_entry` opens.
        text: Its transcript, if it has one.
        segment: Where it lies in that audio, if it is not all of it.
    """

    id: str
    speaker: str
    audio: str
    text: str | None = None
    segment: Segment | None = None


def read_table(path: Path) -> dict[str, str]:
    """Read lines of `key value`, in the file's order.

    The table must be UTF-8, except for the names of files in one that ends in `.scp`.
    """
    return _read_lines(path, holds_paths=path.suffix == ".scp")


def read_scp(path: Path) -> dict[str, str]:
    """Read a table of files, in which every key needs a value. Quotes round one are dropped."""
    table = _read_lines(path, holds_paths=True)
    if not table:
        raise InputError(f"{path} is empty")
    for key, value in table.items():
        if not value:
            raise InputError(f"{path}: expected an id, a space and a value, but found {key!r}")
    return table


def _read_lines(path: Path, holds_paths: bool) -> dict[str, str]:
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    table: dict[str, str] = {}
    for number, line in enumerate(read_text(path, keep_bytes=True).split("\n"), 1):
        fields = line.strip().split(maxsplit=1)
        if not fields:
            continue
        key = escape_odd_bytes(fields[0])
        value = fields[1] if len(fields) > 1 else ""
        if holds_paths:
            value = re.sub(r'^"([^"]*)"$', r"\1", value)
        if key in table:
            raise InputError(f"{path}, line {number}: {key} is listed twice")
        if path.name in _TABLES_OF_IDS:
            value = escape_odd_bytes(value)
        is_utf8 = escape_odd_bytes(value) == value
        if not is_utf8 and not (holds_paths and _may_name_a_file(value)):
            raise InputError(f"{path}, line {number} is not UTF-8 text; save it as UTF-8")
        table[key] = value
    return table


def _may_name_a_file(entry: str) -> bool:
    """Tell a file whose name is not UTF-8 from a table that was saved in the wrong encoding."""
    path = Path(entry)
    if not is_plain_path(entry) or path.exists():
        return True
    if Path(os.fsencode(entry).decode("latin-1")).exists():
        return False
    # Once a corpus has been moved away, its tables must still be read for its dump to serve.
    folder_holds_files = any(path.parent.glob("*"))
    return not folder_holds_files


def write_table(path: Path, table: Mapping[str, object]) -> None:
    """Write lines of `key value`, sorted by key.

    An id made from a file name that is not UTF-8 is escaped, since ESPnet reads only UTF-8.
    In a table that ends in `.scp`, such a name keeps its bytes, so that it still opens.
    """
    rows = {}
    for key, value in table.items():
        text = str(value)
        if key.split() != [key] or re.search("[\r\n]", text):
            raise InputError(f"{path}: {key!r} has a space in its id or a line break in its value")
        escaped_key = escape_odd_bytes(key)
        if escaped_key in rows:
            raise InputError(f"{path}: two ids are both written as {escaped_key}")
        rows[escaped_key] = text if path.suffix == ".scp" else escape_odd_bytes(text)
    write_text(path, "".join(f"{key} {rows[key]}\n" for key in sorted(rows)), keep_bytes=True)


def _read_segments(path: Path, recordings: Mapping[str, str]) -> dict[str, Segment]:
    segments = {}
    for key, value in read_table(path).items():
        try:
            recording, start_text, end_text = value.split()
            start = float(start_text)
            end = float(end_text)
        except ValueError:
            raise InputError(f"{path}: {key} needs a recording, a start and an end") from None
        if recording not in recordings:
            raise InputError(f"{path}: the recording {recording} of {key} is not in wav.scp")
        has_valid_start = 0 <= start < math.inf
        has_valid_end = start < end < math.inf or end == -1
        if not (has_valid_start and has_valid_end):
            raise InputError(f"{path}: {key} runs from {start} s to {end} s")
        segments[key] = (recording, start, end)
    return segments


def _read_optional_table(path: Path, ids: Collection[str]) -> dict[str, str]:
    """Read a table that may be missing, but otherwise must be about some of these ids."""
    table = read_table(path) if path.exists() else {}
    if table and table.keys().isdisjoint(ids):
        raise InputError(f"{path} shares no id with the audio: its first is {next(iter(table))!r}")
    return table


def read_data_dir(folder: Path) -> list[Utterance]:
    """Read the utterances of a data directory, sorted by id.

    Only `wav.scp` is required. An utterance that `utt2spk` does not list is its own speaker.
    """
    recordings = read_scp(folder / "wav.scp")
    if (folder / "segments").exists():
        segments = _read_segments(folder / "segments", recordings)
        audio = {key: recordings[recording] for key, (recording, _, _) in segments.items()}
    else:
        segments = {}
        audio = recordings
    texts = _read_optional_table(folder / "text", audio)
    speakers = _read_optional_table(folder / "utt2spk", audio)
    return [
        Utterance(key, speakers.get(key) or key, audio[key], texts.get(key), segments.get(key))
        for key in sorted(audio)
    ]


def write_speakers(folder: Path, speakers: Mapping[str, str]) -> None:
    """Write `utt2spk` and its inverse, `spk2utt`, from each utterance's speaker."""
    by_speaker = defaultdict(list)
    for key in sorted(speakers):
        by_speaker[speakers[key]].append(key)
    write_table(folder / "utt2spk", speakers)
    write_table(folder / "spk2utt", {name: " ".join(keys) for name, keys in by_speaker.items()})


def write_data_dir(folder: Path, utterances: Iterable[Utterance]) -> None:
    """Replace the tables in `folder`. Either every utterance has a segment, or none has."""
    by_id: dict[str, Utterance] = {}
    for utterance in utterances:
        first = by_id.setdefault(utterance.id, utterance)
        if first is not utterance:
            raise InputError(f"{first.audio} and {utterance.audio} have the same id, {first.id}")

    recordings = {}
    texts = {}
    segments = {}
    for key, utterance in by_id.items():
        recording = key
        if utterance.segment:
            recording, start, end = utterance.segment
            segments[key] = f"{recording} {start} {end}"
        recordings[recording] = utterance.audio
        if utterance.text:
            texts[key] = " ".join(utterance.text.split())

    # wav.scp is removed first and written last, so that a folder which has it is whole.
    (folder / "wav.scp").unlink(missing_ok=True)
    (folder / "segments").unlink(missing_ok=True)
    write_speakers(folder, {key: utterance.speaker for key, utterance in by_id.items()})
    write_table(folder / "text", texts)
    if segments:
        write_table(folder / "segments", segments)
    write_table(folder / "wav.scp", recordings)
