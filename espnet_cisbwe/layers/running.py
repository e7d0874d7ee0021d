"""Statistics of the recent past of a stream."""

from collections.abc import Callable

from torch import Tensor

from espnet_cisbwe.layers.history import History


def over_recent_frames(
    combine: Callable[[Tensor, Tensor], Tensor], x: Tensor, frames: int, history: History
) -> Tensor:
    """Combine each frame with those before it, as in a running sum or a running maximum.

    Each pass doubles the stretch that is covered, so the cost grows with its logarithm.

    Args:
        combine: An associative operation, such as `torch.add` or `torch.maximum`.
        x: (batch, time, ...). Zeros stand before the start of the stream.
        frames: How many frames to combine, a power of two.

    Returns:
        The same shape as `x`.
    """
    covered = 1
    while covered < frames:
        x = combine(x, history.delay(f"last_{covered}", x, covered))
        covered *= 2
    return x
