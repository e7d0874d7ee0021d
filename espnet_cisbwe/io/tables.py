"""CSV and TSV tables, as spreadsheets save and open them, and as people type them."""

import contextlib
import csv
import io
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import read_text

_DELIMITERS = ",\t;|"
# A spreadsheet runs a cell that begins with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@")
# A cell of a TSV that begins with a quotation mark. A spreadsheet's quotes close at the end of
# their cell, before the next tab. Any other opening quote is a part of the text.
_TSV_CELL_WITH_QUOTE = re.compile(
    r"""
    (?: ^ | (?<=\t) ) [ ]*
    (?: " (?: [^"\t] | "" )* " [ ]* (?= \t | $ )
      | (?P<text> " [^\t\n]* )
    )
    """,
    re.VERBOSE | re.MULTILINE,
)

# The number of the line on which a row begins, and the row's cells.
_Row = tuple[int, list[str]]


def spreadsheet_text(cell: object) -> object:
    """Stop a spreadsheet from running a user's text as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def read_rows(path: Path, required: Collection[str]) -> list[tuple[int, dict[str, str]]]:
    """Read a table whose separator is a comma, a tab, a semicolon or a bar.

    The header is the first line that has all the `required` columns, so a title may precede it.

    Returns:
        The line number and the cells of each row that is not empty. Cells are keyed by their
        column's name in lower case, without spaces, hyphens or underscores.
    """
    text = read_text(path)
    fewest_missing = set(required)
    for delimiter in _DELIMITERS:
        rows = _split(path, text, delimiter)
        header = None
        # The wrong delimiter can make a sound table unreadable.
        with contextlib.suppress(InputError):
            for _, cells in rows:
                names = [re.sub(r"[\s_-]", "", cell.lower()) for cell in cells]
                fewest_missing = min(fewest_missing, set(required) - set(names), key=len)
                if not fewest_missing:
                    header = names
                    break
        if header is not None:
            return list(_name_cells(path, header, rows, delimiter))
    missing = ", ".join(sorted(fewest_missing))
    raise InputError(f"{path} has no header with the columns: {missing}")


def _quote_text(cell: re.Match[str]) -> str:
    """Quote a TSV cell as a spreadsheet would, if its opening quote is a part of its text."""
    if cell["text"] is None:
        return cell[0]
    return '"' + cell["text"].replace('"', '""') + '"'


def _split(path: Path, text: str, delimiter: str) -> Iterator[_Row]:
    """Yield the rows that are not empty."""
    if delimiter == "\t":
        text = _TSV_CELL_WITH_QUOTE.sub(_quote_text, text)
    # With this last line break, a quote that is never closed always takes one into its cell.
    reader = csv.reader(io.StringIO(text + "\n"), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; is a quote left open?") from None


def _has_open_quote(cells: list[str], columns: int, delimiter: str) -> bool:
    """Tell whether a quoted cell has swallowed the rest of its row, or the rows that follow.

    A spreadsheet's cell may also hold a line break. Its row is then complete, and the cell does
    not hold a whole row's worth of delimiters.
    """
    swallowed = [cell.count(delimiter) for cell in cells if "\n" in cell and delimiter in cell]
    return any(len(cells) < columns or count >= columns - 1 for count in swallowed)


def _name_cells(
    path: Path, header: list[str], rows: Iterator[_Row], delimiter: str
) -> Iterator[tuple[int, dict[str, str]]]:
    """Key the cells of each row by the `header`, refusing rows that do not fit it."""
    for name in header:
        if name and header.count(name) > 1:
            raise InputError(f"{path} has two columns named {name}")
    for line, raw_cells in rows:
        if _has_open_quote(raw_cells, len(header), delimiter):
            raise InputError(
                f"{path}, line {line}: a cell opens a quote and does not close it; close it, or "
                "remove it"
            )
        cells = [cell.strip() for cell in raw_cells]
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under {len(header)} columns; "
                "put quotes round text that holds the separator"
            )
        # A typed row may leave out its last cells if they are empty.
        cells += [""] * (len(header) - len(cells))
        yield line, dict(zip(header, cells, strict=False))
