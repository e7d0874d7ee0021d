"""Films made by moving a face in known ways, so that the mouth's true path is known too.

Points are complex numbers, x + iy. A motion gives each frame a factor, which turns and scales
the picture about its middle, and the place where that middle then lies.
"""

import numpy as np
from PIL import Image

from espnet_cisbwe.io.video import ArrayVideo
from espnet_cisbwe.ssi.face.tracker import track_mouth

FPS = 25
WIDTH = 640
HEIGHT = 360
MIDDLE = complex(WIDTH, HEIGHT) / 2
TILT = np.exp(1j * np.radians(20))

# Each motion is a function of the time in seconds.
MOTIONS = {
    "sways 20 px": lambda time: (1, MIDDLE + 20 * np.sin(2 * np.pi * time)),
    "moves 60 px": lambda time: (1, MIDDLE + np.interp(time, [0.4, 0.8], [0, 60])),
    "jumps 60 px": lambda time: (1, MIDDLE + (60 if time > 0.5 else 0)),
    "tilts left": lambda time: (1 / TILT, MIDDLE),
    "tilts right": lambda time: (TILT, MIDDLE),
    "rocks": lambda time: (TILT ** np.sin(np.pi * time), MIDDLE),
    "is small": lambda time: (0.3, MIDDLE + 150 - 60j),
    "comes closer": lambda time: (0.6 + 0.2 * time, MIDDLE),
}


def film(*actors):
    """Draw actors, each a pair of grey frames and a motion, with the last one in front."""
    frames = []
    for index in range(len(actors[0][0])):
        canvas = Image.new("L", (WIDTH, HEIGHT), 110)
        for source, motion in actors:
            factor, place = motion(index / FPS)
            picture = Image.fromarray(source[index])
            size = [round(abs(factor) * side) for side in picture.size]
            layer = picture.resize(size).convert("LA")
            layer = layer.rotate(-np.degrees(np.angle(factor)), Image.BICUBIC, expand=True)
            corner = place - complex(*layer.size) / 2
            canvas.paste(layer, (round(corner.real), round(corner.imag)), layer)
        frames.append(np.asarray(canvas))
    return np.stack(frames)


def track(frames):
    video = ArrayVideo(frames, FPS)
    return track_mouth(map(video.picture, range(len(frames))), FPS, video.name)


def errors(found, source, still, motion):
    """Compare a track with `still`, the track of the unmoved `source`, moved by `motion`.

    Returns:
        For each frame, the error of the crop's centre and of its top edge, in crop widths.
    """
    middle = complex(source.shape[2], source.shape[1]) / 2
    rows = []
    for frame in found.shown:
        factor, place = motion(frame / FPS)
        centre = place + factor * (still.squares[frame].centre - middle)
        edge = factor * still.squares[frame].edge
        square = found.squares[frame]
        rows.append(np.abs([square.centre - centre, square.edge - edge]) / abs(edge))
    return np.array(rows)
