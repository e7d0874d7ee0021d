"""Stage 2: converting every utterance into the form that training reads."""

import contextlib
import io
import pkgutil
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import write_config
from espnet_cisbwe.io.entries import is_command
from espnet_cisbwe.io.files import file_name, read_json, write_text
from espnet_cisbwe.io.locks import locked
from espnet_cisbwe.recipe import format1
from espnet_cisbwe.recipe.dumped_set import (
    DumpedSet,
    Entry,
    Signatures,
    note_reader,
    read_entry,
    read_index,
    read_record,
)
from espnet_cisbwe.recipe.fingerprints import fingerprint
from espnet_cisbwe.recipe.launching import Launcher
from espnet_cisbwe.recipe.records import DumpedT, Record, Rejected, in_set
from espnet_cisbwe.recipe.sources import missing_source, source_states
from espnet_cisbwe.recipe.stage import MOST_SHOWN, ParallelStage
from espnet_cisbwe.wording import counted

# With more utterances than this, the dump takes far longer than loading ESPnet does.
_MANY_UTTERANCES = 2000


class Listed(Protocol):
    """An utterance as a data directory lists it. Each task has a dataclass for these."""

    @property
    def id(self) -> str: ...

    @property
    def speaker(self) -> str: ...

    @property
    def text(self) -> str | None: ...


ListedT = TypeVar("ListedT", bound=Listed)


@dataclass(frozen=True)
class Converted(Generic[DumpedT]):
    """What converting one utterance has found out. `Entry` describes the fields."""

    record: DumpedT
    signatures: Signatures
    notes: tuple[str, ...]


