"""Reading and writing the times of phones and words, as Praat's TextGrids and as CTM tables."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from praatio import textgrid

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import atomic_path, read_text

# A phone's or a word's start and end in seconds, and its label.
Interval = tuple[float, float, str]

# The name of a tier of phones holds one of these, as in "phones", "phonèmes" or "fonemas".
_PHONE_TIER_NAME = re.compile("phon|fon", re.IGNORECASE)
# "Words" in English, Spanish, French, German and Italian, and the name that WebMAUS gives them.
_WORD_TIER_NAME = re.compile(r"\b(words?|palabras?|mots?|wort|wörter|parole|ort)\b", re.IGNORECASE)


def read_phones(path: Path) -> list[Interval]:
    """Read the tier of phones or, if no tier is named like one, the only tier of intervals.

    A TextGrid that has nothing but words gives no phones.
    """
    tiers = _read_tiers(path)
    if tiers and _named(tiers, _WORD_TIER_NAME) == list(tiers):
        return []
    candidates = _named(tiers, _PHONE_TIER_NAME) or list(tiers)
    if len(candidates) != 1:
        raise InputError(f"{path} needs one interval tier named phones; it has {tuple(tiers)}")
    intervals = tiers[candidates[0]]
    if not any(label for _, _, label in intervals):
        raise InputError(f"{path} has no phones in it")
    return intervals


def read_word_tier(path: Path) -> list[Interval]:
    """Read the first tier of words in a TextGrid, or nothing if it has none."""
    tiers = _read_tiers(path)
    names = _named(tiers, _WORD_TIER_NAME)
    return tiers[names[0]] if names else []


def _read_tiers(path: Path) -> dict[str, list[Interval]]:
    """Return a TextGrid's tiers of intervals, by name."""
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    try:
        grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=True, reportingMode="silence")
    except Exception:  # praatio lets through whatever its parsing meets.
        raise InputError(f"{path} cannot be read as a TextGrid") from None
    return {
        tier.name: [(entry.start, entry.end, entry.label.strip()) for entry in tier.entries]
        for tier in grid.tiers
        if isinstance(tier, textgrid.IntervalTier)
    }


def _named(tier_names: Iterable[str], pattern: re.Pattern[str]) -> list[str]:
    return [name for name in tier_names if pattern.search(name)]


def read_ctm(path: Path) -> dict[str, list[Interval]]:
    """Read the words of each recording, from lines of `id channel start duration word`."""
    words: dict[str, list[Interval]] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip() or line.startswith((";;", "#")):
            continue
        try:
            key, _, start, duration, word, *_ = line.split()
            interval = (float(start), float(start) + float(duration), word)
            if not 0 <= interval[0] <= interval[1] < math.inf:
                raise ValueError
        except ValueError:
            raise InputError(
                f"{path}, line {number}: expected an id, a channel, a start and a duration in "
                f"seconds, and a word, as in `take1 1 0.52 0.31 hello`, but found {line!r}"
            ) from None
        words.setdefault(key, []).append(interval)
    return {key: sorted(intervals) for key, intervals in words.items()}


def format_ctm(words: Mapping[str, Sequence[Interval]]) -> str:
    """Return the text that `read_ctm` reads."""
    lines = []
    for key, intervals in words.items():
        for start, end, word in intervals:
            lines.append(f"{key} 1 {start:.3f} {end - start:.3f} {word}\n")
    return "".join(lines)


def write_phones(path: Path, intervals: Sequence[Interval]) -> None:
    """Write intervals, which must be in order, as a TextGrid with one tier named phones."""
    start, _, _ = intervals[0]
    _, end, _ = intervals[-1]
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("phones", intervals, minT=start, maxT=end))
    with atomic_path(path) as partial:
        grid.save(str(partial), "short_textgrid", includeBlankSpaces=True)
