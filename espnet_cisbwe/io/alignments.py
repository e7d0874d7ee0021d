"""Phone alignments in Praat's TextGrids, long or short."""

from collections.abc import Sequence
from pathlib import Path

from praatio import textgrid

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import atomic_path

# Start and end in seconds, and label.
Interval = tuple[float, float, str]


def read_phones(path: Path) -> list[Interval]:
    """The tier whose name holds `phon` or `fon`, or else the only tier."""
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    try:
        grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=True, reportingMode="silence")
    except Exception:  # praatio lets through whatever its parsing meets.
        raise InputError(f"{path} cannot be read as a TextGrid") from None
    tiers = [tier for tier in grid.tiers if isinstance(tier, textgrid.IntervalTier)]
    named = [tier for tier in tiers if any(part in tier.name.lower() for part in ("phon", "fon"))]
    if len(found := named or tiers) != 1:
        raise InputError(f"{path} needs one interval tier named phones; it has {grid.tierNames}")
    if not any(entry.label.strip() for entry in found[0].entries):
        raise InputError(f"{path} has no phones in it")
    return [(entry.start, entry.end, entry.label.strip()) for entry in found[0].entries]


def write_phones(path: Path, intervals: Sequence[Interval]) -> None:
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("phones", intervals, 0, intervals[-1][1]))
    with atomic_path(path) as partial:
        grid.save(str(partial), "short_textgrid", includeBlankSpaces=True)