class Dump(ParallelStage[tuple[str, ListedT], Entry[DumpedT], list[DumpedT | Rejected]]):
    """Writes one file for each utterance. The result has a record of each, usable or not.

    Instead of one stamp, each set has an index that says what each of its files was made from.
    Only new and changed utterances are converted. The jobs write those to a folder of drafts, and
    the dump itself changes only when all the drafts are whole.

    Attributes:
        record_type: The task's subclass of `Dumped`.
        subfolder: The folder within each set that holds the files.
        suffix: How the files' names end.
    """

    name = "dump"
    number = 2
    title = "format and dump"

    record_type: type[DumpedT]
    subfolder: str
    suffix: str

    def read_set(self, folder: Path) -> Sequence[ListedT]:
        """Return the utterances of a data directory."""
        raise NotImplementedError

    def sources(self, utterance: ListedT) -> Sequence[str]:
        """Return the files, or other `wav.scp` values, that an utterance is made from."""
        raise NotImplementedError

    def origin(self, utterance: ListedT) -> object:
        """Return the values that an utterance is dumped from. If they change, it is dumped again.

        Settings that are part of the dump's name, such as the sampling rate, can be left out.
        """
        raise NotImplementedError

    def convert(self, record: Record, utterance: ListedT, path: Path) -> Converted[DumpedT]:
        """Write an utterance to `path`, or raise `InputError` to say why it cannot be used."""
        raise NotImplementedError

    def format1_inputs(self) -> format1.DumpInputs | None:
        """Describe how releases up to 0.2.0 fingerprinted the task's dumps, which are format 1.

        This lets such a dump be checked and reused. A task that came later returns None.
        """
        return None

    @cached_property
    def listed(self) -> dict[str, Sequence[ListedT]]:
        """The utterances of each data directory, by the name of its set."""
        for name in self.run.sets:
            if not (self.run.data / name).is_dir():
                imported = (self.run.data / ".imported").exists()
                advice = "the corpus has nothing for it" if imported else "run with --stage 1"
                raise InputError(f"{self.run.data / name} does not exist; {advice}")
        return {name: self.read_set(self.run.data / name) for name in self.run.sets}

    @cached_property
    def result(self) -> list[DumpedT | Rejected]:
        """The record of every utterance. Raises `InputError` if the dump is missing or stale."""
        records = []
        for name, utterances in self.listed.items():
            entries = self._sets[name].entries
            if not entries:
                raise self.unfinished_error()
            if len(entries) != len(utterances):
                raise self.stale_error()
            for utterance in utterances:
                entry = self._valid_entry(name, utterance)
                if entry is None or entry != entry.relabelled(utterance.speaker, utterance.text):
                    raise self.stale_error()
                records.append(entry.record)
        return records

    def path(self, record: Record) -> Path:
        """Return the dumped file of an utterance."""
        return self.folder / self._relative_path(record)

    def entry(self, record: Record) -> Entry[DumpedT]:
        """Return all that the dump knows about an utterance."""
        return self._sets[record.set].entries[record.id]

    def note_reader(self, lock_file: Path, sets: Sequence[str]) -> None:
        """Keep the files of these sets from being replaced whenever `lock_file` is held."""
        note_reader(self.folder, lock_file, sets)

    def execute(self, launcher: Launcher) -> None:
        """Run the stage. It updates the sets' indexes, where other stages write a stamp."""
        _ = self.listed  # Bad data directories are refused before any folder is made.
        with locked(self.lock_file):
            self.announce()
            try:
                self._announce_commands()
                self.begin()
                self._update_sets(self.gather_parts(launcher))
            finally:
                shutil.rmtree(self._drafts, ignore_errors=True)

    def items(self) -> Sequence[tuple[str, ListedT]]:
        """Return the utterances that the jobs must convert, each with the name of its set."""
        return self._pending

    def begin(self) -> None:
        """Before the jobs of a long dump start, make sure that the trainer accepts the config."""
        if len(self.items()) > _MANY_UTTERANCES:
            self._check_config_keys()

    def work(self, items: Sequence[tuple[str, ListedT]]) -> Iterator[Entry[DumpedT]]:
        """Convert one job's share of the utterances into drafts, and yield an entry for each."""
        for name, utterance in items:
            record = Record(name, utterance.id, utterance.speaker, utterance.text)
            origin = fingerprint(self.origin(utterance))
            states = source_states(self.sources(utterance))
            try:
                converted = self.convert(record, utterance, self._draft_path(record))
            except InputError as error:
                yield Entry(Rejected(**vars(record), problem=str(error)), origin, states, {})
            else:
                yield Entry(converted.record, origin, states, converted.signatures, converted.notes)

    def read_part(self, stored: Any) -> Entry[DumpedT]:
        """Rebuild an entry from the JSON that its job wrote."""
        return read_entry(stored, self.record_type)

    @cached_property
    def _sets(self) -> dict[str, DumpedSet[DumpedT]]:
        """What the dump holds of each set, before this run has changed anything."""
        sets = {}
        for name in self.listed:
            entries = read_index(self.folder / name, self.record_type)
            if entries is None:
                entries = self._format1_index(name)
            sets[name] = DumpedSet(self.folder / name, entries, self.path)
        return sets

    def _format1_index(self, name: str) -> dict[str, Entry[DumpedT]]:
        """Make a set's index out of the stamp that format 1 wrote for the whole dump."""
        records, unchanged = self._format1_stamp
        utterances = {utterance.id: utterance for utterance in self.listed[name]}
        index = {}
        for record in in_set(records, name):
            utterance = utterances.get(record.id)
            # Without its sources, the stamp cannot be checked and the file cannot be made again.
            if utterance and (unchanged or missing_source(self.sources(utterance))):
                origin = fingerprint(self.origin(utterance))
                index[record.id] = Entry(record, origin, source_states(self.sources(utterance)), {})
            else:
                # No fingerprint equals this origin, so the utterance counts as changed.
                index[record.id] = Entry(record, "unknown", {}, {})
        return index

    @cached_property
    def _format1_stamp(self) -> tuple[list[DumpedT | Rejected], bool]:
        """The records in a stamp of format 1, and whether their sources are unchanged."""
        inputs = self.format1_inputs()
        if not (inputs and self.stamp.exists()):
            return [], False
        stored = read_json(self.stamp)
        records = [read_record(fields, self.record_type) for fields in stored["result"]]
        listed = {record.set: self.listed.get(record.set, []) for record in records}
        return records, stored["inputs"] == inputs.fingerprint(listed, self.sources)

    def _valid_entry(self, name: str, utterance: ListedT) -> Entry[DumpedT] | None:
        """Return the utterance's entry, unless it has none or has changed since it was dumped."""
        entry = self._sets[name].entries.get(utterance.id)
        if entry is None:
            return None
        origin = fingerprint(self.origin(utterance))
        return entry if entry.is_made_from(origin, source_states(self.sources(utterance))) else None

    @cached_property
    def _pending(self) -> list[tuple[str, ListedT]]:
        """The utterances that must be converted, each with the name of its set."""
        return [
            (name, utterance)
            for name, utterances in self.listed.items()
            for utterance in utterances
            if self._needs_converting(name, utterance)
        ]

    def _needs_converting(self, name: str, utterance: ListedT) -> bool:
        entry = self._valid_entry(name, utterance)
        if entry is None:
            return True
        sources = self.sources(utterance)
        if isinstance(entry.record, Rejected):
            # The cause may have lain elsewhere, such as in a program that was not installed.
            return not missing_source(sources)
        # Only running it can show whether a command that names no file now gives other audio.
        names_no_file = not entry.file_states and not missing_source(sources)
        return names_no_file or not self._sets[name].has_file(utterance.id)

    def _update_sets(self, converted: Sequence[Entry[DumpedT]]) -> None:
        """Bring every set up to date, or change none if any of them refuses."""
        fresh = {(entry.record.set, entry.record.id): entry for entry in converted}
        new_entries = {}
        for name, utterances in self.listed.items():
            new_entries[name] = {
                utterance.id: self._choose_entry(name, utterance, fresh.get((name, utterance.id)))
                for utterance in utterances
            }
            self._sets[name].check_replacement(new_entries[name])
        for name, entries in new_entries.items():
            self._sets[name].replace(entries, self._draft_path)
        self._report_notes([entry for held in new_entries.values() for entry in held.values()])

    def _announce_commands(self) -> None:
        sources = {source for _, utterance in self.items() for source in self.sources(utterance)}
        commands = sum(map(is_command, sources))
        if commands:
            print(f"running {counted(commands, 'command')} from {self.run.data}", flush=True)

    def _report_notes(self, entries: Sequence[Entry[DumpedT]]) -> None:
        """Print each note once, although every segment of its recording has it."""
        notes = list(dict.fromkeys(note for entry in entries for note in entry.notes))
        for note in notes[:MOST_SHOWN]:
            print(f"warning: {note}", file=sys.stderr)
        listing = self.folder / "warnings.txt"
        if len(notes) > MOST_SHOWN:
            write_text(listing, "".join(f"{note}\n" for note in notes))
            print(f"warning: {listing} lists all {len(notes)} of these", file=sys.stderr)
        else:
            listing.unlink(missing_ok=True)

    def _choose_entry(
        self, name: str, utterance: ListedT, fresh: Entry[DumpedT] | None
    ) -> Entry[DumpedT]:
        """Return the entry that was just made, unless there is none or it would lose good data."""
        dumped_set = self._sets[name]
        if fresh is not None:
            would_lose = isinstance(fresh.record, Rejected) and dumped_set.has_file(utterance.id)
            if not would_lose:
                return fresh
            if not self._valid_entry(name, utterance):
                self._require_sources(fresh.record, utterance)
                return fresh
        return dumped_set.entries[utterance.id].relabelled(utterance.speaker, utterance.text)

    def _require_sources(self, record: Record, utterance: ListedT) -> None:
        missing = missing_source(self.sources(utterance))
        if missing:
            raise InputError(
                f"{record.label} must be dumped again, but {missing} does not exist; "
                f"{self.folder} is left as it was"
            )

    @property
    def _drafts(self) -> Path:
        return self.folder / ".drafts"

    def _draft_path(self, record: Record) -> Path:
        return self._drafts / self._relative_path(record)

    def _relative_path(self, record: Record) -> Path:
        return Path(record.set, self.subfolder, file_name(record.id, self.suffix))

    def _check_config_keys(self) -> None:
        """Have the trainer's parser read the config now, rather than hours later in stage 5."""
        config_file = self._drafts / self.run.config_path.name
        write_config(config_file, self.run.config)
        # ESPnet prints as it loads.
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            parser = pkgutil.resolve_name(self.run.task.espnet_task).get_parser()
            try:
                parser.parse_args(["--config", str(config_file)])
            except InputError as error:
                # The draft is about to be deleted, so name what the user wrote.
                written = f"{self.run.config_path} or --train_args"
                raise InputError(str(error).replace(str(config_file), written)) from None
