"""Stages 2 and 3 of bandwidth extension: from data directories to mono FLAC at one rate."""

import math
import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from espnet_cisbwe.bwe.data.examples import DEFAULTS, Channel, build_degradation
from espnet_cisbwe.dsp.bandwidth import usable_bandwidth
from espnet_cisbwe.dsp.resample import PASSBAND, resample
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import Audio
from espnet_cisbwe.io.audio_output import write_audio
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.io.entries import open_entry
from espnet_cisbwe.io.kaldi import Utterance, read_data_dir
from espnet_cisbwe.recipe import format1
from espnet_cisbwe.recipe.dumping import Converted, Dump
from espnet_cisbwe.recipe.filtering import Filter
from espnet_cisbwe.recipe.leaks import Stretch, overlapping_stretches
from espnet_cisbwe.recipe.records import Dumped, Record, Rejected
from espnet_cisbwe.recipe.run import Run
from espnet_cisbwe.recipe.signatures import audio_signature

_LOWEST_FS = 8000
_SHORTEST_SECONDS = 0.25
# Audio whose standard deviation is less than this is below the last bit of 16-bit PCM.
_LEAST_STANDARD_DEVIATION = 1e-5
# In Kaldi's `segments` table, this end time means that a segment runs to its recording's end.
_END_OF_RECORDING = -1
# Kaldi's extract-segments lets a segment overshoot its recording by this much.
_OVERSHOOT_SECONDS = 0.5
# Resampling alone costs the top few percent of the band, so this share counts as all of it.
_FULL_BAND_SHARE = 0.93
# The corpus must reach this share of the config's rate, which lets 44.1 kHz pass for 48 kHz.
_LOWEST_RATE_SHARE = 0.9
# About this many recordings are opened to learn the corpus's rate.
_RATE_SAMPLE_SIZE = 200
# A recording has a band worth learning if its bandwidth, divided by the cut-off frequency of the
# model's input, is at least this. For a cut-off of 4 kHz, it must hold signal up to 5 kHz.
_LEAST_BANDWIDTH_RATIO = 1.25


@dataclass(frozen=True)
class DumpedAudio(Dumped):
    """A dumped recording.

    Attributes:
        samples: Its length at the dump's rate.
        bandwidth: The frequency up to which it holds real signal, in Hz.
        rms: The standard deviation of its samples, which is their root mean square once any
            constant offset is removed. Added noise is scaled against it.
    """

    samples: int
    bandwidth: int
    rms: float


def full_config(run: Run) -> Config:
    """Return the config with the task's defaults, and db.sh's folders where it names none."""
    folders = {
        "noise_dir": run.config.get("noise_dir") or os.getenv("NOISE"),
        "room_dir": run.config.get("room_dir") or os.getenv("ROOM"),
    }
    return DEFAULTS | run.config | folders


@lru_cache(maxsize=1)  # The segments of one recording follow each other.
def _open_recording(entry: str) -> Audio:
    return open_entry(entry)


def _read_utterance(utterance: Utterance, audio: Audio) -> np.ndarray:
    """Return an utterance's part of its recording, as (samples,)."""
    if not utterance.segment:
        return audio.mono()
    _, start, end = utterance.segment
    stop = None if end == _END_OF_RECORDING else round(end * audio.fs)
    wave = audio.segment(round(start * audio.fs), stop).mean(axis=1)
    if not len(wave) or start + len(wave) / audio.fs < end - _OVERSHOOT_SECONDS:
        raise InputError(f"its segment lies past the end of {utterance.audio}")
    return wave


def _stretch_of(utterance: Utterance) -> Stretch:
    """Return the file that holds an utterance, and the times at which it starts and ends there."""
    file = os.path.realpath(utterance.audio)
    if not utterance.segment:
        return Stretch(file, 0.0, math.inf)
    _, start, end = utterance.segment
    return Stretch(file, start, math.inf if end == _END_OF_RECORDING else end)


