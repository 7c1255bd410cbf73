"""Symbolic numbers, whose arithmetic is recorded as output steps.

Types follow numpy: an operation is in float32 if all of its operands are, where a Python number
goes with either type.
"""

import functools
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec import structs

from treec.ir import Array
from treec.ir.floats import just_below
from treec.ir.guards import require_limit
from treec.ir.output_steps import (
    MAX_OUTPUT_STEPS,
    Bucket,
    Constant,
    Entry,
    Median,
    Operation,
    OperationName,
    OutputStep,
)

# How a value moves as a raw score rises: 1 never down, -1 never up, 0 not at all; None if unknown.
Trend = int | None

_NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1}
_MOST_RECORDED = 5 * MAX_OUTPUT_STEPS  # many are recorded that no answer needs


class Recorder:
    """Records each distinct step once. Values have provisional numbers until `steps_for`."""

    def __init__(self) -> None:
        self._steps: list[OutputStep | None] = []  # None for a sum of trees
        self._numbers: dict[tuple[Any, ...], int] = {}

    def score(self, is_float32: bool) -> "Value":
        self._steps.append(None)
        return Value(self, len(self._steps) - 1, is_float32, 1)

    def constant(self, number: float, is_float32: bool = False) -> "Value":
        rounded = float(np.float32(number) if is_float32 else number)
        return replace(self.add(Constant((), rounded), is_float32, 0), is_positive=rounded >= 0)

    def add(self, step: OutputStep, is_float32: bool, trend: Trend) -> "Value":
        fields = (x.tobytes() if isinstance(x, np.ndarray) else x for x in structs.astuple(step))
        number = self._numbers.setdefault((type(step), *fields), len(self._steps))
        if number == len(self._steps):
            self._steps.append(step)
            require_limit(number, _MOST_RECORDED, "operations after its trees")
        return Value(self, number, is_float32, trend)

    def with_sources(self, numbers: Iterable[int], scores: Iterable[int]) -> set[int]:
        """These values and all that they are computed from, back to the `scores`."""
        found, pending, ends = set(), list(numbers), set(scores)
        while pending:
            if (number := pending.pop()) not in found:
                found.add(number)
                if number not in ends and (step := self._steps[number]):
                    pending += step.sources
        return found

    def steps_for(
        self, wanted: Iterable[int], scores: Sequence[int]
    ) -> tuple[tuple[OutputStep, ...], Mapping[int, int]]:
        """The steps that make the `wanted` values from these scores, and their final numbers."""
        final = {number: index for index, number in enumerate(scores)}
        steps = []
        for number in sorted(self.with_sources(wanted, scores) - set(scores)):
            step = self._steps[number]
            assert step, "every sum that is needed is among the scores"
            steps.append(structs.replace(step, sources=tuple(final[x] for x in step.sources)))
            final[number] = len(final)
        return tuple(steps), final


@dataclass(frozen=True)
class Value:
    """A number that depends on the row."""

    recorder: Recorder
    number: int
    is_float32: bool
    trend: Trend
    is_positive: bool = False  # whether it is known never to be negative

    __array_ufunc__ = None  # so that numpy's scalars leave the arithmetic to this class

    def __add__(self, other: "Operand") -> "Value":
        return _arithmetic("add", self, other)

    def __sub__(self, other: "Operand") -> "Value":
        return _arithmetic("subtract", self, other)

    def __rsub__(self, other: "Operand") -> "Value":
        return _arithmetic("subtract", other, self)

    def __mul__(self, other: "Operand") -> "Value":
        return _arithmetic("multiply", self, other)

    def __truediv__(self, other: "Operand") -> "Value":
        return _arithmetic("divide", self, other)

    def __rtruediv__(self, other: "Operand") -> "Value":
        return _arithmetic("divide", other, self)

    def __neg__(self) -> "Value":
        return replace(0 - self.widened(), is_float32=self.is_float32)

    __radd__, __rmul__ = __add__, __mul__

    def widened(self) -> "Value":
        return replace(self, is_float32=False)

    def rounded(self, to_float32: bool) -> "Value":
        """The value in float32, or else in float64."""
        if self.is_float32 or not to_float32:
            return replace(self, is_float32=to_float32)
        return self.recorder.add(Operation((self.number,), "float32"), True, self.trend)

    def moving(self, trend: Trend) -> "Value":
        """The value, with a trend that the caller knows and its steps alone do not show."""
        return replace(self, trend=trend)


Operand = Value | float | np.floating[Any]


def _as_values(operands: Sequence[Operand]) -> list[Value]:
    """The operands in their common type. At least one must be a Value."""
    given = [x for x in operands if isinstance(x, Value)]
    typed = [x.dtype == np.float32 for x in operands if isinstance(x, np.generic)]
    is_float32 = all(typed) and all(x.is_float32 for x in given)
    constant = functools.partial(given[0].recorder.constant, is_float32=is_float32)
    return [x.rounded(is_float32) if isinstance(x, Value) else constant(float(x)) for x in operands]


def _operation(name: OperationName, operands: Sequence[Value], trend: Trend) -> Value:
    step = Operation(tuple(x.number for x in operands), name)
    return operands[0].recorder.add(step, False, trend).rounded(operands[0].is_float32)


