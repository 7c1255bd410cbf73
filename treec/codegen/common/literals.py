"""Numbers and their types in C."""

import numpy as np
from numpy.typing import DTypeLike

from treec.ir import Array


def c_type(dtype: DTypeLike) -> str:
    """C's name for a numpy type."""
    name = np.dtype(dtype).name
    return {"float32": "float", "float64": "double"}.get(name, f"{name}_t")


def narrowest_type(low: int, high: int) -> np.dtype:
    """The smallest integer type that holds a range."""
    candidates = ("u1", "u2", "u4", "u8") if low >= 0 else ("i1", "i2", "i4", "i8")
    return next(
        np.dtype(c) for c in candidates if np.iinfo(c).min <= low <= high <= np.iinfo(c).max
    )


def number(value: float | Array, dtype: DTypeLike, scope: str = "") -> str:
    """The shortest literal that reads back as this value of this type."""
    return numbers(np.array([value], dtype), scope)[0]


def numbers(values: Array, scope: str = "") -> list[str]:
    """The literal of each value, in the array's own type.

    `scope` goes before NAN and INFINITY, in C that has its own for want of <math.h>.
    """
    flat = values.ravel()
    if flat.dtype.kind != "f":
        suffix = "u" if flat.dtype == np.uint64 else ""
        return [f"{value:d}{suffix}" for value in flat.tolist()]
    distinct, index = np.unique(flat.view(f"u{flat.itemsize}"), return_inverse=True)
    named = {"nan": f"{scope}NAN", "inf": f"{scope}INFINITY", "-inf": f"-{scope}INFINITY"}
    if flat.dtype == np.float32:
        texts = [named.get(t) or t + "f" for t in map(str, distinct.view(np.float32))]
    else:
        shortest = map(repr, distinct.view(np.float64).tolist())
        texts = [f"(double){named[t]}" if t in named else t for t in shortest]
    return list(np.array(texts, object)[index].tolist())


def plus(*terms: str | int | None) -> str:
    """A sum as C, without the terms that are 0 or absent."""
    return " + ".join(str(term) for term in terms if term) or "0"
