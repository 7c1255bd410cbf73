"""Values for a slot: ordinary ones that its source would take, and awkward ones."""

from typing import NamedTuple

import numpy as np

from treec.ir import Array, Input
from treec.ir.floats import just_above, round_down

ORDINARY_LIMIT = 1e30  # some libraries refuse values near the end of float32's range


class RankValues(NamedTuple):
    values: Array  # one for each rank, then NaN
    ordinary: Array  # for each rank, whether the source library would take its value


def rank_values(cuts: Array, column: Input | None, dtype: np.dtype) -> RankValues:
    """A value of each rank: a whole number if there is one, else one away from the cuts."""
    if not len(cuts):
        return RankValues(np.array([0.0, np.nan]), np.ones(1, bool))
    lowest, highest = np.append(-np.inf, just_above(cuts, dtype)), np.append(cuts, np.inf)
    with np.errstate(invalid="ignore", over="ignore"):
        margin = 1 + np.abs(cuts[[0, -1]]) / 4
        low = np.append(np.nan_to_num(cuts[0] - margin[0]), lowest[1:])
        high = np.append(cuts, np.nan_to_num(cuts[-1] + margin[1]))
        middle = np.nan_to_num(low / 2 + high / 2)
    if column is not None:
        for whole in (np.floor(middle), np.ceil(middle), np.ceil(low), np.floor(high))[::-1]:
            middle = np.where((whole > lowest) & (whole < highest), whole, middle)
    ordinary = np.ones(len(middle), bool)
    if column is not None and (largest := _largest_code(column)) is not None:
        code = np.clip(np.ceil(lowest), 0, largest)
        ordinary = (code >= lowest) & (code <= highest)
        middle = np.where(ordinary, code, middle)
    elif (lowest == highest).any() and (column is None or column.kind != "number"):
        ordinary = lowest == highest
    if dtype.kind != "f":
        middle = np.maximum(middle, np.iinfo(dtype).min)
    values = np.clip(round_down(middle, dtype), lowest, highest)
    ordinary &= np.abs(values) < ORDINARY_LIMIT
    return RankValues(np.append(values, np.nan), ordinary if ordinary.any() else ~ordinary)


def ordinary_values(
    column: Input, ranked: RankValues | None, count: int, rng: np.random.Generator
) -> Array:
    """Random values: known codes, else values between the cuts, else in the training range."""
    if (largest := _largest_code(column)) is not None:
        return rng.integers(0, largest + 1, count).astype(np.float64)
    if ranked is not None:
        return rng.choice(ranked.values[:-1][ranked.ordinary], count)
    drawn = rng.uniform(*column.seen, count) if column.seen else rng.normal(0, 3, count)
    return np.round(drawn) if column.whole else drawn


def awkward_values(column: Input, dtype: np.dtype, missing: bool) -> Array:
    """Each category and an unseen one, both zeros, the type's extremes, and NaN."""
    if column.encoder:
        return np.zeros(1)
    values = [0.0, -1.0, *range(len(column.categories) + 1)]
    if dtype.kind != "f":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.clip([*values, low, high], low, high)
    limits = np.finfo(dtype)
    sizes = [0.0, float(limits.smallest_subnormal), 1e-36, 0.5, 2.0**24, float(limits.max), np.inf]
    values += [*sizes, *(-size for size in sizes)]
    return np.array([*values, np.nan] if missing else values)


def _largest_code(column: Input) -> int | None:
    if column.encoder:
        return column.encoder.largest_value
    return len(column.categories) - 1 if column.categories else None
