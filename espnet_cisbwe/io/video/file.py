"""Opening video files."""

from pathlib import Path

import numpy as np

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.containers import VIDEO_FILE_SUFFIXES
from espnet_cisbwe.io.headers import check_whole
from espnet_cisbwe.io.span import Span
from espnet_cisbwe.io.video.base import ArrayVideo, Video
from espnet_cisbwe.io.video.decoders import choose_decoder
from espnet_cisbwe.io.video.timing import read_timing

VIDEO_SUFFIXES = VIDEO_FILE_SUFFIXES | {".npz"}


def open_video(path: Path, array_fps: float) -> Video:
    """Open a video file, or an `.npz` file whose array `data` holds uint8 frames.

    Args:
        path: The file.
        array_fps: The frame rate of an `.npz` file. Video files state their own.

    Raises:
        InputError: The file is missing, truncated or not video.
    """
    span = Span.of_file(path)
    if path.suffix.lower() != ".npz":
        return _VideoFile(span)
    try:
        frames = np.load(path)["data"]
    except Exception:  # Each way of being damaged raises a different type.
        raise InputError(f"{path} is not an .npz with an array named data") from None
    return ArrayVideo(frames, array_fps, str(path))


class _VideoFile(Video):
    """A video file. It keeps the last frame, which a slow video is asked for several times."""

    def __init__(self, span: Span) -> None:
        check_whole(span)
        timing = read_timing(span)
        self.name = span.name
        self.starts = timing.starts
        self.seconds = timing.seconds
        self._decoder = choose_decoder(span, timing)
        self._last_index = 0
        self._last_frame = self._decoder.frame(0)

    def _frame(self, index: int) -> np.ndarray:
        if index != self._last_index:
            self._last_frame = self._decoder.frame(index)
            self._last_index = index
        return self._last_frame
