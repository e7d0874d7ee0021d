"""The search for nearest neighbours as one CUDA kernel, which stores no distance matrix."""

import torch
import triton
import triton.language as tl
from torch import Tensor

_POINTS_A_BLOCK = 64


@triton.jit
def _search(  # type: ignore[no-untyped-def]
    coordinates, nearest, points, theiler, DIMENSION: tl.constexpr, BLOCK: tl.constexpr
):
    """Find the neighbours of one block of one segment's points, by trying every other point."""
    segment = tl.program_id(0).to(tl.int64)
    own = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    exists = own < points
    first_axis = coordinates + segment * DIMENSION * points
    best = tl.full((BLOCK,), float("inf"), tl.float32)
    best_index = tl.zeros((BLOCK,), tl.int32)
    for other in range(points):
        distance = tl.zeros((BLOCK,), tl.float32)
        for axis in tl.static_range(DIMENSION):
            values = first_axis + axis * points
            difference = tl.load(values + own, mask=exists, other=0.0) - tl.load(values + other)
            distance += difference * difference
        closer = (distance < best) & (tl.abs(own - other) > theiler)
        best = tl.where(closer, distance, best)
        best_index = tl.where(closer, other, best_index)
    tl.store(nearest + segment * points + own, best_index.to(tl.int64), mask=exists)


def search_with_triton(vectors: Tensor, theiler: int) -> Tensor:
    """Do what `nearest_neighbours` does, for float32 `vectors` on a CUDA device."""
    segments, points, dimension = vectors.shape
    coordinates = vectors.transpose(1, 2).contiguous()
    nearest = torch.empty(segments, points, dtype=torch.long, device=vectors.device)
    grid = (segments, triton.cdiv(points, _POINTS_A_BLOCK))
    with torch.cuda.device_of(vectors):
        _search[grid](
            coordinates, nearest, points, theiler, dimension, _POINTS_A_BLOCK, num_warps=2
        )
    return nearest
