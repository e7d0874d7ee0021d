"""One set of a dump, such as `train`: its files, and the index of what they were made from."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import read_json, write_json
from espnet_cisbwe.io.locks import is_locked
from espnet_cisbwe.recipe.fingerprints import as_plain_data, fingerprint
from espnet_cisbwe.recipe.records import Dumped, DumpedT, Record, Rejected
from espnet_cisbwe.recipe.sources import FileStates

# A signature for each stream of an utterance, such as `audio`, by the stream's name.
Signatures = dict[str, str]

_INDEX = ".index.json"
# This folder of the dump has a file for each job that has read one of its sets.
_READERS = ".readers"


@dataclass(frozen=True)
class Entry(Generic[DumpedT]):
    """What a dump knows about one utterance.

    Attributes:
        record: What later stages are told about it.
        origin: A fingerprint of its lines in the data directory, and of the options that shape it.
        file_states: The states of its source files when it was dumped.
        signatures: These tell whether another utterance holds the same recording.
        notes: What the user should know about how its audio was read.
    """

    record: DumpedT | Rejected
    origin: str
    file_states: FileStates
    signatures: Signatures
    notes: tuple[str, ...] = ()

    def is_made_from(self, origin: str, file_states: FileStates) -> bool:
        """Tell whether the utterance is still what was dumped.

        A source file that has gone is no change, so a dump stays valid without its corpus.
        """
        unchanged = (self.file_states.get(path) == state for path, state in file_states.items())
        return self.origin == origin and all(unchanged)

    def relabelled(self, speaker: str, text: str | None) -> "Entry[DumpedT]":
        """Return the entry with another speaker and text, neither of which shapes its file."""
        record = dataclasses.replace(self.record, speaker=speaker, text=text)
        return dataclasses.replace(self, record=record)


def read_record(stored: Mapping[str, Any], record_type: type[DumpedT]) -> DumpedT | Rejected:
    """Rebuild a record from plain data."""
    return Rejected(**stored) if "problem" in stored else record_type(**stored)


def read_entry(stored: Mapping[str, Any], record_type: type[DumpedT]) -> Entry[DumpedT]:
    """Rebuild an entry from plain data."""
    record = read_record(stored["record"], record_type)
    notes = tuple(stored.get("notes", ()))
    return Entry(record, stored["origin"], stored["file_states"], stored["signatures"], notes)


def read_index(folder: Path, record_type: type[DumpedT]) -> dict[str, Entry[DumpedT]] | None:
    """Return the entries of the set in `folder` by id, or None if it has no index."""
    if not (folder / _INDEX).exists():
        return None
    entries = [read_entry(stored, record_type) for stored in read_json(folder / _INDEX)]
    return {entry.record.id: entry for entry in entries}


def note_reader(dump: Path, lock_file: Path, sets: Iterable[str]) -> None:
    """Record in `dump` that a job reads these sets for as long as it holds `lock_file`.

    `DumpedSet.check_replacement` finds the note, and refuses to change the files under that job.
    """
    reader = {"lock_file": str(lock_file), "sets": list(sets)}
    note = dump / _READERS / f"{fingerprint(reader)}.json"
    # A dump may be shared read-only, and must serve even so.
    with contextlib.suppress(OSError):
        if not note.exists():
            write_json(note, reader)


@dataclass(frozen=True)
class DumpedSet(Generic[DumpedT]):
    """A set as the dump holds it now.

    Attributes:
        folder: The set's folder, which has the set's name and lies in the dump's folder.
        entries: The index, by the utterances' ids. It is empty if the set has not been dumped.
        path: Returns the dumped file of an utterance.
    """

    folder: Path
    entries: Mapping[str, Entry[DumpedT]]
    path: Callable[[Record], Path]

    def has_file(self, utterance_id: str) -> bool:
        """Tell whether the utterance was dumped, and its file is still there."""
        entry = self.entries.get(utterance_id)
        if entry is None or isinstance(entry.record, Rejected):
            return False
        return self.path(entry.record).exists()

    def check_replacement(self, new_entries: Mapping[str, Entry[DumpedT]]) -> None:
        """Refuse to replace the set with nothing, or to change files that a job is reading."""
        if not self._outdated_ids(new_entries):
            return
        records = [entry.record for entry in new_entries.values()]
        rejected = [record for record in records if isinstance(record, Rejected)]
        if len(rejected) == len(records):
            raise InputError(
                f"nothing in {self.folder.name} could be dumped, so {self.folder.parent} is left "
                f"as it was; {rejected[0].label}: {rejected[0].problem}"
            )
        reader = self._active_reader()
        if reader:
            raise InputError(
                f"{self.folder.name} has changed, but {reader} is reading {self.folder}; "
                "wait for that job to end, or choose another --dumpdir"
            )

    def replace(
        self, new_entries: Mapping[str, Entry[DumpedT]], draft_path: Callable[[Record], Path]
    ) -> None:
        """Make the set hold `new_entries`, and touch no file whose content stays the same.

        Args:
            new_entries: The whole new index.
            draft_path: Returns where a job left the file of a new or changed utterance.
        """
        outdated = self._outdated_ids(new_entries)
        if outdated:
            # If a kill comes before the end, the index must not vouch for these files.
            self._write_index(entry for key, entry in self.entries.items() if key not in outdated)
        for key in outdated:
            if key not in new_entries or isinstance(new_entries[key].record, Rejected):
                self.path(self.entries[key].record).unlink(missing_ok=True)
        for key, entry in new_entries.items():
            if isinstance(entry.record, Dumped) and (key in outdated or not self.has_file(key)):
                path = self.path(entry.record)
                path.parent.mkdir(parents=True, exist_ok=True)
                draft_path(entry.record).replace(path)
        if new_entries != self.entries or not (self.folder / _INDEX).exists():
            self._write_index(new_entries.values())

    def _outdated_ids(self, new_entries: Mapping[str, Entry[DumpedT]]) -> set[str]:
        """Return the utterances whose files `new_entries` would replace or leave out."""
        outdated = set()
        for key, entry in self.entries.items():
            if isinstance(entry.record, Dumped):
                successor = new_entries[key].record if key in new_entries else None
                if not isinstance(successor, Dumped) or successor.content != entry.record.content:
                    outdated.add(key)
        return outdated

    def _write_index(self, entries: Iterable[Entry[DumpedT]]) -> None:
        write_json(self.folder / _INDEX, as_plain_data(list(entries)))

    def _active_reader(self) -> Path | None:
        """Return the folder of an experiment that is reading the set now, if there is one."""
        # A note whose name begins with a dot is still being written.
        for note in (self.folder.parent / _READERS).glob("[!.]*.json"):
            reader = read_json(note)
            lock_file = Path(reader["lock_file"])
            if self.folder.name in reader["sets"] and is_locked(lock_file):
                return lock_file.parent
        return None
