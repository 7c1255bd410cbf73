"""The training table as the learners read it: ranked columns, a target and weights."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from treec.errors import DataError, OptionError
from treec.fit.trees.columns import Columns, Ordinals, column_kinds, declared_orders, rank_column
from treec.fit.trees.kernels.routing import RankedTable
from treec.fit.trees.weights import WeightType, as_row_counts, guess_weight_type
from treec.inputs.labels import as_label
from treec.ir import Array, Input, Label
from treec.ir.arrays import offsets

MAX_CLASSES = 1_000
MAX_ROWS_BY_CLASSES = 200_000_000  # one column's tables can take a float for each
_LARGEST_NUMBER = 1e50  # products of squares of sums must stay finite
_MANY_LABELS = 30  # a column with no more than this is never taken for an identifier
_ASSUMPTIONS = {
    "frequency": "the weights were taken for counts of identical cases; if each row is one case, "
    'set weight_type="sampling"',
    "sampling": "the weights were taken for sampling weights, and scaled to average 1; if they "
    'count identical cases, set weight_type="frequency"',
}


@dataclass(frozen=True)
class EncodedTarget:
    """The column to predict. Only a classifier's has `classes`."""

    name: str
    values: Array  # per row: a number, or its class's index in `classes`
    classes: Array | None = None  # sorted, as scikit-learn's metrics expect
    order: Array | None = None  # of an ordinal target: the classes' indices, lowest first

    @property
    def labels(self) -> tuple[Label, ...]:
        return () if self.classes is None else tuple(map(as_label, self.classes))

    @property
    def class_count(self) -> int:
        return 0 if self.classes is None else len(self.classes)


@dataclass(frozen=True)
class TrainingSet:
    """The rows that have a target and a weight, with each cell as its rank in its column."""

    inputs: tuple[Input, ...]
    ranked: RankedTable
    target: EncodedTarget
    weight: Array
    positions: Array  # per row: where it was in the user's table
    notes: tuple[str, ...]  # warnings for the user
    counts: Array | None  # per row: its frequency weight, if that is the kind, before any costs
    sources: Array | None = None  # per row: the row that it is a copy of; None without weights

    @cached_property
    def nominal(self) -> Array:
        return np.array([column.kind == "nominal" for column in self.inputs])

    @cached_property
    def missing_code(self) -> list[int]:
        """Each column's code for a missing value, which is also its number of distinct values."""
        return (np.diff(self.ranked.first_level) - 1).tolist()

    @cached_property
    def has_missing(self) -> Array:
        return self.ranked.codes.max(1) == self.missing_code

    @property
    def class_sizes(self) -> Array:
        return np.bincount(self.target.values, self.weight)


def make_training_set(
    frame: pd.DataFrame,
    target: pd.Series,
    weights: Array | None,
    *,
    classify: bool,
    nominal: Columns = None,
    ordinal: Ordinals = None,
    weight_type: WeightType | None = None,
    source_rows: Array | None = None,
) -> TrainingSet:
    """Rank each column, leaving out the rows that have no target or no weight."""
    kinds, orders = column_kinds(frame, nominal, ordinal), declared_orders(frame, ordinal)
    weights = np.ones(len(frame)) if weights is None else weights
    kept, notes = _usable_rows(target, weights)
    weight = weights[kept]
    positions, codes = np.arange(len(frame))[kept], np.empty((len(kinds), len(weight)), np.uint32)
    inputs, levels = [], []
    for index, kind in enumerate(kinds.values()):
        column, values, ranks = rank_column(frame.iloc[kept, index], kind, orders.get(index))
        codes[index] = ranks
        np.minimum(codes[index], len(values), out=codes[index])  # -1 has wrapped round to the top
        if codes[index].min() == len(values):
            notes.append(f"column {column.name!r} has no values, so the tree cannot use it")
        if kind == "nominal" and len(column.categories) > max(_MANY_LABELS, len(weight) / 2):
            notes.append(
                f"most rows have a label of their own in {column.name!r}, so the tree may learn "
                "them by heart; drop it if it is an identifier"
            )
        inputs.append(column)
        levels.append(np.append(values, np.nan))
    ranked = RankedTable(codes, offsets([len(values) for values in levels]), np.concatenate(levels))
    name = target.name if isinstance(target.name, str) else ""
    encoded = _classes(name, target.iloc[kept]) if classify else _numbers(name, target.iloc[kept])
    if encoded.class_count == 1:
        notes.append(f"the target has one class, so the tree always says {encoded.labels[0]!r}")
    if weight_type is None:
        weight_type = guess_weight_type(pd.DataFrame(codes.T, copy=False), encoded.values, weight)
        if weight_type is None:
            raise OptionError(
                'the weights could be of two kinds: set weight_type="frequency" if each counts '
                'identical cases, or "sampling" if each row is one case'
            )
        if (weight != 1).any():
            notes.append(_ASSUMPTIONS[weight_type])
    weight = as_row_counts(weight, weight_type)
    counts = weight if weight_type == "frequency" else None
    sources: Array | None = positions if source_rows is None else source_rows[kept]
    if (weight == 1).all() and pd.Index(sources).is_unique:
        sources = None
    return TrainingSet(
        tuple(inputs), ranked, encoded, weight, positions, tuple(notes), counts, sources
    )


def _usable_rows(target: pd.Series, weights: Array) -> tuple[Array | slice, list[str]]:
    if (weights < 0).any() or (weights > _LARGEST_NUMBER).any():
        raise DataError("a weight is negative, infinite or huge; mend it, or make it zero")
    known, weighed = target.notna().to_numpy(), weights > 0
    if not known.any():
        raise DataError("the target is missing (NaN) in every row; choose another column")
    if not (known & weighed).any():
        raise DataError("every weight is zero or missing; give some rows a positive weight")
    left_out = {"no target": (~known).sum(), "no weight": (known & ~weighed).sum()}
    notes = [f"left out {n:,} of the rows for having {what}" for what, n in left_out.items() if n]
    return np.flatnonzero(known & weighed) if notes else slice(None), notes


def _numbers(name: str, target: pd.Series) -> EncodedTarget:
    try:
        values = target.to_numpy(np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"the target is not numeric ({error}); fit a classifier") from error
    if not (np.abs(values) <= _LARGEST_NUMBER).all():
        raise DataError("the target contains infinity or a value too large; mend those rows")
    return EncodedTarget(name, values)


def _classes(name: str, target: pd.Series) -> EncodedTarget:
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
        classes, indices = np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise DataError("the target mixes text with other values; make it all text") from error
    ordered = isinstance(target.dtype, pd.CategoricalDtype) and target.dtype.ordered
    values = indices.astype(np.uint32)[codes]
    return EncodedTarget(name, values, classes, indices if ordered else None)
