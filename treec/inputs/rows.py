"""From users' frames, arrays and lists to rows of slots.

A numeric array holds slots as they are, so a category is its code. Everything else holds one cell
for each input, and a category is its label. pandas is imported only where the caller has used it.
"""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from treec.data.names import find_columns, listing, match_columns
from treec.errors import DataError
from treec.inputs.labels import FEW_CELLS, Codes, distinct
from treec.ir import Array, Input, Model
from treec.reference.text import encode_text, is_missing

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


def encode(model: Model, X: Any) -> Array:
    """The rows x slots array for X: float32 where the source would work in that, else float64."""
    return Encoder(model).rows(X)


def takes_codes(model: Model) -> bool:
    """Whether the source sees only a category's code, so that users keep tables of those."""
    return model.provenance.library.casefold() in ("xgboost", "lightgbm")


class Encoder:
    """Encodes rows for one model, and keeps its look-ups from call to call."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._width = model.slot_count
        self._layout: tuple[list[Any], list[int]] | None = None  # the last frame's names, places

    def rows(self, X: Any) -> Array:
        """Rows x slots, in any memory order. A float array comes back as it is."""
        if type(X) is np.ndarray and X.ndim == 2 and X.shape[1] == self._width:
            dtype = X.dtype
            if dtype is _FLOAT32 or dtype is _FLOAT64:
                return X
        table = self._table(X)
        if _is_numeric_array(table):
            return self._numeric(table)
        return np.array(self._encode_cells(table)).T

    def columns(self, X: Any) -> list[Array]:
        """One array for each slot, all of one float type; views of X wherever that is possible."""
        table = self._table(X)
        if _is_numeric_array(table):
            return list(self._numeric(table).T)
        return self._encode_cells(table)

    def row(self, row: Any) -> Array:
        """The slots of one row: a sequence, or a mapping or Series by column name."""
        if isinstance(row, Mapping) or hasattr(row, "iloc"):
            cells = [cell for _, cell in row.items()]
            row = [cells[place] for place in self.places(list(row.keys()))]
        return self.rows(row[None] if isinstance(row, np.ndarray) else [row])[0]

    def places(self, names: list[Any]) -> list[int]:
        """Where each input is among columns with these names."""
        layout = self._layout
        if layout is None or layout[0] != names:
            layout = self._layout = (names, self._find(names))
        return layout[1]

    def _find(self, names: list[Any]) -> list[int]:
        wanted, present = [c.name for c in self._model.inputs], [str(name) for name in names]
        if self._model.named_inputs:
            nameless = names == list(range(len(names))) and not set(wanted) <= set(present)
        else:
            nameless = len(names) == len(wanted) or None in match_columns(wanted, present)
        if not nameless:
            return find_columns(wanted, present)
        self._demand_width(len(names), len(wanted))
        return list(range(len(names)))

    def _table(self, X: Any) -> Any:
        """X as a pandas frame or a two-dimensional array."""
        if hasattr(X, "iloc") and X.ndim == 2:
            return X
        if hasattr(X, "tocsr"):
            raise DataError(
                "sparse matrices are not supported; pass a dense array "
                "(for XGBoost, with NaN for each absent entry)"
            )
        if hasattr(X, "to_pandas") and hasattr(X, "columns"):  # Arrow and Polars
            return X.to_pandas()
        if isinstance(X, np.ndarray) and hasattr(X, "mask"):  # a masked cell is a missing one
            X = np.where(
                np.ma.getmask(X), np.nan, X if X.dtype.kind in "fiub" else X.astype(object)
            )
        labelled = bool(self._codes) or any(c.encoder for c in self._model.inputs)
        try:
            array = np.asarray(X, object if labelled and isinstance(X, list | tuple) else None)
        except ValueError as error:
            raise DataError("the rows differ in length; give each a cell per column") from error
        if array.ndim != 2:
            raise DataError(
                f"X must be a data frame or equally long rows, but its shape is {array.shape}; "
                "pass one row as [row]"
            )
        return array

    def _numeric(self, array: Array) -> Array:
        self._demand_width(array.shape[1], self._width)
        if array.dtype.kind != "f":
            return array.astype(self._model.integers_as)
        return array.astype(_FLOAT32 if array.itemsize <= 4 else _FLOAT64, copy=False)

    def _encode_cells(self, table: Any) -> list[Array]:
        inputs = self._model.inputs
        if isinstance(table, np.ndarray):
            self._demand_width(table.shape[1], len(inputs))
            columns = list(table.T)
        else:
            columns = _frame_columns(table, self.places(table.columns.tolist()))
        pairs = list(zip(inputs, columns, strict=True))
        dtype = _float_type({c.dtype for i, c in pairs if not (i.categories or i.encoder)})
        slots: list[Array] = []
        for index, (column, cells) in enumerate(pairs):
            if column.encoder:
                slots += list(_text_slots(column, cells).T.astype(dtype))
            elif column.categories:
                slots.append(self._labels(column, self._codes[index], cells, dtype))
            else:
                slots.append(self._numbers(column, cells, dtype))
        return slots

    @cached_property
    def _codes(self) -> dict[int, Codes]:
        return {i: Codes(c.categories) for i, c in enumerate(self._model.inputs) if c.categories}

    def _labels(self, column: Input, codes: Codes, cells: Any, dtype: Any) -> Array:
        if cells.dtype.kind in "fiu" and codes.are_words:
            places = np.trunc(self._numbers(column, cells, dtype))
            if not (takes_codes(self._model) or np.isnan(places).all()):
                raise DataError(
                    f"column {column.name!r} holds numbers, but the model's categories are "
                    f"{listing(column.categories, 3)}; pass the labels"
                )
            unseen = len(column.categories)
            return np.where((places < 0) | (places > unseen), unseen, places)
        try:
            return codes.of(cells, dtype)
        except TypeError as error:
            raise DataError(f"column {column.name!r} must hold labels, not collections") from error

    def _numbers(self, column: Input, cells: Any, dtype: Any) -> Array:
        if _is_numeric_array(cells):
            return cells.astype(dtype, copy=False)
        if cells.dtype.kind in "mMc":
            raise DataError(f"column {column.name!r} holds {cells.dtype}; convert it to numbers")
        if hasattr(cells, "codes") and column.kind == "nominal" and takes_codes(self._model):
            return np.where(cells.codes < 0, np.nan, cells.codes).astype(dtype)
        if cells.dtype.kind in "fiub":
            return cells.to_numpy(dtype, na_value=np.nan)
        return np.array([_number(column, cell) for cell in cells.tolist()], dtype)

    def _demand_width(self, found: int, wanted: int) -> None:
        if found != wanted:
            order = "in the order of training" if found > wanted else "with a cell for each"
            raise DataError(
                f"the model takes {wanted:,} columns by position, but got {found:,}; "
                f"pass just its inputs, {order}"
            )


def _is_numeric_array(table: Any) -> bool:
    return isinstance(table, np.ndarray) and table.dtype.kind in "fiub"


def _frame_columns(frame: Any, places: list[int]) -> list[Any]:
    """Each column's own storage: a numpy array, or one of pandas's."""
    if 2 * len(places) < frame.shape[1]:
        return [frame.iloc[:, place].values for place in places]
    columns = [series.values for _, series in frame.items()]
    return [columns[place] for place in places]


def _float_type(dtypes: set[Any]) -> np.dtype[Any]:
    """float32 only where numpy, and so the source, promotes the number columns to that."""
    plain = [getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes]
    if plain and all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in plain):
        common = np.result_type(*plain)
        if common.kind == "f" and common.itemsize <= 4:
            return _FLOAT32
    return _FLOAT64


def _number(column: Input, cell: Any) -> float:
    try:
        return math.nan if is_missing(cell) else float(cell)
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(
            f"column {column.name!r} must hold numbers, but has {str(cell)[:60]!r}; "
            "mend that cell, or make it missing"
        ) from error


def _mixes_types(cells: Any) -> bool:
    """Among objects, 1 and True are equal but are different texts."""
    from pandas.api.types import infer_dtype

    return bool(cells.dtype == object and infer_dtype(cells) != "string")


def _text_slots(column: Input, cells: Any) -> Array:
    assert column.encoder
    if len(cells) <= FEW_CELLS or _mixes_types(cells):
        return encode_text(column.encoder, np.asarray(cells, object))
    labels, which = distinct(cells)
    return encode_text(column.encoder, labels).take(which, axis=0)
