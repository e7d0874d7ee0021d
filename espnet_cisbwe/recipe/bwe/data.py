"""Stages 2 to 5 of bandwidth extension: from data directories to the trainer."""

import os
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from espnet_cisbwe.bwe.examples import DEFAULTS, Channel, build_degradation
from espnet_cisbwe.dsp.bandwidth import usable_bandwidth
from espnet_cisbwe.dsp.resample import PASSBAND, resample
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import AUDIO_SUFFIXES
from espnet_cisbwe.io.audio_output import write_audio
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.io.files import file_name, find_files
from espnet_cisbwe.io.kaldi import Utterance, open_entry, read_data_dir, write_table
from espnet_cisbwe.io.model_files import find_model
from espnet_cisbwe.recipe.dumping import Dump, Filter, Statistics
from espnet_cisbwe.recipe.stage import Record, Run, by_set
from espnet_cisbwe.recipe.training import Train

_SHORTEST_SECONDS = 0.25


def settings(run: Run) -> Config:
    """The config with the task's defaults, and NOISE from db.sh unless it names its own."""
    return DEFAULTS | run.config | {"noise_dir": run.config.get("noise_dir") or os.getenv("NOISE")}


def dumped_audio(run: Run, name: str, utterance_id: str) -> Path:
    return run.stages[2].folder / name / "audio" / file_name(utterance_id, ".flac")


@lru_cache(maxsize=1)  # The segments of one recording follow each other.
def _recording(entry: str) -> tuple[np.ndarray, int]:
    audio = open_entry(entry)
    return audio.mono(), audio.fs


class BWEDump(Dump):
    """Mono FLAC at the config's rate, with each utterance's level and true bandwidth."""

    @property
    def fs(self) -> int:
        return settings(self.run)["fs"]

    @property
    def folder(self) -> Path:
        return self.run.dumps / f"bwe_{self.fs}"

    def check(self) -> None:
        if not isinstance(self.fs, int) or self.fs < 8000:
            raise InputError(f"{self.run.config_path}: fs is {self.fs!r}; give it in Hz, as 16000")
        if "generator" not in self.run.config:
            raise InputError(f"{self.run.config_path} names no generator; start from conf/bwe")
        for train in True, False:
            Channel(settings(self.run), train)

    def read_set(self, folder: Path) -> Sequence[Utterance]:
        return sorted(read_data_dir(folder), key=lambda utterance: utterance.audio)

    def sources(self, utterance: Utterance) -> list[str]:
        return [utterance.audio]

    def inputs(self) -> Any:
        return [super().inputs(), self.run.options.measure_bandwidth]

    def begin(self) -> None:
        # A fine-tuned model already knows the band that its new data lacks.
        if not self.run.config.get("init_model"):
            self._check_rate()
        super().begin()

    def _check_rate(self) -> None:
        entries = [utterance.audio for name, utterance in self.items() if name == "train"]
        highest = 0
        for entry in entries[:: max(1, len(entries) // 200)]:
            try:
                highest = max(highest, open_entry(entry).fs)
            except InputError:
                continue  # Stage 3 names it.
            if highest >= 0.9 * self.fs:
                return
        if highest:
            raise InputError(
                f"{self.run.config_path} has fs: {self.fs}, but the recordings are at "
                f"{highest} Hz; pass a --train_config for that rate or a lower one"
            )

    def dump(self, name: str, utterance: Utterance) -> Record:
        wave, fs = _recording(utterance.audio)
        if utterance.segment:
            _, start, end = utterance.segment
            if max(start, end - 0.5) > len(wave) / fs:
                raise InputError(f"its segment lies past the end of {utterance.audio}")
            wave = wave[round(start * fs) : None if end == -1 else round(end * fs)]
        if len(wave) < _SHORTEST_SECONDS * fs:
            raise InputError(f"{utterance.audio} is shorter than {_SHORTEST_SECONDS} s")
        if wave.std() < 1e-5:
            raise InputError(f"{utterance.audio} is silent")
        measured = self.run.options.measure_bandwidth
        bandwidth = usable_bandwidth(wave, fs) if measured else PASSBAND * fs / 2
        if bandwidth > 0.93 * self.fs / 2:
            bandwidth = self.fs / 2
        wave = resample(wave, fs, self.fs)
        wave = wave / max(1.0, np.abs(wave).max())
        write_audio(dumped_audio(self.run, name, utterance.id), wave, self.fs)
        return {
            "samples": len(wave),
            "bandwidth": round(bandwidth),
            "rms": float(f"{wave.std():.4g}"),
            "checksum": zlib.crc32(wave.tobytes()),
        }


class BWEFilter(Filter):
    def inputs(self) -> Any:
        # The verdicts rather than the cut-offs, so that configs can share a dump.
        return [super().inputs(), list(self.problems(self.run.result_of(2)))]

    def problems(self, records: list[Record]) -> Iterator[str | None]:
        config = settings(self.run)
        cutoffs = {train: build_degradation(config, train).cutoffs[0] for train in (True, False)}
        for record in records:
            lowest = cutoffs[record["set"] == "train"]
            if "problem" in record or record["bandwidth"] >= min(1.25 * lowest, config["fs"] / 2):
                yield record.get("problem")
            else:
                yield f"it ends at {record['bandwidth']} Hz, too near the input's {lowest:.0f} Hz"

    def tables(self, record: Record) -> dict[str, object]:
        return {
            "wav.scp": dumped_audio(self.run, record["set"], record["id"]),
            "utt2num_samples": record["samples"],
            "utt2bandwidth": record["bandwidth"],
            "utt2rms": record["rms"],
        }


class BWEStatistics(Statistics):
    """Stage 2 has measured all that training needs, so no audio is read again."""

    def finish(self, records: list[Record]) -> None:
        for name in self.run.sets:
            kept = by_set(self.run.result_of(3), name)
            write_table(self.folder / name / "shape", {r["id"]: r["samples"] for r in kept})
            minutes = sum(record["samples"] for record in kept) / settings(self.run)["fs"] / 60
            bandwidth = np.median([record["bandwidth"] for record in kept])
            print(
                f"{name}: {len(kept)} utterances, {len({r['speaker'] for r in kept})} speakers, "
                f"{minutes:.1f} min, median bandwidth {bandwidth:.0f} Hz"
            )


class BWETrain(Train):
    def check(self) -> None:
        super().check()
        if name := self.run.config.get("init_model"):
            start, config = find_model(name).config, settings(self.run)
            if differing := [key for key in ("fs", "generator") if start[key] != config.get(key)]:
                raise InputError(
                    f"{name} has {differing[0]}: {start[differing[0]]}, unlike "
                    f"{self.run.config_path}; pass the --train_config that it was trained with"
                )

    def outside_files(self) -> list[Path]:
        config = settings(self.run)
        noise = (
            find_files(Path(config["noise_dir"]), AUDIO_SUFFIXES)
            if config.get("noise_snrs")
            else []
        )
        return super().outside_files() + noise

    def tables(self, name: str) -> dict[str, Path]:
        files = {"speech": "wav.scp", "bandwidth": "utt2bandwidth", "rms": "utt2rms"}
        return {key: self.run.stages[3].folder / name / file for key, file in files.items()}

    def extra_arguments(self) -> list[object]:
        config = settings(self.run)
        return (
            ["--noise_dir", Path(config["noise_dir"]).absolute()]
            if config.get("noise_snrs")
            else []
        )
