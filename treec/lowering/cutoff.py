"""Folding output steps that rise with one score back into a cut on that score."""

import math

import numpy as np

from treec.ir import Array, FloatType
from treec.ir.floats import just_above, last_where
from treec.ir.output_steps import Bucket, OutputSteps
from treec.reference.output_steps import EXP_LIMIT, OPERATIONS, evaluate

_BEYOND_ANY_SCORE = 1e38  # stands for an infinite cutoff, which a model cannot hold
_LARGEST_POWER = 709.78


def _library_exp(x: Array) -> Array:
    """The C library's, as the source's is: a threshold is often one row's own probability."""
    powers = np.clip(x, -EXP_LIMIT, _LARGEST_POWER).tolist()
    return np.where(x > _LARGEST_POWER, np.inf, [math.exp(power) for power in powers])


def find_cutoff(after: OutputSteps, score_type: FloatType) -> float | None:
    """The largest score that gets the first of two classes, where the class rises with the score.

    Rounding can lift the end of a table's segment above the start of the next. If that changes a
    class, there is no one cutoff, and the result is None.
    """
    operations = {**OPERATIONS, "exp": _library_exp}

    def at(scores: Array, value: int) -> Array:
        within = np.clip(scores.astype(np.float64), -_BEYOND_ANY_SCORE, _BEYOND_ANY_SCORE)
        return evaluate(after, within[:, None], [value], operations)[:, 0]

    def ends_of_buckets(value: int, count: int) -> Array:
        return last_where(lambda scores: at(scores, value) <= np.arange(count), count, score_type)

    [chosen] = after.predictions
    ends = [
        ends_of_buckets(value, len(step.cuts))
        for value in after.with_sources([chosen])
        if isinstance(step := after.step(value), Bucket)
    ]
    cutoff = float(np.clip(ends[-1][0], -_BEYOND_ANY_SCORE, _BEYOND_ANY_SCORE))
    tried = np.concatenate([*ends, *(just_above(own, score_type) for own in ends)])
    tried = tried[np.abs(tried) < _BEYOND_ANY_SCORE]
    return cutoff if np.array_equal(at(tried, chosen), tried > cutoff) else None
