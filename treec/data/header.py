"""Finding the header among a table's first rows, and totals in its last."""

import math
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from treec.data.missing import MISSING_WORDS
from treec.data.options import TableOptions
from treec.data.text import is_number
from treec.errors import DataError, option, warn

Row = Sequence[str]

_YEARS = range(1800, 2200)
_LONGEST_CHANCE_RUN = 5  # data seldom count 0, 1, 2... any further along a row
_TOTAL = re.compile(r"(grand )?(total[es]?|sum(me|a|ma)?|gesamt|totaal)\s*:?", re.IGNORECASE)


class Header(NamedTuple):
    names: list[str]
    end: int  # how many rows precede the data
    is_doubtful: bool


def find_header(rows: Sequence[Row], options: TableOptions) -> Header:
    """The first row that is neither empty nor a title."""
    indices = [index for index, row in enumerate(rows) if _filled(row)]
    if not indices:
        raise DataError("the table is empty; it needs a header and rows")
    if options.header is False:
        return Header(
            [str(position + 1) for position in range(len(rows[indices[0]]))], indices[0], False
        )
    table = [[cell.strip() for cell in rows[index]] for index in indices]
    titles = _count_titles(table) if options.skip_rows is None else 0
    is_doubtful = options.header is None and _is_doubtful(table[titles:])
    return Header(table[titles], indices[titles] + 1, is_doubtful)


def doubtful_header_note(names: Row) -> str:
    return (
        f"the first row ({_start(names)}) is taken as the header, but could be data; "
        f"pass {option('header', False)} if it is data, or {option('header', True)} if it is not"
    )


def may_be_totals(row: Row) -> bool:
    """Whether a row holds a word such as Total, and then only numbers."""
    cells = [row[position].strip() for position in _filled(row)]
    return len(cells) > 1 and bool(_TOTAL.fullmatch(cells[0])) and all(map(is_number, cells[1:]))


def ends_in_totals(rows: Sequence[Row]) -> bool:
    """Whether the last row that is not empty sums those above it. A note tells of any doubt."""
    last = next((row for row in reversed(rows) if _filled(row)), [])
    if not may_be_totals(last):
        return False
    above = [row for row in rows if row is not last]
    label, *positions = _filled(last)
    if last[label].strip() in _column(above, label):
        return False  # a category like any other
    if any(_is_sum(last[position], _column(above, position)) for position in positions):
        warn(f"the last row ({_start(last)}) holds the columns' totals, so it is left out")
        return True
    warn(f"the last row ({_start(last)}) is read as data; delete it if it holds totals")
    return False


def _is_sum(total: str, cells: list[str]) -> bool:
    try:
        *terms, stated = (float(x.replace(",", ".")) for x in (*cells, total) if is_number(x))
    except ValueError:  # digits in groups
        return False
    return stated not in (0, *terms) and math.isclose(sum(terms), stated)


def _count_titles(table: Sequence[Row]) -> int:
    """Titles are the short rows at the top.

    But a header that leaves a column unnamed is short too, as are rows with gaps. So where such a
    row could be the header, the search stops at the first row that has a cell like data.
    """
    width = max(len(_filled(row)) for row in table)
    count = next((index for index, row in enumerate(table) if not _is_short(row, width)), 0)
    rivals = [index for index in range(count) if _could_be_header(table[index], width)]
    is_numeric = _is_numeric_data(table[count])
    if not rivals:
        return 0 if is_numeric else count
    if not is_numeric and _names_numbers(table[count:]):
        return count
    if is_numeric or _proportion_like_data(table[count:]):
        unlike_data = takewhile(lambda index: not _proportion_like_data(table[index:]), rivals[1:])
        count = max(unlike_data, default=rivals[0])
    if rivals[0] < count:
        warn(
            f"the row ({_start(table[rivals[0]])}) is skipped as a title, and "
            f"({_start(table[count])}) is taken as the header; if that is wrong, "
            f"set {option('skip_rows')}"
        )
    return count


def _is_short(row: Row, width: int) -> bool:
    filled = _filled(row)
    if len(filled) == width:
        return False
    if filled == list(range(1, width)):  # a header that leaves its row labels unnamed
        return False
    return len(filled) <= max(2, width // 2) or row[0].startswith("#")


def _could_be_header(row: Row, width: int) -> bool:
    return len(_filled(row)) >= min(2, width - 1) and not row[0].startswith(("#", "sep="))


def _is_doubtful(table: Sequence[Row]) -> bool:
    """Whether the first row is too like data to go on. A slighter doubt gets a note."""
    first, start = table[0], _run_start(table[0])
    numbered = [position for position, cell in enumerate(first) if is_number(cell)]
    if _is_numeric_data(first):
        return True
    if _names_numbers(table):
        return False
    under_numbers = [cell for position in numbered for cell in _column(table[1:], position)]
    if start in _YEARS:
        return bool(under_numbers) and all(_whole(cell) in _YEARS for cell in under_numbers)
    if start == 0:  # as pandas numbers the columns that have no names
        is_short = len(numbered) <= _LONGEST_CHANCE_RUN and bool(first[0])
        if is_short and under_numbers and all(x.lstrip("-").isdecimal() for x in under_numbers):
            return True
    elif not numbered and not all(_recurs(table, position) for position in _filled(first)):
        return False
    elif numbered and _proportion_like_data(table) >= 0.5:
        return True
    warn(doubtful_header_note(first))
    return False


def _names_numbers(table: Sequence[Row]) -> bool:
    """Whether the first row has a word above a column of numbers, as only a header would."""
    for position, cell in enumerate(table[0]):
        if cell.lower() not in MISSING_WORDS and not is_number(cell):
            below = _column(table[1:], position)
            if cell not in below and _is_mostly_numbers(below):
                return True
    return False


def _proportion_like_data(table: Sequence[Row]) -> float:
    """The proportion of the first row's cells that recur below, or are numbers but not years."""
    first = table[0]
    if _run_start(first) is not None:
        return 0
    alike = [
        _recurs(table, position)
        or (is_number(first[position]) and _whole(first[position]) not in _YEARS)
        for position in _filled(first)
    ]
    return sum(alike) / len(alike)


def _recurs(table: Sequence[Row], position: int) -> bool:
    return table[0][position] in _column(table[1:], position)


def _is_numeric_data(row: Row) -> bool:
    return _is_mostly_numbers(row) and _run_start(row) is None


def _is_mostly_numbers(cells: Row) -> bool:
    count = sum(map(is_number, cells))
    return count > 0 and 2 * count >= len(_filled(cells))


def _run_start(row: Row) -> int | None:
    """The first of a row's numbers, if they count columns from 0, or are consecutive years."""
    numbers = [cell for cell in row if is_number(cell)]
    start = _whole(numbers[0]) if numbers else None
    if start is None or numbers != [str(start + step) for step in range(len(numbers))]:
        return None
    return start if start == 0 or (start in _YEARS and len(numbers) > 1) else None


def _whole(cell: str) -> int | None:
    return int(cell) if cell.isdecimal() and len(cell) <= 4 else None


def _filled(row: Row) -> list[int]:
    return [position for position, cell in enumerate(row) if cell.strip()]


def _column(rows: Sequence[Row], position: int) -> list[str]:
    """A column's cells, but for the missing ones."""
    cells = (row[position].strip() for row in rows if position < len(row))
    return [cell for cell in cells if cell.lower() not in MISSING_WORDS]


def _start(row: Row) -> str:
    shown = ", ".join(repr(cell[:30]) for cell in row[:4])
    return f"{shown}..." if len(row) > 4 else shown
