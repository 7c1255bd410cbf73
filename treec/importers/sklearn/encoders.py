"""Steps that look values up: scikit-learn's imputers and encoders."""

import copy
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from treec.errors import UnsupportedError
from treec.importers.sklearn.builder import StepBuilder, Table, imputing
from treec.importers.sklearn.columns import (
    Columns,
    Gap,
    Key,
    TracedColumn,
    are_numbers,
    as_key,
    precision_of,
)
from treec.ir import Array, Label
from treec.ir.steps import OneHot

UNSEEN_LABEL = "\0unseen"  # no real category starts with NUL


def impute(builder: StepBuilder, imputer: Any, columns: Columns, sparse: bool) -> Columns:
    if any(column.sparse_feature is not None for column in columns):
        raise UnsupportedError(
            "a SimpleImputer on a sparse matrix for XGBoost is not supported; impute earlier"
        )
    missing, holds_objects = _missing_key(imputer), imputer._fit_dtype.kind == "O"
    has_fill = [as_key(fill) is not Gap.NAN for fill in imputer.statistics_]
    kept = np.flatnonzero(np.array(has_fill) | imputer.keep_empty_features).tolist()
    fills = imputer.statistics_[kept].astype(getattr(imputer, "_fill_dtype", imputer._fit_dtype))
    if holds_objects:
        filled = [
            replace(column, precision="float64", swaps=(*column.swaps, (missing, as_key(fill))))
            for column, fill in zip([columns[index] for index in kept], fills, strict=True)
        ]
    else:
        columns = builder.operands(columns, imputer.strategy in ("most_frequent", "constant"))
        filled = builder.apply([columns[i] for i in kept], imputing(missing, fills.astype(float)))
    if imputer.add_indicator:
        flags = indicate(builder, imputer.indicator_, columns, sparse)
        filled += [replace(f, precision=filled[0].precision, like=filled[0].like) for f in flags]
    return filled


def indicate(builder: StepBuilder, indicator: Any, columns: Columns, sparse: bool) -> Columns:
    missing, flagged = _missing_key(indicator), indicator.features_.tolist()
    if missing is Gap.NAN and indicator.features == "missing-only" and indicator.error_on_new:
        for index in set(range(len(columns))) - set(flagged):
            builder.refuse_missing(columns[index])
    return [builder.lookup(columns[index], {missing: 1.0}, 0.0, "small") for index in flagged]


def one_hot(builder: StepBuilder, encoder: Any, columns: Columns, sparse: bool) -> Columns:
    _note_labels(builder, encoder, columns)
    flags, precision = _probe(encoder).tocsc(), precision_of(encoder.dtype)
    made, first = [], 0
    for column, categories, count in zip(
        columns, encoder.categories_, encoder._n_features_outs, strict=True
    ):
        indices = flags[:, first : first + count] @ np.arange(1.0, count + 1) - 1
        first += count
        if count:
            codes = builder.lookup(column, *_as_table(categories, indices), precision)
            made += _spread(builder, codes, count)
    return made


def numbered(builder: StepBuilder, encoder: Any, columns: Columns, sparse: bool) -> Columns:
    """An encoder that gives each category a number, or several."""
    _note_labels(builder, encoder, columns)
    numbers = _probe(encoder)
    each, precision = numbers.shape[1] // len(columns), precision_of(numbers.dtype)
    made = []
    for index, values in enumerate(numbers.T.astype(np.float64)):
        table, unseen = _as_table(encoder.categories_[index // each], values)
        made.append(builder.lookup(columns[index // each], table, unseen, precision))
    return made


def tolerate_unseen(encoder: Any) -> None:
    """Make an encoder that would raise on an unseen category answer as the C does, which cannot."""
    if getattr(encoder, "handle_unknown", None) != "error":
        return
    if hasattr(encoder, "unknown_value"):
        encoder.handle_unknown, encoder.unknown_value = "use_encoded_value", -1
        if np.dtype(encoder.dtype).kind == "u":
            encoder.unknown_value = np.iinfo(encoder.dtype).max
    else:
        encoder.handle_unknown = "ignore"


def known_labels(categories: Array) -> tuple[Label, ...]:
    """An encoder's categories for one column, less the missing one."""
    return tuple(key for key in _keys(categories) if not isinstance(key, Gap))


def holds_none(categories: Array) -> bool:
    return Gap.NONE in _keys(categories)


def _keys(categories: Array) -> list[Key]:
    if categories.dtype.kind in "mM":  # NaT comes last, and an encoder never finds it again
        categories = categories[~np.isnat(categories)]
    keys = list(map(as_key, categories))
    if Gap.NONE in keys and Gap.NAN in keys and are_numbers(keys):
        raise UnsupportedError(
            "an encoder tells None from NaN in a column of numbers, and treec has one missing "
            "number; use only one of them in training"
        )
    return keys


def _note_labels(builder: StepBuilder, encoder: Any, columns: Columns) -> None:
    for column, categories in zip(columns, encoder.categories_, strict=True):
        builder.note_numbers(column, known_labels(categories))
        if getattr(encoder, "handle_unknown", None) == "error":
            builder.refuse_others(column, _keys(categories))


def _probe(fitted: Any) -> Any:
    """What the real encoder makes of an unseen label, and of each category, in each column.

    Asking it carries over its rules for infrequent, dropped and unknown categories.
    """
    encoder = copy.deepcopy(fitted).set_output(transform="default")
    tolerate_unseen(encoder)
    encoder.sparse_output = True
    longest = max(map(len, encoder.categories_))
    cells = np.full((longest + 1, len(encoder.categories_)), UNSEEN_LABEL, object)
    for index, categories in enumerate(encoder.categories_):
        for row, category in enumerate(categories.astype(object), start=1):
            cells[row, index] = category
        encoder.categories_[index] = categories.astype(object)
    with warnings.catch_warnings(action="ignore"):
        return encoder.transform(cells)


def _as_table(categories: Array, probed: Array) -> tuple[Table, float]:
    """From one column of `_probe`: the value of each category, and of an unseen label."""
    unseen, *values = probed.tolist()
    return dict(zip(_keys(categories), values, strict=False)), unseen


def _spread(builder: StepBuilder, column: TracedColumn, count: int) -> list[TracedColumn]:
    flags = builder.steps.add(OneHot(np.array([column.feature]), count))
    return [replace(column, feature=feature) for feature in flags.tolist()]


def _missing_key(step: Any) -> Key:
    code = as_key(step.missing_values)
    if not isinstance(code, str | Gap) and float(np.float32(code)) != code:
        raise UnsupportedError(
            f"{type(step).__name__}(missing_values={code}) is not supported, as that number "
            "differs between float32 and float64; use NaN or a small whole number"
        )
    return code