def _arithmetic(name: OperationName, left: Operand, right: Operand) -> Value:
    a, b = _as_values([left, right])
    if not isinstance(right, Value) and right == _NEUTRAL[name]:
        return a
    if name in ("add", "subtract"):
        trend = common_trend(a.trend, scaled_trend(b.trend, 1 if name == "add" else -1))
    elif not isinstance(right, Value):
        trend = scaled_trend(a.trend, float(right))
    elif not isinstance(left, Value) and b.is_positive:
        trend = scaled_trend(b.trend, -float(left))
    else:
        trend = None
    is_positive = name == "add" and a.is_positive and b.is_positive
    return replace(_operation(name, [a, b], trend), is_positive=is_positive)


def scaled_trend(trend: Trend, factor: float) -> Trend:
    return None if trend is None else trend * int(np.sign(factor))


def common_trend(a: Trend, b: Trend) -> Trend:
    return a if a == b or b == 0 else b if a == 0 else None


def choose(a: Operand, b: Operand, then: Operand, otherwise: Operand) -> Value:
    """`then if a > b else otherwise`. Where both results are Python numbers, it is a float64."""
    a, b = _as_values([a, b])
    trend = None
    if not (isinstance(then, Value) or isinstance(otherwise, Value)):
        lead = common_trend(a.trend, scaled_trend(b.trend, -1))
        trend, then = scaled_trend(lead, float(then - otherwise)), a.recorder.constant(float(then))
    results = _as_values([then, otherwise])
    step = Operation(tuple(x.number for x in (a, b, *results)), "choose")
    return a.recorder.add(step, results[0].is_float32, trend)


def maximum(a: Operand, b: Operand) -> Value:
    """NaN if a is."""
    a, b = _as_values([a, b])
    return choose(b, a, b, a).moving(common_trend(a.trend, b.trend))


def minimum(a: Operand, b: Operand) -> Value:
    """NaN if a is."""
    a, b = _as_values([a, b])
    return choose(a, b, b, a).moving(common_trend(a.trend, b.trend))


def absolute(x: Value) -> Value:
    return choose(0, x, -x, x)


def exp(x: Value) -> Value:
    return replace(_operation("exp", [x], x.trend), is_positive=True)


def log(x: Value) -> Value:
    return _operation("log", [x], None)


def sigmoid(x: Value) -> Value:
    return 1 / (exp(-x) + 1)


def total(values: Iterable[Value]) -> Value:
    """The sum, from first to last."""
    return functools.reduce(operator.add, values)


def normalized(parts: Sequence[Value]) -> list[Value]:
    """Each part over their sum, which is taken in float64."""
    whole = total(part.widened() for part in parts).rounded(parts[0].is_float32)
    return [part / whole for part in parts]


def normalized_or_even(parts: Sequence[Value]) -> list[Value]:
    """Each part over their sum, or equal parts where all are zero."""
    whole = total(parts)
    return [choose(whole, 0, part / whole, 1 / len(parts)) for part in parts]


def softmax(scores: Sequence[Value]) -> list[Value]:
    largest = functools.reduce(maximum, scores)
    return normalized([exp(score - largest) for score in scores])


def argmax(values: Sequence[Value]) -> Value:
    """The index of the first of the largest."""
    largest = values[0]
    best: Operand = 0.0
    for index, value in enumerate(values[1:], 1):
        best, largest = choose(value, largest, index, best), maximum(largest, value)
    return best if isinstance(best, Value) else largest.recorder.constant(0)


def median(values: Sequence[Value], weights: Sequence[float] | Array) -> Value:
    step = Median(tuple(x.number for x in values), np.asarray(weights))
    return values[0].recorder.add(step, all(x.is_float32 for x in values), None)


def bucket(x: Value, cuts: Array) -> Value:
    """How many of the cuts are below x. It serves only as a class, or as `look_up`'s index."""
    return x.recorder.add(Bucket((x.number,), cuts), False, x.trend)


def look_up(x: Value, cuts: Array, table: Array) -> Value:
    """The table's entry for the bucket that x is in."""
    is_float32 = table.dtype == np.float32
    if (table == table[0]).all():
        return x.recorder.constant(table[0], is_float32)
    return x.recorder.add(Entry((bucket(x, cuts).number,), table), is_float32, None)


def take(table: Sequence[float] | Array, index: Value) -> Value:
    """`table[index]`, for a whole number that is in range."""
    if np.array_equal(table, np.arange(len(table))):
        return index
    return look_up(index, np.arange(len(table) - 1) + 0.5, np.asarray(table))


def interpolate(x: Value, knots: Array, heights: Array) -> Value:
    """A piecewise-linear function that is level beyond its ends, as scipy's interp1d rounds it.

    At a knot, float32 takes the segment below and float64 the one above.
    """
    is_float32 = knots.dtype == np.float32
    x = minimum(maximum(x.rounded(is_float32), knots[0]), knots[-1])
    slopes = np.append(np.diff(heights) / np.diff(knots), knots.dtype.type(0))
    cuts = knots[1:-1] if is_float32 else just_below(knots[1:])
    slope, start, height = (look_up(x, cuts, t[: len(cuts) + 1]) for t in (slopes, knots, heights))
    return (slope * (x - start) + height).moving(x.trend if slopes.min() >= 0 else None)
