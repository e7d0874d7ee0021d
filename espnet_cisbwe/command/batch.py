"""Working through a list of conversions, several at a time."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from espnet_cisbwe.command.conversions import Conversion
from espnet_cisbwe.command.outcome import Outcome
from espnet_cisbwe.command.plan import Plan
from espnet_cisbwe.errors import InputError

# Called with the fraction of a file that has been processed since the last call.
# It may raise an exception to abandon the file.
Progress = Callable[[float], object]


@dataclass
class Batch:
    """The conversions of one run, checked and ready to be made.

    Attributes:
        fs: The sampling rate of the outputs.
        convert: The function that writes one output.
        mark: What the outputs say about how they were made.
        workers: How many conversions to make at once.
    """

    plan: Plan
    fs: int
    convert: Callable[[Conversion, Progress], Outcome]
    mark: str
    workers: int = 1

    def outcomes(self, progress: Progress) -> Iterator[Outcome]:
        """Make the conversions, and yield their outcomes in order.

        A bad input gives an outcome with an `error`. Trouble with the disk raises `OSError`,
        because it would spoil every other output too.
        """
        stopping = threading.Event()

        def report(fraction: float) -> None:
            if stopping.is_set():
                raise InputError("interrupted")
            progress(fraction)

        def attempt(conversion: Conversion) -> Outcome:
            try:
                return self.convert(conversion, report)
            except InputError as error:
                return Outcome(conversion, error=error)

        pool = ThreadPoolExecutor(self.workers)
        try:
            yield from pool.map(attempt, self.plan.conversions)
        finally:
            stopping.set()
            pool.shutdown(cancel_futures=True)


def with_progress(
    blocks: Iterator[np.ndarray], expected_samples: float, progress: Progress
) -> Iterator[np.ndarray]:
    """Pass blocks (samples, channels) on, reporting each as a fraction of the expected length."""
    for block in blocks:
        progress(len(block) / expected_samples if expected_samples else 0)
        yield block
