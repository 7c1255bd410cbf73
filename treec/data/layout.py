"""Finding the header among a table's first rows."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from treec.data.options import TableOptions
from treec.errors import DataError

Row = Sequence[str]

_NUMBER = re.compile(r"\s*[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?\s*")
_EARLIEST_YEAR = 1800


class Header(NamedTuple):
    names: list[str]
    end: int  # how many rows precede the data
    is_doubtful: bool


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def find_header(rows: Sequence[Row], options: TableOptions) -> Header:
    """The first row that is neither empty nor a title."""
    filled = {index: places for index, row in enumerate(rows) if (places := _filled(row))}
    if not filled:
        raise DataError("the table is empty; it needs a header and rows")
    first = next(iter(filled))
    if options.header is False:
        return Header([str(place + 1) for place in range(len(rows[first]))], first, False)
    if options.skip_rows is None:
        width = max(len(places) for places in filled.values())
        below = next((i for i in filled if not _is_title(rows[i], filled[i], width)), first)
        if not _looks_like_data(rows[below]):
            first = below
    names = [cell.strip() for cell in rows[first]]
    return Header(names, first + 1, options.header is None and _looks_like_data(names))


def _filled(row: Row) -> list[int]:
    return [place for place, cell in enumerate(row) if cell.strip()]


def _is_title(row: Row, filled: list[int], width: int) -> bool:
    if len(filled) == width:
        return False
    if filled == list(range(1, width)):  # a header that leaves its row labels unnamed
        return False
    return len(filled) <= max(2, width // 2) or row[0].startswith("#")


def _looks_like_data(row: Row) -> bool:
    """Whether half the cells are numbers, and not a run of column numbers or years."""
    numbers = [cell.strip() for cell in row if is_number(cell)]
    if 2 * len(numbers) < len(_filled(row)):
        return False
    start = int(numbers[0]) if numbers[0].isdecimal() and len(numbers[0]) <= 4 else -1
    is_run = numbers == [str(start + step) for step in range(len(numbers))]
    return not (is_run and (start == 0 or (start >= _EARLIEST_YEAR and len(numbers) > 1)))
