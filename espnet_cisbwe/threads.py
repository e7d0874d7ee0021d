"""How many threads the work may use."""

import os


def available_threads() -> int:
    """Return OMP_NUM_THREADS, as torch would use it, or else the cores that we may run on."""
    # It may be a list, with a number for each level of nesting. OpenMP ignores any other value.
    allowed = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if allowed.isdecimal() and int(allowed) > 0:
        return int(allowed)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
