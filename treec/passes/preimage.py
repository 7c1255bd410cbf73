"""Carrying cuts back through a step, from its output to its input.

Each cut has an owner, the test that it came from. The cuts that come back divide the input so
finely that, between two of an owner's, the output never crosses one of the cuts that went in.
"""

from typing import Any

import numpy as np

from treec.ir import Array
from treec.ir.floats import just_above, just_below, last_where, round_down
from treec.ir.steps import (
    Arithmetic,
    Cast,
    Function,
    Impute,
    Lookup,
    OneHot,
    Replace,
    Truncate,
    UnaryStep,
)
from treec.reference.steps import apply_unary


def carry_back(
    step: UnaryStep, outputs: Any, input_type: np.dtype, owner: Array, cuts: Array
) -> tuple[Array, Array]:
    """New owners and cuts. `outputs` says which of the step's outputs each owner tests."""
    everyone = np.arange(len(outputs))
    match step:
        case Cast():
            narrows = np.dtype(step.to or input_type).itemsize < input_type.itemsize
            return owner, last_rounding_below(cuts) if narrows else cuts
        case Truncate():
            whole = np.floor(cuts)
            return owner, np.where(whole < 0, whole, np.maximum(whole, just_below(whole + 1)))
        case Arithmetic():
            output = outputs[owner]
            falls = (step.operation != "add") & (step.operands[output] < 0)
            return owner, last_where(
                lambda x: (apply_unary(step, output, x) <= cuts) != falls, len(cuts), input_type
            )
        case Function(name="abs"):
            return np.tile(owner, 2), np.concatenate([cuts, just_below(-cuts)])
        case Function():
            # The others rise, and are NaN below their domain, whose edge is one more cut.
            tops = np.append(cuts, np.full(len(everyone), np.nan))
            return np.append(owner, everyone), last_where(
                lambda x: np.isnan(y := apply_unary(step, 0, x)) | (y <= tops),
                len(tops),
                input_type,
            )
        case Impute():
            return owner, cuts
        case Replace():
            edges = [cuts, just_below(step.lows[outputs]), step.highs[outputs]]
            return np.concatenate([owner, everyone, everyone]), np.concatenate(edges)
        case Lookup():
            edges = [step.cuts, just_below(step.cuts)] if step.match else [step.cuts]
            keys = np.concatenate(edges)
            return np.repeat(everyone, len(keys)), np.tile(keys, len(everyone))
        case OneHot():
            return np.tile(everyone, 2), np.concatenate([just_below(outputs), outputs])


def last_rounding_below(cuts: Array) -> Array:
    """The largest float64 whose float32 rounding is not above each cut."""
    beyond = 2.0**128  # rounding treats infinity as this number
    below = round_down(cuts, np.float32)
    above = just_above(below, np.float32)
    middle = (np.maximum(below, -beyond) + np.minimum(above, beyond)) / 2
    with np.errstate(over="ignore"):
        return np.where(middle.astype(np.float32) <= below, middle, just_below(middle))
