"""Short hashes of settings and results, by which a stage knows whether it is up to date."""

import dataclasses
import hashlib
import json
from typing import Any


def as_plain_data(value: Any) -> Any:
    """Return `value` as JSON would hold it: dataclasses become dicts, and paths become text."""
    return json.loads(json.dumps(value, default=_convert))


def fingerprint(value: Any) -> str:
    """Return 16 hexadecimal digits that change whenever `value` does.

    Experiments store these, so the result for a given value must never change.
    """
    # Keys of mixed types can be sorted only once they have become text.
    text = json.dumps(as_plain_data(value), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _convert(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return vars(value)
    return str(value)
