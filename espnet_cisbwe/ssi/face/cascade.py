"""How releases up to 0.3.0 found the mouth, which `crop: face_box` selects.

A model reads well only crops that are framed like those it was trained on. This module exists
for the models of those releases, so its results must not change.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy
from PIL import Image

from espnet_cisbwe.errors import InputError, import_extra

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


def mouth_boxes(
    grey: Callable[[int], np.ndarray], frames: int, fps: float, name: str
) -> np.ndarray:
    """Detect the mouth in some frames, and interpolate its box for all: (frames, 4).

    Args:
        grey: Returns the frame with a given number, as (height, width).
        frames: The number of frames.
        fps: The number of frames in a second.
        name: What messages call the video.
    """
    tried = range(0, frames, max(1, round(fps / _DETECTIONS_PER_SECOND)))
    found = {}
    for frame in tried:
        box = _find_mouth(grey(frame))
        if box is not None:
            found[frame] = box
    if len(found) < len(tried) / _MOST_TRIES_PER_FACE:
        raise InputError(
            f"found a face in only {len(found)} of {len(tried)} frames of {name}; "
            "this model needs a large, upright face"
        )
    detected = np.array(list(found.values()))
    steady = scipy.ndimage.median_filter(detected, (_SMOOTHED_DETECTIONS, 1), mode="reflect")
    columns = [np.interp(np.arange(frames), list(found), column) for column in steady.T]
    return np.stack(columns, axis=1)
