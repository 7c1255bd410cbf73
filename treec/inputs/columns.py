"""One column of any library's table, as an array of numbers or as dictionary-encoded cells."""

import math
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from treec.ir import Array

_FEW_CELLS = 64  # up to here, finding the distinct ones costs more than it saves


class Dictionary(NamedTuple):
    """A dictionary-encoded column: a row's cell is `values[indices[row]]`."""

    values: list[Any]
    indices: Array
    is_categorical: bool = False  # whether the indices are the codes of the table's own categories
    value_labels: Mapping[Any, str] = {}  # what an SPSS file calls its values


# An array holds numbers, with NaN for a missing one, or dates. Any other cells are in a Dictionary.
Column = Array | Dictionary

# Dictionary-encodes an Arrow array of text faster than Arrow does, or else gives None. As in any
# Dictionary from Arrow, the last value is None, and -1 is its index.
TextEncoding = Callable[[Any], Dictionary | None]


def dictionary(cells: Column | list[Any]) -> Dictionary:
    """Any cells as a Dictionary, so that each distinct one is looked at once."""
    if isinstance(cells, Dictionary):
        return cells
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "fiubmM":
        distinct = np.unique(cells)
        values = list(distinct) if cells.dtype.kind in "mM" else distinct.tolist()
        return Dictionary(values, np.searchsorted(distinct, cells))
    listed = cells if isinstance(cells, list) else cells.tolist()
    if len(listed) <= _FEW_CELLS:
        return Dictionary(listed, np.arange(len(listed)))
    try:
        positions = {cell: position for position, cell in enumerate(dict.fromkeys(listed))}
    except TypeError:  # a cell is a collection, which the column's reader will refuse by name
        return Dictionary(listed, np.arange(len(listed)))
    return Dictionary(
        list(positions), np.fromiter(map(positions.get, listed), np.intp, len(listed))
    )


def from_array(cells: Array) -> Column:
    return cells if cells.dtype.kind in "fiubmM" else dictionary(cells)


def from_pandas(series: Any, encode_texts: TextEncoding | None = None) -> Column:
    cells = series.values
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "fiubmM":
        return cells
    if hasattr(cells, "codes"):
        return Dictionary(
            [*cells.categories.to_numpy(object).tolist(), math.nan], cells.codes, True
        )
    if cells.dtype.kind in "fiub":
        # Nullable numbers. As integers they stay exact; scikit-learn computes them in float64.
        is_whole = cells.dtype.kind in "iu" and not cells.isna().any()
        return np.asarray(
            cells.to_numpy(np.int64) if is_whole else cells.to_numpy(np.float64, na_value=np.nan)
        )
    if len(cells) <= _FEW_CELLS:
        return dictionary(cells.tolist())
    if cells.dtype.name in ("str", "string") and cells.dtype.storage == "pyarrow":
        encoded = dictionary(from_arrow(cells.__arrow_array__(), encode_texts))
        return encoded._replace(values=[*encoded.values[:-1], cells.dtype.na_value])
    import pandas as pd

    try:
        indices, values = pd.factorize(cells)
    except TypeError:
        return dictionary(cells.tolist())
    if not isinstance(cells, np.ndarray):
        return Dictionary([*values.astype(object).tolist(), cells.dtype.na_value], indices)
    gaps = np.flatnonzero(indices < 0)
    indices[gaps[[cell is None for cell in cells[gaps]]]] = -2  # pandas takes None for NaN
    return Dictionary([*values.tolist(), None, math.nan], indices)


def first_pandas_row(frame: Any) -> tuple[list[Any], list[Any]]:
    """The cells of a frame's first row, and the dtype of each column that is numpy's numbers."""
    # A Series takes longer to make than a row to score, so use the arrays behind them if we can.
    columns = getattr(frame, "_iter_column_arrays", None)
    cells, kinds = [], list[Any]()
    for array in columns() if columns else (series.values for _, series in frame.items()):
        is_numbers = type(array) is np.ndarray and array.dtype.kind in "fiub"
        cells.append(array.item(0) if is_numbers else array[0])
        kinds.append(array.dtype if is_numbers else None)
    return cells, kinds


def from_arrow(cells: Any, encode_texts: TextEncoding | None = None) -> Column:
    import pyarrow as pa

    if isinstance(cells, pa.ChunkedArray):
        cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    kind = cells.type
    if pa.types.is_boolean(kind) and cells.null_count:
        cells = cells.cast(pa.float64())
    if pa.types.is_primitive(kind) and not pa.types.is_time(kind):
        return np.asarray(cells.to_numpy(zero_copy_only=False))
    if pa.types.is_nested(kind) or pa.types.is_null(kind):
        return dictionary(cells.to_pylist())
    if encode_texts and (found := encode_texts(cells)):
        return found
    encoded = cells.dictionary_encode()
    indices = encoded.indices.cast(pa.int32()).fill_null(-1).to_numpy()
    values = [*encoded.dictionary.to_pylist(), None]
    return Dictionary(values, indices, pa.types.is_dictionary(kind))


def from_polars(series: Any, encode_texts: TextEncoding | None = None) -> Column:
    import polars as pl

    if not isinstance(dtype := series.dtype, pl.String | pl.Categorical | pl.Enum):
        return from_array(series.to_numpy())
    is_categorical = isinstance(dtype, pl.Enum)  # the codes of a Categorical differ from run to run
    if not is_categorical:
        if len(series) <= _FEW_CELLS:
            return dictionary(series.to_list())
        if encode_texts and find_spec("pyarrow"):
            cells = series.to_arrow(compat_level=pl.CompatLevel.newest())  # which copies nothing
            if found := encode_texts(cells):
                return found
        labels = series.drop_nulls().unique(maintain_order=True).cast(pl.String)
        series = series.cast(pl.Enum(labels))
    indices = series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    return Dictionary([*series.dtype.categories.to_list(), None], indices, is_categorical)
