"""Checks of X, y and weights. The messages hold the phrases that scikit-learn's checks look for."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import column_or_1d

from treec.errors import DataError
from treec.fit.trees.columns import TableLike
from treec.inputs.tables import ArrayTable, as_table
from treec.ir import Array


def check_table(X: TableLike) -> TableLike:
    """A table with named columns as it is, and any other as a two-dimensional array."""
    if getattr(X, "ndim", 2) != 2:
        raise DataError(f"X has the shape {X.shape}. Reshape your data to a table of rows")
    table = as_table(X, keep_objects=True)
    if not isinstance(table, ArrayTable):
        return X
    array = np.asarray(table.cells)
    if array.dtype.kind == "c":
        raise DataError("Complex data not supported; pass real numbers")
    return array.astype(np.uint8) if array.dtype == bool else array


def to_frame(table: TableLike) -> pd.DataFrame:
    """A checked table as a pandas frame. An array's columns are named x0, x1 and so on."""
    if isinstance(table, np.ndarray):
        frame = pd.DataFrame(table, columns=[f"x{i}" for i in range(table.shape[1])], copy=False)
    else:
        frame = table.to_pandas() if hasattr(table, "to_pandas") else pd.DataFrame(table)
    if frame.empty:
        raise DataError(
            f"the table has 0 {'feature' if len(frame) else 'sample'}(s) (shape={frame.shape}) "
            "while a minimum of 1 is required; give it rows, and a column besides the target"
        )
    return frame


def check_target(y: ArrayLike | None, rows: int) -> pd.Series:
    if y is None:
        raise DataError("fit requires y to be passed, but the target y is None")
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if not isinstance(y, pd.Series | pd.Categorical):
        array = np.asarray(y, object if isinstance(y, list | tuple) else None)
        if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
            raise DataError(f"y should be a 1d array, not of shape {array.shape}; pass one column")
        y = column_or_1d(array, warn=True) if array.ndim == 2 else array
    target = pd.Series(y).infer_objects()
    if len(target) != rows:
        raise DataError(f"X has {rows:,} rows and y has {len(target):,}; give each row a target")
    return target


def check_row_numbers(given: ArrayLike | None, rows: int, name: str) -> Array | None:
    """The argument `name` of `fit`, which holds a number for each row."""
    if given is None:
        return None
    try:
        numbers = np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"the values of {name} are not numbers ({error}); mend them") from error
    if numbers.shape != (rows,):
        raise DataError(f"{name} has the shape {numbers.shape}; give one for each of {rows:,} rows")
    return numbers
