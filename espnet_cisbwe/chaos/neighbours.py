"""Exact nearest neighbours of delay vectors, found outside autograd."""

import functools
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import torch
from torch import Tensor

# 128 MB of float32.
_DISTANCES_AT_ONCE = 2**25
# A thread is worth starting only for about this many distances.
_DISTANCES_A_THREAD = 2**21
# The vectors on which the Triton kernel is tried before it is trusted.
_TRIAL_SHAPE = (2, 70, 4)


@torch.no_grad()
def nearest_neighbours(vectors: Tensor, theiler: int) -> Tensor:
    """Find, for each vector, the closest one of its segment more than `theiler` steps away.

    Args:
        vectors: (segments, points, dimension).

    Returns:
        Indices, (segments, points), on the same device.
    """
    if vectors.is_cuda and vectors.dtype == torch.float32:
        return _cuda_search(vectors.device)(vectors, theiler)
    if not vectors.is_cpu:
        return search_on_device(vectors, theiler)
    coordinates = vectors.detach().transpose(1, 2).contiguous().numpy()
    distances = len(vectors) * vectors.shape[1] ** 2
    threads = min(torch.get_num_threads(), 1 + distances // _DISTANCES_A_THREAD)
    shares = np.array_split(coordinates, threads)
    with ThreadPoolExecutor(len(shares)) as pool:
        found = pool.map(lambda share: _search_on_cpu(share, theiler), shares)
        return torch.from_numpy(np.concatenate(list(found))).long()


@functools.cache
def _cuda_search(device: torch.device) -> Callable[[Tensor, int], Tensor]:
    """Return the Triton kernel if it gives the right answer here, and else the plain search.

    The kernel needs a recent GPU and a C compiler.
    """
    # Whole numbers have exact distances, so the two searches cannot differ by rounding.
    trial = torch.randint(100, _TRIAL_SHAPE, generator=torch.Generator().manual_seed(0))
    trial = trial.to(device, torch.float32)
    try:
        from espnet_cisbwe.chaos.neighbours_triton import search_with_triton

        if torch.equal(search_with_triton(trial, 8), search_on_device(trial, 8)):
            return search_with_triton
        problem = "it found the wrong neighbours"
    except Exception as error:  # Each missing part raises a different type.
        problem = str(error)
    logging.warning(f"The Lyapunov critic does without its Triton kernel, and is slower: {problem}")
    return search_on_device


def search_on_device(vectors: Tensor, theiler: int) -> Tensor:
    """Do the same search in torch operations, a bounded number of segments at a time."""
    points = vectors.shape[1]
    steps = torch.arange(points, device=vectors.device)
    too_close = (steps[:, None] - steps).abs() <= theiler
    found = []
    for group in vectors.split(max(1, _DISTANCES_AT_ONCE // points**2)):
        # Differences, not cdist's matrix product, whose rounding picks wrong neighbours.
        distance = group.new_zeros(len(group), points, points).masked_fill_(too_close, torch.inf)
        for coordinate in group.unbind(2):
            difference = coordinate[:, :, None] - coordinate[:, None]
            distance.addcmul_(difference, difference)
        found.append(distance.argmin(2))
    return torch.cat(found)


def _search_on_cpu(coordinates: np.ndarray, theiler: int) -> np.ndarray:
    """Search `coordinates` (segments, dimension, points), and return (segments, points)."""
    _, dimension, points = coordinates.shape
    # A tuple's length is part of its type, so the loop over it is unrolled.
    axes = tuple(range(dimension))
    distance = np.empty(points, coordinates.dtype)
    distance_bits = distance.view(f"i{distance.itemsize}")
    codes = _search_by_lag(coordinates, axes, theiler, distance, distance_bits)
    lags = codes >> 1
    return np.arange(points) + np.where(codes & 1, -lags, lags)


@numba.njit(cache=True, nogil=True, inline="always")
def _keep_closer(distance: np.ndarray, best: np.ndarray, codes: np.ndarray, code: np.int32) -> None:
    """Record `code`, the highest so far, for each point whose `distance` beats its `best`.

    It takes the minimum and maximum of integers. A conditional assignment would be compiled to
    masked stores, with which the whole search is four times as slow on some processors.
    """
    for i in range(len(distance)):
        codes[i] = max(codes[i], np.int32(code if distance[i] < best[i] else 0))
        best[i] = min(best[i], distance[i])


@numba.njit(cache=True, nogil=True)
def _search_by_lag(
    coordinates: np.ndarray,
    axes: tuple[int, ...],
    theiler: int,
    distance: np.ndarray,
    distance_bits: np.ndarray,
) -> np.ndarray:
    """Walk the distance matrix by diagonals, so each pair is measured once, in vectorised loops.

    Args:
        distance: Room for one diagonal, (points,).
        distance_bits: The same memory as integers, which are in the order of the distances.

    Returns:
        For each point, twice the lag of its neighbour, plus one if that lies before it.
    """
    segments, _, points = coordinates.shape
    codes = np.zeros((segments, points), np.int32)
    best = np.empty_like(distance_bits)
    for segment in range(segments):
        x = coordinates[segment]
        distance[:] = np.inf
        best[:] = distance_bits
        for lag in range(theiler + 1, points):
            pairs = points - lag
            shift = np.uint64(lag)  # Unsigned, or each index is checked for wrapping round.
            for i in range(np.uint64(pairs)):
                total = (x[0, i] - x[0, i + shift]) ** 2
                for axis in range(1, len(axes)):
                    total += (x[axis, i] - x[axis, i + shift]) ** 2
                distance[i] = total
            diagonal = distance_bits[:pairs]
            _keep_closer(diagonal, best, codes[segment], np.int32(2 * lag))
            _keep_closer(diagonal, best[lag:], codes[segment, lag:], np.int32(2 * lag + 1))
    return codes
