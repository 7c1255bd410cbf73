"""Carrying cuts back through a step, from its output to its input, for `folding`.

`cut_test` gives the test that each cut belongs to. The cuts that come back divide the input so
finely that, between two neighbouring cuts of a test, the output crosses none of its original cuts.
"""

import numpy as np
from msgspec.structs import replace

from treec.ir import Array, floats, steps
from treec.ir.arrays import joined_ranges
from treec.ir.floats import just_below, last_where
from treec.reference.steps import apply_unary

_DIP_REACH = 16  # floats to each side; the longest dip found in a scan of float32 spans 4


def carry_back(
    step: steps.UnaryStep, outputs: Array, input_type: np.dtype, cut_test: Array, cuts: Array
) -> tuple[Array, Array]:
    """The new `cut_test` and `cuts`. `outputs` says which of the step's outputs each test reads."""
    all_tests = np.arange(len(outputs))
    match step:
        case steps.Cast():
            narrows = np.dtype(step.to or input_type).itemsize < input_type.itemsize
            return cut_test, last_rounding_below(cuts) if narrows else cuts
        case steps.Truncate():
            whole = np.floor(cuts)
            return cut_test, np.where(whole < 0, whole, np.maximum(whole, just_below(whole + 1)))
        case steps.Arithmetic():
            output = outputs[cut_test]
            falls = (step.operation != "add") & (step.operands[output] < 0)
            return cut_test, last_where(
                lambda x: (apply_unary(step, output, x) <= cuts) != falls, len(cuts), input_type
            )
        case steps.Function(name="abs"):
            return np.tile(cut_test, 2), np.concatenate([cuts, just_below(-cuts)])
        case steps.Function():
            # The others rise, and are NaN below their domain, whose edge is one more cut.
            tops = np.append(cuts, np.full(len(all_tests), np.nan))
            indices, crossings = _crossings(step, tops, input_type)
            return np.append(cut_test, all_tests)[indices], crossings
        case steps.Impute():
            return cut_test, cuts
        case steps.Replace():
            edges = [cuts, just_below(step.lows[outputs]), step.highs[outputs]]
            return np.concatenate([cut_test, all_tests, all_tests]), np.concatenate(edges)
        case steps.Lookup():
            return _table_crossings(
                step.for_type(input_type), input_type, all_tests, cut_test, cuts
            )
        case steps.OneHot():
            return np.tile(all_tests, 2), np.concatenate([just_below(outputs), outputs])


def last_rounding_below(cuts: Array) -> Array:
    """The largest float64 whose float32 rounding is not above each cut."""
    beyond = 2.0**128  # rounding treats infinity as this number
    below = floats.round_down(cuts, np.float32)
    above = floats.just_above(below, np.float32)
    middle = (np.maximum(below, -beyond) + np.minimum(above, beyond)) / 2
    with np.errstate(over="ignore"):
        return np.where(middle.astype(np.float32) <= below, middle, just_below(middle))


def _table_crossings(
    step: steps.Lookup, input_type: np.dtype, all_tests: Array, cut_test: Array, cuts: Array
) -> tuple[Array, Array]:
    """For each cut, the table's edges at which its values cross that cut, or turn into NaN."""
    edges = step.edges
    wide = replace(step, keep_type=False, float32_cuts=None, float32_values=None)
    values = apply_unary(wide, 0, np.append(edges, np.inf))
    with np.errstate(over="ignore"):
        values = values.astype(input_type) if step.keep_type else values
    order = np.argsort(cuts)
    ranks = np.searchsorted(cuts[order], values)
    counts = np.where(np.isnan(values[:-1]) | np.isnan(values[1:]), 0, np.abs(np.diff(ranks)))
    crossed = order[joined_ranges(np.minimum(ranks[:-1], ranks[1:]), counts)]
    gaps = edges[np.diff(np.isnan(values))]
    return (
        np.append(cut_test[crossed], np.repeat(all_tests, len(gaps))),
        np.append(np.repeat(edges, counts), np.tile(gaps, len(all_tests))),
    )


def _crossings(step: steps.Function, tops: Array, input_type: np.dtype) -> tuple[Array, Array]:
    """Indices into `tops`, and for each an input after which the function crosses that value.

    numpy's exp and log dip by a float here and there, so they can cross a value several times.
    Bisection finds one crossing, and the others lie close by.
    """

    def is_below(x: Array) -> Array:
        y = apply_unary(step, 0, x)
        return np.asarray(np.isnan(y) | (y <= tops))

    found = last_where(is_below, len(tops), input_type)
    keys, infinity = (floats.order_keys(np.asarray(x, input_type)) for x in (found, [np.inf]))
    around = keys + np.arange(-_DIP_REACH, _DIP_REACH + 1)[:, None]
    near = floats.from_order_keys(np.clip(around, -infinity, infinity), input_type)
    offsets, indices = np.nonzero(np.diff(is_below(near), axis=0))
    return np.append(np.arange(len(tops)), indices), np.append(found, near[offsets, indices])
