"""Scores of single utterances, and their pooled values with bootstrap intervals."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from espnet_cisbwe.errors import InputError

T = TypeVar("T")

# A total and the count that it is pooled over (1 for a plain mean), or why there is none.
Measurement = Sequence[float] | str
# One utterance: system -> metric -> score.
Scores = dict[str, dict[str, Measurement]]


class Estimate(NamedTuple):
    """A pooled value with its 95% interval, from so many utterances."""

    value: float
    low: float
    high: float
    utterances: int


def attempt(
    names: Iterable[str], measure: Callable[..., Any], *args: Any
) -> dict[str, Measurement]:
    """Scores from `measure`, which returns a number, or a score for each of `names`."""
    try:
        result = measure(*args)
    except InputError as error:
        return dict.fromkeys(names, str(error))
    if isinstance(result, dict):
        return {name: result[name] for name in names}
    return dict.fromkeys(names, (result, 1) if math.isfinite(result) else "not a finite number")


def on_first_use(load: Callable[[], Callable[..., T]]) -> Callable[..., T]:
    """Load a measuring model when it is first called. A failure is met once, and repeated."""
    loaded: list[Any] = []

    def call(*args: Any) -> T:
        if not loaded:
            try:
                loaded.append(load())
            except InputError as error:
                loaded.append(str(error))
        if isinstance(loaded[0], str):
            raise InputError(loaded[0])
        return loaded[0](*args)

    return call


def pool(
    scores: Sequence[Measurement], minus: Sequence[Measurement] | None = None
) -> Estimate | None:
    """Pool a metric over utterances or, given `minus`, its paired difference from that."""
    columns = [scores] if minus is None else [scores, minus]
    rows = [row for row in zip(*columns, strict=True) if not any(isinstance(s, str) for s in row)]
    if not rows:
        return None
    table = np.array(rows, float)  # (utterances, columns, total and count)

    def statistic(sample: np.ndarray) -> float:
        totals, counts = sample.sum(0).T
        return float((totals / counts) @ [1, -1][: len(columns)])

    rng = np.random.default_rng(0)
    draws = [statistic(table[rng.integers(len(table), size=len(table))]) for _ in range(1000)]
    low, high = np.percentile(draws, [2.5, 97.5])
    return Estimate(statistic(table), float(low), float(high), len(table))


def reasons_missing(scores: Sequence[Measurement]) -> Counter[str]:
    return Counter(score for score in scores if isinstance(score, str))
