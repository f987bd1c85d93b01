"""Values in lines without brackets: a column, a table from a spreadsheet, or what numpy.savetxt writes."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import JsonValue

from opfarm_suites.errors import BadInput
from opfarm_suites.files.forms import at
from opfarm_suites.files.pasted import lists

_ROW_NUMBERS = ("", "#", "index", "row", "unnamed: 0")
"""What pandas and people call a column that only counts the rows."""


class Line(NamedTuple):
    number: int
    text: str


class _Row(NamedTuple):
    line: int
    cells: list[str]


class Table(NamedTuple):
    values: JsonValue
    left_out: list[str]
    """The names of the columns that hold no values, but labels or the numbers of the rows."""


def table(lines: Sequence[Line], header: str, *, is_csv: bool) -> Table:
    """Rows of one length give a matrix, and one row or column a list. Only a CSV file may not be ragged."""
    delimiter = _delimiter("\n".join(line.text.strip() for line in lines))
    if delimiter in ", " and _is_one_column(lines, header, delimiter):
        rows, left_out = [_Row(line.number, [line.text.strip()]) for line in lines], list[str]()
    else:
        rows = [_Row(line.number, _cells(line, delimiter)) for line in lines]
        left_out = _trim(rows, _cells(Line(0, header), delimiter))
    values, width = _values(rows, delimiter), len(rows[0].cells)
    other = next((row for row in rows if len(row.cells) != width), None)
    if other and is_csv:
        raise BadInput(
            f"line {other.line}: has {len(other.cells)} values, and line {rows[0].line} has {width}."
        )
    if other or len(rows) == 1 or width == 1:
        flat = [value for row in values for value in row]
        return Table(flat[0] if len(flat) == 1 and not is_csv else flat, left_out)
    return Table([*values], left_out)


def _delimiter(text: str) -> str:
    if re.search(r"[^,;|\s] *\t", text):
        return "\t"
    return next((each for each in ";|," if each in text), " ")


def _is_one_column(lines: Sequence[Line], header: str, delimiter: str) -> bool:
    """Whether each line is one number, such as `1,234.5`. Refuses lines that may as well hold several."""
    readings = (lists.with_point, lists.with_comma)
    if not any(all(read(line.text.strip()) is not None for line in lines) for read in readings):
        return False
    parted = next((line for line in lines if delimiter in line.text.strip()), None)
    if parted is None:
        return True
    if ", " not in header and header.strip().count(delimiter) == parted.text.strip().count(delimiter):
        return delimiter == " " and any(lists.shows_one_number(line.text) for line in lines)
    if any(lists.shows_one_number(line.text) for line in lines):
        return True
    if delimiter == " " and len(lines) == 1:
        return False
    with at(f"line {parted.number}"):
        raise lists.ambiguous(parted.text.strip(), "put a comma and a space between values")


def _cells(line: Line, delimiter: str) -> list[str]:
    if delimiter == " ":
        return line.text.split()
    if delimiter == "," and '"' not in line.text:
        with at(f"line {line.number}"):
            lists.refuse_decimal_commas(line.text)
    try:
        cells = next(csv.reader([line.text], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error as error:
        raise BadInput(f"line {line.number}: is no row of a table: {error}.") from error
    return [cell.strip() for cell in cells]


def _trim(rows: Sequence[_Row], names: Sequence[str]) -> list[str]:
    """Removes empty columns on either side, and named ones that hold no values. Gives the latter's names."""
    columns = list(zip(*(row.cells for row in rows), strict=False))
    margin = next((n for n, column in enumerate(columns) if any(column)), 0)
    named = list(enumerate(zip(names, columns, strict=False)))[margin:]
    others = [n for n, (name, column) in named if _labels_rows(column) or _counts_rows(name, column)]
    if len(others) == len(columns) - margin:
        others = []
    for row in rows:
        row.cells[:] = [cell for n, cell in enumerate(row.cells) if n >= margin and n not in others]
        while len(row.cells) > 1 and not row.cells[-1]:
            row.cells.pop()
    return [names[n] for n in others]


def _labels_rows(column: Sequence[str]) -> bool:
    words = [cell for cell in column if cell]
    return (
        len(column) > 1 and bool(words) and all(x[0].isalpha() and lists.value_in(x) is None for x in words)
    )


def _counts_rows(name: str, column: Sequence[str]) -> bool:
    countings = (tuple(map(str, range(first, first + len(column)))) for first in (0, 1))
    return name.casefold() in _ROW_NUMBERS and tuple(column) in countings


def _values(rows: Sequence[_Row], delimiter: str) -> list[list[JsonValue]]:
    """One decimal mark holds for the whole table, so `0,5` in one cell settles `1,234` in another."""
    values = [[lists.with_point(cell) for cell in row.cells] for row in rows]
    # Semicolons part the cells in countries where a point may group thousands.
    marks = re.compile("[,.]" if delimiter == ";" else ",")
    marked = ((row.line, cell) for row in rows for cell in row.cells if marks.search(cell))
    if (first := next(marked, None)) is not None:
        by_comma = [[lists.with_comma(cell) for cell in row.cells] for row in rows]
        if not _failures(values) and not _failures(by_comma):
            with at(f"line {first[0]}"):
                raise lists.ambiguous(first[1], None)
        values = min(values, by_comma, key=_failures)
    for row, found in zip(rows, values, strict=True):
        if None in found:
            cell = row.cells[found.index(None)]
            with at(f"line {row.line}"):
                if lists.with_point(cell) is not None or lists.with_comma(cell) is not None:
                    raise BadInput(
                        f"{cell!r} has another decimal mark than other values. Write all with a point."
                    )
                raise lists.not_a_number(cell) if cell.strip('"') else BadInput("a cell is empty.")
    return values


def _failures(values: Sequence[Sequence[JsonValue]]) -> int:
    return sum(row.count(None) for row in values)
