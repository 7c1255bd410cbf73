"""Stepping through the values of a number type, for thresholds that must be exact."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from treec.ir.arrays import Array

# A decorator for entry points. Some packages (emlearn) make numpy raise on every underflow.
default_float_errors = np.errstate(all="warn", under="ignore")


def round_down(values: ArrayLike, dtype: DTypeLike) -> Array:
    """The largest value of `dtype` that is not above each value, as float64.

    For an integer type the result is clipped to one below its range, and to its largest value.
    """
    wide = np.asarray(values, np.float64)
    if np.dtype(dtype).kind != "f":
        limits = np.iinfo(np.dtype(dtype).str)
        return np.clip(np.floor(wide), limits.min - 1.0, limits.max) + 0.0
    with np.errstate(over="ignore"):
        near = wide.astype(dtype)
        down = np.where(near > wide, np.nextafter(near, near.dtype.type(-np.inf)), near)
    return down.astype(np.float64) + 0.0  # adding zero turns -0 into 0


def just_below(values: ArrayLike, dtype: DTypeLike = np.float64) -> Array:
    """The largest value of `dtype` below each value: `x < t` is `x <= just_below(t)`.

    Nothing lies below minus infinity, which comes back unchanged.
    """
    with np.errstate(over="ignore"):
        return round_down(np.nextafter(np.asarray(values, np.float64), -np.inf), dtype)


def just_above(values: ArrayLike, dtype: DTypeLike = np.float64) -> Array:
    """The smallest value of `dtype` above each value."""
    if np.dtype(dtype).kind != "f":
        return round_down(values, dtype) + 1
    return 0.0 - just_below(-np.asarray(values, np.float64), dtype)


def order_keys(values: Array) -> Array:
    """Integers that sort as these floats do; the two zeros share a key."""
    bits = values.view(f"i{values.itemsize}").astype(np.int64)
    return np.where(bits < 0, -(bits & np.iinfo(f"i{values.itemsize}").max), bits)


def from_order_keys(keys: Array, dtype: DTypeLike) -> Array:
    magnitude = np.abs(keys).astype(f"i{np.dtype(dtype).itemsize}").view(dtype)
    return np.where(keys < 0, -magnitude, magnitude)


def last_where(holds: Callable[[Array], Array], count: int, dtype: DTypeLike) -> Array:
    """Bisect `count` searches at once for the largest float on which `holds` is true.

    Each must hold on an initial run of the floats. One that never holds gives minus infinity.
    """
    infinity = order_keys(np.array([np.inf], dtype))[0]
    low, high = np.full(count, -infinity), np.full(count, infinity + 1)
    with np.errstate(all="ignore"):
        for _ in range(8 * np.dtype(dtype).itemsize):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            true = holds(from_order_keys(middle, dtype))
            low, high = np.where(true, middle, low), np.where(true, high, middle)
    return from_order_keys(low, dtype).astype(np.float64)
