"""The IR's arrays, and helpers for its flat layout.

Items that belong together, such as one test's cuts, form a *run* in one long array. A second array,
named `first_...`, holds the offset at which each run starts, and then the end of the last run.
"""

from collections.abc import Sequence
from functools import cache
from typing import Annotated, Literal, get_args, get_origin

import msgspec
import numpy as np

from treec.ir.guards import damaged

Array = np.ndarray
FloatType = Literal["float32", "float64"]

# A Record converts a field of one of these types to an array of that dtype.
Floats = Annotated[Array, np.float64]
Ints = Annotated[Array, np.int32]
Flags = Annotated[Array, np.bool_]


class Record(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """A frozen part of a model. Its field names and tags are the file format."""

    def __post_init__(self) -> None:
        for field, dtype in _array_fields(type(self)):
            given = getattr(self, field)
            if given is None or (isinstance(given, np.ndarray) and given.dtype == dtype):
                continue
            with np.errstate(invalid="ignore"):
                array: Array = np.asarray(given).astype(dtype)
            if array.dtype.kind != "f" and not np.array_equal(array, given):
                raise damaged(f"{field} holds a value out of range")
            msgspec.structs.force_setattr(self, field, array)


@cache
def _array_fields(record: type) -> list[tuple[str, type]]:
    """The name and dtype of each field that is annotated with a dtype, optional or not."""
    return [
        (field.name, get_args(hint)[1])
        for field in msgspec.structs.fields(record)
        for hint in (field.type, *get_args(field.type))
        if get_origin(hint) is Annotated
    ]


def offsets(counts: Sequence[int] | Array) -> Array:
    """The `first_...` array for runs of these lengths: [2, 3] gives [0, 2, 5]."""
    first = np.zeros(len(counts) + 1, np.int64)
    np.add.accumulate(counts, dtype=np.int64, out=first[1:])
    return first


def run_indices(first: Array) -> Array:
    """For each item, the index of its run: [0, 2, 5] gives [0, 0, 1, 1, 1]."""
    return np.arange(len(first) - 1).repeat(first[1:] - first[:-1])


def joined_ranges(starts: Array, counts: Array) -> Array:
    """The ranges `start .. start + count`, end to end."""
    first = offsets(counts)
    return np.arange(first[-1]) + (starts - first[:-1]).repeat(counts)


def count_below(cuts: Array, starts: Array, ends: Array, values: Array) -> Array:
    """For each value, how many of its own sorted run `cuts[start:end]` lie below it."""
    low, high = starts.astype(np.int64), ends.astype(np.int64)
    searching = np.flatnonzero(low < high)
    while len(searching):
        middle = (low[searching] + high[searching]) >> 1
        below = cuts[middle] < values[searching]
        low[searching[below]] = middle[below] + 1
        high[searching[~below]] = middle[~below]
        searching = searching[low[searching] < high[searching]]
    return low - starts
