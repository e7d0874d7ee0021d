"""A lip encoder with no attention, for one speaker and under an hour of video."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from espnet_cisbwe.ssi.encoders.base import Encoder
from espnet_cisbwe.ssi.encoders.dilated import DilatedStack, EndToEnd

# Each image has three channels: the frame, its change from the last, and its change to the next.
_IMAGE_CHANNELS = 3
# Movement is about this share of a crop's contrast, so dividing by it gives values near one.
_MOVEMENT_SHARE = 0.4
# A frame differs little from the one before, so the difference is enlarged.
_CHANGE_GAIN = 2
# This keeps a blank video from being divided by zero.
_LEAST_CONTRAST = 1e-3


def _movement(take: Tensor) -> Tensor:
    """Turn one take's (frames, height, width) into images, (frames, height * width * 3).

    The take's mean frame is removed. It shows the lighting and the pose, by which a network
    could recognise a training take, and nothing of what is said.
    """
    moving = (take - take.mean(0)) / (_MOVEMENT_SHARE * take.std() + _LEAST_CONTRAST)
    change = _CHANGE_GAIN * moving.diff(dim=0, prepend=moving[:1], append=moving[-1:])
    return torch.stack([moving, change[:-1], change[1:]], dim=-1).flatten(1)


class LipDilated(Encoder):
    """Strided convolutions over the movement of the lips, and then dilated ones over time.

    Args:
        side: The side of a video frame, in pixels.
        width: The size of the vectors in the convolutions over time.
        channels: The channels of each convolution over the image. Each halves its sides.
        view: The shares of a frame's height and width that are read, from its middle. The
            default leaves out the nose and cheeks of a crop that is centred on the lips.
        dilations: For each convolution over time, the distance between the frames that it reads.
        dropout: The share of values that training drops.
    """

    def __init__(
        self,
        side: int,
        width: int = 128,
        channels: Sequence[int] = (16, 32, 48),
        view: Sequence[float] = (0.55, 0.73),
        dilations: Sequence[int] = (1, 2, 4, 1, 2),
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        if len(view) != 2 or not all(1 <= share * side <= side for share in view):
            raise ValueError(f"view={view} must be two shares of the frame, each at most 1")
        self.width = width
        self.image_size = [round(share * side) for share in view]
        self.window = [slice((side - size) // 2, (side + size) // 2) for size in self.image_size]

        self.frontend = nn.Sequential()
        rows, columns = self.image_size
        for inputs, outputs in pairwise([_IMAGE_CHANNELS, *channels]):
            self.frontend.append(nn.Conv2d(inputs, outputs, 3, stride=2, padding=1, bias=False))
            self.frontend.append(nn.BatchNorm2d(outputs))
            self.frontend.append(nn.ReLU(inplace=True))
            rows = (rows + 1) // 2
            columns = (columns + 1) // 2
        self.stack = DilatedStack(channels[-1] * rows * columns, width, dilations, dropout)

    def forward(self, x: Tensor, frames: Tensor) -> Tensor:
        """Encode (batch, frames, side, side) as (batch, frames, width)."""
        rows, columns = self.window
        lips = x[:, :, rows, columns]
        movements = [_movement(row[:count]) for row, count in zip(lips, frames, strict=True)]
        takes = EndToEnd(frames, frames_per_step=1, training=self.training)
        images = takes.join(movements)[0].unflatten(1, (*self.image_size, _IMAGE_CHANNELS))
        features = self.frontend(images.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(1)
        return takes.split(self.stack(features[None]))
