"""Working through a long sequence in overlapping pieces."""

from collections.abc import Iterator


def overlapping(length: int, size: int, context: int) -> Iterator[tuple[slice, slice]]:
    """Pairs of a stretch to compute, and the part of that result to keep.

    The kept parts, of at most `size`, join into the whole; each had `context` on both sides.
    """
    for start in range(0, length, size):
        first, stop = max(0, start - context), min(length, start + size)
        yield slice(first, min(length, stop + context)), slice(start - first, stop - first)
