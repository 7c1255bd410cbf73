"""A condition on one feature, as the labels or bounds that the user knows."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from treec.ir import Label, Model
from treec.lowering.conditions import Range, Within

_MOST_CODES = 10_000  # in a run that is listed one by one


class Bound(NamedTuple):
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


def codes(condition: Within, last: int) -> list[int]:
    """The codes from 0 to `last` that meet a condition."""
    return [
        code
        for r in condition.ranges
        for code in range(
            0 if r.above is None else math.floor(max(r.above, -1)) + 1,
            math.floor(last if r.up_to is None else min(r.up_to, last)) + 1,
        )
    ]


def categories(condition: Within, labels: Sequence[Label]) -> ValueSet:
    """Negated where an unseen category meets the condition."""
    inside = set(codes(condition, len(labels)))
    negated = len(labels) in inside
    return ValueSet([x for code, x in enumerate(labels) if (code in inside) != negated], negated)


def points(condition: Within, dtype: Any) -> ValueSet | None:
    """The condition as a list of single values, if it is one. `dtype` may be int."""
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


def bounds(span: Range, dtype: Any) -> list[Bound]:
    """A range's lower and upper bounds, where it has them, each in its shorter spelling."""
    lower = [] if span.above is None else [sides(span.above, dtype)[1]]
    upper = [] if span.up_to is None else [sides(span.up_to, dtype)[0]]
    return lower + upper


@lru_cache(4096)
def sides(cut: float, dtype: Any) -> tuple[Bound, Bound]:
    """The bounds of the values up to a cut and of those above it. `x <= 2.4999998` is `x < 2.5`."""
    if dtype is np.float64:
        value, beyond = cut + 0.0, math.nextafter(cut, math.inf) + 0.0
    else:
        value, beyond = _shortest(cut, dtype), _shortest(_next(cut, dtype), dtype)
    is_rounder = math.isfinite(beyond) and len(repr(beyond)) + 1 < len(repr(value))
    if is_rounder or math.isinf(value):
        return Bound("<", beyond), Bound(">=", beyond)
    return Bound("<=", value), Bound(">", value)


@np.errstate(over="ignore", under="ignore")
def _next(value: float, dtype: Any) -> float:
    number = np.dtype(dtype).type
    return float(np.nextafter(number(value), number(np.inf)))


@np.errstate(over="ignore")
def _shortest(value: float, dtype: Any) -> float:
    return float(str(np.dtype(dtype).type(value))) + 0.0
