"""Reading a data file as the library's user would: with pandas, and none of treec's rules."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from treec.data import TableOptions
from treec.data.missing import missing_texts_by_column
from treec.data.names import find_columns
from treec.importers.common import one_line
from treec.inputs import RowEncoder
from treec.inputs.tables import Table
from treec.ir import Input, Model
from treec.verification.libraries import LibraryAdapter
from treec.verification.result import NotComparedError

# Before 3.1, which deprecates this option, pandas' default parser can be off in the last bit.
_PANDAS_RELEASE = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS = {"float_precision": "round_trip"} if _PANDAS_RELEASE < (3, 1) else {}


def read_for_library(
    path: Path, options: TableOptions, model: Model, cells: Table, library: LibraryAdapter
) -> Any:
    """A frame of the columns that the library was fitted on. `cells` is treec's own reading."""
    if str(path) == "-" or not path.is_file():
        raise NotComparedError("a pipe cannot be read a second time, for the library")
    names = list(library.fitted_names) or [column.name for column in model.inputs]
    try:
        with warnings.catch_warnings(action="ignore"):
            frame = _inputs(_read(path, options), model, names, options)
    except Exception as error:  # pandas and its engines have many
        raise NotComparedError(
            f"pandas cannot read it with these table options ({one_line(error)})"
        ) from error
    if len(frame) != cells.shape[0]:
        raise NotComparedError(f"pandas finds {len(frame):,} rows in it, not {cells.shape[0]:,}")
    types = RowEncoder(model).row_types(cells)
    for position, column in enumerate(model.inputs):
        name = frame.columns[names.index(column.name) if model.named_inputs else position]
        frame[name] = _typed(frame[name], column)
        if position in types.rounded or frame[name].dtype == "float32":  # in the type of the fit
            frame[name] = frame[name].astype("float32").astype(types.input_types[position])
    return frame


def _read(path: Path, options: TableOptions) -> Any:
    suffixes = {suffix.lower() for suffix in path.suffixes}
    if suffixes & {".parquet", ".pq", ".sav", ".zsav"}:
        if options.missing_texts:
            raise ValueError("it takes missing texts only for text files and workbooks")
        return pd.read_parquet(path) if suffixes & {".parquet", ".pq"} else pd.read_spss(path)
    settings: dict[str, Any] = {
        "header": None if options.header is False else 0,
        "skiprows": options.skip_rows,
        "decimal": options.decimal or ".",
    }
    if suffixes & {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}:
        read = partial(pd.read_excel, path, options.sheet or 0, engine="calamine", **settings)
    else:
        separator = options.separator or ("\t" if ".tsv" in suffixes else ",")
        settings |= {"sep": separator, "encoding": options.encoding, **_EXACT_FLOATS}
        read = partial(pd.read_csv, path, low_memory=False, **settings)
    header = read(nrows=1).columns
    names = [str(name + 1 if options.header is False else name) for name in header]
    missing_texts = missing_texts_by_column(options.missing_texts, names)
    return read(na_values=dict(zip(header, map(list, missing_texts), strict=True)))


def _inputs(frame: Any, model: Model, names: list[str], options: TableOptions) -> Any:
    wanted, present = [column.name for column in model.inputs], list(map(str, frame.columns))
    by_position = options.header is False or not model.named_inputs
    if by_position and len(present) == len(wanted):
        positions = list(range(len(wanted)))
    else:
        positions = find_columns(wanted, present)
    if not model.named_inputs:
        return frame.iloc[:, positions].set_axis(range(len(positions)), axis=1)
    renamed = dict(enumerate(present)) | dict(zip(positions, wanted, strict=True))
    return frame.set_axis(list(renamed.values()), axis=1).reindex(columns=names, fill_value=0.0)


def _typed(cells: Any, column: Input) -> Any:
    """XGBoost and LightGBM take labels only in a `category` column."""
    labels = cells.cat.categories if cells.dtype == "category" else cells.dropna()
    holds_numbers = pd.api.types.is_numeric_dtype(labels.infer_objects())
    if column.encoder or (column.kind != "number" and not column.categories):
        return cells
    wants_text = any(isinstance(label, str) for label in column.categories)
    if len(labels) and holds_numbers == wants_text:
        found, wanted = ("numbers", "text") if holds_numbers else ("text", "numbers")
        raise NotComparedError(
            f"pandas reads {column.name!r} as {found}, where the model was fitted on {wanted}"
        )
    if column.labelled_gap == "NaN":  # a file's gap stands for the None that training had
        return cells.astype(object).where(cells.notna(), None)
    return cells.astype("category") if column.categories else cells
