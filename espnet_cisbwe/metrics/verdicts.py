"""Saying in one word whether a change is for the better."""

import math
from collections.abc import Sequence

from espnet_cisbwe.metrics.report import label
from espnet_cisbwe.metrics.scores import Estimate, Measurement, pool

# Two utterances can agree exactly by chance, which gives an interval of no width.
_FEWEST_UTTERANCES = 3
_UPPER_QUANTILE = 0.975


def student_factor(count: float) -> float:
    """Return how many standard errors a 95% interval spans on each side of a mean of `count`."""
    # This is slow to import.
    from scipy.special import stdtrit

    return float(stdtrit(count - 1, _UPPER_QUANTILE))


def verdict(estimate: Estimate | None, even: float = 0.0, higher_is_better: bool = True) -> str:
    """Return "better", "worse" or "unclear", by the side of `even` on which an interval lies."""
    if estimate is None or estimate.low <= even <= estimate.high:
        return "unclear"
    return "better" if (estimate.low > even) == higher_is_better else "worse"


def judge_change(
    metric: str, before: Sequence[Measurement], after: Sequence[Measurement]
) -> tuple[Estimate | None, str]:
    """Return a metric's paired change, and the verdict on it.

    A metric's label says which way is better. If it does not, the verdict is empty.
    """
    change = pool(after, minus=before)
    heading = label(metric)
    if heading.endswith(("↑", "↓")):
        return change, verdict(_widened(change), higher_is_better=heading.endswith("↑"))
    if not heading.endswith("(0 is best)"):
        return change, ""
    # |after| < |before| exactly when their difference and their sum have opposite signs.
    negated = [each if isinstance(each, str) else (-each[0], each[1]) for each in before]
    total = _widened(pool(after, minus=negated))
    if total is None or total.low <= 0 <= total.high:
        return change, "unclear"
    return change, verdict(_widened(change), higher_is_better=total.value < 0)


def _widened(estimate: Estimate | None) -> Estimate | None:
    """Stretch a bootstrap interval to Student's width, as it is too narrow for few utterances."""
    if estimate is None or estimate.utterances < _FEWEST_UTTERANCES:
        return None
    count = estimate.utterances
    factor = student_factor(count) / student_factor(math.inf) * math.sqrt(count / (count - 1))
    low = estimate.value - factor * (estimate.value - estimate.low)
    high = estimate.value + factor * (estimate.high - estimate.value)
    return estimate._replace(low=low, high=high)
