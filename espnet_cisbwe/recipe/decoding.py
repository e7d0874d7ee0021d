"""Stage 6: running the trained model on the test sets."""

import shutil
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import file_digest, file_name
from espnet_cisbwe.io.kaldi import write_table
from espnet_cisbwe.io.model_files import ModelFiles, find_model
from espnet_cisbwe.metrics.comparison import copy_training_list
from espnet_cisbwe.recipe.dumping import Dump
from espnet_cisbwe.recipe.filtering import Filter
from espnet_cisbwe.recipe.leaks import exact_copies
from espnet_cisbwe.recipe.records import Dumped, DumpedT, Record, in_set
from espnet_cisbwe.recipe.stage import MOST_SHOWN, ParallelStage
from espnet_cisbwe.recipe.training import Train, remove_results, settings_that_matter

DecodedT = TypeVar("DecodedT", bound=Dumped)


class Infer(ParallelStage[DumpedT, DecodedT, list[DecodedT]]):
    """Writes audio for each test utterance. The result is a record of each.

    Attributes:
        record_type: The task's dumped record, with fields added for what scoring must know.
        systems: The kinds of audio that are written, each to a folder of that name.
    """

    name = "infer"
    number = 6
    title = "infer"

    record_type: type[DecodedT]
    systems: Sequence[str]

    @property
    def folder(self) -> Path:
        return self.run.evaluation / "decode"

    @property
    def lock_file(self) -> Path:
        # Stages 7 and 8 take the same lock, and it must outlive the deletion of `folder`.
        return self.run.evaluation / ".lock"

    @property
    def gpus(self) -> int:
        return int(self.run.options.gpu_inference)

    @property
    def requested_jobs(self) -> int | None:
        return self.run.options.inference_nj or super().requested_jobs

    @property
    def checkpoint(self) -> Path:
        """The file that holds the weights to run."""
        other = self.run.other_model
        if other is None:
            return self.run.stage(Train).checkpoint()
        return other.weights or other.graph or other.require_weights()

    @cached_property
    def model(self) -> ModelFiles:
        """The model to run."""
        return self.run.other_model or find_model(self.checkpoint)

    def path(self, record: Record, system: str, suffix: str = ".wav") -> Path:
        """Return the file that holds one system's output for an utterance."""
        return self.folder / record.set / system / file_name(record.id, suffix)

    def inputs(self) -> object:
        """Return the weights' digest and the test data. If they change, the output is stale."""
        inputs: list[object] = [file_digest(self.checkpoint), self.items()]
        # The config of an experiment's own model is fixed, but that of another's test is not.
        if self.run.other_model or self.run.condition:
            inputs += [settings_that_matter(self.run.config), self.run.condition]
        return inputs

    def items(self) -> list[DumpedT]:
        """Return the test utterances to share among the jobs, without any that training saw."""
        test_sets = self.run.test_sets
        return [
            record
            for record in self.run.stage(Filter).result
            if record.set in test_sets and record.label not in self._leaks
        ]

    def begin(self) -> None:
        """Before the jobs start, protect the test data and delete the earlier output."""
        self._report_leaks()
        # This stops another run's stage 2 from replacing the test sets while they are read.
        self.run.stage(Dump).note_reader(self.lock_file, self.run.test_sets)
        remove_results(self.run.evaluation)
        if self.run.evaluation != self.run.experiment:
            copy_training_list(self.checkpoint.parent, self.run.evaluation)
        shutil.rmtree(self.folder, ignore_errors=True)

    def read_part(self, stored: Any) -> DecodedT:
        """Rebuild an utterance's record from the JSON that its job wrote."""
        return self.record_type(**stored)

    def finish(self, parts: list[DecodedT]) -> list[DecodedT]:
        """List each system's files in a Kaldi table, once all the jobs have ended."""
        for name in self.run.test_sets:
            for system in self.systems:
                paths = {record.id: self.path(record, system) for record in in_set(parts, name)}
                write_table(self.folder / name / f"{system}.scp", paths)
        return parts

    def read_result(self, stored: Any) -> list[DecodedT]:
        """Rebuild the records from the JSON in which the stage stored them."""
        return [self.read_part(part) for part in stored]

    @cached_property
    def _leaks(self) -> dict[str, str]:
        """The test utterances that training saw, with the label under which it saw each.

        Stage 3 drops these, except from dumps of releases up to 0.2.0. Those keep their sets, so
        that their experiments can resume.
        """
        kept = self.run.stage(Filter).result
        tested = [record for record in kept if record.set in self.run.test_sets]
        return exact_copies(tested, kept)

    def _report_leaks(self) -> None:
        for name in self.run.test_sets:
            if not in_set(self.items(), name):
                raise InputError(f"every recording of {name} is also in train or valid")
        for label, original in list(self._leaks.items())[:MOST_SHOWN]:
            print(f"warning: left out {label}: it is the same as {original}", file=sys.stderr)
