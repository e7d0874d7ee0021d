"""Following one face through every frame of a video. Importing this module loads torch."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import scipy
from PIL import Image

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.ssi.face.detector import Face, face_near, find_faces
from espnet_cisbwe.ssi.face.square import Square

# The first face is sought at these shares of the picture's shorter side. The first search is
# quick, and the second is needed only for a speaker who is far away.
_SOUGHT_SHARES = (1 / 4, 1 / 25)
# The lips of a face that is fewer pixels high than this cannot be read.
_SMALLEST_FACE_PIXELS = 24
# A face can be taken for the speaker's only if their sizes differ by less than this ratio.
_LIKE_SIZE = 1.5
# A lost face is sought within this many of its own heights.
_FARTHEST_JUMP = 2.0
# We look for other faces this often.
_SURVEY_SECONDS = 1.0
# The lips lie within this share of a crop's side from its centre, and must be in the picture.
_LIPS_REACH = 0.25

# A take is refused if the face is lost for longer than a word lasts, or in too many frames.
_LONGEST_LOSS_SECONDS = 0.5
_MOST_LOST_SHARE = 0.25
_MOST_LOSSES_NAMED = 3

# Landmarks tremble, so they are averaged over 6 frames either side at 25 frames a second, as for
# the published lip encoder. To keep up with a head that moves fast, the average may differ from
# a frame's own landmarks by only this share of a crop's side.
_SMOOTHED_SECONDS = 0.24
_MOST_SMOOTHING = 0.03


@dataclass(frozen=True)
class Track:
    """Where the mouth is in each frame.

    Attributes:
        squares: The square to crop from each frame.
        shown: For each frame, the frame to crop in its place, (frames,). That is itself, unless
            the face was lost there, and then it is the nearest frame that shows the face.
        notes: Warnings for the user, each of one line.
    """

    squares: list[Square]
    shown: np.ndarray
    notes: tuple[str, ...]


def track_mouth(pictures: Iterable[Image.Image], fps: float, name: str) -> Track:
    """Follow the mouth of the face that is largest when a video begins.

    Args:
        pictures: The grey frames. Only two are held at a time.
        fps: The number of frames in a second.
        name: What messages call the video.

    Raises:
        InputError: There is no face, or it is lost for too long.
    """
    follower = _Follower()
    mouths: list[Square | None] = []
    last_seen = -1
    for frame, picture in enumerate(pictures):
        mouth = follower.next_mouth(picture)
        mouths.append(mouth)
        if mouth:
            if last_seen < 0 or frame % math.ceil(_SURVEY_SECONDS * fps) == 0:
                follower.look_for_others()
            last_seen = frame
        elif frame - last_seen > _LONGEST_LOSS_SECONDS * fps:
            break
    if last_seen < 0:
        raise InputError(
            f"found no face in the first {len(mouths) / fps:.1f} s of {name}; cut off its start "
            "or, if it shows only the lips, set video_conf's crop to mouth or to a box"
        )
    if len(mouths) - 1 - last_seen > _LONGEST_LOSS_SECONDS * fps:
        raise InputError(
            f"the face in {name} is lost at {(last_seen + 1) / fps:.2f} s, for more than "
            f"{_LONGEST_LOSS_SECONDS} s; cut the video there, or record it again"
        )

    lost = np.array([mouth is None for mouth in mouths])
    notes = []
    if lost.any():
        notes.append(_report_losses(lost, fps, name))
    if follower.saw_others:
        first = next(mouth for mouth in mouths if mouth).centre
        notes.append(
            f"{name} shows more than one face; followed the one that is largest at the start, "
            f"whose mouth is {first.real:.0f} pixels from the left, {first.imag:.0f} from the top"
        )
    _, (nearest,) = scipy.ndimage.distance_transform_edt(lost, return_indices=True)
    filled = [mouth for frame in nearest if (mouth := mouths[frame])]
    return Track(_steadied(filled, fps), nearest, tuple(notes))


class _Follower:
    """Keeps to one face from picture to picture.

    The face is sought where it last was. Only if it is not there is the whole picture searched,
    and then the other people are followed too, so that none of them is taken for the speaker.

    Attributes:
        saw_others: Whether there has been another face of about the speaker's size.
    """

    def __init__(self) -> None:
        self.saw_others = False
        # The speaker's face when it was last seen, and the picture that it was in.
        self._last: tuple[Face, Image.Image] | None = None
        # The other faces, while the speaker's is lost.
        self._others: list[Face] | None = None

    def next_mouth(self, picture: Image.Image) -> Square | None:
        """Return the speaker's mouth in the next picture, or None if it cannot be seen."""
        face = self._find_again(picture, self._last[0]) if self._last else _largest_face(picture)
        if face is None or not _shows_lips(picture, face.mouth):
            return None
        self._last = (face, picture)
        self._others = None
        return face.mouth

    def look_for_others(self) -> list[Face]:
        """Return the other faces in the last picture that showed the speaker."""
        assert self._last
        speaker, picture = self._last
        others = [face for face in _faces_like(speaker, picture) if not face.overlaps(speaker)]
        self.saw_others |= bool(others)
        return others

    def _find_again(self, picture: Image.Image, speaker: Face) -> Face | None:
        if self._others is None:
            face = face_near(picture, speaker.head)
            if face and face.overlaps(speaker):
                return face
            self._others = self.look_for_others()

        candidates = _faces_like(speaker, picture)
        for index, other in enumerate(self._others):
            nearest = _nearest(candidates, other)
            if nearest and _belongs_to(other, nearest, speaker):
                candidates.remove(nearest)
                self._others[index] = nearest
        candidates = [
            face
            for face in candidates
            if speaker.head.distance(face.head) < _FARTHEST_JUMP
            and 1 / _LIKE_SIZE < face.head.side / speaker.head.side < _LIKE_SIZE
        ]
        return _nearest(candidates, speaker)


