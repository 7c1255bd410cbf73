"""Constant arrays, which the `table` macro of c/common/macros.c.j2 prints."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from treec.codegen.common.literals import c_type, narrowest_type, numbers
from treec.ir import Array

# A compiler takes 200 bytes and some microseconds for each number in a list, so `bulk_table`
# writes a longer array than this as the bytes of a string.
MOST_NUMBERS = 250_000
_LINE_WIDTH = 96
_LINE_BYTES = 1000
# Digits are escaped too, so that none can run on from a short escape; `?` could start a trigraph.
_ESCAPES = [
    chr(byte) if 32 <= byte < 127 and chr(byte) not in '01234567"\\?' else f"\\{byte:o}"
    for byte in range(256)
]


@dataclass(frozen=True, eq=False)
class CArray:
    """A flat constant array."""

    type: str
    values: Array  # numbers, or strings that are already C
    as_bytes: bool = False  # if so, its lines are the insides of string literals
    name: str = ""  # empty where the template names it
    read_macro: str = ""  # set in embedded C, as `[]` cannot read an AVR's flash
    given_lines: tuple[str, ...] = ()  # an initializer that its maker has laid out

    @property
    def length(self) -> int:
        """C has no empty array, so an empty one holds a zero."""
        return max(1, len(self.values))

    @property
    def size(self) -> int:
        """In bytes."""
        return self.values.nbytes

    @functools.cached_property
    def lines(self) -> list[str]:
        """The initializer, broken into lines."""
        if self.given_lines:
            return list(self.given_lines)
        values = (
            self.values
            if len(self.values)
            else np.zeros(1, self.values.dtype if self.values.dtype != object else int)
        )
        if self.as_bytes:
            text = values.astype(values.dtype.newbyteorder("<")).tobytes().decode("latin-1")
            starts = range(0, len(text), _LINE_BYTES)
            return [text[start : start + _LINE_BYTES].translate(_ESCAPES) for start in starts]
        cells = values.tolist() if values.dtype == object else numbers(values)
        per_line = max(1, _LINE_WIDTH // (max(map(len, cells)) + 2))
        return [", ".join(cells[at : at + per_line]) for at in range(0, len(cells), per_line)]

    def at(self, index: str | int) -> str:
        """The C that reads one element of a named array."""
        if not self.read_macro:
            return f"{self.name}[{index}]"
        cast = f"({self.type})" if self.values.dtype.kind == "i" else ""
        return f"{cast}{self.read_macro}({8 * self.values.itemsize}, {self.name}, {index})"


def table(values: ArrayLike, dtype: DTypeLike | None = None) -> CArray:
    """An array of numbers. Without a `dtype`, integers get the narrowest type that holds them."""
    array = np.asarray(values, dtype).ravel()
    if dtype is None and array.dtype.kind != "f":
        array = array.astype(narrowest_type(int(array.min(initial=0)), int(array.max(initial=0))))
    return CArray(c_type(array.dtype), array)


def bulk_table(values: ArrayLike, dtype: DTypeLike | None = None) -> CArray:
    """Like `table`, for a host's array that may be huge."""
    array = table(values, dtype)
    return replace(array, as_bytes=array.length > MOST_NUMBERS)


def table_of(type_name: str, cells: Sequence[str], lines: Sequence[str] = ()) -> CArray:
    """An array of cells that are already C, and perhaps already broken into `lines`."""
    return CArray(type_name, np.array(cells, object), given_lines=tuple(lines))


def distinct_rows(values: Array) -> tuple[Array, Array]:
    """The rows that differ bit for bit, and the index of each given row among them."""
    whole = np.ascontiguousarray(values).view(f"V{values.itemsize * values.shape[1]}").ravel()
    _, first, indexes = np.unique(whole, return_index=True, return_inverse=True)
    return values[first], indexes
