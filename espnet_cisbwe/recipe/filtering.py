"""Stage 3: dropping the utterances that cannot be used, and listing the rest in Kaldi tables."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import write_text
from espnet_cisbwe.io.kaldi import write_speakers, write_table
from espnet_cisbwe.recipe.dumping import Dump
from espnet_cisbwe.recipe.launching import Launcher
from espnet_cisbwe.recipe.leaks import exact_copies, similar_recordings
from espnet_cisbwe.recipe.records import DumpedT, Rejected, in_set
from espnet_cisbwe.recipe.stage import MOST_SHOWN, Stage
from espnet_cisbwe.recipe.updating import updating
from espnet_cisbwe.wording import counted


class Filter(Stage[list[DumpedT]]):
    """Decides which utterances are used. The result is the records of those that are."""

    name = "filter"
    number = 3
    title = "drop unusable utterances"

    def problems(self, records: Sequence[DumpedT]) -> Mapping[str, str]:
        """Return why some of the dumped utterances cannot be used, by each one's label."""
        raise NotImplementedError

    def table_values(self, record: DumpedT) -> Mapping[str, object]:
        """Return the utterance's value in each of the task's own tables, by the table's name."""
        raise NotImplementedError

    @property
    def dump(self) -> Dump[Any, DumpedT]:
        """The stage before this one."""
        return self.run.stage(Dump)

    @property
    def folder(self) -> Path:
        return self.dump.folder

    @property
    def dumped(self) -> list[DumpedT]:
        """The utterances that stage 2 could convert."""
        return [record for record in self.dump.result if not isinstance(record, Rejected)]

    def inputs(self) -> object:
        """Return the dump's records and its path. If either changes, the stage must run again."""
        return [self.dump.result, self.folder]

    def perform(self, launcher: Launcher) -> list[DumpedT]:
        """Write dropped.txt and each set's tables, and return the utterances that are kept."""
        problems = dict(self.problems(self.dumped))
        usable = [record for record in self.dumped if record.label not in problems]
        for label, original in self.find_leaks(usable).items():
            problems[label] = f"it holds the same recording as {original}"

        kept = []
        dropped = []
        for record in self.dump.result:
            if isinstance(record, Rejected):
                dropped.append(f"{record.label}: {record.problem}")
            elif record.label in problems:
                dropped.append(f"{record.label}: {problems[record.label]}")
            else:
                kept.append(record)

        listing = self.folder / "dropped.txt"
        with updating(self.folder) as drafts:
            write_text(drafts / listing.name, "".join(f"{line}\n" for line in dropped))
        for name in self.run.sets:
            if not in_set(kept, name):
                first = next(line for line in dropped if line.startswith(f"{name}/"))
                raise InputError(f"nothing usable is left in {name} (see {listing}); {first}")
        for name in self.run.sets:
            with updating(self.folder / name) as drafts:
                self._write_tables(drafts, in_set(kept, name))

        for line in dropped[:MOST_SHOWN]:
            print(f"warning: dropped {line}", file=sys.stderr)
        summary = f"kept {len(kept)} of {counted(len(self.dump.result), 'utterance')}"
        if dropped:
            summary += f"; {listing} lists what was dropped"
        print(summary)
        return kept

    def find_leaks(self, records: Sequence[DumpedT]) -> dict[str, str]:
        """Map the label of each utterance that repeats one of an earlier set to the original's.

        The order of the sets is train, valid, test, so a training utterance is never reported.
        """
        signatures = {record.label: self.dump.entry(record).signatures for record in records}
        # Dumps of releases up to 0.2.0 have no signatures. Their sets stay as they were, so that
        # their experiments resume, and stage 6 leaves out the test utterances that are copies.
        checked = [record for record in records if signatures[record.label]]
        return similar_recordings(records, signatures) | exact_copies(checked, records)

    def read_result(self, stored: Any) -> list[DumpedT]:
        """Rebuild the kept records from the JSON in which the stage stored them."""
        return [self.dump.record_type(**fields) for fields in stored]

    def _write_tables(self, folder: Path, records: Sequence[DumpedT]) -> None:
        write_speakers(folder, {record.id: record.speaker for record in records})
        write_table(folder / "text", {record.id: record.text for record in records if record.text})
        tables: dict[str, dict[str, object]] = {}
        for record in records:
            for name, value in self.table_values(record).items():
                tables.setdefault(name, {})[record.id] = value
        for name, table in tables.items():
            write_table(folder / name, table)
