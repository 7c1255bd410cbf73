"""Writing a workbook. Text is always stored as text, never as a formula, a number or a link."""

import datetime
import io
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from treec.data.table import Variable
from treec.data.text import stored_text
from treec.errors import DataError, import_optional

# Excel's limits.
_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_575, 16_384, 32_767
_LARGEST_EXACT = 10**15 - 1
_FIRST_DATE = datetime.datetime(1900, 3, 1)  # it has none before 1900, and a 29 February 1900

_WIDTHS = (12, 40)  # of a column, in characters


def write_workbook(
    path: Path,
    names: Sequence[str],
    columns: Sequence[pa.Array],
    variables: Sequence[Variable | None],
) -> None:
    """The table, and a second sheet for any labels and user-missing values."""
    xlsxwriter = import_optional("xlsxwriter", "tables", "writing a workbook")
    if len(names) > _MOST_COLUMNS or len(columns[0]) > _MOST_ROWS:
        raise DataError(
            f"a sheet holds {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns; name a .csv file"
        )
    content = io.BytesIO()
    book = xlsxwriter.Workbook(content, {"in_memory": True})
    _Sheet(book, "Data").fill(names, map(_cells, columns))
    if lines := _label_lines(names, variables):
        headings = ["Variable", "Label", "Value", "Value label", "Missing"]
        _Sheet(book, "Labels").fill(headings, zip(*lines, strict=True))
    book.close()
    path.write_bytes(content.getvalue())


def _cells(column: pa.Array) -> list[Any]:
    """Whole numbers that Excel would round, such as long identifiers, become text."""
    if pa.types.is_integer(column.type):
        ends = pc.min_max(column).as_py().values()
        if any(abs(end or 0) > _LARGEST_EXACT for end in ends):
            column = column.cast(pa.string())
    return list(column.to_pylist())


def _label_lines(names: Sequence[str], variables: Sequence[Variable | None]) -> list[list[Any]]:
    """A line for each labelled or user-missing value, or else one for a labelled variable."""
    lines: list[list[Any]] = []
    for name, variable in zip(names, variables, strict=True):
        if variable is None:
            continue
        labels, ranges = variable.stated_labels or variable.labels, variable.missing_ranges
        spans = [a if a == b else f"{stored_text(a)} to {stored_text(b)}" for a, b in ranges]
        missing = [*spans, *variable.missing_texts]
        for value in dict.fromkeys([*labels, *missing]):
            is_within = not isinstance(value, str) and any(a <= value <= b for a, b in ranges)
            mark = "missing" if is_within or value in missing else None
            lines.append([name, variable.title, value, labels.get(value), mark])
        if variable.title and not (labels or missing):
            lines.append([name, variable.title, None, None, None])
    return lines


class _Sheet:
    def __init__(self, book: Any, title: str) -> None:
        self._sheet, self._bold = book.add_worksheet(title), book.add_format({"bold": True})
        self._date = book.add_format({"num_format": "yyyy-mm-dd"})
        self._time = book.add_format({"num_format": "hh:mm:ss"})
        self._date_and_time = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})

    def fill(self, names: Sequence[str], columns: Iterable[Sequence[Any]]) -> None:
        self._sheet.freeze_panes(1, 0)
        self._sheet.set_row(0, None, self._bold)
        for column, (name, cells) in enumerate(zip(names, columns, strict=True)):
            shown = [name, *(x for x in cells[:100] if isinstance(x, str | datetime.datetime))]
            width = max(_WIDTHS[0], *(len(str(cell)) + 2 for cell in shown))
            self._sheet.set_column(column, column, min(width, _WIDTHS[1]))
            for row, cell in enumerate([name, *cells]):
                if isinstance(cell, str) and len(cell) > _LONGEST_TEXT:
                    raise DataError(
                        f"column {name[:60]!r} has text over Excel's {_LONGEST_TEXT:,} "
                        "characters; name a .csv file"
                    )
                self._write(row, column, cell)

    def _write(self, row: int, column: int, cell: Any) -> None:
        sheet = self._sheet
        if cell is None or cell == "" or (isinstance(cell, float) and math.isnan(cell)):
            return
        if isinstance(cell, bool):
            sheet.write_boolean(row, column, cell)
        elif isinstance(cell, int | float) and math.isfinite(cell):
            sheet.write_number(row, column, cell)
        elif isinstance(cell, datetime.time):
            sheet.write_datetime(row, column, cell, self._time)
        elif isinstance(cell, datetime.datetime) and cell >= _FIRST_DATE:
            is_date = cell.time() == datetime.time()
            sheet.write_datetime(row, column, cell, self._date if is_date else self._date_and_time)
        elif (text := stored_text(cell)).startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take such a string for its own markup, but not one in pieces.
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, column, text)
