"""Stage 2: converting every utterance into the form that training reads."""

import contextlib
import dataclasses
import io
import pkgutil
import shutil
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TypeVar

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import write_config
from espnet_cisbwe.io.files import file_name, read_json
from espnet_cisbwe.io.locks import locked
from espnet_cisbwe.recipe import dump_index, format1
from espnet_cisbwe.recipe.dump_index import Entry, Signatures, missing_source, source_states
from espnet_cisbwe.recipe.fingerprints import fingerprint
from espnet_cisbwe.recipe.launching import Launcher
from espnet_cisbwe.recipe.records import Dumped, DumpedT, Record, Rejected, in_set
from espnet_cisbwe.recipe.stage import ParallelStage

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
        """Return all that shapes an utterance's file, except what the folder is named after."""
        raise NotImplementedError

    def convert(self, record: Record, utterance: ListedT, path: Path) -> tuple[DumpedT, Signatures]:
        """Write an utterance to `path`, or raise `InputError` to say why it cannot be used."""
        raise NotImplementedError

    def format1_inputs(self) -> format1.DumpInputs | None:
        """Describe the task's dumps of format 1, if it is old enough to have any."""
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
        records = []
        for name, utterances in self.listed.items():
            index = self._indexes[name]
            if not index:
                raise self.unfinished_error()
            if len(index) != len(utterances):
                raise self.stale_error()
            for utterance in utterances:
                entry = self._valid_entry(name, utterance)
                if entry is None or entry != _relabelled(entry, utterance):
                    raise self.stale_error()
                records.append(entry.record)
        return records

    def path(self, record: Record) -> Path:
        """Return the dumped file of an utterance."""
        return self.folder / self._relative_path(record)

    def entry(self, record: Record) -> Entry[DumpedT]:
        """Return all that the dump knows about an utterance."""
        return self._indexes[record.set][record.id]

    def note_reader(self, lock_file: Path, sets: Sequence[str]) -> None:
        """Keep the files of these sets from being replaced whenever `lock_file` is held."""
        dump_index.note_reader(self.folder, lock_file, sets)

    def execute(self, launcher: Launcher) -> None:
        sets = list(self.listed)  # Bad data directories are refused before any folder is made.
        with locked(self.lock_file):
            self.announce()
            try:
                self.begin()
                converted = self.gather_parts(launcher)
                self._update_sets(sets, converted)
            finally:
                shutil.rmtree(self._drafts, ignore_errors=True)

    def items(self) -> Sequence[tuple[str, ListedT]]:
        return self._pending

    def begin(self) -> None:
        if len(self.items()) > _MANY_UTTERANCES:
            self._check_config_keys()

    def work(self, items: Sequence[tuple[str, ListedT]]) -> Iterator[Entry[DumpedT]]:
        for name, utterance in items:
            record = Record(name, utterance.id, utterance.speaker, utterance.text)
            origin = fingerprint(self.origin(utterance))
            states = source_states(self.sources(utterance))
            try:
                dumped, signatures = self.convert(record, utterance, self._draft_path(record))
            except InputError as error:
                yield Entry(Rejected(**vars(record), problem=str(error)), origin, states, {})
            else:
                yield Entry(dumped, origin, states, signatures)

    def read_part(self, stored: Any) -> Entry[DumpedT]:
        return dump_index.read_entry(stored, self.record_type)

    # What the dump holds now.

    @cached_property
    def _indexes(self) -> dict[str, dict[str, Entry[DumpedT]]]:
        """The entries of each set by id. A set that has not been dumped has none."""
        indexes = {}
        for name in self.listed:
            if dump_index.has_index(self.folder / name):
                indexes[name] = dump_index.read_index(self.folder / name, self.record_type)
            else:
                indexes[name] = self._format1_index(name)
        return indexes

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
                index[record.id] = Entry(record, "unknown", {}, {})
        return index

    @cached_property
    def _format1_stamp(self) -> tuple[list[DumpedT | Rejected], bool]:
        """The records in a stamp of format 1, and whether their sources are unchanged."""
        inputs = self.format1_inputs()
        if not (inputs and self.stamp.exists()):
            return [], False
        stored = read_json(self.stamp)
        records = [dump_index.read_record(fields, self.record_type) for fields in stored["result"]]
        listed = {record.set: self.listed.get(record.set, []) for record in records}
        return records, stored["inputs"] == inputs.fingerprint(listed, self.sources)

    def _valid_entry(self, name: str, utterance: ListedT) -> Entry[DumpedT] | None:
        """Return the utterance's entry, unless it has none or has changed since it was dumped."""
        entry = self._indexes[name].get(utterance.id)
        if entry is None:
            return None
        origin = fingerprint(self.origin(utterance))
        return entry if entry.is_made_from(origin, source_states(self.sources(utterance))) else None

    # What has to be converted.

    @cached_property
    def _pending(self) -> list[tuple[str, ListedT]]:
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
        is_opaque = not entry.file_states and not missing_source(sources)
        return is_opaque or not self.path(entry.record).exists()

    # Putting the drafts in place.

    def _update_sets(self, sets: Sequence[str], converted: Sequence[Entry[DumpedT]]) -> None:
        """Bring every set up to date, or change none if any would lose by it."""
        fresh = {(entry.record.set, entry.record.id): entry for entry in converted}
        if list(fresh) != [(name, utterance.id) for name, utterance in self.items()]:
            raise self.changed_error()
        new_indexes = {}
        for name in sets:
            new_indexes[name] = {
                utterance.id: self._new_entry(name, utterance, fresh.get((name, utterance.id)))
                for utterance in self.listed[name]
            }
            self._check_replacement(name, new_indexes[name])
        for name in sets:
            self._replace_set(name, new_indexes[name])

    def _new_entry(
        self, name: str, utterance: ListedT, fresh: Entry[DumpedT] | None
    ) -> Entry[DumpedT]:
        """Choose between an utterance's earlier entry and the one just made, if any."""
        earlier = self._indexes[name].get(utterance.id)
        if fresh is None:
            assert earlier is not None
            return _relabelled(earlier, utterance)
        if isinstance(fresh.record, Rejected) and earlier and self._has_file(earlier):
            if self._valid_entry(name, utterance):
                return _relabelled(earlier, utterance)
            missing = missing_source(self.sources(utterance))
            if missing:
                raise InputError(
                    f"{fresh.record.label} must be dumped again, but {missing} does not exist; "
                    f"{self.folder} is left as it was"
                )
        return fresh

    def _check_replacement(self, name: str, index: dict[str, Entry[DumpedT]]) -> None:
        """Refuse to replace a set with nothing, or to change files that a job is reading."""
        outdated = self._outdated_entries(name, index)
        if not outdated:
            return
        rejected = [entry.record for entry in index.values() if isinstance(entry.record, Rejected)]
        if len(rejected) == len(index):
            raise InputError(
                f"nothing in {name} could be dumped, so {self.folder} is left as it was; "
                f"{rejected[0].label}: {rejected[0].problem}"
            )
        reader = dump_index.active_reader(self.folder, name)
        if reader:
            raise InputError(
                f"{name} has changed, but {reader} is reading {self.folder / name}; "
                "wait for that job to end, or choose another --dumpdir"
            )

    def _replace_set(self, name: str, index: dict[str, Entry[DumpedT]]) -> None:
        """Move a set's drafts into the dump, delete what is outdated, and write the new index."""
        folder = self.folder / name
        earlier = self._indexes[name]
        outdated = self._outdated_entries(name, index)
        if outdated:
            # If a kill comes between here and the end, the index must not vouch for these files.
            dump_index.write_index(folder, (earlier[key] for key in earlier if key not in outdated))
        for key, entry in outdated.items():
            if key not in index or isinstance(index[key].record, Rejected):
                self.path(entry.record).unlink(missing_ok=True)
        for key, entry in index.items():
            is_in_place = key in earlier and key not in outdated and self._has_file(earlier[key])
            if isinstance(entry.record, Dumped) and not is_in_place:
                path = self.path(entry.record)
                path.parent.mkdir(parents=True, exist_ok=True)
                self._draft_path(entry.record).replace(path)
        if index != earlier or not dump_index.has_index(folder):
            dump_index.write_index(folder, index.values())

    def _outdated_entries(
        self, name: str, index: dict[str, Entry[DumpedT]]
    ) -> dict[str, Entry[DumpedT]]:
        """Return the earlier entries of a set whose files the new `index` replaces or omits."""
        outdated = {}
        for key, entry in self._indexes[name].items():
            if isinstance(entry.record, Dumped):
                successor = index[key].record if key in index else None
                if not isinstance(successor, Dumped) or successor.content != entry.record.content:
                    outdated[key] = entry
        return outdated

    def _has_file(self, entry: Entry[DumpedT]) -> bool:
        return isinstance(entry.record, Dumped) and self.path(entry.record).exists()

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
            parser.parse_args(["--config", str(config_file)])


def _relabelled(entry: Entry[DumpedT], utterance: Listed) -> Entry[DumpedT]:
    """Return `entry` with the utterance's present speaker and text, which shape no file."""
    record = dataclasses.replace(entry.record, speaker=utterance.speaker, text=utterance.text)
    return dataclasses.replace(entry, record=record)
