"""The columns that are copied from a table to its scored file."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa

from treec.data.cells import is_text
from treec.data.numbers import NumberReader
from treec.data.table import OpenTable, Variable
from treec.errors import DataError


class Keeping(NamedTuple):
    """Which columns to copy, and how."""

    names: Sequence[str] = ()
    everything: bool = False
    typed: bool = False  # whether text that spells numbers becomes them; this reads the file whole


class Kept(NamedTuple):
    name: str  # as the file spells it
    variable: Variable | None


def kept_column(source: OpenTable, position: int) -> Kept:
    name = source.names[position] or f"column {position + 1}"
    return Kept(name, source.variables.get(position))


def with_numbers(name: str, cells: pa.Array, numbers: NumberReader) -> pa.Array:
    """A whole column of text as numbers, unless that could lose something."""
    from treec.data.infer import plain_numbers  # which imports pandas

    if is_text(cells):
        with suppress(DataError):  # of cells that read in two ways
            return plain_numbers(cells, numbers.read({name: cells})[name])
    return cells
