"""Dynamic time warping, compiled."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def align(cost: np.ndarray) -> np.ndarray:
    """Find, for each target frame, the first predicted frame that the cheapest path pairs it with.

    The path runs from corner to corner, as in Gaddy's thesis: its first step is diagonal,
    and ties prefer an earlier target, then an earlier prediction.

    Args:
        cost: (target frames, predicted frames). It is overwritten with the running totals.
    """
    targets, predictions = cost.shape
    cost[0, :] = np.inf
    cost[:, 0] = np.inf
    cost[0, 0] = 0
    for t in range(1, targets):
        above = cost[t - 1]
        row = cost[t]
        left = row[0]
        for p in range(1, predictions):
            from_above = min(above[p], above[p - 1])
            left = row[p] + (left if left < from_above else from_above)
            row[p] = left

    # Walk back from the far corner, always to the cheapest of the three cells before.
    chosen = np.zeros(targets, np.int64)
    t = targets - 1
    p = predictions - 1
    while t > 0 and p > 0:
        chosen[t] = p
        up = cost[t - 1, p]
        back = cost[t, p - 1]
        diagonal = cost[t - 1, p - 1]
        if up <= back and up <= diagonal:
            t -= 1
        elif back <= diagonal:
            p -= 1
        else:
            t -= 1
            p -= 1
    return chosen
