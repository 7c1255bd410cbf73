"""Numbers and constant tables in C."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from treec.ir import Array

LINE_WIDTH = 96
_NOT_FINITE = {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY"}


def c_type(dtype: Any) -> str:
    name = np.dtype(dtype).name
    return {"float32": "float", "float64": "double"}.get(name, f"{name}_t")


def narrowest_type(low: int, high: int) -> np.dtype:
    """The smallest integer type that holds a range."""
    candidates = ("u1", "u2", "u4", "u8") if low >= 0 else ("i1", "i2", "i4", "i8")
    return next(
        np.dtype(c) for c in candidates if np.iinfo(c).min <= low <= high <= np.iinfo(c).max
    )


def number(value: Any, dtype: Any) -> str:
    """The shortest literal that reads back as this value of this type."""
    return numbers(np.array([value], dtype))[0]


def numbers(values: Array) -> list[str]:
    flat = values.ravel()
    if flat.dtype.kind != "f":
        suffix = "u" * (flat.dtype == np.uint64)
        return [f"{value}{suffix}" for value in (flat + 0).tolist()]
    distinct, place = np.unique(flat.view(f"u{flat.itemsize}"), return_inverse=True)
    if flat.dtype == np.float32:
        texts = [_NOT_FINITE.get(t) or t + "f" for t in map(str, distinct.view(np.float32))]
    else:
        shortest = map(repr, distinct.view(np.float64).tolist())
        texts = [f"(double){_NOT_FINITE[t]}" if t in _NOT_FINITE else t for t in shortest]
    return list(np.array(texts, object)[place].tolist())


@dataclass(frozen=True)
class CArray:
    """A constant array, ready for the `table` macro of c/common/macros.c.j2."""

    type: str
    length: int
    lines: tuple[str, ...]


def table(values: Any, dtype: Any = None) -> CArray:
    """A flat table. Integers get the narrowest type unless told. An empty one holds a zero."""
    array = np.asarray(values, dtype).ravel()
    if dtype is None and array.dtype.kind != "f":
        array = array.astype(narrowest_type(int(array.min(initial=0)), int(array.max(initial=0))))
    return table_of(c_type(array.dtype), numbers(array if len(array) else np.zeros(1, array.dtype)))


def table_of(type_name: str, cells: Sequence[str]) -> CArray:
    """A table of cells that are already C."""
    per_line = max(1, LINE_WIDTH // (max(map(len, cells)) + 2))
    starts = range(0, len(cells), per_line)
    return CArray(type_name, len(cells), tuple(", ".join(cells[s : s + per_line]) for s in starts))
