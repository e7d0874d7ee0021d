"""Stages 4 and 5 of silent speech."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import sentencepiece
from safetensors.numpy import load_file

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import write_json
from espnet_cisbwe.io.kaldi import write_table
from espnet_cisbwe.metrics.text import normalise
from espnet_cisbwe.recipe.dumping import Statistics
from espnet_cisbwe.recipe.ssi.data import SSIDump, take_path
from espnet_cisbwe.recipe.stage import Record, by_set
from espnet_cisbwe.recipe.training import Train


class SSIStatistics(Statistics):
    """Its result, also in statistics.json, comes from the training set alone."""

    @property
    def _phones(self) -> list[str]:
        return cast(SSIDump, self.run.stages[2]).phones

    @property
    def _vocabulary_size(self) -> int:
        return self.run.config.get("vocabulary_size", 100)

    def check(self) -> None:
        if not isinstance(size := self._vocabulary_size, int):
            raise InputError(f"{self.run.config_path}: vocabulary_size is {size!r}, not a number")

    def inputs(self) -> Any:
        return [super().inputs(), self._vocabulary_size]

    def items(self) -> list[Record]:
        return by_set(self.run.result_of(3), "train")

    def work(self, items: Sequence[Record]) -> Iterator[Record]:
        for record in items:
            take = load_file(take_path(self.run, record))
            mel, labels = take["mel"].astype("f8"), take["phones"]
            yield {
                "frames": len(mel),
                "mel": mel.sum(0).tolist(),
                "squares": (mel**2).sum(0).tolist(),
                "phones": np.bincount(labels[labels >= 0], minlength=len(self._phones)).tolist(),
                "emg": take["emg"].std(0).tolist() if "emg" in take else [],
            }

    def finish(self, records: list[Record]) -> Record:
        columns = {key: np.array([record[key] for record in records]) for key in records[0]}
        mean, squares = (
            columns[key].sum(0) / columns["frames"].sum() for key in ("mel", "squares")
        )
        aligned = columns["phones"].any()
        statistics = {
            "mel_mean": mean.tolist(),
            "mel_scale": float(np.sqrt((squares - mean**2).mean())),
            "emg_scale": np.median(columns["emg"], 0).tolist(),  # Unmoved by a few bad takes.
            "phones": self._phones if aligned else [],
            "commonest_phone": int(columns["phones"].sum(0).argmax()),
            "units": [] if aligned else self._learn_units(),
        }
        write_json(self.folder / "statistics.json", statistics)
        for name in self.run.sets:
            kept = by_set(self.run.result_of(3), name)
            write_table(self.folder / name / "shape", {r["id"]: r["frames"] for r in kept})
            print(f"{name}: {len(kept)} takes, {sum(r['silent'] for r in kept)} of them silent")
        return statistics

    def _learn_units(self) -> list[str]:
        """Train sentencepiece, and write each take's units. Unit 0 is CTC's blank."""
        texts = [normalise(record["text"], None) for record in self.items() if record["text"]]
        if not texts:
            return []
        model = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts),
            model_writer=model,
            vocab_size=max(self._vocabulary_size, len(set("".join(texts))) + 3),
            hard_vocab_limit=False,
            character_coverage=1.0,
            num_threads=1,
            minloglevel=2,
            **{"pad_id": 0, "unk_id": 1, "bos_id": -1, "eos_id": -1},
        )
        pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
        for name in "train", "valid":
            units = {
                record["id"]: " ".join(
                    map(str, pieces.encode(normalise(record["text"] or "", None)))
                )
                for record in by_set(self.run.result_of(3), name)
            }
            write_table(self.folder / name / "units", units)
        return [pieces.id_to_piece(i) for i in range(len(pieces))]


class SSITrain(Train):
    def check(self) -> None:
        super().check()
        checkpoint = self.run.config.get("lip_checkpoint")
        if checkpoint and not Path(checkpoint).is_file():
            raise InputError(
                f"the lip_checkpoint {checkpoint} does not exist; download a visual-only model "
                'from zenodo.org/records/14645603 and pass --train_args "--lip_checkpoint FILE"'
            )

    def tables(self, name: str) -> dict[str, Path]:
        tables = {"take": self.run.stages[3].folder / name / "takes.scp"}
        if self.run.result_of(4)["units"]:
            tables["units"] = self.run.stages[4].folder / name / "units"
        return tables

    def extra_arguments(self) -> list[object]:
        return ["--statistics", self.run.stages[4].folder / "statistics.json"]
