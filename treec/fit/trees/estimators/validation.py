"""The arguments of `fit` and `predict`, checked in the words that scikit-learn's tools look for."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from treec.errors import DataError
from treec.ir import Array


def is_named_table(X: Any) -> bool:
    """Whether X is a frame of any library, or a list of records."""
    return hasattr(X, "columns") or (isinstance(X, list) and bool(X) and isinstance(X[0], Mapping))


def as_table(X: Any) -> Any:
    """A frame, or a two-dimensional array in which numbers are still numbers."""
    if hasattr(X, "to_pandas") and hasattr(X, "columns"):  # Arrow and Polars
        X = X.to_pandas()
    if is_named_table(X):
        return X if isinstance(X, pd.DataFrame) else pd.DataFrame(X)
    if hasattr(X, "tocsr"):
        raise DataError("sparse matrices are not supported; pass X.toarray()")
    array = np.asarray(X, object if isinstance(X, list | tuple) else None)
    if array.ndim != 2:
        raise DataError(
            f"X has the shape {array.shape}. Reshape your data to a table of equally long rows"
        )
    if array.dtype.kind == "c":
        raise DataError("Complex data not supported; pass real numbers")
    return array.astype(np.uint8) if array.dtype == bool else array


def as_frame(table: Any) -> pd.DataFrame:
    rows, columns = table.shape
    if not rows or not columns:
        raise DataError(
            f"the table has 0 {'feature' if rows else 'sample'}(s) (shape={table.shape}) "
            "while a minimum of 1 is required; give it rows, and a column besides the target"
        )
    if isinstance(table, pd.DataFrame):
        return table
    return pd.DataFrame(table, columns=[f"x{place}" for place in range(columns)], copy=False)


def as_target(y: Any, rows: int) -> pd.Series:
    if y is None:
        raise DataError("fit requires y to be passed, but the target y is None")
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if not isinstance(y, pd.Series | pd.Categorical):
        array = np.asarray(y, object if isinstance(y, list | tuple) else None)
        if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
            raise DataError(
                f"y should be a 1d array, but has the shape {array.shape}; pass one column"
            )
        y = column_or_1d(array, warn=True) if array.ndim == 2 else array
    target = pd.Series(y).infer_objects()
    if len(target) != rows:
        raise DataError(f"X has {rows:,} rows and y has {len(target):,}; give each row a target")
    return target


def as_weights(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight, np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"the weights are not numbers ({error}); mend them") from error
    if weights.shape != (rows,):
        raise DataError(
            f"sample_weight has the shape {weights.shape}; give one for each of {rows:,} rows"
        )
    return weights
