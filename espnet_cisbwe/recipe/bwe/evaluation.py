"""Stages 6 and 7 of bandwidth extension."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from espnet_cisbwe.bwe.data.examples import Channel, build_degradation
from espnet_cisbwe.bwe.degradation import FixedRate
from espnet_cisbwe.dsp.augmentation import fixed_rng
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.inference.extender import BandwidthExtender
from espnet_cisbwe.io.audio import open_audio
from espnet_cisbwe.io.audio_output import write_audio
from espnet_cisbwe.io.marks import make_mark
from espnet_cisbwe.io.provenance import SYNTHETIC_BAND, describe_model
from espnet_cisbwe.metrics.extension import METRICS
from espnet_cisbwe.metrics.signal import LEVEL_DEFINITION, LSD_DEFINITION
from espnet_cisbwe.recipe.audio import DumpedAudio
from espnet_cisbwe.recipe.audio_scoring import REFERENCE, AudioScoring
from espnet_cisbwe.recipe.bwe.conditions import config_for_testing
from espnet_cisbwe.recipe.bwe.data import BWEDump
from espnet_cisbwe.recipe.decoding import Infer
from espnet_cisbwe.wording import counted

# A cut-off counts as one that the model learnt if it is within this share of their range.
_CUTOFF_TOLERANCE = 0.05


@dataclass(frozen=True)
class ExtendedAudio(DumpedAudio):
    """A test recording that has been cut off at `cutoff` Hz, and extended again.

    Attributes:
        snr: The level of the speech over the noise that was mixed in, if any was, in dB.
        learnt: Whether the model was trained for this cut-off.
    """

    cutoff: int
    snr: float | None = None
    learnt: bool = True


class BWEInfer(Infer[DumpedAudio, ExtendedAudio]):
    """Degrades each test utterance, in the same way in every run, and extends it."""

    record_type = ExtendedAudio
    systems = ("input", "output")

    @cached_property
    def channel(self) -> Channel:
        """What makes the test inputs."""
        return Channel(config_for_testing(self.run), train=False)

    def check(self) -> None:
        """Refuse a condition that cannot be made, or a model that cannot reach the test's rate."""
        _ = self.channel
        fs = self.run.stage(BWEDump).fs
        # An export has no rate in its config, and is checked when it is loaded.
        model_fs = self.run.other_model.config.get("fs", fs) if self.run.other_model else fs
        if model_fs < fs:
            raise InputError(
                f"{self.run.options.inference_model} gives {model_fs} Hz, but "
                f'{self.run.config_path} tests at {fs}; pass --train_args "--fs {model_fs}"'
            )

    def work(self, items: Sequence[DumpedAudio]) -> Iterator[ExtendedAudio]:
        dump = self.run.stage(BWEDump)
        lower_fs = dump.fs if self.model.config.get("fs") != dump.fs else None
        extender = BandwidthExtender.from_pretrained(
            self.model, self.run.device, lower_fs, precision=self.run.options.precision
        )
        settings = {"model": describe_model(self.model), "fs": extender.fs}
        facts = extender.engine.facts
        lowest, highest = facts.cutoffs
        for record in items:
            wave = open_audio(dump.path(record)).mono()
            rng = fixed_rng(record.id)
            narrow, cutoff, snr = self.channel(wave, record.rms, record.bandwidth, rng)
            write_audio(self.path(record, "input"), narrow, extender.fs)

            # An extender refuses cut-offs far from its own, but a test may ask for just those.
            allowed = (min(lowest, cutoff), max(highest, cutoff))
            extender.engine.facts = replace(facts, cutoffs=allowed)
            extended = extender(narrow, extender.fs, cutoff)
            mark = make_mark(SYNTHETIC_BAND, settings | {"cutoff": round(cutoff)})
            write_audio(self.path(record, "output"), extended, extender.fs, mark=mark)
            learnt = (1 - _CUTOFF_TOLERANCE) * lowest <= cutoff <= (1 + _CUTOFF_TOLERANCE) * highest
            yield ExtendedAudio(**vars(record), cutoff=round(cutoff), snr=snr, learnt=learnt)


class BWEScoring(AudioScoring[ExtendedAudio]):
    """Scores both the narrowband input and the model's output against the dumped recording."""

    known_metrics = METRICS

    def cutoff(self, record: ExtendedAudio) -> float:
        return record.cutoff

    def condition_of(self, record: ExtendedAudio) -> dict[str, object]:
        return {"cutoff": record.cutoff, "snr": record.snr}

    def waves(self, record: ExtendedAudio) -> dict[str, np.ndarray]:
        infer = self.run.stage(BWEInfer)
        paths = {system: infer.path(record, system) for system in infer.systems}
        paths[REFERENCE] = self.run.stage(BWEDump).path(record)
        return {system: open_audio(path).mono() for system, path in paths.items()}

    def task_notes(self) -> list[str]:
        notes = [*self._input_notes(), LSD_DEFINITION]
        if "level" in self.metrics:
            notes.append(LEVEL_DEFINITION)
        if self.run.options.precision:
            notes.append(f"The model ran in {self.run.options.precision}.")
        limited = sum(record.bandwidth < self.fs // 2 for record in self.items())
        if limited:
            notes.append(
                f"Scores stop at the reference's own bandwidth for {counted(limited, 'utterance')}."
            )
        return notes

    def _input_notes(self) -> list[str]:
        records = self.items()
        lowest = min(record.cutoff for record in records)
        highest = max(record.cutoff for record in records)
        cutoffs = str(lowest) if lowest == highest else f"{lowest} to {highest}"
        notes = [f"Inputs are cut off at {cutoffs} Hz; outputs are at {self.fs} Hz."]
        degradation = build_degradation(config_for_testing(self.run), train=False)
        if isinstance(degradation, FixedRate):
            notes.append(
                f"Inputs went through {degradation.input_fs} Hz by {degradation.resampler}."
            )
        snrs = sorted({record.snr for record in records if record.snr is not None})
        if snrs:
            notes.append(f"Inputs have noise at {', '.join(f'{snr:g}' for snr in snrs)} dB SNR.")
        unlearnt = sum(not record.learnt for record in records)
        if unlearnt:
            notes.append(
                f"The model was not trained for the cut-off of {counted(unlearnt, 'utterance')}."
            )
        return notes
