"""Stages 2 and 3 of silent speech: from data directories to one file of arrays for each take."""

import sys
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from espnet_cisbwe.dsp.resample import resample
from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.audio import Audio
from espnet_cisbwe.io.config import read_config
from espnet_cisbwe.io.entries import open_entry
from espnet_cisbwe.io.files import atomic_path
from espnet_cisbwe.io.migrations import migrate
from espnet_cisbwe.io.video import ArrayVideo, open_video
from espnet_cisbwe.recipe import format1
from espnet_cisbwe.recipe.dumping import Converted, Dump
from espnet_cisbwe.recipe.filtering import Filter
from espnet_cisbwe.recipe.launching import Launcher
from espnet_cisbwe.recipe.records import Dumped, Record
from espnet_cisbwe.recipe.signatures import audio_signature, exact_signature, signal_signature
from espnet_cisbwe.recipe.ssi.contact_sheet import write_contact_sheet
from espnet_cisbwe.recipe.ssi.naming import dump_name, format1_dump_name
from espnet_cisbwe.recipe.stage import MOST_SHOWN
from espnet_cisbwe.recipe.updating import updating
from espnet_cisbwe.ssi.emg import level, unit_problem
from espnet_cisbwe.ssi.phones import UNLABELLED, frame_phones, phone_list
from espnet_cisbwe.ssi.streams import (
    Preparation,
    Recording,
    check_length,
    common_duration,
    with_earlier_crop,
)
from espnet_cisbwe.ssi.takes import Take, read_takes
from espnet_cisbwe.wording import counted

_SHORTEST_SECONDS = 0.25
# The cost of attention and of time warping grows with the square of a take's length.
_LONGEST_SECONDS = 60


@dataclass(frozen=True)
class DumpedTake(Dumped):
    """A dumped take.

    Attributes:
        frames: The length of its EMG and video, in mel frames.
        silent: Whether it was mouthed. Its target mels then belong to a voiced take.
        aligned: Whether it has a phone alignment.
    """

    frames: int
    silent: bool
    aligned: bool


def write_arrays(path: Path, arrays: dict[str, np.ndarray]) -> int:
    """Write named arrays to a safetensors file, and return the CRC-32 of its content."""
    content = save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    with atomic_path(path) as partial:
        partial.write_bytes(content)
    return zlib.crc32(content)


