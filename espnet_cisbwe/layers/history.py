"""What a causal network remembers from one block of a stream to the next.

A layer that needs its past asks the `History` for it under a name, and the `History`
keeps the layer's last frames under that name. A module passes `history.of("child")` to
each child, so names only have to be distinct within one module. After a block,
`History(history.kept)` is the history for the next one. A new `History` remembers
zeros, so a whole recording is simply a stream of one block.
"""

import copy
from collections.abc import Mapping

import torch
from torch import Tensor


class History:
    """The past of every layer in one stream.

    Args:
        previous: What was kept from the block before, or nothing at the start.

    Attributes:
        kept: What the layers have asked to keep from this block, by full name.
    """

    def __init__(self, previous: Mapping[str, Tensor] | None = None) -> None:
        self.kept: dict[str, Tensor] = {}
        self._previous = previous
        self._prefix = ""

    def of(self, child: str) -> "History":
        """Return a view of the same history in which every name belongs to `child`."""
        view = copy.copy(self)
        view._prefix = f"{self._prefix}{child}."
        return view

    def prepend(self, name: str, x: Tensor, frames: int) -> Tensor:
        """Put the last `frames` frames of the past before `x`.

        Args:
            x: (batch, time, ...).

        Returns:
            (batch, frames + time, ...).
        """
        past = self._recall(name, x, (frames, *x.shape[2:]))
        joined = torch.cat([past, x], 1)
        self._keep(name, joined[:, -frames:])
        return joined

    def delay(self, name: str, x: Tensor, frames: int) -> Tensor:
        """Return `x` (batch, time, ...) as it was `frames` frames ago."""
        if frames == 0:
            return x
        return self.prepend(name, x, frames)[:, :-frames]

    def count(self, name: str, x: Tensor, period: int) -> Tensor:
        """Number the frames of `x` from the start of the stream, modulo `period`.

        Returns:
            Integers, (batch, time).
        """
        last = self._recall(name, x, (1,)).long()
        steps = torch.arange(1, x.shape[1] + 1, device=x.device)
        position = (last + steps) % period
        self._keep(name, position[:, -1:].float())
        return position

    def _recall(self, name: str, like: Tensor, shape: tuple[int, ...]) -> Tensor:
        if self._previous is None:
            return like.new_zeros(like.shape[0], *shape)
        return self._previous[self._prefix + name]

    def _keep(self, name: str, frames: Tensor) -> None:
        if self._prefix + name in self.kept:
            raise ValueError(f"two layers keep their past as {self._prefix + name!r}")
        self.kept[self._prefix + name] = frames
