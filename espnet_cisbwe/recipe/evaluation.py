"""Stages 6 and 7, as far as both tasks share them."""

import shutil
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import file_digest, file_name, read_text
from espnet_cisbwe.io.kaldi import write_table
from espnet_cisbwe.metrics.recognisers import Recogniser, load_recogniser
from espnet_cisbwe.metrics.report import TestSetReport, write_reports
from espnet_cisbwe.metrics.scores import Scores, on_first_use
from espnet_cisbwe.recipe.stage import Record, Stage, by_set
from espnet_cisbwe.recipe.training import Train, remove_results

_EXAMPLES = 8


class Infer(Stage):
    """Its result is the test sets' records."""

    number, title = 6, "infer"
    # The folders of audio that it writes for each test set.
    systems: Sequence[str]

    @property
    def folder(self) -> Path:
        return self.run.experiment / "decode"

    @property
    def model(self) -> Path:
        return cast(Train, self.run.stages[5]).model()

    def path(self, record: Record, system: str, suffix: str = ".wav") -> Path:
        return self.folder / record["set"] / system / file_name(record["id"], suffix)

    def inputs(self) -> Any:
        return [file_digest(self.model), self.items()]

    def items(self) -> list[Record]:
        return [record for record in self.run.result_of(3) if record["set"] in self.run.test_sets]

    def begin(self) -> None:
        remove_results(self.run.experiment)
        shutil.rmtree(self.folder, ignore_errors=True)

    def finish(self, records: list[Record]) -> list[Record]:
        for name in self.run.test_sets:
            for system in self.systems:
                paths = {
                    record["id"]: self.path(record, system) for record in by_set(records, name)
                }
                write_table(self.folder / name / f"{system}.scp", paths)
        return records


class Score(Stage):
    number, title = 7, "score"
    known_metrics: Sequence[str]

    def score(self, record: Record) -> Scores:
        raise NotImplementedError

    def example(self, record: Record) -> Any:
        """The record as an `Example` for the page."""
        raise NotImplementedError

    def task_notes(self) -> list[str]:
        raise NotImplementedError

    @property
    def folder(self) -> Path:
        return self.run.experiment

    @property
    def metrics(self) -> Sequence[str]:
        return self.run.options.metrics.lower().replace(",", " ").split() or self.known_metrics

    @cached_property
    def language(self) -> str | None:
        noted = self.run.data / "language"
        return self.run.options.language or (read_text(noted).strip() if noted.exists() else None)

    @cached_property
    def recognise(self) -> Recogniser:
        name = self.run.options.recogniser
        return on_first_use(lambda: load_recogniser(name, self.language, self.run.device))

    @property
    def _transcribes(self) -> bool:
        return bool({"wer", "cer"} & set(self.metrics))

    def default_jobs(self) -> int:
        # Each job loads a recogniser of its own, which may take gigabytes.
        return min(super().default_jobs(), 2) if self._transcribes else super().default_jobs()

    def check(self) -> None:
        if unknown := [name for name in self.metrics if name not in self.known_metrics]:
            raise InputError(
                f"unknown metric {unknown[0]}; choose from {' '.join(self.known_metrics)}"
            )

    def inputs(self) -> Any:
        return [self.run.stages[6].inputs(), self.items()]

    def items(self) -> list[Record]:
        return self.run.result_of(6)

    def begin(self) -> None:
        remove_results(self.folder)

    def work(self, items: Sequence[Record]) -> Iterator[Record]:
        for record in items:
            yield {"set": record["set"], "id": record["id"], "scores": self.score(record)}

    def finish(self, records: list[Record]) -> None:
        from espnet_cisbwe.metrics.page import write_page

        reports = {
            name: TestSetReport(
                {record["id"]: record["scores"] for record in by_set(records, name)}
            )
            for name in self.run.test_sets
        }
        notes = [*filter(None, [self.run.options.data_note]), *self.task_notes()]
        if self._transcribes:
            language = self.language or "detected"
            notes.append(f"Recogniser: {self.run.options.recogniser}; language: {language}.")
        notes.append("Brackets hold 95% bootstrap intervals over utterances. Rates are fractions.")
        items = self.items()
        chosen = items[:: max(1, len(items) // _EXAMPLES)][:_EXAMPLES]
        write_page(self.folder / "report", reports, notes, map(self.example, chosen))
        print(write_reports(self.folder, reports, notes))
        print(
            f"\nScores: {self.folder / 'RESULTS.md'}\nListen: {self.folder / 'report/index.html'}"
        )
