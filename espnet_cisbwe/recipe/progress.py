"""Telling the user how far a stage's jobs have come, although they print only to their logs."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from espnet_cisbwe.io.files import file_state

T = TypeVar("T")

_REPORT_SECONDS = 30


def tallied(parts: Iterable[T], tally: Path) -> Iterator[T]:
    """Pass a job's parts on, and add a byte to the file `tally` for each."""
    tally.parent.mkdir(parents=True, exist_ok=True)
    with tally.open("wb", buffering=0) as file:
        for part in parts:
            file.write(b".")
            yield part


@contextmanager
def reporting(tallies: Sequence[Path], total: int) -> Iterator[None]:
    """Print now and then, while the block runs, how many of `total` parts have been tallied."""
    ended = threading.Event()

    def report() -> None:
        while not ended.wait(_REPORT_SECONDS):
            done = sum(size for size, _ in filter(None, map(file_state, tallies)))
            print(f"{time.strftime('%T')}   {done} of {total} done", flush=True)

    thread = threading.Thread(target=report)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        for tally in tallies:
            tally.unlink(missing_ok=True)
