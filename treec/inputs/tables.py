"""Users' tables behind one interface: pandas, Polars, Arrow, arrays, lists and records.

No library is imported unless the caller's table comes from it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import copy
from itertools import chain
from typing import Any, Self, TypeAlias

import numpy as np

from treec.errors import DataError
from treec.inputs.columns import (
    Column,
    Dictionary,
    TextEncoding,
    dictionary,
    from_array,
    from_arrow,
    from_pandas,
    from_polars,
)
from treec.ir import Array

# A pandas or Polars frame, an Arrow table, an array, or a list of rows or records. None of those
# libraries need be installed, so no union can name them.
TableLike: TypeAlias = Any


class Table(ABC):
    """A subclass for each kind of `cells` says how to get columns and runs of rows from them."""

    is_file = False  # if so, a cell is matched with a label however a file may spell it
    is_record = False  # if so, the order of the names means nothing
    is_typed = True  # whether a column of numbers has a type of its own; those of CSV have none
    is_numpy = True  # if not, scikit-learn makes float64 of its numbers wherever it needs floats

    def __init__(
        self,
        cells: TableLike,
        names: list[Any] | None = None,
        encode_texts: TextEncoding | None = None,
    ) -> None:
        self.cells, self._encode_texts = cells, encode_texts
        self.names = names  # None where columns only have positions

    @property
    def shape(self) -> tuple[int, int]:
        return tuple(self.cells.shape)

    @abstractmethod
    def columns(self, positions: Sequence[int]) -> list[Column]: ...

    def _cells_of(self, rows: slice) -> TableLike:
        return self.cells[rows]

    def slice(self, rows: slice) -> Self:
        part = copy(self)
        part.cells = self._cells_of(rows)
        return part


class ArrayTable(Table):
    def columns(self, positions: Sequence[int]) -> list[Column]:
        return [from_array(self.cells[:, position]) for position in positions]


class FileTable(Table):
    """The columns that have been read from a file."""

    is_file = True

    def __init__(self, columns: list[Column], names: list[Any] | None, is_typed: bool) -> None:
        super().__init__(columns, names)
        self.is_typed = is_typed

    @property
    def shape(self) -> tuple[int, int]:
        first = self.cells[0]
        return len(first.indices if isinstance(first, Dictionary) else first), len(self.cells)

    def columns(self, positions: Sequence[int]) -> list[Column]:
        return [self.cells[position] for position in positions]

    def _cells_of(self, rows: slice) -> list[Column]:
        return [
            c._replace(indices=c.indices[rows]) if isinstance(c, Dictionary) else c[rows]
            for c in self.cells
        ]


class RecordTable(Table):
    """Mappings from column names to cells. A name that only some have is missing in the rest."""

    names: list[Any]
    is_record = True
    is_typed = False

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.cells), len(self.names)

    def columns(self, positions: Sequence[int]) -> list[Column]:
        names = [self.names[position] for position in positions]
        return [dictionary([record.get(name) for record in self.cells]) for name in names]


class PandasTable(Table):
    def columns(self, positions: Sequence[int]) -> list[Column]:
        if 2 * len(positions) < self.cells.shape[1]:
            chosen = [self.cells.iloc[:, position] for position in positions]
        else:
            every = [series for _, series in self.cells.items()]  # several times quicker than iloc
            chosen = [every[position] for position in positions]
        return [from_pandas(series, self._encode_texts) for series in chosen]

    def _cells_of(self, rows: slice) -> TableLike:
        return self.cells.iloc[rows]


class ArrowTable(Table):
    is_numpy = False

    def columns(self, positions: Sequence[int]) -> list[Column]:
        return [from_arrow(self.cells.column(p), self._encode_texts) for p in positions]


class PolarsTable(Table):
    is_numpy = False

    def columns(self, positions: Sequence[int]) -> list[Column]:
        return [from_polars(self.cells.to_series(p), self._encode_texts) for p in positions]


def as_table(
    X: TableLike, keep_objects: bool = False, encode_texts: TextEncoding | None = None
) -> Table:
    """With `keep_objects`, the cells of a list are not converted to one type."""
    if isinstance(X, Table):
        return X
    if hasattr(X, "iloc") and X.ndim == 2:
        return PandasTable(X, X.columns.tolist(), encode_texts)
    if hasattr(X, "num_rows") and hasattr(X, "column_names"):
        return ArrowTable(X, X.column_names, encode_texts)
    if hasattr(X, "to_series") and hasattr(X, "columns"):
        return PolarsTable(X, X.columns, encode_texts)
    if isinstance(X, np.ndarray) and X.dtype.names:
        X = [dict(zip(X.dtype.names, row, strict=True)) for row in X.ravel()]
    if isinstance(X, list | tuple) and X and _as_record(X[0]) is not None:
        records = [record for row in X if (record := _as_record(row)) is not None]
        if len(records) < len(X):
            raise DataError("some rows have names and some do not; give them all in one form")
        table = RecordTable(records, list(dict.fromkeys(chain.from_iterable(records))))
        table.is_record = isinstance(X[0], Mapping)  # other rows keep the order of their frame
        return table
    return ArrayTable(_as_array(X, keep_objects))


def one_row(row: Any) -> Any:
    """A table of one row."""
    return np.asanyarray(row)[None] if isinstance(row, np.ndarray | np.void) else [row]


def _as_record(row: Any) -> Mapping[Any, Any] | None:
    """A row's cells by name, if it has names: a mapping, a pandas Series or a named tuple."""
    if isinstance(row, Mapping):
        return row
    if hasattr(row, "iloc"):
        return dict(zip(row.index, row.to_numpy(), strict=True))
    # A named tuple calls a column _1 if its name is no identifier, and then has only positions.
    if hasattr(row, "_fields") and not any(name.startswith("_") for name in row._fields):
        return dict(zip(row._fields, row, strict=True))
    return None


def _as_array(X: TableLike, keep_objects: bool) -> Array:
    if hasattr(X, "tocsr"):
        raise DataError(
            "sparse matrices are not supported; pass a dense array "
            "(for XGBoost, with NaN for each absent entry)"
        )
    if isinstance(X, np.ndarray) and hasattr(X, "mask"):  # a masked cell is a missing one
        X = np.where(np.ma.getmask(X), np.nan, X if X.dtype.kind in "fiub" else X.astype(object))
    try:
        array = np.asarray(X, object if keep_objects and isinstance(X, list | tuple) else None)
    except ValueError as error:
        raise DataError("the rows differ in length; give each a cell per column") from error
    if array.ndim != 2:
        raise DataError(
            f"X must be a data frame or equally long rows, but its shape is {array.shape}; "
            "pass one row as [row]"
        )
    return array
