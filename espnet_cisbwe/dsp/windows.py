"""Working through a long sequence in overlapping pieces."""

from collections.abc import Iterator


def overlapping(length: int, size: int, context: int) -> Iterator[tuple[slice, slice]]:
    """Yield pairs of a stretch to compute, and the part of that result to keep.

    The kept parts are at most `size` long, and join into the whole. Each is computed with
    `context` more on both sides, where the sequence has that much.
    """
    for start in range(0, length, size):
        stop = min(length, start + size)
        computed = slice(max(0, start - context), min(length, stop + context))
        kept = slice(start - computed.start, stop - computed.start)
        yield computed, kept
