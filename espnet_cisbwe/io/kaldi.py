"""Kaldi data directories."""

import math
import re
import shutil
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import ArrayAudio, Audio, open_audio
from espnet_cisbwe.io.audio.opening import open_span
from espnet_cisbwe.io.files import escape_odd_bytes, read_text, write_text
from espnet_cisbwe.io.pipes import run_to_file
from espnet_cisbwe.io.span import Span

# The values of these tables are ids, which are often made from the names of files.
_TABLES_OF_IDS = ("utt2spk", "spk2utt", "segments", "utt2session")


@dataclass(frozen=True)
class Utterance:
    """`audio` is a `wav.scp` value; `segment` is (recording id, start, end in seconds)."""

    id: str
    speaker: str
    audio: str
    text: str | None = None
    segment: tuple[str, float, float] | None = None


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
        if escape_odd_bytes(value) != value:
            if path.name in _TABLES_OF_IDS:
                value = escape_odd_bytes(value)
            elif not holds_paths or (is_plain_path(value) and not Path(value).exists()):
                raise InputError(f"{path}, line {number} is not UTF-8 text; save it as UTF-8")
        table[key] = value
    return table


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


def is_command(entry: str) -> bool:
    """Tell whether opening this `wav.scp` value runs a command."""
    return entry.endswith("|")


def is_plain_path(entry: str) -> bool:
    """Tell a file's name from Kaldi's `command |` and `archive:offset`."""
    return not is_command(entry) and not re.search(r":\d+$", entry)


def open_entry(entry: str, fs: int | None = None) -> Audio:
    """Open a `wav.scp` value: a file, a command that prints one, or a place in an archive.

    Args:
        entry: The value. A command is run at once, and only once.
        fs: The sampling rate of a headerless file, as for `open_audio`.
    """
    if is_plain_path(entry):
        return open_audio(Path(entry), fs)
    if is_command(entry):
        return _open_command(entry)
    return _open_in_archive(entry)


def _open_command(entry: str) -> Audio:
    """Keep the command's output in a temporary file for as long as the audio is in use."""
    folder = tempfile.mkdtemp(prefix="cisbwe-")
    try:
        output = Path(folder, "output")
        run_to_file(entry.removesuffix("|").strip(), output)
        if output.stat().st_size == 0:
            raise InputError(f"{entry} gave no audio")
        audio = open_span(Span.of_file(output, entry))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    weakref.finalize(audio, shutil.rmtree, folder, ignore_errors=True)
    return audio


def _open_in_archive(entry: str) -> Audio:
    path, _, digits = entry.rpartition(":")
    offset = int(digits)
    archive = Span.of_file(Path(path), entry)
    head = archive.read(min(offset, archive.size), 8)
    if head.startswith(b"RIFF"):
        # kaldiio reads only 16-bit WAV, and does not notice where it is cut short.
        size = len(head) + int.from_bytes(head[4:], "little")
        return open_span(archive.part(offset, offset + size))
    # kaldiio would also unpickle an entry, which can run any code.
    if not head.startswith((b"AUDIO", b"fLaC")):
        raise InputError(f"{entry} gave no audio: the archive holds none at that offset")
    import kaldiio

    try:
        fs, samples = kaldiio.load_mat(entry)
    except Exception as error:  # kaldiio lets through whatever its parsers raise.
        raise InputError(f"{entry} gave no audio: {error or type(error).__name__}") from None
    return ArrayAudio(samples, fs, entry)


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
