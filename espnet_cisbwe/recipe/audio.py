"""Stages 2 to 4 of the tasks that learn from audio alone."""

import math
import os
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from espnet_cisbwe.dsp.bandwidth import usable_bandwidth
from espnet_cisbwe.dsp.resample import PASSBAND, resample
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import Audio
from espnet_cisbwe.io.entries import open_entry
from espnet_cisbwe.io.kaldi import Utterance, read_data_dir
from espnet_cisbwe.recipe.dumping import Converted, Dump
from espnet_cisbwe.recipe.filtering import Filter
from espnet_cisbwe.recipe.launching import Launcher
from espnet_cisbwe.recipe.leaks import Stretch, overlapping_stretches
from espnet_cisbwe.recipe.records import Dumped, Record, in_set
from espnet_cisbwe.recipe.signatures import audio_signature
from espnet_cisbwe.recipe.statistics import Statistics
from espnet_cisbwe.wording import counted

_LOWEST_FS = 8000
_SHORTEST_SECONDS = 0.25
# Audio whose standard deviation is less than this is below the last bit of 16-bit PCM.
_LEAST_STANDARD_DEVIATION = 1e-5
_FULL_SCALE = 2**15
# In Kaldi's `segments` table, this end time means that a segment runs to its recording's end.
_END_OF_RECORDING = -1
# Kaldi's extract-segments lets a segment overshoot its recording by this much.
_OVERSHOOT_SECONDS = 0.5
# Resampling alone costs the top few percent of the band, so this share counts as all of it.
_FULL_BAND_SHARE = 0.93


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


def _to_16_bits(wave: np.ndarray) -> np.ndarray:
    """Drop the low bits, which after a lossy codec hold only its noise, and double a FLAC file."""
    return (wave * _FULL_SCALE).round().clip(-_FULL_SCALE, _FULL_SCALE - 1) / _FULL_SCALE


def _stretch_of(utterance: Utterance) -> Stretch:
    """Return the file that holds an utterance, and the times at which it starts and ends there."""
    file = os.path.realpath(utterance.audio)
    if not utterance.segment:
        return Stretch(file, 0.0, math.inf)
    _, start, end = utterance.segment
    return Stretch(file, start, math.inf if end == _END_OF_RECORDING else end)


class AudioDump(Dump[Utterance, DumpedAudio]):
    """Brings each utterance to one channel at one rate, and notes its level and bandwidth."""

    record_type = DumpedAudio
    subfolder = "audio"

    @property
    def fs(self) -> int:
        """The sampling rate of the dump."""
        raise NotImplementedError

    @property
    def measures_bandwidth(self) -> bool:
        """Whether a recording's bandwidth is measured, instead of following from its rate."""
        return False

    def write(self, path: Path, wave: np.ndarray) -> None:
        """Write the dumped file of `wave`, which has the shape (samples,) and the rate `fs`."""
        raise NotImplementedError

    @property
    def folder(self) -> Path:
        return self.run.dumps / f"{self.run.task.name}_{self.fs}"

    def check(self) -> None:
        """Refuse a sampling rate that cannot be one."""
        if not isinstance(self.fs, int) or self.fs < _LOWEST_FS:
            raise InputError(f"{self.run.config_path}: fs is {self.fs!r}; give it in Hz, as 16000")

    def read_set(self, folder: Path) -> Sequence[Utterance]:
        """Read a data directory, and put the segments of each recording next to each other."""
        return sorted(read_data_dir(folder), key=lambda utterance: utterance.audio)

    def sources(self, utterance: Utterance) -> list[str]:
        """Return the `wav.scp` value whose files are watched for changes."""
        return [utterance.audio]

    def origin(self, utterance: Utterance) -> object:
        """Return what an utterance is dumped from. If this changes, it is dumped again."""
        times = utterance.segment[1:] if utterance.segment else None
        return [utterance.audio, times, self.measures_bandwidth]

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
        wave = wave / max(1.0, np.abs(wave).max())  # PCM ends at full scale.
        self.write(path, _to_16_bits(wave) if audio.is_lossy else wave)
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
        if self.measures_bandwidth:
            bandwidth = usable_bandwidth(wave, source_fs)
        else:
            bandwidth = PASSBAND * source_fs / 2
        nyquist = self.fs / 2
        return nyquist if bandwidth > _FULL_BAND_SHARE * nyquist else bandwidth


class AudioFilter(Filter[DumpedAudio]):
    """Also drops the segments that overlap those of an earlier set."""

    def find_leaks(self, records: Sequence[DumpedAudio]) -> dict[str, str]:
        """Map the label of each utterance that repeats audio of an earlier set to the original's.

        The base class compares whole utterances by their sound. That misses segments of one file
        that overlap only in part, so their times are compared here as well.
        """
        stretches = {
            (name, utterance.id): _stretch_of(utterance)
            for name, utterances in self.run.stage(AudioDump).listed.items()
            for utterance in utterances
        }
        # Only what was dumped by a release up to 0.2.0 has no signatures. Those utterances are
        # never dropped here, because experiments resume only if their data stays the same.
        droppable = [record for record in records if self.dump.entry(record).signatures]
        return overlapping_stretches(droppable, records, stretches) | super().find_leaks(records)


class AudioStatistics(Statistics[None]):
    """Summarises each set. Stage 2 measured all that training needs, so no audio is read."""

    def perform(self, launcher: Launcher) -> None:
        fs = self.run.stage(AudioDump).fs
        for name in self.run.sets:
            records = in_set(self.run.stage(AudioFilter).result, name)
            self.write_shapes(name, {record.id: record.samples for record in records})
            speakers = {record.speaker for record in records}
            minutes = sum(record.samples for record in records) / fs / 60
            bandwidth = np.median([record.bandwidth for record in records])
            print(
                f"{name}: {counted(len(records), 'utterance')}, "
                f"{counted(len(speakers), 'speaker')}, "
                f"{minutes:.1f} min, median bandwidth {bandwidth:.0f} Hz"
            )
