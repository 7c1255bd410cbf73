"""Array helpers for the IR's flat layout."""

from collections.abc import Sized
from typing import Any, Literal

import msgspec
import numpy as np

from treec.errors import ModelError

Array = np.ndarray
FloatType = Literal["float32", "float64"]


class Record(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """A frozen part of a model, which is also its own file format."""

    def _coerce(self, dtype: Any, *fields: str) -> None:
        """Turn the named fields into arrays of one type, refusing values that would change."""
        for field in fields:
            given = getattr(self, field)
            if given is None or (isinstance(given, np.ndarray) and given.dtype == dtype):
                continue
            with np.errstate(invalid="ignore"):
                array = np.asarray(given).astype(dtype)
            if array.dtype.kind != "f" and not np.array_equal(array, given):
                raise ModelError(f"the model is damaged: {field} holds a value out of range")
            msgspec.structs.force_setattr(self, field, array)


def require(condition: Any, problem: str) -> None:
    """Refuse a model unless `condition` holds everywhere."""
    if condition is not True and not np.all(condition):
        raise ModelError(f"the model is damaged: {problem}; save it again from its source")


def require_shape(array: Array | None, shape: tuple[int, ...], what: str) -> None:
    require(array is None or array.shape == shape, f"{what} has the wrong length")


def require_offsets(first: Array, count: int, items: Sized, what: str) -> None:
    """`first` must cut `items` into `count` runs."""
    require_shape(first, (count + 1,), what)
    require(first[0] == 0 and first[-1] == len(items), f"{what} does not span its array")
    require(first[1:] >= first[:-1], f"{what} is out of order")


def offsets(counts: Any) -> Array:
    """Where each of some consecutive runs starts, then where the last one ends."""
    first = np.zeros(len(counts) + 1, np.int64)
    np.add.accumulate(counts, dtype=np.int64, out=first[1:])
    return first


def run_indices(first: Array) -> Array:
    """For each item, the run that it is in."""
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
