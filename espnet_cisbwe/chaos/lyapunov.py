"""Local Lyapunov exponents."""

import torch
from torch import Tensor

from espnet_cisbwe.chaos.neighbours import nearest_neighbours
from espnet_cisbwe.errors import InputError


def lyapunov_exponents(
    wave: Tensor,
    window: int,
    dimension: int = 4,
    delay: int = 1,
    horizon: int = 4,
    theiler: int = 8,
    eps: float = 1e-4,
) -> Tensor:
    """Measure, in each window, how fast similar stretches of a wave drift apart.

    Each short stretch (a delay vector) is paired with the most similar other one, and
    both are followed for `horizon` samples. The exponent is the mean growth of the log of
    their distance, a sample. It is near zero for a periodic wave, and large for noise.

    Args:
        wave: (batch, samples).
        window: Samples in a window. What is left over at the end is ignored.
        dimension: Samples in a delay vector.
        delay: Steps between those samples.
        horizon: Steps for which each pair of vectors is followed.
        theiler: Vectors this close in time, or closer, are not neighbours.
        eps: Added to both distances.

    Returns:
        (batch, samples // window).
    """
    extent = (dimension - 1) * delay + 1
    points = window - extent + 1 - horizon
    if points < 2 * theiler + 2:
        raise InputError(f"window={window} leaves some vectors no neighbour; raise it")
    segments = wave.unfold(-1, window, window).flatten(0, 1)
    vectors = segments.unfold(1, extent, 1)[:, :points, ::delay]
    neighbours = nearest_neighbours(vectors, theiler)

    def log_distance(start: int) -> Tensor:
        """Return each pair's log distance `start` samples on, (segments, points)."""
        squared = segments.new_full((), 1e-20)  # Keeps the root's gradient finite at zero.
        for offset in range(start, start + extent, delay):
            coordinate = segments[:, offset : offset + points]
            difference = coordinate - coordinate.gather(1, neighbours)
            squared = torch.addcmul(squared, difference, difference)
        return (squared.sqrt() + eps).log()

    growth = log_distance(horizon) - log_distance(0)
    return growth.mean(1).view(len(wave), -1) / horizon
