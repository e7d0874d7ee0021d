"""Stages 2 to 4, as far as both tasks share them."""

import contextlib
import importlib
import io
import shutil
import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import file_state, write_text
from espnet_cisbwe.io.kaldi import write_speakers, write_table
from espnet_cisbwe.recipe.stage import Record, Stage, by_set

_PROBLEMS_SHOWN = 20
_MANY_UTTERANCES = 2000


class Dump(Stage):
    """Its records have `set`, `id`, and either what `dump` returns or a `problem`."""

    number, title = 2, "format and dump"

    def read_set(self, folder: Path) -> Sequence[Any]:
        """A data directory's utterances, each with an `id`, a `speaker` and a `text`."""
        raise NotImplementedError

    def sources(self, utterance: Any) -> Sequence[str]:
        """The files that an utterance is made from."""
        raise NotImplementedError

    def dump(self, name: str, utterance: Any) -> Record:
        raise NotImplementedError

    @cached_property
    def _utterances(self) -> list[tuple[str, Any]]:
        for name in self.run.sets:
            if not (self.run.data / name).is_dir():
                imported = (self.run.data / ".imported").exists()
                advice = "the corpus has nothing for it" if imported else "run with --stage 1"
                raise InputError(f"{self.run.data / name} does not exist; {advice}")
        return [(name, u) for name in self.run.sets for u in self.read_set(self.run.data / name)]

    def items(self) -> Sequence[tuple[str, Any]]:
        return self._utterances

    def inputs(self) -> Any:
        return [self.items(), self._file_states]

    @cached_property
    def _file_states(self) -> list[tuple[int, int] | None]:
        """Size and time of each source file; None for a pipe or a missing file."""
        paths = dict.fromkeys(path for _, u in self.items() for path in self.sources(u) if path)
        return [file_state(Path(path)) for path in paths]

    def _is_current(self) -> bool:
        """Then it is left alone: another experiment may be training on it."""
        with contextlib.suppress(InputError):
            return bool(self.result) and all(self._file_states)
        return False

    def start(self) -> int:
        return 0 if self._is_current() else super().start()

    def complete(self, jobs: int) -> None:
        if jobs:
            super().complete(jobs)

    def begin(self) -> None:
        if len(self.items()) > _MANY_UTTERANCES:
            self._check_config_keys()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _check_config_keys(self) -> None:
        """Worth loading ESPnet for, when stage 5 would otherwise say it hours from now."""
        name = self.run.options.task
        # The shell reads our output, and ESPnet prints as it loads.
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            module = importlib.import_module(f"espnet_cisbwe.tasks.{name}")
            parser = getattr(module, f"{name.upper()}Task").get_parser()
            parser.parse_args(["--config", str(self.run.config_path), *self.run.train_args])

    def work(self, items: Sequence[tuple[str, Any]]) -> Iterator[Record]:
        for name, utterance in items:
            record = {"set": name, "id": utterance.id}
            record |= {"speaker": utterance.speaker, "text": utterance.text}
            try:
                yield record | self.dump(name, utterance)
            except InputError as error:
                yield record | {"problem": str(error)}


class Filter(Stage):
    """Its result is the records that are kept."""

    number, title = 3, "drop unusable utterances"

    def problems(self, records: list[Record]) -> Iterator[str | None]:
        """For each record, why it cannot be used, if it cannot."""
        raise NotImplementedError

    def tables(self, record: Record) -> dict[str, object]:
        """The record's value in each Kaldi table of the task."""
        raise NotImplementedError

    @property
    def folder(self) -> Path:
        return self.run.stages[2].folder

    def inputs(self) -> Any:
        return [self.run.result_of(2), self.folder]

    def finish(self, records: list[Record]) -> list[Record]:
        dumped = self.run.result_of(2)
        verdicts = list(zip(dumped, self.problems(dumped), strict=True))
        kept = [record for record, problem in verdicts if not problem]
        dropped = [f"{r['set']}/{r['id']}: {problem}" for r, problem in verdicts if problem]
        write_text(self.folder / "dropped.txt", "".join(f"{line}\n" for line in dropped))
        for name in self.run.sets:
            if not by_set(kept, name):
                first = next(line for line in dropped if line.startswith(f"{name}/"))
                raise InputError(
                    f"nothing usable is left in {name} (see {self.folder / 'dropped.txt'}); {first}"
                )
            self._write(self.folder / name, by_set(kept, name))
        for line in dropped[:_PROBLEMS_SHOWN]:
            print(f"warning: dropped {line}", file=sys.stderr)
        where = f"; the others are listed in {self.folder / 'dropped.txt'}" * bool(dropped)
        print(f"kept {len(kept)} of {len(dumped)} utterances{where}")
        return kept

    def _write(self, folder: Path, records: list[Record]) -> None:
        write_speakers(folder, {r["id"]: r["speaker"] for r in records})
        write_table(folder / "text", {r["id"]: r["text"] for r in records if r["text"]})
        rows = {record["id"]: self.tables(record) for record in records}
        for table in next(iter(rows.values())):
            write_table(folder / table, {key: row[table] for key, row in rows.items()})


class Statistics(Stage):
    """Writes a `shape` table for each set, which ESPnet's samplers read."""

    number, title = 4, "collect statistics"

    @property
    def folder(self) -> Path:
        return self.run.experiments / f"stats_{self.run.stages[2].folder.name}"

    def inputs(self) -> Any:
        return self.run.result_of(3)
