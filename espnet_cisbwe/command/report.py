"""The table of `--report`, which has a row for each input."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from espnet_cisbwe.command.conversions import Conversion
from espnet_cisbwe.command.outcome import Outcome
from espnet_cisbwe.io.files import write_text
from espnet_cisbwe.io.tables import spreadsheet_text

_COLUMNS = ("input", "output", "result", "band_hz", "warnings", "error")
# Without it, Excel does not take the file for UTF-8.
_BYTE_ORDER_MARK = "\ufeff"


def write_report(
    path: Path, conversions: Sequence[Conversion], outcomes: Sequence[Outcome]
) -> None:
    """Write the table. `outcomes` are those of the first conversions, as far as the run has got."""
    rows = [_row(outcome) for outcome in outcomes]
    for conversion in conversions[len(outcomes) :]:
        rows.append([str(conversion.source), "", "not reached", "", "", ""])
    write_text(path, _table_text([list(map(spreadsheet_text, row)) for row in rows]))


def is_our_report(path: Path) -> bool:
    """Tell whether a file is a report, and has not been saved by a spreadsheet since."""
    text = path.read_text(encoding="utf-8", errors="replace")
    try:
        rows = list(csv.reader(io.StringIO(text)))[1:]
    except csv.Error:
        return False
    return all(len(row) == len(_COLUMNS) for row in rows) and text == _table_text(rows)


def _table_text(rows: Sequence[Sequence[object]]) -> str:
    sheet = io.StringIO()
    # Quotes keep a name in one cell, even in a spreadsheet that also splits at semicolons.
    csv.writer(sheet, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows([_COLUMNS, *rows])
    return _BYTE_ORDER_MARK + sheet.getvalue()


def _row(outcome: Outcome) -> list[object]:
    source = str(outcome.conversion.source)
    if outcome.error:
        return [source, "", "failed", "", "", str(outcome.error)]
    band: object = outcome.cutoff or "full"
    if outcome.was_current:
        result = "up to date"
    elif not outcome.findings:
        result = "synthesised"
        band = ""
    else:
        result = "extended" if outcome.cutoff else "not extended"
    return [source, str(outcome.conversion.output), result, band, "; ".join(outcome.warnings), ""]
