"""Expressions that read one column several times, such as `x * (x > 0)`, as a curve of that column.

The trees' cuts then fold back to the column, and the C computes nothing. That needs knots between
which the expression rises, falls or stays level. They are found a step at a time: each piece is cut
where the step changes its behaviour, and two operands must not pull its result in opposite ways.
"""

from collections.abc import Sequence

import numpy as np

from treec.importers.tabulation import Curve, Functions, near_knots, with_crossings
from treec.ir import Array
from treec.ir.floats import just_below, order_keys
from treec.ir.steps import Calculate, Function, Lookup, Replace, Step, UnaryStep
from treec.reference.steps import apply_step

_LARGEST = np.finfo(np.float64).max
_ZERO_AND_INFINITIES = np.array([-np.inf, just_below(0.0), 0.0, _LARGEST])


def as_functions(steps: Sequence[Step], dtype: np.dtype) -> Functions | None:
    """The result of one-output steps, of which the first reads feature 0; None if not shown."""
    if not all(isinstance(step, UnaryStep | Calculate) for step in steps):
        return None
    constants = np.concatenate([[], *(s.values for s in steps if isinstance(s, Lookup))])
    x = near_knots(np.append(constants, -constants), dtype)  # likely edges, to save bisecting
    features = _run(steps, x)
    for step in steps:
        for source in step.features.tolist():
            before = steps[:source]
            x = with_crossings(lambda at: _run(before, at)[-1], x, features[source], _edges(step))  # noqa: B023
            features = features if len(x) == len(features[0]) else _run(steps, x)
        if isinstance(step, Calculate) and step.operation != "choose":
            is_wide = order_keys(x[:-1]) + 1 < order_keys(x[1:])
            if (is_wide & _pull_apart(step, *(features[f] for f in step.features))).any():
                return None
    curves = [step.functions.name for step in steps if isinstance(step, Curve)]
    return Functions(
        curves[0] if curves else "an expression",
        lambda points: {0: _run(steps, points[0])[-1]},
        {0: x},
        types=(dtype,),
        dips=bool(curves),
    )


def _run(steps: Sequence[Step], x: Array) -> list[Array]:
    features = [x]
    for step in steps:
        sources = [features[source] for source in step.features]
        if isinstance(step, Curve):
            features.append(step.functions.evaluate({step.output: sources[0]})[step.output])
        else:
            features.append(apply_step(step, 0, sources, len(x)))
    return features


def _edges(step: Step) -> Array:
    """The values of an operand just after which the step may turn, jump or give NaN."""
    match step:
        case Curve() | Calculate() | Function():
            return _ZERO_AND_INFINITIES
        case Lookup():
            return step.edges
        case Replace():
            return np.append(just_below(step.lows), step.highs)
    return np.zeros(0)


def _pull_apart(step: Calculate, a: Array, b: Array) -> Array:
    """For each piece, whether one operand moves the result up and the other down."""
    by_a, by_b = (1 * (x[1:] > x[:-1]) - (x[1:] < x[:-1]) for x in (a, b))
    if step.operation in ("multiply", "divide"):
        by_a, by_b = by_a * np.sign(b[1:]), by_b * np.sign(a[1:])
    return np.asarray(by_a * by_b * (-1 if step.operation in ("subtract", "divide") else 1) < 0)
