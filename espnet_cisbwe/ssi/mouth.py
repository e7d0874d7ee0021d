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

_DETECTIONS_PER_SECOND = 2
_DETECTION_HEIGHT = 160
# The mouth's centre and the crop's side, as shares of the detector's square.
_MOUTH_DEPTH, _MOUTH_SIDE = 0.78, 0.6


@functools.cache
def _detector() -> Any:
    feature, data = (import_extra(f"skimage.{name}", "video") for name in ("feature", "data"))
    return feature.Cascade(data.lbp_frontal_face_cascade_filename())


def _find_mouth(frame: np.ndarray) -> tuple[float, float, float, float] | None:
    """The box round the mouth of the largest face in (height, width)."""
    shrink = max(1.0, len(frame) / _DETECTION_HEIGHT)
    image = Image.fromarray(frame).resize(
        (round(frame.shape[1] / shrink), round(len(frame) / shrink))
    )
    least, most = max(24, min(image.size) // 5), min(image.size)
    faces = _detector().detect_multi_scale(np.array(image), 1.1, 1, (least, least), (most, most))
    if not faces:
        return None
    face = max(faces, key=lambda found: found["width"])
    x, y = face["c"] + face["width"] / 2, face["r"] + _MOUTH_DEPTH * face["height"]
    side = _MOUTH_SIDE * face["width"]
    return shrink * (x - side / 2), shrink * (y - side / 2), shrink * side, shrink * side


@dataclass(frozen=True)
class VideoPreparation:
    """`video_conf`.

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
        """Left, top, width and height for each frame at our rate: (frames, 4)."""
        times = (np.arange(max(1, round(video.seconds * self.fps))) + 0.5) / self.fps
        if self.crop == "face":
            return self._track(video, times)
        height, width = video.grey(0).shape
        box = np.array((0, 0, width, height) if self.crop == "mouth" else self.crop, float)
        if (
            (box[:2] < 0).any()
            or (box[2:] < 1).any()
            or (box[:2] + box[2:] > (width, height)).any()
        ):
            raise InputError(f"the box {self.crop} is not inside {video.name}, {width}x{height}")
        return np.tile(box, (len(times), 1))

    def _track(self, video: Video, times: np.ndarray) -> np.ndarray:
        tried = times[:: max(1, round(self.fps / _DETECTIONS_PER_SECOND))]
        seen = {t: box for t in tried if (box := _find_mouth(video.grey(video.index_at(t))))}
        if len(seen) < len(tried) / 3:
            raise InputError(
                f"found a face in only {len(seen)} of {len(tried)} frames of {video.name}; "
                "set video_conf's crop to mouth, or to a box"
            )
        # Detections jitter by more than a mouth moves.
        steady = scipy.ndimage.median_filter(np.array(list(seen.values())), (9, 1), mode="reflect")
        return np.stack([np.interp(times, list(seen), side) for side in steady.T], 1)

    def __call__(self, video: Video, boxes: np.ndarray, frames: range) -> np.ndarray:
        """Those of our frames, as uint8 (frames, size, size)."""
        crops = np.empty((len(frames), self.size, self.size), "u1")
        for i, frame in enumerate(frames):
            image = Image.fromarray(video.grey(video.index_at((frame + 0.5) / self.fps)))
            left, top, width, height = boxes[min(frame, len(boxes) - 1)].round()
            mouth = image.crop((left, top, left + width, top + height))
            crops[i] = np.array(mouth.resize((self.size,) * 2, Image.Resampling.BILINEAR)).round()
        return crops
