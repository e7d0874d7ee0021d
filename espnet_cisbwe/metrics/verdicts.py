"""Saying in one word whether a change is for the better."""

from collections.abc import Sequence

from espnet_cisbwe.metrics.report import label
from espnet_cisbwe.metrics.scores import Estimate, Measurement, pool

# If five utterances all change in the same direction, chance alone does that once in 16 times.
FEWEST_UTTERANCES = 6


def verdict(estimate: Estimate | None, even: float = 0.0, higher_is_better: bool = True) -> str:
    """Return "better", "worse" or "unclear", by the side of `even` on which an interval lies."""
    if estimate is None or estimate.utterances < FEWEST_UTTERANCES:
        return "unclear"
    if estimate.low <= even <= estimate.high:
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
        return change, verdict(change, higher_is_better=heading.endswith("↑"))
    if not heading.endswith("(0 is best)"):
        return change, ""
    # |after| < |before| exactly when their difference and their sum have opposite signs.
    negated = [each if isinstance(each, str) else (-each[0], each[1]) for each in before]
    total = pool(after, minus=negated)
    if total is None or total.low <= 0 <= total.high:
        return change, "unclear"
    return change, verdict(change, higher_is_better=total.value < 0)
