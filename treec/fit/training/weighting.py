"""A table's column of weights: which kind they are, and the rows that they stand for."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from treec.errors import DataError, OptionError, option
from treec.fit.training.config import Roles
from treec.fit.trees.weights import WeightType, as_row_counts, divide_counts, guess_weight_type
from treec.ir import Array

_MOST_ROWS, _MOST_CELLS = 100_000, 10_000_000  # that writing out the counts may add
_LARGEST_WEIGHT = 1e100  # sums of its square are still finite


class Weighting(NamedTuple):
    """Where a dataset's weights came from."""

    column: str
    type: WeightType
    source_rows: Array  # per row: the row of the user's table that it came from


def usable_rows(
    frame: pd.DataFrame, target: str, weight: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """The rows with a target and a weight above zero, and a note of the others."""
    usable = frame[target].notna()
    if weight is not None:
        weights = frame[weight].dropna()
        if weights.dtype.kind not in "iuf" or not weights.between(0, _LARGEST_WEIGHT).all():
            raise DataError(f"the weights in {weight!r} must be finite numbers, none below zero")
        usable &= frame[weight] > 0
    wanted = repr(target) + (" and a weight" if weight else "")
    if not usable.any():
        raise DataError(f"no row has {wanted}; check the column, or choose another")
    notes = []
    if not usable.all():
        notes.append(f"left out {(~usable).sum():,} of {len(frame):,} rows: they need {wanted}")
        frame = frame[usable].reset_index(drop=True)
    return frame, notes


def weigh(frame: pd.DataFrame, roles: Roles) -> tuple[Weighting, Array | None, list[str]]:
    """The rows to use, their weights unless all are 1, and a note of any assumption.

    Counts are written out as rows, so that folds, cleaning and every library see the cases.
    """
    name = str(roles.weight)
    weights = frame[name].to_numpy(np.float64)
    weight_type, notes = roles.weight_type, []
    if weight_type is None:
        weight_type = _assumed_type(frame.drop(columns=name), roles, weights)
        other = "sampling" if weight_type == "frequency" else "frequency"
        remedy = f"if not, pass {option('weight_type', other)}"
        notes.append(f"took {name!r} for {weight_type} weights; {remedy}")
    rows, weights = np.arange(len(frame)), as_row_counts(weights, weight_type)
    if weight_type == "frequency":
        rows, weights = divide_counts(weights, min(_MOST_ROWS, _MOST_CELLS // frame.shape[1]))
    return Weighting(name, weight_type, rows), None if (weights == 1).all() else weights, notes


def _assumed_type(frame: pd.DataFrame, roles: Roles, weights: Array) -> WeightType:
    # R writes its row numbers as a first column, which would hide a cross-tabulation.
    first = frame.iloc[:, 0]
    is_numbered = first.dtype.kind in "iu" and first.is_unique and first.is_monotonic_increasing
    inputs = frame.iloc[:, int(is_numbered) :].drop(columns=roles.target, errors="ignore")
    if guess := guess_weight_type(inputs, pd.factorize(frame[roles.target])[0], weights):
        return guess
    raise OptionError(
        f"the weights in {roles.weight!r} could be of two kinds: pass "
        f"{option('weight_type', 'frequency')} if each counts identical cases, or "
        f"{option('weight_type', 'sampling')} if each row is one case, as in a survey"
    )
