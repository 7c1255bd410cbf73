"""A quicker way to the slots of ordinary records and single rows, as a server is sent many of.

A predictor's C reads them by a plan, and takes plain numbers itself. What a label or a text stands
for, it asks the column's reader once and remembers. A row with any other cell is left to the
general way, with its notes and errors.
"""

import math
import sys
from collections.abc import Hashable, Sequence
from copy import copy
from enum import IntFlag
from typing import Any, NamedTuple

import numpy as np

from treec.inputs.cells import InputReader
from treec.inputs.columns import dictionary
from treec.inputs.notes import TableNotes
from treec.inputs.number_types import RowTypes
from treec.inputs.tables import Table
from treec.ir import Model
from treec.ir.text import TextGroups

_MOST_REMEMBERED, _LONGEST_REMEMBERED = 10_000, 200  # cells for a column; characters in one
_MOST_TEXT_ROWS = 64  # a longer list may hold many new texts, which are quicker to encode together


class NumberRule(IntFlag):
    IS_ROUNDED = 1  # to float32
    REFUSES_GAPS = 2
    MAY_ROUND_INTEGERS = 4  # to float32, if all cells are integers; so large ones are declined


class RowPlan(NamedTuple):
    """How the C reads rows. Saved predictors hold the order of these fields."""

    row_type: type
    length: int
    keys: tuple[Hashable, ...]  # per input: its name in a record, or its position
    readers: tuple[int | dict[Any, bytes], ...]  # per input: `NumberRule`s, or its slots by cell
    other_keys: tuple[Hashable, ...]  # that a record has too
    takes_none: bool  # for a missing value
    most_rows: int  # that it should be given at once


class RowLayout(NamedTuple):
    """Rows that have certain keys: the model and the float type for them, and how to read them."""

    model: Model
    dtype: np.dtype
    plan: RowPlan


def lay_out_rows(
    row_type: type,
    table: Table,
    positions: Sequence[int],
    types: RowTypes,
    readers: Sequence[InputReader],
) -> RowLayout:
    """`table` is of the kind that the rows come from, and has each input at these positions."""
    names = table.names if table.names and row_type is dict else range(table.shape[1])
    other_keys = set(range(len(names))) - set(positions) if row_type is dict else ()
    most_rows = _MOST_TEXT_ROWS if any(reader.input.encoder for reader in readers) else sys.maxsize
    if any(reader.input.codes for reader in readers):
        most_rows = 1  # the other rows decide whether a cell is a label or a code
    may_round_integers = table.names is None and types.model.integers_as == "float32"

    def cell_reader(position: int, reader: InputReader) -> int | dict[Any, bytes]:
        if reader.input.categories or reader.input.encoder or reader.input.known_numbers:
            return _RememberedSlots(reader, table, types.dtype)
        return (
            NumberRule.IS_ROUNDED * (position in types.rounded)
            + NumberRule.REFUSES_GAPS * reader.refuses_gaps
            + NumberRule.MAY_ROUND_INTEGERS * may_round_integers
        )

    plan = RowPlan(
        row_type=row_type,
        length=len(names),
        keys=tuple(names[position] for position in positions),
        readers=tuple(cell_reader(position, reader) for position, reader in enumerate(readers)),
        other_keys=tuple(names[position] for position in other_keys),
        takes_none=table.names is not None,
        most_rows=most_rows,
    )
    return RowLayout(types.model, types.dtype, plan)


class _RememberedSlots(dict[Any, bytes]):
    """One column's slots for each cell met so far. A cell that needs a note raises KeyError."""

    def __init__(self, reader: InputReader, table: Table, dtype: np.dtype) -> None:
        self._reader, self._table, self._dtype = reader, copy(table), dtype
        self._table.cells = None  # only its kind matters, and the user's cells may be large
        column = reader.input
        # What a number means may depend on the rest of the table: it could be a category's code.
        has_words = bool(column.categories) and all(type(x) is str for x in column.categories)
        may_hold_codes = table.names is None and reader.model.conventions.takes_codes
        # And True, which equals 1 as a key, is another word in free text.
        is_free_text = isinstance(column.encoder, TextGroups)
        self._takes_numbers = not (has_words or may_hold_codes or column.codes or is_free_text)

    def __missing__(self, cell: Any) -> bytes:
        if cell != cell and cell is not math.nan:
            return self[math.nan]
        is_number = not (type(cell) is str or cell is None or cell is math.nan)
        if is_number and not self._takes_numbers:
            raise KeyError(cell)
        notes = TableNotes()
        slots = self._reader.read(dictionary([cell]), self._table, self._dtype, notes)
        if notes.has_unseen:
            raise KeyError(cell)
        packed = np.concatenate(slots).tobytes()
        if len(self) < _MOST_REMEMBERED and len(str(cell)) <= _LONGEST_REMEMBERED:
            self[cell] = packed
        return packed
