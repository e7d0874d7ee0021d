"""From video of a face to grey crops of the mouth, at a steady frame rate."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from PIL import Image

from espnet_cisbwe.errors import InputError, import_extra
from espnet_cisbwe.io.video import Video

# A box's left, top, width and height, in pixels.
Box = tuple[float, float, float, float]

# A speaker's head moves slowly, and a face is still found in a small image. Both save time.
_DETECTIONS_PER_SECOND = 2
_DETECTION_HEIGHT = 160
# The detector was trained on faces of 24 pixels, and cannot find smaller ones.
_SMALLEST_FACE_PIXELS = 24
# A face is ignored if it is smaller than the image's shorter side divided by this.
_MOST_FACES_ACROSS = 5
# The detector tries sizes that are 10% apart, at every position.
_DETECTOR_SCALE_FACTOR = 1.1
_DETECTOR_STEP_RATIO = 1
# A video is refused if, on average, more frames than this must be tried to find one face.
_MOST_TRIES_PER_FACE = 3
# Detections jitter by more than a mouth moves, so we take the median of this many.
_SMOOTHED_DETECTIONS = 9
# The depth of the mouth's centre and the side of the crop, as shares of the detector's square.
_MOUTH_DEPTH = 0.78
_MOUTH_SIDE = 0.6


@functools.cache
def _detector() -> Any:
    """Load the frontal face detector that comes with scikit-image."""
    feature = import_extra("skimage.feature", "video")
    data = import_extra("skimage.data", "video")
    return feature.Cascade(data.lbp_frontal_face_cascade_filename())


def _find_mouth(frame: np.ndarray) -> Box | None:
    """Return the box round the mouth of the largest face in a grey (height, width) frame."""
    height, width = frame.shape
    shrink = max(1.0, height / _DETECTION_HEIGHT)
    image = Image.fromarray(frame).resize((round(width / shrink), round(height / shrink)))
    largest = min(image.size)
    smallest = max(_SMALLEST_FACE_PIXELS, largest // _MOST_FACES_ACROSS)
    faces = _detector().detect_multi_scale(
        np.array(image),
        scale_factor=_DETECTOR_SCALE_FACTOR,
        step_ratio=_DETECTOR_STEP_RATIO,
        min_size=(smallest, smallest),
        max_size=(largest, largest),
    )
    if not faces:
        return None
    face = max(faces, key=lambda found: found["width"])
    # "c" and "r" are the column and the row of the face's top left corner.
    centre_x = face["c"] + face["width"] / 2
    centre_y = face["r"] + _MOUTH_DEPTH * face["height"]
    side = _MOUTH_SIDE * face["width"]
    left = centre_x - side / 2
    top = centre_y - side / 2
    return shrink * left, shrink * top, shrink * side, shrink * side


@dataclass(frozen=True)
class VideoPreparation:
    """Crops the mouth out of a video. Its attributes are the keys of `video_conf`.

    Attributes:
        crop: `mouth` if the video shows only that, `face` to detect it, or a fixed box
            in pixels, [left, top, width, height].
        fps: Frames are picked by time to give this rate, whatever the file's.
        size: The side of a crop, in pixels.
    """

    crop: str | Sequence[int] = "face"
    fps: float = 25
    size: int = 96

    def __post_init__(self) -> None:
        if self.crop not in ("mouth", "face") and np.shape(self.crop) != (4,):
            raise InputError(f"video_conf: crop is {self.crop!r}, not mouth, face or a box of four")

    def boxes(self, video: Video) -> np.ndarray:
        """Find the mouth in each frame at our frame rate.

        Returns:
            (frames, 4): the left, top, width and height of each box, in pixels.
        """
        frames = max(1, round(video.seconds * self.fps))
        if self.crop == "face":
            return self._track(video, frames)
        return np.tile(self._fixed_box(video), (frames, 1))

    def __call__(self, video: Video, boxes: np.ndarray, frames: range) -> np.ndarray:
        """Crop a range of frames, which are counted at our frame rate.

        Args:
            boxes: What `boxes` returned for this video.

        Returns:
            uint8 (frames, size, size).
        """
        crops = np.empty((len(frames), self.size, self.size), np.uint8)
        for row, frame in enumerate(frames):
            image = Image.fromarray(self._grey(video, frame))
            left, top, width, height = boxes[min(frame, len(boxes) - 1)].round()
            mouth = image.crop((left, top, left + width, top + height))
            mouth = mouth.resize((self.size, self.size), Image.Resampling.BILINEAR)
            crops[row] = np.array(mouth).round()
        return crops

    def _grey(self, video: Video, frame: int) -> np.ndarray:
        """Return what the video shows halfway through one of our frames, as (height, width)."""
        return video.grey(video.index_at((frame + 0.5) / self.fps))

    def _fixed_box(self, video: Video) -> np.ndarray:
        height, width = video.grey(0).shape
        box = np.array((0, 0, width, height) if self.crop == "mouth" else self.crop, float)
        corner = box[:2]
        size = box[2:]
        if (corner < 0).any() or (size < 1).any() or (corner + size > (width, height)).any():
            raise InputError(f"the box {self.crop} is not inside {video.name}, {width}x{height}")
        return box

    def _track(self, video: Video, frames: int) -> np.ndarray:
        """Detect the mouth in some frames, and interpolate its box for all: (frames, 4)."""
        tried = range(0, frames, max(1, round(self.fps / _DETECTIONS_PER_SECOND)))
        found = {}
        for frame in tried:
            box = _find_mouth(self._grey(video, frame))
            if box is not None:
                found[frame] = box
        if len(found) < len(tried) / _MOST_TRIES_PER_FACE:
            raise InputError(
                f"found a face in only {len(found)} of {len(tried)} frames of {video.name}; "
                "set video_conf's crop to mouth, or to a box"
            )
        detected = np.array(list(found.values()))
        steady = scipy.ndimage.median_filter(detected, (_SMOOTHED_DETECTIONS, 1), mode="reflect")
        columns = [np.interp(np.arange(frames), list(found), column) for column in steady.T]
        return np.stack(columns, axis=1)
