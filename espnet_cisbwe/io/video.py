"""Grey video frames by time."""

from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np

from espnet_cisbwe.errors import InputError, import_extra

VIDEO_SUFFIXES = {".mp4", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".npz"}
LARGEST_SIDE = 4096
_LUMA = np.array([0.299, 0.587, 0.114], "f4")


class Video(ABC):
    """Attributes:
    starts: When each frame appears, in seconds from the first.
    """

    name: str
    starts: np.ndarray
    seconds: float

    @abstractmethod
    def _frame(self, index: int) -> np.ndarray: ...

    def index_at(self, seconds: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, seconds, "right") - 1

    def grey(self, index: int) -> np.ndarray:
        """(height, width), from 0 to 255."""
        frame = self._frame(index)
        return frame.astype("f4") if frame.ndim == 2 else frame @ _LUMA


class ArrayVideo(Video):
    """uint8 frames, (frames, height, width) or with RGB last."""

    def __init__(self, frames: np.ndarray, fps: float, name: str = "the video") -> None:
        if (
            frames.dtype != "u1"
            or frames.ndim < 3
            or frames.shape[3:] not in ((), (3,))
            or not frames.size
        ):
            raise InputError(
                f"{name} is {frames.dtype} of shape {frames.shape}; expected uint8 of shape "
                "(frames, height, width), with or without RGB last"
            )
        self.name, self._frames = name, frames
        self.starts, self.seconds = np.arange(len(frames)) / fps, len(frames) / fps

    def _frame(self, index: int) -> np.ndarray:
        return self._frames[index]


class _VideoFile(Video):
    def __init__(self, path: Path) -> None:
        self.name, self._decord = str(path), import_extra("decord", "video")
        self._decord.logging.set_level(self._decord.logging.QUIET)
        try:
            self._reader = self._decord.VideoReader(str(path.absolute()), num_threads=1)
            times = self._reader.get_frame_timestamp(np.arange(len(self._reader)))
        except (RuntimeError, self._decord.DECORDError):
            raise InputError(f"{path} cannot be read as video") from None
        fps = self._reader.get_avg_fps()
        self.starts = times[:, 0] - times[0, 0]
        if not (np.diff(self.starts) > 0).all():  # Some containers do not time every frame.
            self.starts = np.arange(len(times)) / fps
        self.seconds, self._next = float(self.starts[-1] + 1 / fps), 0
        if max(self._frame(0).shape) > LARGEST_SIDE:
            raise InputError(f"{path} is over the limit of {LARGEST_SIDE} pixels a side")

    def _frame(self, index: int) -> np.ndarray:
        try:
            if index == self._next - 1:
                return self._last
            # Seeking starts again from a key frame, so reading on is faster over a short gap.
            if not self._next <= index < self._next + 100:
                self._reader.seek_accurate(index)
            elif index > self._next:
                self._reader.skip_frames(index - self._next)
            self._last: np.ndarray = self._reader.next().asnumpy()
        except (RuntimeError, StopIteration, self._decord.DECORDError):
            raise InputError(f"{self.name} is damaged at frame {index}") from None
        self._next = index + 1
        return self._last


def open_video(path: Path, array_fps: float) -> Video:
    """A video file, or an .npz whose `data` holds frames at `array_fps`."""
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    if path.suffix.lower() != ".npz":
        return _VideoFile(path)
    try:
        frames = np.load(path)["data"]
    except Exception:  # Each way of being damaged raises a different type.
        raise InputError(f"{path} is not an .npz with an array named data") from None
    return ArrayVideo(frames, array_fps, str(path))
