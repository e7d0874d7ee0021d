"""Tables as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from espnet_cisbwe.errors import InputError
from espnet_cisbwe.io.files import read_text


def _rows(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from None


def read_rows(path: Path, required: Collection[str]) -> list[tuple[int, dict[str, str]]]:
    """Line numbers and rows, keyed by lower-case column names.

    The header is the first line that has the `required` columns, with any usual separator.
    """
    text, closest = read_text(path), set(required)
    for delimiter in ",\t;|":
        rows = _rows(path, text, delimiter)
        for _, cells in rows:
            header = [re.sub(r"[\s_-]", "", cell.lower()) for cell in cells]
            closest = min(closest, set(required) - set(header), key=len)
            if not closest:
                return list(_body(path, header, rows))
    raise InputError(f"{path} has no header with the columns: {', '.join(sorted(closest))}")


def _body(
    path: Path, header: list[str], rows: Iterator[tuple[int, list[str]]]
) -> Iterator[tuple[int, dict[str, str]]]:
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path} has two columns named {twice[0]}")
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under {len(header)} columns; "
                "put quotes round text that holds the separator"
            )
        yield line, dict(zip(header, cells + [""] * len(header), strict=False))
