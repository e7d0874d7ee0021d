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
from espnet_cisbwe.ssi.mouth import VideoPreparation
from espnet_cisbwe.vocoder.mel import Mel

Source = np.ndarray | str | Path
STREAMS = ("emg", "video")
_FILTER_CONTEXT_SECONDS = 2
_FEWEST_FRAMES = 8
# Recorders that are started and stopped together still differ a little in length. We allow
# this share of the length, but always between these two numbers of seconds.
_TOLERATED_SHARE = 0.05
_TOLERATED_SECONDS = (0.25, 1.0)
# Beyond this, a track of a file has probably lost some of the speech that the other holds.
_TOLERATED_SECONDS_ON_ONE_CLOCK = 2.0


def encoded_streams(config: Config) -> list[str]:
    return [name for name in STREAMS if config.get(f"{name}_encoder")]


class Preparation:
    """A config's settings for raw data.

    Attributes:
        streams: Those that the config describes or has an encoder for.
    """

    def __init__(self, config: Config) -> None:
        self.mel = Mel.from_config(config)
        self.emg = call_with_conf(EmgPreparation, "emg_conf", **config.get("emg_conf") or {})
        self.video = call_with_conf(
            VideoPreparation, "video_conf", **config.get("video_conf") or {}
        )
        self.streams = [
            s for s in STREAMS if config.get(f"{s}_conf") or s in encoded_streams(config)
        ]


def check_length(name: str, seconds: float, longest: float) -> None:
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
    """Checks its streams at once, and prepares any stretch of them on request.

    Attributes:
        seconds: Each stream's duration, by its file's name.
    """

    def __init__(
        self,
        preparation: Preparation,
        emg: Source | None,
        video: Source | None,
        fps: float | None = None,
        longest: float = math.inf,
    ) -> None:
        self._settings, self._emg = preparation, None
        self._video: Video | None = None
        self.seconds: dict[str, float] = {}
        if emg is not None:
            name = "the EMG" if isinstance(emg, np.ndarray) else str(emg)
            self._emg = (
                emg if isinstance(emg, np.ndarray) else read_emg(Path(emg), preparation.emg.fs)
            )
            check_length(name, len(np.atleast_1d(self._emg)) / preparation.emg.fs, longest)
            preparation.emg.check(self._emg, name)
            self.seconds[name] = len(self._emg) / preparation.emg.fs
        if video is not None:
            fps = fps or preparation.video.fps
            self._video = (
                ArrayVideo(video, fps)
                if isinstance(video, np.ndarray)
                else open_video(Path(video), fps)
            )
            check_length(self._video.name, self._video.seconds, longest)
            self.seconds[self._video.name] = self._video.seconds
        self.frames = int(common_duration(self.seconds) * preparation.mel.frame_rate)
        if self.frames < _FEWEST_FRAMES:
            raise InputError(f"{next(iter(self.seconds))} is too short to hold speech")
        if self._video:
            self._boxes = preparation.video.boxes(self._video)

    def prepare(self, frames: slice) -> dict[str, np.ndarray]:
        """For these mel frames: `emg` (8 * frames, channels), `video` (its frames, size, size)."""
        rate, streams = self._settings.mel.frame_rate, {}
        start, stop = frames.start / rate, frames.stop / rate
        if self._emg is not None:
            streams["emg"] = self.prepare_emg(frames)
        if self._video:
            fps = self._settings.video.fps
            shown = range(round(start * fps), math.ceil(stop * fps))
            streams["video"] = self._settings.video(self._video, self._boxes, shown)
        return streams

    def prepare_emg(self, frames: slice) -> np.ndarray:
        assert self._emg is not None
        rate, fs = self._settings.mel.frame_rate, self._settings.emg.fs
        start, stop = frames.start / rate, frames.stop / rate + _FILTER_CONTEXT_SECONDS
        raw = self._emg[round(start * fs) : round(stop * fs)]
        return self._settings.emg(raw, frames.stop - frames.start, rate)
