"""The interface of every video, and the video that is an array in memory."""

from abc import ABC, abstractmethod

import numpy as np
from PIL import Image

from espnet_cisbwe.errors import InputError

# The weights of red, green and blue in brightness, from ITU-R BT.601.
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Video(ABC):
    """Frames that can be looked up by time.

    Attributes:
        name: What messages call the video.
        starts: When each frame appears, in seconds, as (frames,). Time counts from the start
            of the file's soundtrack, if that begins before the first frame.
        seconds: When the last frame ends.
    """

    name: str
    starts: np.ndarray
    seconds: float

    @abstractmethod
    def _frame(self, index: int) -> np.ndarray:
        """Return a frame as uint8 (height, width) or (height, width, 3)."""

    def index_at(self, seconds: float) -> int:
        """Return the index of the frame that is shown at a time, or 0 before the first."""
        return max(0, int(np.searchsorted(self.starts, seconds, "right")) - 1)

    def grey(self, index: int) -> np.ndarray:
        """Return a frame's brightness, from 0 to 255, as float32 (height, width)."""
        frame = self._frame(index)
        return frame.astype(np.float32) if frame.ndim == 2 else frame @ _LUMA

    def picture(self, index: int) -> Image.Image:
        """Return a frame's brightness as an image of 8 bits, which is faster than `grey`."""
        return Image.fromarray(self._frame(index)).convert("L")


class ArrayVideo(Video):
    """Frames in memory.

    Args:
        frames: uint8 (frames, height, width), or (frames, height, width, 3) for RGB.
        fps: The number of frames in a second.
        name: What messages call the video.
    """

    def __init__(self, frames: np.ndarray, fps: float, name: str = "the video") -> None:
        is_grey = frames.ndim == 3
        is_rgb = frames.ndim == 4 and frames.shape[-1] == 3
        if frames.dtype != np.uint8 or not (is_grey or is_rgb) or frames.size == 0:
            raise InputError(
                f"{name} is {frames.dtype} of shape {frames.shape}; expected uint8 of shape "
                "(frames, height, width), with or without RGB last"
            )
        self._frames = frames
        self.name = name
        self.starts = np.arange(len(frames)) / fps
        self.seconds = len(frames) / fps

    def _frame(self, index: int) -> np.ndarray:
        return self._frames[index]
