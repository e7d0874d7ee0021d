"""Stage 7: scoring the output of stage 6, and writing the reports."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import read_text, write_text
from espnet_cisbwe.io.marks import copy_mark
from espnet_cisbwe.io.provenance import describe_model
from espnet_cisbwe.metrics.comparison import read_training_list
from espnet_cisbwe.metrics.recognisers import Recogniser, load_recogniser
from espnet_cisbwe.metrics.report import TestSetReport, write_reports
from espnet_cisbwe.metrics.scores import Scores, on_first_use
from espnet_cisbwe.metrics.spellings import spelling_note
from espnet_cisbwe.recipe.decoding import DecodedT, Infer
from espnet_cisbwe.recipe.dumping import Dump
from espnet_cisbwe.recipe.fingerprints import fingerprint
from espnet_cisbwe.recipe.stage import ParallelStage
from espnet_cisbwe.recipe.training import Train, remove_results
from espnet_cisbwe.wording import counted

_EXAMPLES_ON_PAGE = 8
# Each job loads a recogniser of its own, which may take gigabytes.
_MOST_DEFAULT_JOBS_WITH_RECOGNISER = 2
# These options say where and how the work is done, and change no score.
_OPTIONS_OF_THE_WORK = (
    *("stage", "stop_stage", "skip_train", "skip_done"),
    *("recipe_dir", "datadir", "dumpdir", "expdir", "train_config"),
    *("nj", "inference_nj", "ngpu", "num_nodes", "gpu_inference"),
)


class Scoring(ParallelStage[DecodedT, Scores, str]):
    """Scores each test utterance, and writes the tables and the page for listening.

    The result is a fingerprint of the options with which it was done.

    Attributes:
        known_metrics: Every metric that the task can compute.
        comparisons: The pairs of systems whose differences are shown; by default, the first two.
    """

    name = "score"
    number = 7
    title = "score"

    known_metrics: Sequence[str]
    comparisons: Sequence[tuple[str, str]] = ()

    @property
    def fs(self) -> int:
        """The sampling rate of the `waves`."""
        raise NotImplementedError

    def score(self, record: DecodedT) -> Scores:
        """Return an utterance's scores, by system and then by metric."""
        raise NotImplementedError

    def waves(self, record: DecodedT) -> Mapping[str, np.ndarray]:
        """Return an utterance's audio by system, each of shape (samples,)."""
        raise NotImplementedError

    def task_notes(self) -> list[str]:
        """Return the sentences that a reader needs in order to understand the task's scores."""
        raise NotImplementedError

    def condition_of(self, record: DecodedT) -> dict[str, object]:
        """Return what sets an utterance's input apart, as further columns of scores.csv."""
        return {}

    @property
    def folder(self) -> Path:
        return self.run.evaluation

    @property
    def requested_jobs(self) -> int | None:
        return self.run.stage(Infer).requested_jobs

    @property
    def gpus(self) -> int:
        return int(self.run.options.gpu_inference)

    @property
    def metrics(self) -> Sequence[str]:
        """The metrics that `--metrics` lists, or else all of them."""
        return self.run.options.metrics.lower().replace(",", " ").split() or self.known_metrics

    @cached_property
    def language(self) -> str | None:
        """The language that `--language` names, or else the one that stage 1 noted, if any."""
        if self.run.options.language:
            return self.run.options.language
        noted = self.run.data / "language"
        return read_text(noted).strip() if noted.exists() else None

    @property
    def normalised_as(self) -> str | None:
        """The language by whose rules two spellings of a word count as the same."""
        return self.language

    @cached_property
    def recognise(self) -> Recogniser:
        """The speech recogniser, which is loaded only if it is called."""
        name = self.run.options.recogniser
        return on_first_use(lambda: load_recogniser(name, self.language, self.run.device))

    def hear(self, record: DecodedT, system: str, wave: np.ndarray, fs: int) -> str:
        """Return the words that the recogniser hears in `wave` (samples,), and save them."""
        path = self._hypothesis_file(record, system)
        # Another recogniser's words must not outlast a failure of this one.
        path.unlink(missing_ok=True)
        words = self.recognise(wave, fs)
        write_text(path, f"{words}\n")
        return words

    def hypothesis(self, record: DecodedT, system: str) -> str | None:
        """Return the words that a system's error rates were counted on, if there are any."""
        path = self._hypothesis_file(record, system)
        return read_text(path).strip() if self.transcribes and path.exists() else None

    def is_done(self) -> bool:
        trained = self.run.options.skip_train or self.run.stage(Train).is_done()
        return (
            trained and (self.folder / "results.json").exists() and self.has_result(self._options)
        )

    def default_jobs(self) -> int:
        """Return how many jobs to run without `--nj`, which is fewer if they load recognisers."""
        # On GPUs, it is the launcher that keeps too many from sharing one.
        if self.transcribes and not self.gpus:
            return min(super().default_jobs(), _MOST_DEFAULT_JOBS_WITH_RECOGNISER)
        return super().default_jobs()

    def check(self) -> None:
        """Refuse an unknown metric before any stage has spent time."""
        for name in self.metrics:
            if name not in self.known_metrics:
                known = " ".join(self.known_metrics)
                raise InputError(f"unknown metric {name}; choose from {known}")

    def inputs(self) -> object:
        """Return what the scores depend on: stage 6's weights and test data, and its records.

        If these change, the stored scores count as out of date.
        """
        return [self.run.stage(Infer).inputs(), self.items()]

    def items(self) -> list[DecodedT]:
        """Return the utterances to share among the jobs, which are those that stage 6 wrote."""
        return self.run.stage(Infer).result

    def begin(self) -> None:
        """Before the jobs start, protect the test data and delete the earlier scores."""
        # The references are read from the dump, which experiments share. This stops another
        # run's stage 2 from replacing them for as long as this stage holds its lock.
        self.run.stage(Dump).note_reader(self.lock_file, self.run.test_sets)
        self.stamp.unlink(missing_ok=True)
        remove_results(self.folder)

    def work(self, items: Sequence[DecodedT]) -> Iterator[Scores]:
        """Score one job's share of the utterances."""
        return map(self.score, items)

    def read_part(self, stored: Any) -> Scores:
        """Return an utterance's scores as its job stored them in JSON, which needs no change."""
        return stored

    def finish(self, parts: list[Scores]) -> str:
        """Write the reports from all the jobs' scores, which are in the order of `items`."""
        scored = list(zip(self.items(), parts, strict=True))
        reports = {
            name: self._report(
                [(record, scores) for record, scores in scored if record.set == name]
            )
            for name in self.run.test_sets
        }
        notes = self._notes()
        self._write_page(reports, notes)
        print(write_reports(self.folder, reports, notes))
        print(f"\nScores: {self.folder / 'RESULTS.md'}")
        print(f"Listen: {self.folder / 'report/index.html'}")
        return self._options

    @property
    def transcribes(self) -> bool:
        """Whether a recogniser is needed."""
        return "wer" in self.metrics or "cer" in self.metrics

    @property
    def _options(self) -> str:
        options = vars(self.run.options).items()
        return fingerprint(
            {key: value for key, value in options if key not in _OPTIONS_OF_THE_WORK}
        )

    def _hypothesis_file(self, record: DecodedT, system: str) -> Path:
        return self.run.stage(Infer).path(record, system, ".txt")

    def _report(self, scored: Sequence[tuple[DecodedT, Scores]]) -> TestSetReport:
        utterances = {}
        details = {}
        for record, scores in scored:
            utterances[record.id] = scores
            details[record.id] = {system: self._details(record, system) for system in scores}
        return TestSetReport(utterances, self.comparisons, details)

    def _details(self, record: DecodedT, system: str) -> dict[str, object]:
        details = self.condition_of(record)
        hypothesis = self.hypothesis(record, system)
        if hypothesis is not None:
            details |= {"transcript": record.text, "hypothesis": hypothesis}
        return details

    def _model_notes(self) -> list[str]:
        """Name the model, unless the scores lie beside it."""
        if self.folder == self.run.experiment:
            return []
        notes = [f"Model: {describe_model(self.run.stage(Infer).model)}."]
        trained_on = set(read_training_list(self.folder) or ())
        seen = sum(record.id in trained_on for record in self.items())
        if seen and self.run.other_model:
            notes.append(f"Its training set had the ids of {counted(seen, 'test utterance')}.")
        return notes

    def _notes(self) -> list[str]:
        options = self.run.options
        notes = [options.data_note] if options.data_note else []
        notes += self._model_notes()
        notes += self.task_notes()
        if self.transcribes:
            language = self.language or "detected"
            notes.append(f"Recogniser: {options.recogniser}; language: {language}.")
            if self.normalised_as == "en":
                notes.append(spelling_note(options.recogniser))
        notes.append("Brackets hold 95% bootstrap intervals over utterances. Rates are fractions.")
        return notes

    def _write_page(self, reports: Mapping[str, TestSetReport], notes: Sequence[str]) -> None:
        """Write the page, with examples taken evenly from the test utterances."""
        # This loads matplotlib, which no other stage needs.
        from espnet_cisbwe.metrics.page import Example, write_page

        records = self.items()
        step = max(1, len(records) // _EXAMPLES_ON_PAGE)
        chosen = records[::step][:_EXAMPLES_ON_PAGE]
        infer = self.run.stage(Infer)
        examples = []
        for record in chosen:
            marks = {system: copy_mark(infer.path(record, system)) for system in infer.systems}
            examples.append(Example(record.label, record.text, self.waves(record), self.fs, marks))
        name = os.path.relpath(self.folder, self.run.experiments)
        write_page(self.folder / "report", name, reports, notes, examples)
