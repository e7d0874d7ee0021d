"""What a causal network remembers from one block of a stream to the next."""

from collections.abc import Sequence

import torch
from torch import Tensor


class History:
    """Hands each layer its own last frames, matched by the order of the calls.

    A new History remembers zeros, so a whole recording is just a stream of one block.
    """

    def __init__(self, previous: Sequence[Tensor] = ()) -> None:
        self.previous = previous
        self.kept: list[Tensor] = []

    def prepend(self, x: Tensor, frames: int) -> Tensor:
        """(batch, time, ...) -> (batch, frames + time, ...)."""
        if self.previous:
            past = self.previous[len(self.kept)]
        else:
            past = x.new_zeros(x.shape[0], frames, *x.shape[2:])
        joined = torch.cat([past, x], 1)
        self.kept.append(joined[:, -frames:])
        return joined

    def delay(self, x: Tensor, frames: int) -> Tensor:
        """(batch, time, ...), as it was `frames` frames ago."""
        return self.prepend(x, frames)[:, :-frames]

    def count(self, x: Tensor, period: int) -> Tensor:
        """The position of each frame of `x` in the stream, modulo `period`: (batch, time)."""
        last = self.previous[len(self.kept)] if self.previous else x.new_zeros(x.shape[0], 1)
        position = (last.long() + torch.arange(1, x.shape[1] + 1, device=x.device)) % period
        self.kept.append(position[:, -1:].float())
        return position
