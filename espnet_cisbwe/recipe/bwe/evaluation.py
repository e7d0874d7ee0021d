"""Stages 6 and 7 of bandwidth extension."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np

from espnet_cisbwe.bwe.examples import Channel, fixed_rng
from espnet_cisbwe.inference.extender import BandwidthExtender
from espnet_cisbwe.io.audio import open_audio
from espnet_cisbwe.io.audio_output import write_audio
from espnet_cisbwe.metrics.extension import METRICS, ExtensionScorer
from espnet_cisbwe.metrics.scores import Scores
from espnet_cisbwe.metrics.signal import LEVEL_DEFINITION, LSD_DEFINITION
from espnet_cisbwe.recipe.bwe.data import dumped_audio, settings
from espnet_cisbwe.recipe.evaluation import Infer, Score
from espnet_cisbwe.recipe.stage import Record


class BWEInfer(Infer):
    """Degrades each test utterance, the same way in every run, and extends it."""

    systems = ("input", "output")

    def work(self, items: Sequence[Record]) -> Iterator[Record]:
        extender = BandwidthExtender.from_pretrained(self.model, self.run.device)
        channel = Channel(settings(self.run), train=False)
        for record in items:
            wave = open_audio(dumped_audio(self.run, record["set"], record["id"])).mono()
            narrow, cutoff = channel(
                wave, record["rms"], record["bandwidth"], fixed_rng(record["id"])
            )
            write_audio(self.path(record, "input"), narrow, extender.fs)
            extended = extender(narrow, extender.fs, cutoff)
            write_audio(self.path(record, "output"), extended, extender.fs)
            yield record | {"cutoff": round(cutoff)}


class BWEScore(Score):
    known_metrics = METRICS

    @cached_property
    def _scorer(self) -> ExtensionScorer:
        return ExtensionScorer(self.metrics, self.recognise, self.language)

    def _waves(self, record: Record) -> dict[str, np.ndarray]:
        infer = cast(Infer, self.run.stages[6])
        paths = {system: infer.path(record, system) for system in infer.systems}
        paths["reference"] = dumped_audio(self.run, record["set"], record["id"])
        return {system: open_audio(path).mono() for system, path in paths.items()}

    def score(self, record: Record) -> Scores:
        waves, fs = self._waves(record), settings(self.run)["fs"]
        reference = waves.pop("reference")
        return {
            system: self._scorer(
                wave, reference, fs, record["text"], record["bandwidth"], record["cutoff"]
            )
            for system, wave in waves.items()
        }

    def example(self, record: Record) -> Any:
        from espnet_cisbwe.metrics.page import Example

        return Example(record["id"], record["text"], self._waves(record), settings(self.run)["fs"])

    def task_notes(self) -> list[str]:
        fs, records = settings(self.run)["fs"], self.items()
        cutoffs = sorted({record["cutoff"] for record in records})
        span = f"{cutoffs[0]}" + f" to {cutoffs[-1]}" * (len(cutoffs) > 1)
        notes = [f"Inputs are cut off at {span} Hz; outputs are at {fs} Hz.", LSD_DEFINITION]
        if "level" in self.metrics:
            notes.append(LEVEL_DEFINITION)
        if limited := sum(record["bandwidth"] < fs // 2 for record in records):
            notes.append(f"{limited} references are band-limited, and are scored only that far.")
        return notes