class BWEDump(Dump[Utterance, DumpedAudio]):
    """Writes mono FLAC at the config's rate, and notes each utterance's level and bandwidth."""

    record_type = DumpedAudio
    subfolder = "audio"
    suffix = ".flac"

    @property
    def fs(self) -> int:
        """The sampling rate of the dump, which is that of the model's output."""
        return full_config(self.run)["fs"]

    @property
    def folder(self) -> Path:
        return self.run.dumps / f"bwe_{self.fs}"

    def check(self) -> None:
        """Refuse a config that could not be trained, before any stage has spent time."""
        if not isinstance(self.fs, int) or self.fs < _LOWEST_FS:
            raise InputError(f"{self.run.config_path}: fs is {self.fs!r}; give it in Hz, as 16000")
        if "generator" not in self.run.config:
            raise InputError(f"{self.run.config_path} names no generator; start from conf/bwe")
        # Building the channels checks the settings of the degradations and the noise.
        Channel(full_config(self.run), train=True)
        Channel(full_config(self.run), train=False)

    def read_set(self, folder: Path) -> Sequence[Utterance]:
        """Read a data directory, and put the segments of each recording next to each other."""
        return sorted(read_data_dir(folder), key=lambda utterance: utterance.audio)

    def sources(self, utterance: Utterance) -> list[str]:
        """Return the `wav.scp` value whose files are watched for changes."""
        return [utterance.audio]

    def origin(self, utterance: Utterance) -> object:
        """Return what an utterance is dumped from. If this changes, it is dumped again."""
        times = utterance.segment[1:] if utterance.segment else None
        return [utterance.audio, times, self.run.options.measure_bandwidth]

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

    def convert(self, record: Record, utterance: Utterance, path: Path) -> Converted[DumpedAudio]:
        """Write an utterance to `path` and measure it, or raise `InputError` if it is unusable."""
        audio = _open_recording(utterance.audio)
        wave = _read_utterance(utterance, audio)
        if len(wave) < _SHORTEST_SECONDS * audio.fs:
            raise InputError(f"{utterance.audio} is shorter than {_SHORTEST_SECONDS} s")
        if wave.std() < _LEAST_STANDARD_DEVIATION:
            raise InputError(f"{utterance.audio} is silent")
        bandwidth = self._bandwidth(wave, audio.fs)
        wave = resample(wave, audio.fs, self.fs)
        wave = wave / max(1.0, np.abs(wave).max())  # FLAC ends at full scale.
        write_audio(path, wave, self.fs)
        dumped = DumpedAudio(
            **vars(record),
            checksum=zlib.crc32(wave.tobytes()),
            samples=len(wave),
            bandwidth=round(bandwidth),
            rms=float(f"{wave.std():.4g}"),
        )
        return Converted(dumped, {"audio": audio_signature(wave, self.fs)}, audio.notes)

    def _bandwidth(self, wave: np.ndarray, source_fs: int) -> float:
        """Return how far up `wave`, of shape (samples,), will hold real signal in the dump."""
        if self.run.options.measure_bandwidth:
            bandwidth = usable_bandwidth(wave, source_fs)
        else:
            bandwidth = PASSBAND * source_fs / 2
        nyquist = self.fs / 2
        return nyquist if bandwidth > _FULL_BAND_SHARE * nyquist else bandwidth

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


class BWEFilter(Filter[DumpedAudio]):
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

    def find_leaks(self, records: Sequence[DumpedAudio]) -> dict[str, str]:
        """Map the label of each utterance that repeats audio of an earlier set to the original's.

        The base class compares whole utterances by their sound. That misses segments of one file
        that overlap only in part, so their times are compared here as well.
        """
        stretches = {
            (name, utterance.id): _stretch_of(utterance)
            for name, utterances in self.run.stage(BWEDump).listed.items()
            for utterance in utterances
        }
        # Only what was dumped by a release up to 0.2.0 has no signatures. Those utterances are
        # never dropped here, because experiments resume only if their data stays the same.
        droppable = [record for record in records if self.dump.entry(record).signatures]
        return overlapping_stretches(droppable, records, stretches) | super().find_leaks(records)

    def table_values(self, record: DumpedAudio) -> dict[str, object]:
        """Return the utterance's value in each of this task's Kaldi tables, by the table's name."""
        return {
            "wav.scp": self.dump.path(record),
            "utt2num_samples": record.samples,
            "utt2bandwidth": record.bandwidth,
            "utt2rms": record.rms,
        }
