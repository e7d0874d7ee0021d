"""Scores of single utterances, and their pooled values with bootstrap intervals."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from espnet_cisbwe.errors import InputError

T = TypeVar("T")

# One metric of one utterance: a total and the count that it is divided by, or else a sentence
# that says why it could not be measured. For WER these are the errors and the words, so that long
# utterances weigh more. For a metric that is simply averaged, the count is 1.
Measurement = Sequence[float] | str
# All the measurements of one utterance, by system (such as "input") and then by metric.
Scores = dict[str, dict[str, Measurement]]

_BOOTSTRAP_DRAWS = 1000
_INTERVAL_PERCENTILES = (2.5, 97.5)


class Estimate(NamedTuple):
    """A pooled value, the ends of its 95% interval, and the number of utterances behind it."""

    value: float
    low: float
    high: float
    utterances: int


def attempt(
    names: Iterable[str], measure: Callable[..., Any], *args: Any
) -> dict[str, Measurement]:
    """Call `measure(*args)`, and return a measurement for each of the metrics in `names`.

    `measure` returns either one number, or a dictionary of measurements by name. If it raises
    `InputError`, that message takes the place of every measurement.
    """
    try:
        result = measure(*args)
    except InputError as error:
        return dict.fromkeys(names, str(error))
    if isinstance(result, dict):
        return {name: result[name] for name in names}
    if not math.isfinite(result):
        return dict.fromkeys(names, "not a finite number")
    return dict.fromkeys(names, (result, 1))


def on_first_use(load: Callable[[], Callable[..., T]]) -> Callable[..., T]:
    """Return a function that loads a model when it is first called, and then calls that model.

    If loading fails, it is not tried again: every later call raises the same `InputError`.
    """

    @functools.cache
    def model_or_problem() -> Callable[..., T] | str:
        try:
            return load()
        except InputError as error:
            return str(error)

    def call(*args: Any) -> T:
        model = model_or_problem()
        if isinstance(model, str):
            raise InputError(model)
        return model(*args)

    return call


def pool(
    scores: Sequence[Measurement], minus: Sequence[Measurement] | None = None
) -> Estimate | None:
    """Pool one metric over utterances, with a bootstrap interval.

    Args:
        scores: A measurement for each utterance. Those that are missing are left out.
        minus: Another system's measurements of the same utterances. If it is given, the result
            is the difference between the two systems, on the utterances that both have.

    Returns:
        The estimate, or None if no utterance could be measured.
    """
    systems = [scores] if minus is None else [scores, minus]
    complete = []
    for measurements in zip(*systems, strict=True):
        if not any(isinstance(measurement, str) for measurement in measurements):
            complete.append(measurements)
    if not complete:
        return None
    table = np.array(complete, float)

    rng = np.random.default_rng(0)
    draws = []
    for _ in range(_BOOTSTRAP_DRAWS):
        resampled = table[rng.integers(len(table), size=len(table))]
        draws.append(_pooled_value(resampled))
    low, high = np.percentile(draws, _INTERVAL_PERCENTILES)
    return Estimate(_pooled_value(table), float(low), float(high), len(table))


def _pooled_value(table: np.ndarray) -> float:
    """Return one system's pooled value or, if there are two, the first's minus the second's.

    Args:
        table: (utterances, systems, 2). The last axis holds a total and its count.
    """
    totals, counts = table.sum(0).T
    values = totals / counts
    return float(values[0] - values[1] if len(values) == 2 else values[0])


def reasons_missing(scores: Sequence[Measurement]) -> Counter[str]:
    """Count the utterances that have no measurement, by the reason."""
    return Counter(score for score in scores if isinstance(score, str))
