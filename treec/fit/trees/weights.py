"""The two kinds of case weight.

A frequency weight counts identical cases, so its row is that many rows: in size limits, in tests
of significance and in folds. A sampling weight says how much of a population one case represents,
so its row is still one row, and only the weights' ratios matter.
"""

import math
from typing import Literal

import numpy as np
import pandas as pd

from treec.errors import DataError
from treec.ir import Array

WeightType = Literal["frequency", "sampling"]

_MAX_PARTS = 200_000  # the most rows that dividing counts may add
_LARGEST_TOTAL = 2**53  # beyond this a float cannot count
_FULL_TABLE = 0.1  # a cross-tabulation lists at least this fraction of all combinations
_SINGLE_CASES = 0.1  # at least this fraction of counts are 1, if rows seldom repeat
_SURVEY_ROWS, _SURVEY_WEIGHT = 100, 20  # so many rows with such a median weight are a survey
_ROWS_PER_CLASS = 10  # with fewer, each class could have a single weight by chance
_DISTINCTIVE_ROWS = 30  # fewer rows are too few to judge
_BY_ONE_COLUMN, _BY_HALF = 0.8, 0.95  # the fractions of rows that columns must tell apart


def guess_weight_type(inputs: pd.DataFrame, target: Array, weights: Array) -> WeightType | None:
    """The kind that positive weights appear to be, or None if they could well be either."""
    if (weights % 1 != 0).any():
        return "sampling"
    if (weights == 1).all():
        return "frequency"
    frame = pd.concat([inputs.reset_index(drop=True), pd.Series(target)], axis=1)
    if _is_cross_tabulation(frame):
        return "frequency"
    by_class = pd.Series(weights).groupby(target).nunique()
    if (by_class == 1).all() and _ROWS_PER_CLASS * len(by_class) <= len(weights):
        return "sampling"  # one weight for each class, as in a case-control study
    if (weights == 1).mean() >= _SINGLE_CASES:
        return "frequency"
    if len(weights) >= _SURVEY_ROWS and np.median(weights) >= _SURVEY_WEIGHT:
        return "sampling"
    return None


def _is_cross_tabulation(frame: pd.DataFrame) -> bool:
    """Whether the rows list a good part of the combinations of a few levels, each once."""
    levels = frame.nunique(dropna=False).tolist()
    is_full = len(frame) / math.prod(levels) >= _FULL_TABLE
    return is_full and 2 * max(levels) <= len(frame) and not frame.duplicated().any()


def as_row_counts(weights: Array, weight_type: WeightType) -> Array:
    """How many rows each row counts as. Sampling weights are scaled to average 1."""
    if weight_type == "sampling":
        return weights / weights.mean()
    if (weights % 1 != 0).any() or weights.sum() > _LARGEST_TOTAL:
        raise DataError(
            "frequency weights must be whole counts of cases; mend them, or call them sampling "
            "weights"
        )
    return np.array(weights)


def divide_counts(counts: Array, most: int = _MAX_PARTS) -> tuple[Array, Array]:
    """Divide rows into single cases, so that folds can share them. Returns their rows and counts.

    Where that would add over `most` rows, cases stay together in parts of about equal size.
    """
    parts = np.ceil(counts / math.ceil(counts.sum() / (most + len(counts)))).astype(np.int64)
    rows = np.repeat(np.arange(len(counts)), parts)
    turn = np.arange(len(rows)) - (np.cumsum(parts) - parts)[rows]
    return rows, (counts // parts)[rows] + (turn < (counts % parts)[rows])


def row_keys(frame: pd.DataFrame) -> Array:
    """A number for each row, which only identical rows share."""
    return pd.util.hash_pandas_object(frame, index=False).to_numpy()


def rows_are_distinctive(frame: pd.DataFrame) -> bool:
    """Whether two cases would hardly match in every column by chance, so that a match is a copy.

    That is so if one column, or half of the columns, already tells the distinct rows apart.
    """
    distinct = frame[~pd.Series(row_keys(frame)).duplicated().to_numpy()]
    if len(distinct) < _DISTINCTIVE_ROWS or frame.shape[1] < 2:
        return False
    if distinct.nunique().max() >= _BY_ONE_COLUMN * len(distinct):
        return True
    halves = distinct.iloc[:, 0::2], distinct.iloc[:, 1::2]
    return any(len(np.unique(row_keys(half))) >= _BY_HALF * len(distinct) for half in halves)
