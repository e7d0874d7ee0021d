"""Reading and writing phone alignments as Praat's TextGrids, in the long or short form."""

from collections.abc import Sequence
from pathlib import Path

from praatio import textgrid

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import atomic_path

# A phone's start and end in seconds, and its label.
Interval = tuple[float, float, str]

# The name of a tier of phones holds one of these, as in "phones", "phonèmes" or "fonemas".
_PHONE_TIER_MARKS = ("phon", "fon")


def read_phones(path: Path) -> list[Interval]:
    """Read the tier of phones or, if no tier is named like one, the only tier of intervals."""
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    try:
        grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=True, reportingMode="silence")
    except Exception:  # praatio lets through whatever its parsing meets.
        raise InputError(f"{path} cannot be read as a TextGrid") from None
    tiers = [tier for tier in grid.tiers if isinstance(tier, textgrid.IntervalTier)]
    candidates = [tier for tier in tiers if _names_phones(tier.name)] or tiers
    if len(candidates) != 1:
        raise InputError(f"{path} needs one interval tier named phones; it has {grid.tierNames}")
    intervals = [(entry.start, entry.end, entry.label.strip()) for entry in candidates[0].entries]
    if not any(label for _, _, label in intervals):
        raise InputError(f"{path} has no phones in it")
    return intervals


def _names_phones(tier_name: str) -> bool:
    return any(mark in tier_name.lower() for mark in _PHONE_TIER_MARKS)


def write_phones(path: Path, intervals: Sequence[Interval]) -> None:
    """Write intervals, which must be in order, as a TextGrid with one tier named phones."""
    _, end, _ = intervals[-1]
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("phones", intervals, minT=0, maxT=end))
    with atomic_path(path) as partial:
        grid.save(str(partial), "short_textgrid", includeBlankSpaces=True)