def _largest_face(picture: Image.Image) -> Face | None:
    for share in _SOUGHT_SHARES:
        faces = find_faces(picture, max(_SMALLEST_FACE_PIXELS, share * min(picture.size)))
        if faces:
            return faces[0]
    return None


def _faces_like(speaker: Face, picture: Image.Image) -> list[Face]:
    """Find the faces that are not much smaller than the speaker's."""
    return find_faces(picture, speaker.head.side / _LIKE_SIZE**2)


def _nearest(faces: list[Face], target: Face) -> Face | None:
    return min(faces, key=lambda face: target.head.distance(face.head), default=None)


def _belongs_to(other: Face, found: Face, speaker: Face) -> bool:
    """Tell whether a face that was found is another person's, from where both people last were.

    In doubt it is, because losing the speaker is reported, and a change of person would not be.
    """
    is_closer = other.head.distance(found.head) < speaker.head.distance(found.head)
    return is_closer or found.overlaps(other)


def _shows_lips(picture: Image.Image, mouth: Square) -> bool:
    """Tell whether the lips are in the picture. A face is still found when they have left it."""
    reach = _LIPS_REACH * mouth.side
    return (
        reach <= mouth.centre.real <= picture.width - reach
        and reach <= mouth.centre.imag <= picture.height - reach
    )


def _report_losses(lost: np.ndarray, fps: float, name: str) -> str:
    """Return a warning about the frames marked in `lost`, or raise if they are too many."""
    stretches = [found[0] for found in scipy.ndimage.find_objects(scipy.ndimage.label(lost)[0])]
    times = [f"{stretch.start / fps:.2f} to {stretch.stop / fps:.2f} s" for stretch in stretches]
    if len(times) > _MOST_LOSSES_NAMED:
        times[_MOST_LOSSES_NAMED:] = ["later"]
    loss = f"the face in {name} is lost in {lost.sum()} of {len(lost)} frames ({', '.join(times)})"
    if lost.mean() > _MOST_LOST_SHARE:
        raise InputError(f"{loss}; record it again, with the face lit and turned to the camera")
    return f"{loss}; the nearest frames that show it take their place"


def _steadied(squares: list[Square], fps: float) -> list[Square]:
    """Take the tremble out of a square for each frame."""
    found = np.array([(square.centre, square.edge) for square in squares])
    window = 2 * round(_SMOOTHED_SECONDS * fps) + 1
    change = scipy.ndimage.uniform_filter1d(found, window, axis=0, mode="mirror") - found
    limit = _MOST_SMOOTHING * np.abs(found[:, 1:])
    steady = found + change * limit / np.maximum(np.abs(change), limit)
    return [Square(centre, edge) for centre, edge in steady]
