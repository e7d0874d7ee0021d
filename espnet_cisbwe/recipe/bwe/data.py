"""Stages 2 and 3 of bandwidth extension: from data directories to mono FLAC at one rate."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from espnet_cisbwe.bwe.data.examples import DEFAULTS, Channel, build_degradation
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio_output import write_audio
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.io.entries import open_entry
from espnet_cisbwe.recipe import format1
from espnet_cisbwe.recipe.audio import AudioDump, AudioFilter, DumpedAudio
from espnet_cisbwe.recipe.records import Rejected
from espnet_cisbwe.recipe.run import Run

# The corpus must reach this share of the config's rate, which lets 44.1 kHz pass for 48 kHz.
_LOWEST_RATE_SHARE = 0.9
# About this many recordings are opened to learn the corpus's rate.
_RATE_SAMPLE_SIZE = 200
# A recording has a band worth learning if its bandwidth, divided by the cut-off frequency of the
# model's input, is at least this. For a cut-off of 4 kHz, it must hold signal up to 5 kHz.
_LEAST_BANDWIDTH_RATIO = 1.25


def full_config(run: Run) -> Config:
    """Return the config with the task's defaults, and db.sh's folders where it names none."""
    folders = {
        "noise_dir": run.config.get("noise_dir") or os.getenv("NOISE"),
        "room_dir": run.config.get("room_dir") or os.getenv("ROOM"),
    }
    return DEFAULTS | run.config | folders


class BWEDump(AudioDump):
    """Writes mono FLAC at the config's rate, and notes each utterance's level and bandwidth."""

    suffix = ".flac"

    @property
    def fs(self) -> int:
        """The sampling rate of the dump, which is that of the model's output."""
        return full_config(self.run)["fs"]

    @property
    def measures_bandwidth(self) -> bool:
        return self.run.options.measure_bandwidth

    def write(self, path: Path, wave: np.ndarray) -> None:
        write_audio(path, wave, self.fs)

    def check(self) -> None:
        """Refuse a config that could not be trained, before any stage has spent time."""
        super().check()
        if "generator" not in self.run.config:
            raise InputError(f"{self.run.config_path} names no generator; start from conf/bwe")
        # Building the channels checks the settings of the degradations and the noise.
        Channel(full_config(self.run), train=True)
        Channel(full_config(self.run), train=False)

    def format1_inputs(self) -> format1.DumpInputs:
        """Describe how releases up to 0.2.0 fingerprinted a dump, so that theirs can be reused.

        They hashed the `repr` of every utterance, and `--measure_bandwidth`. To get the same hash,
        the class and its fields are named here as they were then, and must never change.
        """
        fields = ("id", "speaker", "audio", "text", "segment")
        return format1.DumpInputs("Utterance", fields, self.run.options.measure_bandwidth)

    def begin(self) -> None:
        """Before the jobs start, check that the training recordings' rate is high enough."""
        changes_training = any(name == "train" for name, _ in self.items())
        # A fine-tuned model already knows the band that its new data lacks.
        if changes_training and not self.run.config.get("init_model"):
            self._check_rate()
        super().begin()

    def _check_rate(self) -> None:
        """Refuse training recordings that all lack the band which the model is to learn."""
        entries = [utterance.audio for utterance in self.listed["train"]]
        step = max(1, len(entries) // _RATE_SAMPLE_SIZE)
        highest = 0
        for entry in entries[::step]:
            try:
                highest = max(highest, open_entry(entry).fs)
            except InputError:
                continue  # Stage 3 names the files that cannot be read.
            if highest >= _LOWEST_RATE_SHARE * self.fs:
                return
        if highest:
            raise InputError(
                f"{self.run.config_path} has fs: {self.fs}, but the recordings are at "
                f"{highest} Hz; pass a --train_config for that rate or a lower one"
            )


class BWEFilter(AudioFilter):
    """Drops recordings that hold little or nothing above the cut-off of the model's input."""

    def inputs(self) -> object:
        """Return what the stage's result depends on. If this changes, it must run again.

        Configs with the same rate share one dump, and so share this result. It depends on why
        each utterance is dropped, if it is, and not on the config's cut-offs themselves. Two
        configs that drop nothing can therefore take turns without running the stage again.
        """
        problems = self.problems(self.dumped)
        reasons_to_drop = [
            record.problem if isinstance(record, Rejected) else problems.get(record.label)
            for record in self.dump.result
        ]
        return [super().inputs(), reasons_to_drop]

    def problems(self, records: Sequence[DumpedAudio]) -> dict[str, str]:
        """Return a reason for dropping each recording whose band is too narrow, by its label."""
        config = full_config(self.run)
        lowest_in_training = build_degradation(config, train=True).cutoffs[0]
        lowest_in_testing = build_degradation(config, train=False).cutoffs[0]
        problems = {}
        for record in records:
            cutoff = lowest_in_training if record.set == "train" else lowest_in_testing
            if record.bandwidth < min(_LEAST_BANDWIDTH_RATIO * cutoff, config["fs"] / 2):
                problems[record.label] = (
                    f"it ends at {record.bandwidth} Hz, too near the input's {cutoff:.0f} Hz"
                )
        return problems

    def table_values(self, record: DumpedAudio) -> dict[str, object]:
        """Return the utterance's value in each of this task's Kaldi tables, by the table's name."""
        return {
            "wav.scp": self.dump.path(record),
            "utt2num_samples": record.samples,
            "utt2bandwidth": record.bandwidth,
            "utt2rms": record.rms,
        }
