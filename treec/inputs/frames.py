"""A file's cells as a pandas frame, for statistics on the rows that a model scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from treec.inputs.cells import LabelInput, TextInput
from treec.inputs.columns import Column, Dictionary, dictionary
from treec.inputs.tables import Table
from treec.ir import Input, Model


def as_frame(inputs: Sequence[Input], table: Table, model: Model) -> pd.DataFrame:
    """The table's columns, which are these inputs, with labels as the model spells them."""
    pairs = zip(inputs, table.columns(range(len(inputs))), strict=True)
    columns = [_cells(model, column, cells, table) for column, cells in pairs]
    frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
    return frame.set_axis([column.name for column in inputs], axis=1)


def _cells(model: Model, column: Input, cells: Column, table: Table) -> Any:
    if not (column.categories or column.encoder or isinstance(cells, Dictionary)):
        return cells
    distinct = dictionary(cells)
    values = distinct.values
    if column.encoder:
        values = TextInput(model, column).texts(distinct, table)
    elif column.categories:
        spelled = dict(enumerate(column.categories))
        codes = LabelInput(model, column).codes(distinct, table).tolist()
        pairs = zip(codes, values, strict=True)
        values = [None if np.isnan(code) else spelled.get(code, cell) for code, cell in pairs]
    series = pd.Series(values, dtype=object).take(distinct.indices).reset_index(drop=True)
    if column.encoder or column.labelled_gap == "NaN":  # where a gap must stay None
        return series
    return series.astype("category") if column.categories else pd.to_numeric(series)
