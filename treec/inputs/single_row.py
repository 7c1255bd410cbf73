"""A quicker way to the slots of ordinary records and single rows, as a server is sent many of.

It packs plain numbers itself. What a label or a text stands for, it asks the column's reader once
and remembers. A row with any other cell is left to the general way, with its notes and errors.
"""

import math
import struct
import sys
from collections.abc import Callable, Sequence
from operator import call, itemgetter
from typing import Any

import numpy as np

from treec.errors import DataError
from treec.inputs.cells import InputReader
from treec.inputs.columns import dictionary
from treec.inputs.notes import TableNotes
from treec.inputs.number_types import RowTypes
from treec.inputs.tables import Table
from treec.ir import Input
from treec.ir.text import TextGroups

_PLAIN_TYPES = frozenset({float, int, bool, str, np.float64, np.int64})
_NONE = frozenset({type(None)})
_MOST_REMEMBERED, _LONGEST_REMEMBERED = 10_000, 200  # cells for a column; characters in one
_MOST_TEXT_ROWS = 64  # a longer list may hold many new texts, which are quicker to encode together
_FLOAT32 = struct.Struct("f")
_UNUSUAL = (KeyError, TypeError, OverflowError, struct.error, DataError)


class RowLayout:
    """How to read rows that have certain keys, which are names or positions."""

    def __init__(
        self,
        types: RowTypes,
        keys: Sequence[Any],
        readers: Sequence[InputReader],
        table: Table,
    ) -> None:
        """`table` is of the kind that the rows come from."""
        self.model, self.dtype = types.model, types.dtype
        self._cells_of = itemgetter(*keys) if len(keys) > 1 else lambda row: (row[keys[0]],)
        self._takes_none = table.names is not None
        self._for_none = [None if is_looked_up(reader.input) else math.nan for reader in readers]
        self._packers = [
            _RememberedSlots(reader, table, self.dtype).__getitem__
            if is_looked_up(reader.input)
            else _number_packer(self.dtype, position in types.rounded, reader.refuses_gaps)
            for position, reader in enumerate(readers)
        ]
        self.most_rows = sys.maxsize  # that it should be given at once
        if any(reader.input.encoder for reader in readers):
            self.most_rows = _MOST_TEXT_ROWS
        if any(reader.input.codes for reader in readers):
            self.most_rows = 1  # the other rows decide whether a cell is a label or a code

    def read(self, row: Any) -> bytes | None:
        """The slots, or None if a cell is anything but a plain number, a known label or a gap."""
        try:
            cells = self._cells_of(row)
            if not _PLAIN_TYPES.issuperset(map(type, cells)):
                if not (self._takes_none and set(map(type, cells)) - _PLAIN_TYPES == _NONE):
                    return None
                pairs = zip(cells, self._for_none, strict=True)
                cells = [for_none if cell is None else cell for cell, for_none in pairs]
            return b"".join(map(call, self._packers, cells))
        except _UNUSUAL:
            return None

    def read_all(self, rows: Sequence[Any]) -> bytes | None:
        """The same for several rows, which must all be like the first."""
        kind, length, slots = type(rows[0]), len(rows[0]), []
        for row in rows:
            if type(row) is not kind or len(row) != length or not (own := self.read(row)):
                return None
            slots.append(own)
        return b"".join(slots)


def is_looked_up(column: Input) -> bool:
    return bool(column.categories or column.encoder or column.known_numbers)


def _number_packer(dtype: np.dtype, is_rounded: bool, refuses_gaps: bool) -> Callable[[Any], bytes]:
    pack = struct.Struct(dtype.char).pack

    def pack_with_care(cell: float) -> bytes:
        if refuses_gaps and cell != cell:
            raise KeyError(cell)
        return pack(*_FLOAT32.unpack(_FLOAT32.pack(cell))) if is_rounded else pack(cell)

    return pack_with_care if is_rounded or refuses_gaps else pack


class _RememberedSlots(dict[Any, bytes]):
    """One column's slots for each cell met so far. A cell that needs a note raises KeyError."""

    def __init__(self, reader: InputReader, table: Table, dtype: np.dtype) -> None:
        self._reader, self._table, self._dtype = reader, table, dtype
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