class SSIDump(Dump[Take, DumpedTake]):
    """Writes a file for each take, with its prepared streams, its target mels and its phones.

    Every stream that the config describes is dumped, whether or not it has an encoder. Configs
    that differ only in their encoders therefore share a dump, and are tested on the same takes.

    A config that says nothing about video does not dump it. But if most of the corpus has video,
    it still rejects the takes whose video is missing, so that it can be compared with a config
    that does use video. With `video_conf: null` it ignores the video altogether.
    """

    record_type = DumpedTake
    subfolder = "takes"
    suffix = ".safetensors"

    @cached_property
    def preparation(self) -> Preparation:
        """The config's settings for EMG, video and mels, as the experiment began with them."""
        saved = self.run.experiment / "config.yaml"
        begun = saved.exists() and any(self.run.experiment.glob("*.pth"))
        if self.run.other_model or not begun:
            return Preparation(self.run.config)
        return Preparation(with_earlier_crop(self.run.config, migrate(read_config(saved), saved)))

    @cached_property
    def phones(self) -> list[str]:
        """The corpus's phones, in the order of their labels."""
        return phone_list(self.run.data / "phones.txt")

    @cached_property
    def folder(self) -> Path:
        """The dump's folder, which keeps its old name if a release up to 0.2.0 made it."""
        earlier_name = format1_dump_name(self.run.config, self.preparation)
        if earlier_name and (self.run.dumps / earlier_name).is_dir():
            return self.run.dumps / earlier_name
        return self.run.dumps / dump_name(self.preparation, self._checks_unused_video)

    @cached_property
    def recordings(self) -> dict[tuple[str, str], str]:
        """The real audio of each take, by its set and its id. A silent take has its partner's."""
        return {
            (name, take.id): take.audio for name, takes in self.listed.items() for take in takes
        }

    def check(self) -> None:
        """Refuse a config with no encoder, before any stage has spent time."""
        if not self.preparation.streams:
            raise InputError(f"{self.run.config_path} names no encoder; start from conf/ssi")

    def read_set(self, folder: Path) -> Sequence[Take]:
        return read_takes(folder)

    def sources(self, utterance: Take) -> list[str]:
        """Return the files that a take is made from, which are watched for changes."""
        return [utterance.audio, utterance.textgrid, *self._stream_files(utterance).values()]

    def origin(self, utterance: Take) -> object:
        """Return what a take is dumped from. If this changes, it is dumped again."""
        return [self.sources(utterance), utterance.silent, self.phones]

    def format1_inputs(self) -> format1.DumpInputs:
        """Describe how releases up to 0.2.0 fingerprinted a dump, so that theirs can be reused.

        They hashed the `repr` of every take, and the phones. To get the same hash, the class and
        its fields are named here as they were then, and must never change.
        """
        fields = ("id", "speaker", "text", "silent", "session", "audio", "textgrid", "emg", "video")
        return format1.DumpInputs("Take", fields, self.phones)

    def convert(self, record: Record, utterance: Take, path: Path) -> Converted[DumpedTake]:
        """Write a take's arrays to `path`, or raise `InputError` to say why it cannot be used."""
        take = utterance
        mel = self.preparation.mel
        files = self._stream_files(take)
        for stream, file in files.items():
            if not file:
                raise InputError(f"it has no {stream}, which {self.run.config_path.name} asks for")
        audio = open_entry(take.audio)
        wave = self.read_speech(audio)
        target = mel(wave / max(1.0, np.abs(wave).max()))

        recording = Recording(
            self.preparation, files.get("emg"), files.get("video"), longest=_LONGEST_SECONDS
        )
        if self._corpus_has_unused_video:
            self._check_unused_video(take, recording)
        frames = recording.frames
        if not take.silent:
            # A voiced take's audio was recorded with its streams, so they must be equally long.
            seconds = recording.seconds | {f"the audio {take.audio}": len(wave) / mel.fs}
            common_duration(seconds, same_clock=take.audio == files.get("video"))
            frames = min(frames, len(target))
            target = target[:frames]

        arrays = recording.prepare(slice(0, frames))
        arrays["mel"] = target
        arrays["phones"] = self._phone_labels(take, len(target))
        arrays["frames"] = np.array([frames])
        arrays["silent"] = np.array([int(take.silent)])
        dumped = DumpedTake(
            **vars(record),
            checksum=write_arrays(path, arrays),
            frames=frames,
            silent=take.silent,
            aligned=bool((arrays["phones"] != UNLABELLED).any()),
        )
        signatures = {"audio": audio_signature(wave, mel.fs)}
        if "emg" in arrays:
            signatures["emg"] = signal_signature(arrays["emg"].T.ravel())
        if "video" in arrays:
            signatures["video"] = exact_signature(arrays["video"])
        return Converted(dumped, signatures, audio.notes + recording.notes)

    @property
    def _checks_unused_video(self) -> bool:
        """Whether the config says nothing about video, and so neither uses it nor ignores it."""
        return "video" not in self.preparation.streams and "video_conf" not in self.run.config

    @cached_property
    def _corpus_has_unused_video(self) -> bool:
        """Whether most training takes have a video file that this config checks but omits."""
        if not self._checks_unused_video:
            return False
        takes = self.listed["train"]
        filmed = sum(Path(take.video).is_file() for take in takes)
        return filmed > len(takes) / 2

    def _check_unused_video(self, take: Take, recording: Recording) -> None:
        """Reject a take that a config with video would reject for its missing or broken video."""
        try:
            if not take.video:
                raise InputError("it has no video")
            video = open_video(Path(take.video), self.preparation.video.fps)
            # Frames in an array have no rate of their own, and this config does not give one.
            if not isinstance(video, ArrayVideo):
                common_duration(recording.seconds | {video.name: video.seconds})
        except InputError as error:
            raise InputError(
                f"{error}, so models with video cannot use it; to keep it for this model "
                "anyway, set `video_conf: null`"
            ) from None

    def _stream_files(self, take: Take) -> dict[str, str]:
        """Return the take's file for each stream that is dumped; it is empty if there is none."""
        return {stream: getattr(take, stream) for stream in self.preparation.streams}

    def read_speech(self, audio: Audio) -> np.ndarray:
        """Return the audio that a take is to learn, at the mels' rate: (samples,)."""
        fs = self.preparation.mel.fs
        check_length(audio.name, audio.samples / audio.fs, _LONGEST_SECONDS)
        wave = resample(audio.mono(), audio.fs, fs)
        if len(wave) < _SHORTEST_SECONDS * fs:
            raise InputError(f"{audio.name} is shorter than {_SHORTEST_SECONDS} s")
        return wave

    def _phone_labels(self, take: Take, frames: int) -> np.ndarray:
        """Return the phone of each target frame: (frames,)."""
        if not take.textgrid:
            return np.full(frames, UNLABELLED)
        frame_rate = self.preparation.mel.frame_rate
        return frame_phones(Path(take.textgrid), self.phones, frames, frame_rate)


class SSIFilter(Filter[DumpedTake]):
    """Drops takes whose EMG is in another unit than the rest, and draws the mouth crops."""

    def problems(self, records: Sequence[DumpedTake]) -> dict[str, str]:
        """Return a reason for dropping each take whose EMG level is far from usual, by label."""
        if not records or "emg" not in self._streams:
            return {}
        levels = {record.label: self._emg_level(record) for record in records}
        usual = float(np.median(list(levels.values())))
        problems = {}
        for label, found in levels.items():
            problem = unit_problem(found, usual)
            if problem:
                problems[label] = f"its EMG {problem}"
        return problems

    def table_values(self, record: DumpedTake) -> dict[str, object]:
        """Return the take's value in each of this task's Kaldi tables, by the table's name."""
        return {"takes.scp": self.dump.path(record), "utt2num_frames": record.frames}

    def perform(self, launcher: Launcher) -> list[DumpedTake]:
        """Filter the takes, warn if only some have an alignment, and draw the mouth crops."""
        kept = super().perform(launcher)
        unaligned = [record.id for record in kept if not record.aligned]
        if 0 < len(unaligned) < len(kept):
            print(
                f"warning: no alignment is given for {counted(len(unaligned), 'take')}, so their "
                f"phones are not scored: {' '.join(unaligned[:MOST_SHOWN])}",
                file=sys.stderr,
            )
        if "video" in self._streams:
            sheet = self.folder / "mouths.png"
            takes = {record.id: self.dump.path(record) for record in kept}
            with updating(self.folder) as drafts:
                write_contact_sheet(drafts / sheet.name, takes)
            print(f"Check the mouth crops before training: {sheet}")
        return kept

    @property
    def _streams(self) -> list[str]:
        return self.run.stage(SSIDump).preparation.streams

    def _emg_level(self, record: DumpedTake) -> float:
        with safe_open(self.dump.path(record), "numpy") as take:
            return level(take.get_tensor("emg"))
