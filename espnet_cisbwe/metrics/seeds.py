"""Pooling the scores of trainings that differ only in their seed."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import stats

from espnet_cisbwe.metrics.scores import Estimate, Measurement, pool

# One metric of one model: for each seed, a measurement of each utterance.
Runs = Sequence[Sequence[Measurement]]

_UPPER_QUANTILE = 0.975


def pool_seeds(runs: Runs, minus: Runs | None = None) -> Estimate | None:
    """Return the mean over seeds, with a 95% interval for both other seeds and other utterances.

    The utterances' part is `pool`'s bootstrap, and the seeds' is Welch's t interval. They are
    added in quadrature. With one seed, this is the same as `pool`.

    Args:
        minus: Another model's runs on the same utterances, which are to be subtracted.
    """
    models = [runs] if minus is None else [runs, minus]
    every_run = [run for model in models for run in model]
    complete = [
        index
        for index, measurements in enumerate(zip(*every_run, strict=True))
        if not any(isinstance(measurement, str) for measurement in measurements)
    ]
    if not complete:
        return None
    # Each is (seeds, utterances, 2), where the last axis holds a total and its count.
    tables = [np.array([[run[i] for i in complete] for run in model], float) for model in models]
    estimate = pool(*(table.sum(0).tolist() for table in tables))
    assert estimate is not None

    values_by_seed = [table[..., 0].sum(1) / table[..., 1].sum(1) for table in tables]
    margin = _margin_of_seeds(values_by_seed)
    return estimate._replace(
        low=estimate.value - math.hypot(estimate.value - estimate.low, margin),
        high=estimate.value + math.hypot(estimate.high - estimate.value, margin),
    )


def _margin_of_seeds(models: Sequence[np.ndarray]) -> float:
    """Return half of the t interval for a mean, or a difference of means, of values (seeds,)."""
    repeated = [values for values in models if len(values) > 1]
    variances = np.array([values.var(ddof=1) / len(values) for values in repeated])
    if not variances.any():
        return 0.0
    own_freedoms = np.array([len(values) - 1 for values in repeated])
    freedoms = variances.sum() ** 2 / (variances**2 / own_freedoms).sum()
    return float(stats.t.ppf(_UPPER_QUANTILE, freedoms) * math.sqrt(variances.sum()))
