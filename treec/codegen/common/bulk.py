"""Tables that may be huge. A compiler takes 200 bytes and some microseconds over each number in a
list, so past a size they are written as the bytes of a string."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from treec.codegen.common.literals import CArray, c_type, narrowest_type, table

MOST_NUMBERS = 250_000
_LINE_BYTES = 1000
# Digits are escaped too, so that none can run on from a short escape; `?` could start a trigraph.
_ESCAPES = [
    chr(byte) if 32 <= byte < 127 and chr(byte) not in '01234567"\\?' else f"\\{byte:o}"
    for byte in range(256)
]


@dataclass(frozen=True)
class ByteTable(CArray):
    """Its lines are the insides of string literals. For the `table` macro of c/common/bulk.c.j2."""

    byte_count: int


def bulk_table(values: Any, dtype: Any = None) -> CArray:
    array = np.asarray(values, dtype).ravel()
    if len(array) <= MOST_NUMBERS:
        return table(array, dtype)
    if dtype is None and array.dtype.kind != "f":
        array = array.astype(narrowest_type(int(array.min()), int(array.max())))
    text = array.astype(array.dtype.newbyteorder("<")).tobytes().decode("latin-1")
    starts = range(0, len(text), _LINE_BYTES)
    lines = tuple(text[start : start + _LINE_BYTES].translate(_ESCAPES) for start in starts)
    return ByteTable(c_type(array.dtype), len(array), lines, len(text))
