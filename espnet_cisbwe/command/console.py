"""Running a batch in a terminal, with a progress bar, warnings and a summary."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from espnet_cisbwe.command.batch import Batch, Outcome
from espnet_cisbwe.command.conversions import by_suffix
from espnet_cisbwe.wording import counted

_BAR_FORMAT = "{percentage:3.0f}% |{bar}| {elapsed}<{remaining}"
# The summary says how much of the speech was narrowband only if it was less than this.
_NEARLY_ALL = 0.9


def run_batch(batch: Batch, output: Path) -> bool:
    """Write a batch's files and tables, and return whether every file was written."""
    started = time.perf_counter()
    for note in batch.plan.notes:
        print(f"note: {note}", file=sys.stderr)
    total = len(batch.plan.conversions)
    written = []
    # With disable=None, the bar shows only on a terminal.
    with tqdm(total=total, bar_format=_BAR_FORMAT, leave=False, disable=None) as bar:

        def advance(fraction: float) -> None:
            bar.update(min(fraction, total - bar.n))

        for outcome in batch.outcomes(advance):
            for line in _messages(outcome, is_one_of_many=total > 1):
                bar.write(line, sys.stderr)
            if outcome.error is None:
                written.append(outcome)
    if written:
        if batch.plan.tables:
            batch.plan.tables.write([outcome.conversion for outcome in written], batch.mark)
        print(_summary(written, batch, output, time.perf_counter() - started))
    return len(written) == total


def _messages(outcome: Outcome, is_one_of_many: bool) -> list[str]:
    if outcome.error:
        ending = "; skipped" if is_one_of_many else ""
        return [f"error: {outcome.error}{ending}"]
    lines = [f"warning: {warning}" for warning in outcome.warnings]
    if outcome.loud_samples:
        lines.append(
            f"note: the level of {outcome.conversion.output} was lowered briefly where "
            f"{counted(outcome.loud_samples, 'sample')} would have clipped; a float WAV needs no "
            "such change"
        )
    return lines


def _summary(written: Sequence[Outcome], batch: Batch, output: Path, elapsed: float) -> str:
    total = len(batch.plan.conversions)
    if total == 1:
        what = str(written[0].conversion.output)
    else:
        what = f"{len(written)} of {total} files to {output}"
    duration = sum(outcome.seconds for outcome in written)
    parts = [f"wrote {what}: {duration:.1f} s at {batch.fs} Hz in {elapsed:.1f} s"]

    if batch.plan.writes_text:
        where = written[0].conversion.transcript if total == 1 else "a .txt file beside each"
        parts.append(f"the words are in {where}")
    parts += _what_was_found(written)
    passed_over = batch.plan.passed_over
    if passed_over:
        others = counted(passed_over.total(), "other file")
        parts.append(f"left {others} unread ({by_suffix(passed_over)})")
    return "; ".join(parts)


def _what_was_found(written: Sequence[Outcome]) -> list[str]:
    """Describe the inputs' bands, and suggest denoising if it would help."""
    parts = []
    narrow = [each for outcome in written for each in outcome.findings if each.cutoff]
    cutoffs = sorted(each.cutoff / 1000 for each in narrow if each.cutoff)
    if cutoffs:
        lowest = f"{cutoffs[0]:.1f}"
        highest = f"{cutoffs[-1]:.1f}"
        where = lowest if lowest == highest else f"cut-offs between {lowest} and {highest}"
        share = sum(each.narrow_share for each in narrow) / len(narrow)
        how_much = f" in {share:.0%} of the speech" if share < _NEARLY_ALL else ""
        parts.append(f"extended from {where} kHz{how_much}")
    full_band = sum(_was_full_band(outcome) for outcome in written)
    if full_band:
        parts.append(f"{full_band} already full-band and not extended")
    noisy = sum(outcome.is_noisy for outcome in written)
    if noisy:
        subject = "it is" if len(written) == 1 else f"{noisy} of them seemed"
        parts.append(f"{subject} noisy, so try --denoise")
    return parts


def _was_full_band(outcome: Outcome) -> bool:
    return bool(outcome.findings) and all(each.cutoff is None for each in outcome.findings)
