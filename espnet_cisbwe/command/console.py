"""Running a batch in a terminal, with a progress bar, warnings and a summary."""

import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from tqdm import tqdm

from espnet_cisbwe.command.batch import Batch
from espnet_cisbwe.command.conversions import by_suffix
from espnet_cisbwe.command.outcome import Outcome
from espnet_cisbwe.command.report import write_report
from espnet_cisbwe.wording import counted

_BAR_FORMAT = "{percentage:3.0f}% |{bar}| {elapsed}<{remaining}"
# The summary says how much of the speech was narrowband only if it was less than this.
_NEARLY_ALL = 0.9


def run_batch(batch: Batch, output: Path, report: Path | None = None) -> bool:
    """Write a batch's files, tables and report, and return whether every input has its output."""
    started = time.perf_counter()
    for note in batch.plan.notes:
        print(f"note: {note}", file=sys.stderr)
    conversions = batch.plan.conversions
    outcomes: list[Outcome] = []
    if report:  # If it cannot be written, that should show before the work.
        write_report(report, conversions, outcomes)
    try:
        for outcome in _with_messages(batch):
            outcomes.append(outcome)
    finally:
        if report:
            write_report(report, conversions, outcomes)
    done = [outcome for outcome in outcomes if outcome.error is None]
    if done:
        if batch.plan.tables:
            batch.plan.tables.write([outcome.conversion for outcome in done], batch.mark)
        print(_summary(done, batch, output, time.perf_counter() - started))
    return len(done) == len(conversions)


def _with_messages(batch: Batch) -> Iterator[Outcome]:
    """Yield the outcomes, while showing the progress and any errors and warnings."""
    total = len(batch.plan.conversions)
    # With disable=None, the bar shows only on a terminal.
    with tqdm(total=total, bar_format=_BAR_FORMAT, leave=False, disable=None) as bar:

        def advance(fraction: float) -> None:
            bar.update(min(fraction, total - bar.n))

        for outcome in batch.outcomes(advance):
            for line in _messages(outcome, is_one_of_many=total > 1):
                bar.write(line, sys.stderr)
            yield outcome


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


def _summary(done: Sequence[Outcome], batch: Batch, output: Path, elapsed: float) -> str:
    total = len(batch.plan.conversions)
    written = [outcome for outcome in done if not outcome.was_current]
    only_output = done[0].conversion.output
    parts = []
    if written:
        what = only_output if total == 1 else f"{len(written)} of {total} files to {output}"
        duration = sum(outcome.seconds for outcome in written)
        parts.append(f"wrote {what}: {duration:.1f} s at {batch.fs} Hz in {elapsed:.1f} s")
    if current := len(done) - len(written):
        what = only_output if total == 1 else f"{current} of {total} files in {output}"
        parts.append(f"{what} {'was' if current == 1 else 'were'} already up to date")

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
        where = f"at {lowest}" if lowest == highest else f"between {lowest} and {highest}"
        share = sum(each.narrow_share for each in narrow) / len(narrow)
        how_much = f" in {share:.0%} of the speech" if share < _NEARLY_ALL else ""
        subject = "the input's band" if len(written) == 1 else "the inputs' bands"
        parts.append(f"{subject} ended {where} kHz{how_much}")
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
