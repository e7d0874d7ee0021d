"""Stages 4 and 5 of silent speech."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import sentencepiece
from safetensors.numpy import load_file

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import write_json
from espnet_cisbwe.io.kaldi import write_table
from espnet_cisbwe.metrics.text import normalise
from espnet_cisbwe.recipe.records import in_set
from espnet_cisbwe.recipe.run import TRAINING_SETS
from espnet_cisbwe.recipe.ssi.data import DumpedTake, SSIDump, SSIFilter
from espnet_cisbwe.recipe.stage import ParallelStage
from espnet_cisbwe.recipe.statistics import Statistics
from espnet_cisbwe.recipe.training import Train
from espnet_cisbwe.recipe.updating import updating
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
        phones: The phones that the model predicts; empty if no take is aligned.
        commonest_phone: The label of the phone with the most frames.
        units: The pieces of text that a CTC head predicts instead, if no take is aligned.
    """

    mel_mean: list[float]
    mel_scale: float
    emg_scale: list[float]
    phones: list[str]
    commonest_phone: int
    units: list[str]


class SSIStatistics(
    Statistics[TrainingStatistics], ParallelStage[DumpedTake, TakeTotals, TrainingStatistics]
):
    """Measures the scales that normalise the network's input and output, and picks its labels."""

    @property
    def statistics_file(self) -> Path:
        """The file from which the trainer reads the result."""
        return self.folder / "statistics.json"

    def units_file(self, set_name: str) -> Path:
        """Return the table of a set's transcripts as CTC units."""
        return self.folder / set_name / "units"

    def check(self) -> None:
        size = self._vocabulary_size
        if not isinstance(size, int):
            raise InputError(f"{self.run.config_path}: vocabulary_size is {size!r}, not a number")

    def inputs(self) -> object:
        """Return the takes and the vocabulary's size. If they change, the stage must run again."""
        return [super().inputs(), self._vocabulary_size]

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
        aligned = phone_counts.any()
        statistics = TrainingStatistics(
            mel_mean=mel_mean.tolist(),
            mel_scale=float(np.sqrt((mel_mean_square - mel_mean**2).mean())),
            # A few bad takes cannot move the median.
            emg_scale=np.median([part.emg_deviations for part in parts], axis=0).tolist(),
            phones=self.run.stage(SSIDump).phones if aligned else [],
            commonest_phone=int(phone_counts.argmax()),
            units=[] if aligned else self._learn_units(),
        )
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
            path = self.units_file(name)
            with updating(path.parent) as drafts:
                write_table(drafts / path.name, table)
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


class SSITrain(Train):
    """Trains on the dumped takes, with the statistics of stage 4."""

    def check(self) -> None:
        """Also refuse a missing `lip_checkpoint`, before any stage has spent time."""
        super().check()
        checkpoint = self.run.config.get("lip_checkpoint")
        if checkpoint and not Path(checkpoint).is_file():
            raise InputError(
                f"the lip_checkpoint {checkpoint} does not exist; download a visual-only model "
                'from zenodo.org/records/14645603 and pass --train_args "--lip_checkpoint FILE"'
            )

    def tables(self, set_name: str) -> dict[str, Path]:
        """Return the tables that the trainer reads for a set, by the names that it expects."""
        statistics = self.run.stage(SSIStatistics)
        tables = {"take": self.run.stage(SSIFilter).folder / set_name / "takes.scp"}
        if statistics.result.units:
            tables["units"] = statistics.units_file(set_name)
        return tables

    def outside_files(self) -> list[Path]:
        """Return the pretrained weights, which must be unchanged for a training to resume."""
        files = super().outside_files()
        if self.run.config.get("lip_checkpoint"):
            files.append(Path(self.run.config["lip_checkpoint"]))
        return files

    def extra_arguments(self) -> dict[str, object]:
        """Return the trainer's `--statistics` option."""
        return {"statistics": self.run.stage(SSIStatistics).statistics_file}
