"""The index of a dump: what each of its files was made from, and who is reading them."""

import contextlib
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

from espnet_cisbwe.io.entries import is_command, is_plain_path
from espnet_cisbwe.io.files import file_state, read_json, write_json
from espnet_cisbwe.io.locks import is_locked
from espnet_cisbwe.recipe.fingerprints import as_plain_data, fingerprint
from espnet_cisbwe.recipe.records import DumpedT, Rejected

# A signature for each stream of an utterance, such as `audio`, by the stream's name.
Signatures = dict[str, str]
# The size and the time of last change of each file, by its path.
FileStates = dict[str, list[int]]

_INDEX = ".index.json"
_READERS = ".readers"


@dataclass(frozen=True)
class Entry(Generic[DumpedT]):
    """What a dump knows about one utterance.

    Attributes:
        record: What later stages are told about it.
        origin: A fingerprint of its lines in the data directory, and of the options that shape it.
        file_states: The states of its source files when it was dumped.
        signatures: These tell whether another utterance holds the same recording.
    """

    record: DumpedT | Rejected
    origin: str
    file_states: FileStates
    signatures: Signatures

    def is_made_from(self, origin: str, file_states: FileStates) -> bool:
        """Tell whether dumping the utterance again would be pointless.

        A source file that has gone is no change, so a dump stays valid without its corpus.
        """
        unchanged = (self.file_states.get(path) == state for path, state in file_states.items())
        return self.origin == origin and all(unchanged)


def source_states(sources: Iterable[str]) -> FileStates:
    """Return the states of those files behind these `wav.scp` values that exist."""
    states = {}
    for source in filter(None, sources):
        for path in _files_behind(source):
            state = file_state(Path(path))
            if state and Path(path).is_file():
                states[path] = list(state)
    return states


def missing_source(sources: Iterable[str]) -> str | None:
    """Return the first of these `wav.scp` values whose file does not exist, if there is one."""
    for source in filter(None, sources):
        if not is_command(source) and not source_states([source]):
            return source
    return None


def _files_behind(source: str) -> list[str]:
    """Return the paths that a `wav.scp` value may read. For a command, these are its arguments."""
    if is_plain_path(source):
        return [source]
    if not is_command(source):
        return [source.rpartition(":")[0]]
    try:
        return shlex.split(source.removesuffix("|"))[1:]
    except ValueError:
        return []


def read_record(stored: Mapping[str, Any], record_type: type[DumpedT]) -> DumpedT | Rejected:
    """Rebuild a record from plain data."""
    return Rejected(**stored) if "problem" in stored else record_type(**stored)


def read_entry(stored: Mapping[str, Any], record_type: type[DumpedT]) -> Entry[DumpedT]:
    """Rebuild an entry from plain data."""
    record = read_record(stored["record"], record_type)
    return Entry(record, stored["origin"], stored["file_states"], stored["signatures"])


def has_index(set_folder: Path) -> bool:
    """Tell whether a set of a dump has an index."""
    return (set_folder / _INDEX).exists()


def read_index(set_folder: Path, record_type: type[DumpedT]) -> dict[str, Entry[DumpedT]]:
    """Return the entries of one set of a dump, by the utterances' ids."""
    entries = [read_entry(stored, record_type) for stored in read_json(set_folder / _INDEX)]
    return {entry.record.id: entry for entry in entries}


def write_index(set_folder: Path, entries: Iterable[Entry]) -> None:
    """Replace the index of one set of a dump."""
    write_json(set_folder / _INDEX, as_plain_data(list(entries)))


def note_reader(dump: Path, lock_file: Path, sets: Sequence[str]) -> None:
    """Leave word that these sets of `dump` are being read whenever `lock_file` is held."""
    reader = {"lock_file": str(lock_file), "sets": list(sets)}
    note = dump / _READERS / f"{fingerprint(reader)}.json"
    # A dump may be shared read-only. It must serve even so.
    with contextlib.suppress(OSError):
        if not note.exists():
            write_json(note, reader)


def active_reader(dump: Path, set_name: str) -> Path | None:
    """Return the folder of an experiment that is reading this set now, if there is one."""
    for note in (dump / _READERS).glob("[!.]*.json"):
        reader = read_json(note)
        lock_file = Path(reader["lock_file"])
        if set_name in reader["sets"] and is_locked(lock_file):
            return lock_file.parent
    return None
