"""A condition on one feature, as the labels or bounds that the user knows."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treec.ir import Label, Model
from treec.lowering.conditions import Range, Within

_MOST_CODES = 10_000  # in a range whose whole numbers are listed one by one


class Bound(NamedTuple):
    """One end of a range, as a comparison."""

    operator: str  # "<", "<=", ">" or ">="
    value: float


class ValueSet(NamedTuple):
    """One of `labels` or, if `negated`, any value but those."""

    labels: list[Label]
    negated: bool


def last_codes(model: Model) -> dict[int, float]:
    """For each slot that holds a category's code, the code of an unseen one."""
    slots = enumerate(model.slots)
    return {i: len(slot.input.categories) for i, slot in slots if slot.input.categories}


def matching_codes(condition: Within, last: int) -> list[int]:
    """The codes from 0 to `last` that meet a condition."""
    return [
        code
        for r in condition.ranges
        for code in range(
            0 if r.above is None else math.floor(max(r.above, -1)) + 1,
            math.floor(last if r.up_to is None else min(r.up_to, last)) + 1,
        )
    ]


def matching_categories(condition: Within, labels: Sequence[Label]) -> ValueSet:
    """The labels that meet a condition. The set is negated if an unseen category meets it too."""
    inside = set(matching_codes(condition, len(labels)))
    negated = len(labels) in inside
    return ValueSet([x for code, x in enumerate(labels) if (code in inside) != negated], negated)


def single_values(condition: Within, dtype: str | type) -> ValueSet | None:
    """The condition as a list of single values, if it is one. Give `int` for whole numbers."""
    ranges = condition.ranges
    negated = bool(ranges) and ranges[0].above is None and ranges[-1].up_to is None
    if negated:
        ranges = tuple(Range(a.up_to, b.above) for a, b in pairwise(ranges))
    found: list[Label] = []
    for r in ranges:
        if r.above is None or r.up_to is None:
            return None
        if dtype is int and r.up_to - r.above <= _MOST_CODES:
            found += range(int(r.above) + 1, int(r.up_to) + 1)
        elif dtype is not int and _next(r.above, dtype) == r.up_to:
            found.append(_shortest(r.up_to, dtype))
        else:
            return None
    return ValueSet(found, negated)


def of_range(span: Range, dtype: str | type) -> list[Bound]:
    """A range's lower and upper bounds, where it has them, each in its shorter spelling."""
    lower = [] if span.above is None else [cut_bounds(span.above, dtype)[1]]
    upper = [] if span.up_to is None else [cut_bounds(span.up_to, dtype)[0]]
    return lower + upper


@lru_cache(4096)
def cut_bounds(cut: float, dtype: str | type) -> tuple[Bound, Bound]:
    """The bounds on either side of a cut. In float32, `x <= 2.4999998` is written `x < 2.5`."""
    if dtype is np.float64:
        value, beyond = cut + 0.0, math.nextafter(cut, math.inf) + 0.0
    else:
        value, beyond = _shortest(cut, dtype), _shortest(_next(cut, dtype), dtype)
    is_shorter = math.isfinite(beyond) and len(repr(beyond)) + 1 < len(repr(value))
    if is_shorter or math.isinf(value):
        return Bound("<", beyond), Bound(">=", beyond)
    return Bound("<=", value), Bound(">", value)


@np.errstate(over="ignore", under="ignore")
def _next(value: float, dtype: str | type) -> float:
    return float(np.nextafter(np.array(value, dtype), np.array(np.inf, dtype)))


@np.errstate(over="ignore")
def _shortest(value: float, dtype: str | type) -> float:
    return float(str(np.array(value, dtype)[()])) + 0.0
