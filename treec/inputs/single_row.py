"""A quicker way to the slots of one ordinary row, as a server is sent many of."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from treec.inputs.number_types import RowTypes
from treec.ir import Array, Input, Model

_NUMBERS = (float, int)


class _Cell(NamedTuple):
    key: Any  # in the row: a name, or a position
    codes: dict[str, float] | None  # for a column of labels
    takes_gaps: bool


class RowLayout:
    """How to read rows that have certain keys."""

    def __init__(self, types: RowTypes, keys: Sequence[Any], strict: bool) -> None:
        self.model, self._dtype = types.model, types.dtype
        self._rounded = np.array(types.rounded if types.dtype == np.float64 else [], np.intp)
        self._cells = [
            _Cell(key, _codes(column), not (strict and column.refuses_missing))
            for key, column in zip(keys, self.model.inputs, strict=True)
        ]

    def read(self, row: Any) -> Array | None:
        """The slots, or None if a cell is anything but a plain number, a known label or a gap."""
        slots, is_record = [], type(row) is dict
        for key, codes, takes_gaps in self._cells:
            cell = row[key]
            if cell is None and is_record and takes_gaps:
                cell = math.nan
            elif codes is not None:
                cell = codes.get(cell) if type(cell) is str else None
            if type(cell) not in _NUMBERS or not (takes_gaps or cell == cell):
                return None
            slots.append(cell)
        try:
            found = np.array(slots, self._dtype)
        except OverflowError:
            return None
        if len(self._rounded):
            found[self._rounded] = found[self._rounded].astype(np.float32)
        return found


def has_plain_inputs(model: Model) -> bool:
    """Whether a RowLayout can read them all."""
    return not any(c.encoder or c.known_numbers or c.garbled_names for c in model.inputs)


def _codes(column: Input) -> dict[str, float] | None:
    numbered = reversed(list(enumerate(column.categories)))
    codes = {label: float(code) for code, label in numbered if isinstance(label, str)}
    return codes if column.categories else None
