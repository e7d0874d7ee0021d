"""One recording's EMG and video, prepared alike for training and for inference."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.config import Config
from espnet_cisbwe.io.emg import read_emg
from espnet_cisbwe.io.video import ArrayVideo, Video, open_video
from espnet_cisbwe.registry import call_with_conf
from espnet_cisbwe.ssi.emg import EmgPreparation
from espnet_cisbwe.ssi.mouth import Mouth, VideoPreparation
from espnet_cisbwe.vocoder.mel import Mel

# A stream is given as an array, or as the path of a file.
Source = np.ndarray | str | Path
STREAMS = ("emg", "video")

# The EMG filters are given this much after a stretch, so that they settle beyond its end.
_FILTER_CONTEXT_SECONDS = 2
# This many mel frames last about a tenth of a second, which is less than a syllable.
_FEWEST_FRAMES = 8
# Recorders that are started and stopped together still differ a little in length. We allow
# this share of the length, but always between these two numbers of seconds.
_TOLERATED_SHARE = 0.05
_TOLERATED_SECONDS = (0.25, 1.0)
# Two tracks of one file may differ in length by this much. With more, one has probably lost speech.
_TOLERATED_SECONDS_ON_ONE_CLOCK = 2.0


def encoded_streams(config: Config) -> list[str]:
    """List the streams for which a config names an encoder."""
    return [name for name in STREAMS if config.get(f"{name}_encoder")]


def with_earlier_crop(config: Config, begun: Config) -> Config:
    """Return `config` with `crop: face` meaning what it did when a training began.

    Args:
        config: The user's config.
        begun: The migrated config that the training saved.
    """
    video = config.get("video_conf") or {}
    earlier_crop = (begun.get("video_conf") or {}).get("crop")
    if earlier_crop == "face_box" and video.get("crop", "face") == "face":
        return config | {"video_conf": video | {"crop": earlier_crop}}
    return config


class Preparation:
    """A config's settings for turning raw recordings into the network's inputs and targets.

    Attributes:
        mel: Computes the target mel spectrogram, and sets the frame rate of everything else.
        emg: Filters and resamples EMG.
        video: Crops the mouth.
        streams: The streams that the config describes or has an encoder for.
    """

    def __init__(self, config: Config) -> None:
        emg_conf = config.get("emg_conf") or {}
        video_conf = config.get("video_conf") or {}
        encoded = encoded_streams(config)
        self.mel = Mel.from_config(config)
        self.emg = call_with_conf(EmgPreparation, "emg_conf", **emg_conf)
        self.video = call_with_conf(VideoPreparation, "video_conf", **video_conf)
        self.streams = [name for name in STREAMS if config.get(f"{name}_conf") or name in encoded]


def check_length(name: str, seconds: float, longest: float) -> None:
    """Raise InputError if the stream called `name` lasts more than `longest` seconds."""
    if seconds > longest:
        raise InputError(f"{name} lasts {seconds:.0f} s, and the limit for a take is {longest:g} s")


def common_duration(seconds: Mapping[str, float], same_clock: bool = False) -> float:
    """Return the shortest of several durations that should be the same.

    Args:
        seconds: The durations, by what messages call each stream.
        same_clock: Whether the streams are tracks of one file. Their timestamps then keep
            them in step, and one may run on after the other.

    Raises:
        InputError: They differ so much that the streams cannot be in step.
    """
    shortest = min(seconds.values())
    longest = max(seconds.values())
    tolerance = np.clip(_TOLERATED_SHARE * longest, *_TOLERATED_SECONDS)
    if longest - shortest > (_TOLERATED_SECONDS_ON_ONE_CLOCK if same_clock else tolerance):
        listed = ", ".join(f"{name} lasts {value:.2f} s" for name, value in seconds.items())
        raise InputError(f"the durations disagree: {listed}")
    return shortest


class Recording:
    """The EMG and video of one take. They are checked at once, and prepared on request.

    Args:
        preparation: The model's settings.
        emg: Raw EMG of shape (samples, channels), a file of it, or None.
        video: uint8 frames, a video file, or None.
        fps: The frame rate of frames in an array, if it is not the model's.
        longest: A stream that lasts more seconds than this is refused before it is prepared.

    Attributes:
        seconds: Each stream's duration, by its file's name.
        frames: How many mel frames all the streams cover.
        notes: Warnings for the user, such as that the face was lost for a moment.
    """

    def __init__(
        self,
        preparation: Preparation,
        emg: Source | None,
        video: Source | None,
        fps: float | None = None,
        longest: float = math.inf,
    ) -> None:
        self._settings = preparation
        self.seconds: dict[str, float] = {}
        self._emg = None if emg is None else self._open_emg(emg, longest)
        opened = None if video is None else self._open_video(video, fps, longest)
        self.frames = int(common_duration(self.seconds) * preparation.mel.frame_rate)
        if self.frames < _FEWEST_FRAMES:
            raise InputError(f"{next(iter(self.seconds))} is too short to hold speech")
        self._mouth = None if opened is None else preparation.video.find_mouth(opened)
        self.notes = () if self._mouth is None else self._mouth.notes

    def prepare(self, frames: slice) -> dict[str, np.ndarray]:
        """Prepare the stretch of each stream that goes with a range of mel frames.

        Returns:
            Those of `emg`, with shape (8 * mel frames, channels), and `video`, with shape
            (video frames, size, size), that the recording has.
        """
        streams = {}
        if self._emg is not None:
            streams["emg"] = self._prepare_emg(self._emg, frames)
        if self._mouth is not None:
            streams["video"] = self._prepare_video(self._mouth, frames)
        return streams

    def _open_emg(self, source: Source, longest: float) -> np.ndarray:
        fs = self._settings.emg.fs
        if isinstance(source, np.ndarray):
            name = "the EMG"
            emg = source
        else:
            name = str(source)
            emg = read_emg(Path(source), fs)
        # The length comes first, because checking the samples reads them all.
        seconds = len(np.atleast_1d(emg)) / fs
        check_length(name, seconds, longest)
        self._settings.emg.check(emg, name)
        self.seconds[name] = seconds
        return emg

    def _open_video(self, source: Source, fps: float | None, longest: float) -> Video:
        fps = fps or self._settings.video.fps
        video: Video
        if isinstance(source, np.ndarray):
            video = ArrayVideo(source, fps)
        else:
            video = open_video(Path(source), fps)
        check_length(video.name, video.seconds, longest)
        self.seconds[video.name] = video.seconds
        return video

    def _prepare_emg(self, emg: np.ndarray, frames: slice) -> np.ndarray:
        frame_rate = self._settings.mel.frame_rate
        fs = self._settings.emg.fs
        start = frames.start / frame_rate
        stop = frames.stop / frame_rate + _FILTER_CONTEXT_SECONDS
        raw = emg[round(start * fs) : round(stop * fs)]
        return self._settings.emg(raw, frames.stop - frames.start, frame_rate)

    def _prepare_video(self, mouth: Mouth, frames: slice) -> np.ndarray:
        frame_rate = self._settings.mel.frame_rate
        fps = self._settings.video.fps
        start = frames.start / frame_rate
        stop = frames.stop / frame_rate
        shown = range(round(start * fps), math.ceil(stop * fps))
        return mouth.crops(shown)
