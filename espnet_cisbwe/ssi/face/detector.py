"""Finding faces and their landmarks in one grey picture. Importing this module loads torch."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from espnet_cisbwe.ssi.face.networks import network
from espnet_cisbwe.ssi.face.square import Square

# The eyes, the tip of the nose and the corners of the mouth, from left to right in the picture,
# in the mean face to which Ma and others align videos for lip reading. They are in pixels of
# its 256 x 256 picture (20words_mean_face.npy in auto_avsr), from the centre of the mouth.
_MEAN_FACE = np.array([-27.2 - 63.6j, 27.0 - 64.2j, -1.0 - 30.1j, -22.1 - 0.6j, 22.9 - 0.8j])
_MOUTH_CORNERS = slice(3, 5)
# In the same pixels: the side of their crop of the mouth, and the square round the whole face,
# as MTCNN frames it.
_MOUTH_SIDE = 96
_HEAD = Square(centre=-42j, edge=170)

# The sizes of the networks' inputs, in pixels, and the step between the first one's windows.
_WINDOW = 12
_WINDOW_STEP = 2
_JUDGED_SIZE = 24
_LANDMARK_SIZE = 48
# MTCNN's own settings: the ratio between the sizes that it tries, and the probabilities at which
# its first two networks pass a face on.
_SIZE_RATIO = 2**0.5
_PROPOSED = 0.6
_JUDGED = 0.7
# The last network gives a face in plain view well over this.
_CONFIRMED = 0.9
# Only this many windows of each size are judged, which bounds the time for a busy picture.
_MOST_PROPOSALS = 40
# Two squares show the same face if their centres are closer than this share of a side.
_SAME_FACE = 0.4
# Landmarks are best in a patch that is centred on them, so we look again until the patch moves
# by less than this share of its side.
_SETTLED = 0.04
_MOST_LOOKS = 4


@dataclass(frozen=True)
class Face:
    """A face in one picture.

    Attributes:
        head: The square round the whole face, tilted as the face is.
        mouth: The square to crop for lip reading.
    """

    head: Square
    mouth: Square

    @classmethod
    def from_landmarks(cls, landmarks: np.ndarray) -> "Face":
        """Fit the mean face to five landmarks, (5,), by turning, scaling and moving it."""
        centred = _MEAN_FACE - _MEAN_FACE.mean()
        factor = complex(np.vdot(centred, landmarks) / np.vdot(centred, centred))
        head_centre = landmarks.mean() + factor * (_HEAD.centre - _MEAN_FACE.mean())
        return cls(
            head=Square(head_centre, factor * _HEAD.edge),
            mouth=Square(landmarks[_MOUTH_CORNERS].mean(), factor * _MOUTH_SIDE),
        )

    def overlaps(self, other: "Face") -> bool:
        """Tell whether two faces lie in the same place, and so are one."""
        return min(self.head.distance(other.head), other.head.distance(self.head)) < _SAME_FACE


def face_near(picture: Image.Image, square: Square) -> Face | None:
    """Return the face that roughly fills a square of the picture, or None if there is none."""
    for _ in range(_MOST_LOOKS):
        patch = np.asarray(square.cut(picture, _LANDMARK_SIZE))
        probabilities, positions = network("onet")(patch[None])
        across, down = positions[0].reshape(2, -1).astype(float) - 0.5
        face = Face.from_landmarks(square.centre + square.edge * (across + 1j * down))
        if probabilities[0] < 1 - _CONFIRMED:
            return None
        moved = abs(face.head.centre - square.centre) + abs(face.head.edge - square.edge) / 2
        if moved < _SETTLED * square.side:
            break
        square = face.head
    return face if probabilities[0] >= _CONFIRMED else None


def find_faces(picture: Image.Image, smallest: float) -> list[Face]:
    """Return the faces that are at least about `smallest` pixels high, the largest first."""
    faces: list[Face] = []
    for square in _judge(picture, _propose(picture, smallest)):
        if any(face.head.distance(square) < _SAME_FACE for face in faces):
            continue
        glimpsed = face_near(picture, square)
        # A thing that only resembles a face seldom does so again once it has been centred.
        found = face_near(picture, glimpsed.head) if glimpsed else None
        if found and not any(found.overlaps(face) for face in faces):
            faces.append(found)
    return sorted(faces, key=lambda face: -face.head.side)


def _propose(picture: Image.Image, smallest: float) -> list[Square]:
    """Scan the picture at every size for squares that may hold a face."""
    squares = []
    side = smallest
    shrunk = picture
    while side <= min(picture.size):
        shrink = side / _WINDOW
        size = (round(picture.width / shrink), round(picture.height / shrink))
        shrunk = shrunk.resize(size, Image.Resampling.BILINEAR)
        probabilities, corrections = network("pnet")(np.asarray(shrunk)[None])
        for best in np.argsort(-probabilities, axis=None)[:_MOST_PROPOSALS]:
            _, row, column = np.unravel_index(best, probabilities.shape)
            if probabilities[0, row, column] >= _PROPOSED:
                corner = shrink * _WINDOW_STEP * complex(column, row)
                window = Square(corner + side * (0.5 + 0.5j), side)
                squares.append(_corrected(window, corrections[0, row, column]))
        side *= _SIZE_RATIO
    return squares


def _judge(picture: Image.Image, squares: list[Square]) -> list[Square]:
    """Return the squares that the second network takes for faces, the likeliest first."""
    if not squares:
        return []
    patches = np.stack([np.asarray(square.cut(picture, _JUDGED_SIZE)) for square in squares])
    probabilities, corrections = network("rnet")(patches)
    return [
        _corrected(squares[index], corrections[index])
        for index in np.argsort(-probabilities)
        if probabilities[index] >= _JUDGED
    ]


def _corrected(square: Square, correction: np.ndarray) -> Square:
    """Move an upright square's four edges as a network advises, and make it square again."""
    left, top, right, bottom = square.side * correction.astype(float)
    centre = square.centre + complex(left + right, top + bottom) / 2
    return Square(centre, square.side + max(right - left, bottom - top))
