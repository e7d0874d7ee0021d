"""Stage 4 of silent speech."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import sentencepiece
from safetensors.numpy import load_file

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import read_config
from espnet_cisbwe.io.files import write_json
from espnet_cisbwe.io.kaldi import write_table
from espnet_cisbwe.io.migrations import migrate
from espnet_cisbwe.metrics.text import normalise
from espnet_cisbwe.recipe.records import in_set
from espnet_cisbwe.recipe.run import TRAINING_SETS
from espnet_cisbwe.recipe.ssi.data import DumpedTake, SSIDump, SSIFilter
from espnet_cisbwe.recipe.ssi.labels import CorpusLabels, word_file_digests
from espnet_cisbwe.recipe.stage import ParallelStage
from espnet_cisbwe.recipe.statistics import Statistics
from espnet_cisbwe.recipe.updating import updating
from espnet_cisbwe.registry import call_with_conf
from espnet_cisbwe.ssi.words.labelling import LabelSettings
from espnet_cisbwe.wording import counted

_DEFAULT_VOCABULARY_SIZE = 100
# Besides the characters, sentencepiece needs room for the blank, the unknown and the space.
_SPECIAL_UNITS = 3


@dataclass(frozen=True)
class TakeTotals:
    """What one training take adds to the statistics.

    Attributes:
        frames: The number of its target frames.
        mel_sums: The sum of each mel band over those frames.
        mel_square_sums: The sum of each band's squares.
        phone_counts: How many frames each phone has.
        emg_deviations: The standard deviation of each EMG channel; empty without EMG.
    """

    frames: int
    mel_sums: list[float]
    mel_square_sums: list[float]
    phone_counts: list[int]
    emg_deviations: list[float]


@dataclass(frozen=True)
class TrainingStatistics:
    """The content of statistics.json, which comes from the training set alone.

    Attributes:
        mel_mean: The mean of each mel band.
        mel_scale: The standard deviation of the mels about that mean, over all bands.
        emg_scale: The usual standard deviation of each EMG channel.
        phones: The classes that the model predicts for each frame; empty if none has a label.
        commonest_phone: The label of the phone with the most frames.
        units: The pieces of text that a CTC head predicts instead, if it is asked for.
        words: The fields of the model's `Vocabulary`, unless `label_conf` asks for CTC.
    """

    mel_mean: list[float]
    mel_scale: float
    emg_scale: list[float]
    phones: list[str]
    commonest_phone: int
    units: list[str]
    words: dict[str, Any] | None = None


class SSIStatistics(
    Statistics[TrainingStatistics], ParallelStage[DumpedTake, TakeTotals, TrainingStatistics]
):
    """Measures the scales that normalise the network's input and output, and picks its labels."""

    @cached_property
    def label_settings(self) -> LabelSettings:
        """The config's `label_conf`. Without one, an experiment keeps what it began with."""
        conf = self.run.config.get("label_conf")
        saved = self.run.experiment / "config.yaml"
        if not conf and saved.exists() and any(saved.parent.glob("*.pth")):
            conf = migrate(read_config(saved), saved).get("label_conf")
        if not isinstance(conf, dict | None):
            raise InputError(f"label_conf is {conf!r}; write it as {{name: value, ...}}")
        return call_with_conf(LabelSettings, "label_conf", **(conf or {}))

    @property
    def folder(self) -> Path:
        """A folder for each choice of labels, so that experiments can differ in them."""
        folder = super().folder
        settings = self.label_settings
        if settings.units == "ctc":
            return folder
        return folder.with_name(f"{folder.name}_{settings.units}{settings.states}")

    @property
    def statistics_file(self) -> Path:
        """The file from which the trainer reads the result."""
        return self.folder / "statistics.json"

    def units_file(self, set_name: str) -> Path:
        """Return the table of a set's transcripts as CTC units."""
        return self.folder / set_name / "units"

    def labels_file(self, set_name: str) -> Path:
        """Return the table of the state of each frame in a set."""
        return self.folder / set_name / "labels"

    def check(self) -> None:
        """Refuse bad settings for the labels, before any stage has spent time."""
        _ = self.label_settings
        size = self._vocabulary_size
        if not isinstance(size, int):
            raise InputError(f"{self.run.config_path}: vocabulary_size is {size!r}, not a number")

    def inputs(self) -> object:
        """Return the takes and what shapes their labels. If they change, the stage runs again."""
        if self.label_settings.units == "ctc":
            return [super().inputs(), self._vocabulary_size]
        return [super().inputs(), word_file_digests(self.run.data)]

    def items(self) -> list[DumpedTake]:
        """Return the takes to share among the jobs, which are the training set's alone."""
        return self._kept("train")

    def work(self, items: Sequence[DumpedTake]) -> Iterator[TakeTotals]:
        """Yield the totals of each of one job's takes."""
        dump = self.run.stage(SSIDump)
        for record in items:
            take = load_file(dump.path(record))
            mel = take["mel"].astype("f8")
            # A frame whose phone is not known has a negative label.
            labels = take["phones"][take["phones"] >= 0]
            yield TakeTotals(
                frames=len(mel),
                mel_sums=mel.sum(0).tolist(),
                mel_square_sums=(mel**2).sum(0).tolist(),
                phone_counts=np.bincount(labels, minlength=len(dump.phones)).tolist(),
                emg_deviations=take["emg"].std(0).tolist() if "emg" in take else [],
            )

    def read_part(self, stored: Any) -> TakeTotals:
        """Rebuild a take's totals from the JSON that its job wrote."""
        return TakeTotals(**stored)

    def finish(self, parts: list[TakeTotals]) -> TrainingStatistics:
        """Combine all the takes' totals, and write the statistics and each set's lengths."""
        frames = sum(part.frames for part in parts)
        mel_mean = np.sum([part.mel_sums for part in parts], axis=0) / frames
        mel_mean_square = np.sum([part.mel_square_sums for part in parts], axis=0) / frames
        phone_counts = np.sum([part.phone_counts for part in parts], axis=0)
        statistics = TrainingStatistics(
            mel_mean=mel_mean.tolist(),
            mel_scale=float(np.sqrt((mel_mean_square - mel_mean**2).mean())),
            # A few bad takes cannot move the median.
            emg_scale=np.median([part.emg_deviations for part in parts], axis=0).tolist(),
            phones=[],
            commonest_phone=int(phone_counts.argmax()),
            units=[],
        )
        if self.label_settings.units != "ctc":
            statistics = self._with_labels(statistics)
        elif phone_counts.any():
            statistics = replace(statistics, phones=self.run.stage(SSIDump).phones)
        else:
            statistics = replace(statistics, units=self._learn_units())
        with updating(self.folder) as drafts:
            write_json(drafts / self.statistics_file.name, asdict(statistics))
        for name in self.run.sets:
            records = self._kept(name)
            self.write_shapes(name, {record.id: record.frames for record in records})
            silent = sum(record.silent for record in records)
            print(f"{name}: {counted(len(records), 'take')}, {silent} silent")
        return statistics

    def read_result(self, stored: Any) -> TrainingStatistics:
        """Rebuild the statistics from the JSON in which the stage stored them."""
        return TrainingStatistics(**stored)

    @property
    def _vocabulary_size(self) -> int:
        return self.run.config.get("vocabulary_size", _DEFAULT_VOCABULARY_SIZE)

    def _kept(self, set_name: str) -> list[DumpedTake]:
        return in_set(self.run.stage(SSIFilter).result, set_name)

    def _with_labels(self, statistics: TrainingStatistics) -> TrainingStatistics:
        """Write the label of every frame, and add the classes and the vocabulary."""
        labels = CorpusLabels(self.run, self.label_settings)
        vocabulary = labels.vocabulary()
        labels.report()
        if vocabulary is None:
            return statistics
        for name in TRAINING_SETS:
            self._write_table(self.labels_file(name), labels.table(name))
        return replace(statistics, phones=labels.states.classes, words=asdict(vocabulary))

    def _write_table(self, path: Path, table: dict[str, str]) -> None:
        with updating(path.parent) as drafts:
            write_table(drafts / path.name, table)

    def _learn_units(self) -> list[str]:
        """Learn a vocabulary from the training text, write the transcripts in it, and return it."""
        texts = [normalise(record.text, None) for record in self._kept("train") if record.text]
        if not texts:
            return []
        pieces = _train_sentencepiece(texts, self._vocabulary_size)
        for name in TRAINING_SETS:
            table = {}
            for record in self._kept(name):
                units = pieces.encode(normalise(record.text or "", None))
                table[record.id] = " ".join(map(str, units))
            self._write_table(self.units_file(name), table)
        return [pieces.id_to_piece(unit) for unit in range(len(pieces))]


def _train_sentencepiece(texts: Sequence[str], size: int) -> sentencepiece.SentencePieceProcessor:
    """Learn about `size` units, or as many as it takes to spell `texts`. Unit 0 is CTC's blank."""
    characters = set("".join(texts))
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        vocab_size=max(size, len(characters) + _SPECIAL_UNITS),
        hard_vocab_limit=False,
        character_coverage=1.0,
        num_threads=1,
        minloglevel=2,  # Only errors are printed.
        pad_id=0,  # The padding unit serves as CTC's blank.
        unk_id=1,
        # An id of -1 leaves out the units for a sentence's beginning and end.
        bos_id=-1,
        eos_id=-1,
    )
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
