"""From video of a face to grey crops of the mouth, at a steady frame rate."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.video import Video
from espnet_cisbwe.ssi.face.cascade import mouth_boxes

_NAMED_CROPS = ("face", "face_box", "mouth")


@dataclass(frozen=True)
class VideoPreparation:
    """Crops the mouth out of a video. Its attributes are the keys of `video_conf`.

    Attributes:
        crop: `face` to track the face and align it, `mouth` if the video shows only that, or a
            fixed box in pixels, [left, top, width, height]. Models of releases up to 0.3.0 have
            `face_box`, which is what `face` meant then.
        fps: Frames are picked by time to give this rate, whatever the file's.
        size: The side of a crop, in pixels.
    """

    crop: str | Sequence[int] = "face"
    fps: float = 25
    size: int = 96

    def __post_init__(self) -> None:
        if self.crop not in _NAMED_CROPS and np.shape(self.crop) != (4,):
            raise InputError(f"video_conf: crop is {self.crop!r}, not mouth, face or a box of four")

    def find_mouth(self, video: Video) -> "Mouth":
        """Find the mouth in each frame, or raise `InputError` if it cannot be followed."""
        if self.crop == "face":
            return _TrackedMouth(video, self)
        return _BoxedMouth(video, self)


class Mouth(ABC):
    """The mouth in one video. It holds its positions, and crops frames on request.

    Attributes:
        frames: The video's length, at the frame rate of the crops.
        notes: Warnings for the user, such as that the face was lost for a moment.
    """

    notes: tuple[str, ...] = ()

    def __init__(self, video: Video, settings: VideoPreparation) -> None:
        self._video = video
        self._fps = settings.fps
        self._size = settings.size
        self.frames = max(1, round(video.seconds * settings.fps))
        # The windows of a long video overlap, and some formats can go back only to their start.
        self._recent: dict[int, np.ndarray] = {}

    def crops(self, frames: range) -> np.ndarray:
        """Crop a range of frames, and return uint8 (frames, size, size)."""
        crops = np.empty((len(frames), self._size, self._size), np.uint8)
        for row, frame in enumerate(frames):
            crops[row] = self._recent[frame] if frame in self._recent else self._crop(frame)
        self._recent = dict(zip(frames, crops.copy(), strict=True))
        return crops

    @abstractmethod
    def _crop(self, frame: int) -> np.ndarray:
        """Return one crop, (size, size). The frame may lie just beyond the end."""

    def _index(self, frame: int) -> int:
        """Return the frame of the video that is shown halfway through one of ours."""
        return self._video.index_at((frame + 0.5) / self._fps)


class _TrackedMouth(Mouth):
    """A mouth that is followed through every frame, and turned and scaled to the mean face."""

    def __init__(self, video: Video, settings: VideoPreparation) -> None:
        # This loads torch, which a stage must not do when it starts.
        from espnet_cisbwe.ssi.face.tracker import track_mouth

        super().__init__(video, settings)
        pictures = (video.picture(self._index(frame)) for frame in range(self.frames))
        self._track = track_mouth(pictures, settings.fps, video.name)
        self.notes = self._track.notes

    def _crop(self, frame: int) -> np.ndarray:
        shown = self._track.shown[min(frame, self.frames - 1)]
        picture = self._video.picture(self._index(shown))
        return np.asarray(self._track.squares[shown].cut(picture, self._size))


class _BoxedMouth(Mouth):
    """A mouth in an upright box: left, top, width and height."""

    def __init__(self, video: Video, settings: VideoPreparation) -> None:
        super().__init__(video, settings)
        if settings.crop == "face_box":
            self._boxes = mouth_boxes(self._grey, self.frames, settings.fps, video.name)
        else:
            self._boxes = np.tile(_fixed_box(video, settings.crop), (self.frames, 1))

    def _crop(self, frame: int) -> np.ndarray:
        left, top, width, height = self._boxes[min(frame, self.frames - 1)].round()
        mouth = Image.fromarray(self._grey(frame)).crop((left, top, left + width, top + height))
        return np.array(mouth.resize((self._size, self._size), Image.Resampling.BILINEAR)).round()

    def _grey(self, frame: int) -> np.ndarray:
        return self._video.grey(self._index(frame))


def _fixed_box(video: Video, crop: str | Sequence[int]) -> np.ndarray:
    height, width = video.grey(0).shape
    box = np.array((0, 0, width, height) if crop == "mouth" else crop, float)
    corner = box[:2]
    size = box[2:]
    if (corner < 0).any() or (size < 1).any() or (corner + size > (width, height)).any():
        raise InputError(f"the box {crop} is not inside {video.name}, {width}x{height}")
    return box
