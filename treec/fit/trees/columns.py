"""The kinds that the user declares for columns, and each column's cells as ranks."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from treec.data.names import find_columns
from treec.errors import DataError, OptionError
from treec.inputs.kinds import Kind, column_kind, holds_numbers
from treec.inputs.labels import as_label
from treec.ir import Array, Input, Label
from treec.wording import quoted_list

TableLike = Any  # a pandas, Polars or Arrow table, an array, or a list of rows or records
Columns = Iterable[str | int] | None
Ordinals = Columns | Mapping[str | int, Sequence[Label] | None]
_MAX_EXACT = 2**53  # a float cannot tell larger integers apart


def column_kinds(
    frame: pd.DataFrame, nominal: Columns = None, ordinal: Ordinals = None
) -> dict[str, Kind]:
    """Each column's kind: as declared, or else as its type says."""
    kinds = [column_kind(series) for _, series in frame.items()]
    nominals = _column_indices(frame, nominal, "nominal")
    ordinals = _column_indices(frame, ordinal, "ordinal")
    if both := sorted({*nominals} & {*ordinals}):
        shown = quoted_list(frame.columns[both])
        raise OptionError(f"{shown} is both nominal and ordinal; choose one")
    for index in nominals:
        kinds[index] = "nominal"
    for index in ordinals:
        kinds[index] = "ordinal"
    names = pd.Index([str(name) for name in frame.columns])
    if names.has_duplicates:
        repeated = quoted_list(names[names.duplicated()].unique())
        raise DataError(f"several columns are named {repeated}; give each a name of its own")
    return dict(zip(names, kinds, strict=True))


def declared_orders(frame: pd.DataFrame, ordinal: Ordinals) -> dict[int, Sequence[Label] | None]:
    """The levels that the user listed for ordinal columns, by each column's index."""
    if not isinstance(ordinal, Mapping):
        return {}
    return dict(zip(_column_indices(frame, ordinal, "ordinal"), ordinal.values(), strict=True))


def find_column_index(names: Sequence[object], column: str | int, option: str) -> int:
    """The index of a column that an option gives by name or by position."""
    if column in names:
        return names.index(column)
    if isinstance(column, int | np.integer) and 0 <= column < len(names):
        return int(column)
    try:
        return find_columns([str(column)], [str(name) for name in names])[0]
    except DataError as error:
        raise OptionError(f"{option}: {error}") from None


def rank_column(
    series: pd.Series, kind: Kind, order: Sequence[Label] | None = None
) -> tuple[Input, Array, Array]:
    """A column's Input, its distinct values as a row holds them, and its ranks (-1 if missing)."""
    name = str(series.name)
    if series.dtype.kind in "mMc":
        raise DataError(f"column {name!r} holds {series.dtype}; convert it to numbers, or drop it")
    ranks, labels = _factorize(series, kind, order)
    is_integer = pd.api.types.infer_dtype(labels) == "integer"
    are_long_codes = kind != "number" and is_integer and (abs(labels) > _MAX_EXACT).any()
    if holds_numbers(labels) and not are_long_codes:
        # Numbers stand for themselves, so that a program passes them as they are.
        levels = np.asarray(labels, np.float64) + 0.0  # adding zero turns -0.0 into 0.0
        if (levels[1:] > levels[:-1]).all():
            return _numeric_input(name, kind, levels), levels, ranks
        if kind != "ordinal":
            levels, indices = np.unique(levels, return_inverse=True)
            return _numeric_input(name, kind, levels), levels, np.append(indices, -1)[ranks]
    # A column with no value at all still takes labels when predicting.
    categories = tuple(map(as_label, labels.tolist())) or ("",)
    return Input(name, kind, categories), np.arange(len(categories), dtype=np.float64), ranks


def _column_indices(frame: pd.DataFrame, columns: Ordinals, option: str) -> list[int]:
    if columns is None:
        return []
    listed = [columns] if isinstance(columns, str | int) else columns
    return [find_column_index(frame.columns.tolist(), column, option) for column in listed]


def _factorize(
    series: pd.Series, kind: Kind, order: Sequence[Label] | None
) -> tuple[Array, pd.Index]:
    if order is None and isinstance(series.dtype, pd.CategoricalDtype):
        return series.cat.codes.to_numpy(), series.cat.categories
    needs_order = kind == "ordinal" and pd.api.types.infer_dtype(series) == "string"
    is_listed = pd.api.types.is_list_like(order, allow_sets=False)
    if (needs_order or order is not None) and not is_listed:
        raise OptionError(
            f"the order of column {series.name!r} is unknown; list its levels, lowest first"
        )
    try:
        ranks, labels = pd.factorize(series, sort=True)
    except TypeError as error:
        raise DataError(
            f"column {series.name!r} must hold numbers or labels ({error}); mend it, or drop it"
        ) from error
    labels = pd.Index(np.asarray(labels))
    if order is None:
        return ranks, labels
    levels = pd.Index(list(dict.fromkeys(order)))
    indices = levels.get_indexer(labels)
    if (indices < 0).any():
        unlisted = quoted_list(labels[indices < 0].tolist())
        raise OptionError(f"the levels given for {series.name!r} lack {unlisted}; list them all")
    return np.append(indices, -1)[ranks], levels


def _numeric_input(name: str, kind: Kind, levels: Array) -> Input:
    finite = levels[np.isfinite(levels)]
    if not len(finite):
        return Input(name, kind)
    whole = len(finite) == len(levels) and bool((finite == np.floor(finite)).all())
    return Input(name, kind, seen=(float(finite[0]), float(finite[-1])), whole=whole)
