"""Squares in a picture, which may be tilted.

A point is the complex number x + iy, in pixels from the picture's top left corner, with y pointing
down. Multiplying by a complex number then turns and scales it at once.
"""

import math
from dataclasses import dataclass

from PIL import Image


@dataclass(frozen=True)
class Square:
    """A square in a picture.

    Attributes:
        centre: Its centre.
        edge: The step from its top left corner to its top right corner.
    """

    centre: complex
    edge: complex

    @property
    def side(self) -> float:
        """The length of a side, in pixels."""
        return abs(self.edge)

    def distance(self, other: "Square") -> float:
        """Return how far away another square's centre is, in sides of this one."""
        return abs(other.centre - self.centre) / self.side

    def cut(self, picture: Image.Image, size: int) -> Image.Image:
        """Return the square's content, upright and `size` pixels a side. Outside is black."""
        # Pillow's warp does not filter, so we warp at full detail and then average blocks.
        block = math.ceil(self.side / size)
        pixels = block * size
        step = self.edge / pixels
        corner = self.centre - self.edge * (0.5 + 0.5j)
        matrix = (step.real, -step.imag, corner.real, step.imag, step.real, corner.imag)
        warped = picture.transform(
            (pixels, pixels), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
        )
        return warped.reduce(block)
