"""Stages 6 and 7 of bandwidth extension."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from espnet_cisbwe.bwe.data.examples import Channel
from espnet_cisbwe.dsp.augmentation import fixed_rng
from espnet_cisbwe.inference.extender import BandwidthExtender
from espnet_cisbwe.io.audio import open_audio
from espnet_cisbwe.io.audio_output import write_audio
from espnet_cisbwe.io.marks import make_mark
from espnet_cisbwe.io.model_files import find_model
from espnet_cisbwe.io.provenance import SYNTHETIC_BAND, describe_model
from espnet_cisbwe.metrics.extension import METRICS, ExtensionScorer
from espnet_cisbwe.metrics.scores import Scores
from espnet_cisbwe.metrics.signal import LEVEL_DEFINITION, LSD_DEFINITION
from espnet_cisbwe.recipe.audio import DumpedAudio
from espnet_cisbwe.recipe.bwe.data import BWEDump, full_config
from espnet_cisbwe.recipe.decoding import Infer
from espnet_cisbwe.recipe.scoring import Scoring
from espnet_cisbwe.wording import counted


@dataclass(frozen=True)
class ExtendedAudio(DumpedAudio):
    """A test recording that has been cut off at `cutoff` Hz, and extended again."""

    cutoff: int


class BWEInfer(Infer[DumpedAudio, ExtendedAudio]):
    """Degrades each test utterance, in the same way in every run, and extends it."""

    record_type = ExtendedAudio
    systems = ("input", "output")

    def work(self, items: Sequence[DumpedAudio]) -> Iterator[ExtendedAudio]:
        model = find_model(self.checkpoint)
        extender = BandwidthExtender.from_pretrained(model, self.run.device)
        settings = {"model": describe_model(model), "fs": extender.fs}
        channel = Channel(full_config(self.run), train=False)
        dump = self.run.stage(BWEDump)
        for record in items:
            wave = open_audio(dump.path(record)).mono()
            narrow, cutoff = channel(wave, record.rms, record.bandwidth, fixed_rng(record.id))
            write_audio(self.path(record, "input"), narrow, extender.fs)
            extended = extender(narrow, extender.fs, cutoff)
            mark = make_mark(SYNTHETIC_BAND, settings | {"cutoff": round(cutoff)})
            write_audio(self.path(record, "output"), extended, extender.fs, mark=mark)
            yield ExtendedAudio(**vars(record), cutoff=round(cutoff))


class BWEScoring(Scoring[ExtendedAudio]):
    """Scores both the narrowband input and the model's output against the dumped recording."""

    known_metrics = METRICS

    @property
    def fs(self) -> int:
        return self.run.stage(BWEDump).fs

    def waves(self, record: ExtendedAudio) -> dict[str, np.ndarray]:
        infer = self.run.stage(BWEInfer)
        paths = {system: infer.path(record, system) for system in infer.systems}
        paths["reference"] = self.run.stage(BWEDump).path(record)
        return {system: open_audio(path).mono() for system, path in paths.items()}

    def score(self, record: ExtendedAudio) -> Scores:
        waves = self.waves(record)
        reference = waves.pop("reference")
        return {
            system: self._scorer(
                wave, reference, self.fs, record.text, record.bandwidth, record.cutoff
            )
            for system, wave in waves.items()
        }

    def task_notes(self) -> list[str]:
        records = self.items()
        lowest = min(record.cutoff for record in records)
        highest = max(record.cutoff for record in records)
        cutoffs = str(lowest) if lowest == highest else f"{lowest} to {highest}"
        notes = [f"Inputs are cut off at {cutoffs} Hz; outputs are at {self.fs} Hz."]
        notes.append(LSD_DEFINITION)
        if "level" in self.metrics:
            notes.append(LEVEL_DEFINITION)
        limited = sum(record.bandwidth < self.fs // 2 for record in records)
        if limited:
            notes.append(
                f"Scores stop at the reference's own bandwidth for {counted(limited, 'utterance')}."
            )
        return notes

    @cached_property
    def _scorer(self) -> ExtensionScorer:
        return ExtensionScorer(
            self.metrics, self.recognise, self.language, self.run.options.recogniser
        )
