"""A training table, in the form that the learners read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from treec.errors import DataError
from treec.ir import Array, Input, Label
from treec.ir.arrays import offsets
from treec.learn.columns import (
    Columns,
    Ordinals,
    as_label,
    column_kinds,
    declared_orders,
    rank_column,
)
from treec.learn.kernels.routing import Cells

MAX_CLASSES = 1_000
MAX_ROWS_BY_CLASSES = 200_000_000  # one column's tables can take a float for each
_LARGEST_NUMBER = 1e50  # products of squares of sums must stay finite


@dataclass(frozen=True)
class Target:
    name: str
    values: Array  # per row: a number, or its class's place in `classes`
    classes: Array | None = None  # sorted, as scikit-learn's metrics expect
    order: Array | None = None  # of an ordinal target: the classes' places, lowest first

    @property
    def labels(self) -> tuple[Label, ...]:
        return () if self.classes is None else tuple(map(as_label, self.classes))

    @property
    def class_count(self) -> int:
        return 0 if self.classes is None else len(self.classes)


@dataclass(frozen=True)
class Sample:
    inputs: tuple[Input, ...]
    cells: Cells
    target: Target
    weight: Array
    places: Array  # per row: where it was in the user's table
    notes: tuple[str, ...]

    @cached_property
    def nominal(self) -> Array:
        return np.array([column.kind == "nominal" for column in self.inputs])

    @cached_property
    def missing_code(self) -> list[int]:
        """Per column; it is also how many distinct values the column has."""
        return (np.diff(self.cells.first_level) - 1).tolist()

    @cached_property
    def has_missing(self) -> Array:
        return self.cells.codes.max(1) == self.missing_code

    def levels(self, column: int) -> Array:
        """A column's distinct values in order, then NaN."""
        return self.cells.levels[slice(*self.cells.first_level[column : column + 2])]


def make_sample(
    frame: pd.DataFrame,
    target: pd.Series,
    weights: Array | None,
    *,
    classify: bool,
    nominal: Columns = None,
    ordinal: Ordinals = None,
) -> Sample:
    """Rank each column, leaving out the rows that have no target or no weight."""
    kinds, orders = column_kinds(frame, nominal, ordinal), declared_orders(frame, ordinal)
    weights = np.ones(len(frame)) if weights is None else weights
    kept, notes = _usable_rows(target, weights)
    weight, weight_notes = _as_row_counts(weights[kept])
    places, codes = np.arange(len(frame))[kept], np.empty((len(kinds), len(weight)), np.uint32)
    inputs, levels = [], []
    for place, ((_, series), kind) in enumerate(zip(frame.items(), kinds.values(), strict=True)):
        column, values, ranks = rank_column(series.iloc[kept], kind, orders.get(place))
        codes[place] = ranks
        np.minimum(codes[place], len(values), out=codes[place])  # -1 wrapped round to the top
        if codes[place].min() == len(values):
            notes.append(f"column {column.name!r} has no values, so the tree cannot use it")
        inputs.append(column)
        levels.append(np.append(values, np.nan))
    cells = Cells(codes, offsets([len(values) for values in levels]), np.concatenate(levels))
    answers = _classes(target.iloc[kept]) if classify else _numbers(target.iloc[kept])
    if answers.class_count == 1:
        notes.append(f"the target has one class, so the tree always says {answers.labels[0]!r}")
    return Sample(tuple(inputs), cells, answers, weight, places, (*notes, *weight_notes))


def _usable_rows(target: pd.Series, weights: Array) -> tuple[Array | slice, list[str]]:
    if (weights < 0).any() or (weights > _LARGEST_NUMBER).any():
        raise DataError("a weight is negative, infinite or huge; mend it, or make it zero")
    known, weighed = target.notna().to_numpy(), weights > 0
    if not known.any():
        raise DataError("the target is missing (NaN) in every row; choose another column")
    if not (known & weighed).any():
        raise DataError("every weight is zero or missing; give some rows a positive weight")
    lacking = {"no target": (~known).sum(), "no weight": (known & ~weighed).sum()}
    notes = [f"left out {n:,} of the rows for having {what}" for what, n in lacking.items() if n]
    return np.flatnonzero(known & weighed) if notes else slice(None), notes


def _as_row_counts(weights: Array) -> tuple[Array, list[str]]:
    """Whole weights are frequencies. Others only say how rows compare, whatever their scale."""
    if (weights == np.floor(weights)).all():
        return np.array(weights), []
    return weights / weights.mean(), ["the weights are not whole, so they were scaled to average 1"]


def _name(target: pd.Series) -> str:
    return target.name if isinstance(target.name, str) else ""


def _numbers(target: pd.Series) -> Target:
    try:
        values = target.to_numpy(np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"the target is not numeric ({error}); fit a classifier") from error
    if not (np.abs(values) <= _LARGEST_NUMBER).all():
        raise DataError("the target contains infinity or a value too large; mend those rows")
    return Target(_name(target), values)


def _classes(target: pd.Series) -> Target:
    codes, found = pd.factorize(target, sort=True)
    labels = np.asarray(found.infer_objects())
    if labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == np.floor(labels))).all():
        raise DataError(
            "Unknown label type: the target is continuous or contains infinity; "
            "fit a regressor, or give the classes as text"
        )
    most = min(MAX_CLASSES, MAX_ROWS_BY_CLASSES // len(target))
    if len(labels) > most:
        raise DataError(
            f"the target has {len(labels):,} classes, and the limit for this many rows is "
            f"{most:,}; group them, or fit a regressor"
        )
    try:
        classes, places = np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise DataError("the target mixes text with other values; make it all text") from error
    ordered = isinstance(target.dtype, pd.CategoricalDtype) and target.dtype.ordered
    return Target(
        _name(target), places.astype(np.uint32)[codes], classes, places if ordered else None
    )
