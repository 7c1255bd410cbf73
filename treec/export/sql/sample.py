"""What some rows of the user's table show: the names and types of its columns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from treec.data import read_table
from treec.errors import DataError
from treec.importers import is_path
from treec.inputs import RowEncoder
from treec.inputs.columns import Column, Dictionary
from treec.inputs.tables import Table
from treec.ir import Model


class TableSample(NamedTuple):
    """The table's columns, and the model as its source library computes it for their types."""

    names: list[str]
    booleans: set[str]  # the names of the boolean columns
    model: Model
    dtype: np.dtype  # of the model's encoded rows


def read_sample(model: Model, X: Any, columns: Mapping[str, str]) -> TableSample:
    """X is any table, or a file's path. `columns` has X's name for each input that it renames."""
    if is_path(X):
        X = read_table(X)
    inputs = tuple(replace(x, name=columns.get(x.name, x.name)) for x in model.inputs)
    encoder = RowEncoder(
        replace(model, inputs=inputs, named_inputs=model.named_inputs or bool(columns))
    )
    table = encoder.table(X)
    names = [x.name for x in inputs] if table.names is None else list(map(str, table.names))
    if absent := [column for column in columns.values() if column not in names]:
        raise DataError(f"the data has no column {absent[0]!r}; check its spelling")
    typed = replace(encoder.model_for(table), inputs=model.inputs, named_inputs=model.named_inputs)
    booleans = {name for name, flag in zip(names, _are_booleans(X, table), strict=False) if flag}
    return TableSample(names, booleans, typed, encoder.rows(table).dtype)


def _are_booleans(X: Any, table: Table) -> list[bool]:
    """Booleans with gaps are read as floats, so the types that X declares count too."""
    types = X.schema.types if hasattr(X, "num_rows") else getattr(X, "dtypes", ())
    declared = {index for index, kind in enumerate(types) if str(kind).lower().startswith("bool")}
    columns = table.columns(range(table.shape[1]))
    return [index in declared or _holds_booleans(cells) for index, cells in enumerate(columns)]


def _holds_booleans(cells: Column) -> bool:
    if isinstance(cells, Dictionary):
        return any(isinstance(value, bool | np.bool_) for value in cells.values)
    return cells.dtype == bool
