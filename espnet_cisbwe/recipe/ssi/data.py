"""Stages 2 and 3 of silent speech."""

import sys
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from safetensors import safe_open
from safetensors.numpy import load_file, save

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import atomic_path, file_name
from espnet_cisbwe.io.kaldi import open_entry
from espnet_cisbwe.recipe.dumping import Dump, Filter
from espnet_cisbwe.recipe.stage import Record, Run, fingerprint
from espnet_cisbwe.ssi.emg import level, unit_problem
from espnet_cisbwe.ssi.phones import UNLABELLED, frame_phones, phone_list
from espnet_cisbwe.ssi.streams import Preparation, Recording, check_length, common_duration
from espnet_cisbwe.ssi.takes import Take, read_takes

# Attention and DTW both grow with the square of a take's length.
LONGEST_SECONDS = 60
_SHEET_TAKES, _SHEET_COLUMNS, _SHEET_FRAMES, _SHEET_SIDE = 60, 4, 5, 64


def take_path(run: Run, record: Record) -> Path:
    return run.stages[2].folder / record["set"] / "takes" / file_name(record["id"], ".safetensors")


class SSIDump(Dump):
    """A file for each take: its prepared streams, target mels and phones.

    Every stream that the config describes is dumped, used or not, so that configs which
    differ only in their encoders share a dump and are tested on the same takes.
    """

    @cached_property
    def settings(self) -> Preparation:
        return Preparation(self.run.config)

    @cached_property
    def phones(self) -> list[str]:
        return phone_list(self.run.data / "phones.txt")

    @property
    def folder(self) -> Path:
        return self.run.dumps / f"ssi_{fingerprint(repr(vars(self.settings)))[:8]}"

    def check(self) -> None:
        if not self.settings.streams:
            raise InputError(f"{self.run.config_path} names no encoder; start from conf/ssi")

    def read_set(self, folder: Path) -> Sequence[Take]:
        return read_takes(folder)

    def sources(self, utterance: Take) -> list[str]:
        streams = [getattr(utterance, stream) for stream in self.settings.streams]
        return [utterance.audio, utterance.textgrid, *streams]

    def inputs(self) -> Any:
        return [super().inputs(), self.phones]

    def dump(self, name: str, utterance: Take) -> Record:
        take, mel = utterance, self.settings.mel
        sources = {stream: getattr(take, stream) for stream in self.settings.streams}
        if absent := [stream for stream, source in sources.items() if source == ""]:
            raise InputError(f"it has no {absent[0]}, which {self.run.config_path.name} asks for")
        audio = open_entry(take.audio)
        check_length(audio.name, audio.samples / audio.fs, LONGEST_SECONDS)
        wave = resample(audio.mono(), audio.fs, mel.fs)
        if len(wave) < mel.fs / 4:
            raise InputError(f"{audio.name} is shorter than 0.25 s")
        target = mel(wave / max(1.0, np.abs(wave).max()))

        recording = Recording(
            self.settings, sources.get("emg"), sources.get("video"), longest=LONGEST_SECONDS
        )
        frames = recording.frames
        if not take.silent:
            common_duration(recording.seconds | {f"the audio {audio.name}": len(wave) / mel.fs})
            frames = min(frames, len(target))
            target = target[:frames]
        labels = np.full(len(target), UNLABELLED)
        if take.textgrid:
            labels = frame_phones(Path(take.textgrid), self.phones, len(target), mel.frame_rate)

        arrays = recording.prepare(slice(0, frames)) | {"mel": target, "phones": labels}
        arrays |= {"frames": np.array([frames]), "silent": np.array([int(take.silent)])}
        content = save({key: np.ascontiguousarray(array) for key, array in arrays.items()})
        with atomic_path(take_path(self.run, {"set": name, "id": take.id})) as partial:
            partial.write_bytes(content)
        return {
            "frames": frames,
            "silent": take.silent,
            "aligned": bool(take.textgrid),
            "checksum": zlib.crc32(content),
        }


class SSIFilter(Filter):
    def problems(self, records: list[Record]) -> Iterator[str | None]:
        levels = list(map(self._emg_level, records))
        usual = float(np.median([found for found in levels if found] or 0))
        for record, found in zip(records, levels, strict=True):
            unit = unit_problem(found, usual) if found else None
            yield record.get("problem") or (unit and f"its EMG {unit}")

    def _emg_level(self, record: Record) -> float | None:
        if record.get("problem"):
            return None
        with safe_open(take_path(self.run, record), "numpy") as take:
            return level(take.get_tensor("emg")) if "emg" in take.keys() else None  # noqa: SIM118

    def tables(self, record: Record) -> dict[str, object]:
        return {"takes.scp": take_path(self.run, record), "utt2num_frames": record["frames"]}

    def finish(self, records: list[Record]) -> list[Record]:
        kept = super().finish(records)
        unaligned = [record["id"] for record in kept if not record["aligned"]]
        if 0 < len(unaligned) < len(kept):
            print(
                f"warning: {len(unaligned)} takes have no alignment, so their phones are neither "
                f"learnt nor scored: {' '.join(unaligned[:20])}",
                file=sys.stderr,
            )
        if "video" in Preparation(self.run.config).streams:
            self._write_contact_sheet(kept[:: -(-len(kept) // _SHEET_TAKES)])
        return kept

    def _write_contact_sheet(self, records: list[Record]) -> None:
        width, height = _SHEET_FRAMES * _SHEET_SIDE + 8, _SHEET_SIDE + 16
        rows = -(-len(records) // _SHEET_COLUMNS)
        sheet = Image.new("L", (_SHEET_COLUMNS * width, rows * height), "white")
        for number, record in enumerate(records):
            video = load_file(take_path(self.run, record))["video"]
            strip = np.hstack(video[np.linspace(0, len(video) - 1, _SHEET_FRAMES).astype(int)])
            left, top = number % _SHEET_COLUMNS * width, number // _SHEET_COLUMNS * height
            sheet.paste(Image.fromarray(strip).resize((width - 8, _SHEET_SIDE)), (left, top + 14))
            ImageDraw.Draw(sheet).text((left, top + 2), record["id"], "black")
        with atomic_path(self.folder / "mouths.png") as partial:
            sheet.save(partial)
        print(f"Check the mouth crops before training: {self.folder / 'mouths.png'}")
