"""A picture of many takes' mouth crops, on which a bad crop is seen at a glance."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from safetensors.numpy import load_file

from espnet_cisbwe.io.files import atomic_path

_MOST_TAKES = 60
_COLUMNS = 4
_FRAMES_PER_TAKE = 5
# Sizes in pixels. A cell holds a take's id, and below that a strip of its frames.
_FRAME_SIDE = 64
_STRIP_WIDTH = _FRAMES_PER_TAKE * _FRAME_SIDE
_LABEL_TOP = 2
_STRIP_TOP = 14
_CELL_WIDTH = _STRIP_WIDTH + 8
_CELL_HEIGHT = _STRIP_TOP + _FRAME_SIDE + 2


def write_contact_sheet(path: Path, takes: Mapping[str, Path]) -> None:
    """Draw an even sample of `takes`, which maps each take's id to its dumped file."""
    step = math.ceil(len(takes) / _MOST_TAKES)
    shown = list(takes)[::step]
    rows = math.ceil(len(shown) / _COLUMNS)
    sheet = Image.new("L", (_COLUMNS * _CELL_WIDTH, rows * _CELL_HEIGHT), "white")
    for position, take_id in enumerate(shown):
        row, column = divmod(position, _COLUMNS)
        left = column * _CELL_WIDTH
        top = row * _CELL_HEIGHT
        ImageDraw.Draw(sheet).text((left, top + _LABEL_TOP), take_id, "black")
        sheet.paste(_strip(load_file(takes[take_id])["video"]), (left, top + _STRIP_TOP))
    with atomic_path(path) as partial:
        sheet.save(partial)


def _strip(video: np.ndarray) -> Image.Image:
    """Put evenly spaced frames of `video`, of shape (frames, size, size), side by side."""
    chosen = np.linspace(0, len(video) - 1, _FRAMES_PER_TAKE).astype(int)
    return Image.fromarray(np.hstack(list(video[chosen]))).resize((_STRIP_WIDTH, _FRAME_SIDE))
