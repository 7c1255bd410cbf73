"""Reading the user's table, from a file or a frame, into a frame of plain columns.

A frame goes through the reader of files, so both give the same fit. Its columns come out as numpy
numbers, truth values, text or Categoricals, and its dates as text.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
from msgspec.structs import replace

from treec.data import TableOptions
from treec.data.binary_formats import plain_cells
from treec.data.infer import infer_frame
from treec.data.names import find_columns, match_columns
from treec.data.opening import open_table
from treec.data.reading import keep_readings, readings_of
from treec.data.table import Batch, OpenTable
from treec.data.text import stored_text
from treec.errors import DataError, OptionError
from treec.fit.training.config import Roles
from treec.fit.training.options import FrameOrPath


def is_path(table: FrameOrPath) -> bool:
    return isinstance(table, str | os.PathLike)


def table_name(table: FrameOrPath) -> str:
    if not is_path(table):
        return "a data frame"
    return "standard input" if table == "-" else Path(table).name


def pandas_or_path(table: FrameOrPath) -> FrameOrPath:
    frame = table.to_pandas() if hasattr(table, "to_pandas") else table
    if not (is_path(frame) or isinstance(frame, pd.DataFrame)):
        raise DataError(
            f"{type(table).__name__} is no table; give a pandas, Polars or Arrow frame, or a path"
        )
    return frame


def read_training(table: FrameOrPath, options: TableOptions, roles: Roles) -> pd.DataFrame:
    """Dropped columns are read too, since one of them may say whose each row is."""
    labelled = [*roles.nominal, *roles.ordinal, *filter(None, [roles.group_by, roles.order_by])]
    needed = [*roles.use, *labelled, *roles.text, *filter(None, [roles.target, roles.weight])]
    needed = needed if roles.use else []
    frame = read_frame(table, options, labelled, roles.text, roles.drop, needed)
    for name in [*roles.drop, *_other_columns(needed, list(frame))]:
        [index] = find_columns([name], list(frame))
        with suppress(TypeError, ValueError):
            frame.isetitem(index, pd.to_numeric(frame.iloc[:, index]))
    return frame


def _other_columns(needed: Sequence[str], present: Sequence[str]) -> list[str]:
    """With no list of those needed, there are no others."""
    positions = {match_columns([name], present)[0] for name in needed}
    return [name for at, name in enumerate(present) if needed and name and at not in positions]


def read_frame(
    table: FrameOrPath,
    options: TableOptions,
    nominal: Sequence[str],
    text: Sequence[str],
    dropped: Sequence[str],
    needed: Sequence[str] = (),
) -> pd.DataFrame:
    """A dropped column is read as text, or as an empty column if it holds lists or durations.

    If some columns are `needed`, all others count as dropped.
    """
    table, unused = pandas_or_path(table), set(dropped)

    def read(unread: Sequence[str]) -> pd.DataFrame:
        with _opened(table, options) as source:
            unused.update(_other_columns(needed, source.names))
            return infer_frame(source, options, nominal, [*text, *unused], unread)

    try:
        frame = read([])
    except DataError:
        if not (unreadable := [x for x in sorted(unused) if _is_unreadable(table, options, x)]):
            raise
        frame = read(unreadable)
        frame = frame.reindex(columns=[*frame, *unreadable])
    if not is_path(table):  # it may come from `read_table`, and remember how its file was read
        readings = readings_of(frame)
        for name, earlier in readings_of(table).items():
            added = readings[name].missing_texts if name in readings else ()
            readings[name] = replace(earlier, missing_texts=earlier.missing_texts + added)
        keep_readings(frame, readings)
    return frame


def has_column(table: FrameOrPath, options: TableOptions, name: str) -> bool:
    """False for a pipe, which can be read only once."""
    if is_path(table) and not Path(table).is_file():
        return False
    with _opened(table, options) as source:
        return match_columns([name], source.names)[0] is not None


def _is_unreadable(table: FrameOrPath, options: TableOptions, name: str) -> bool:
    if not has_column(table, options, name):
        return False
    with _opened(table, options) as source:
        try:
            next(source.read(find_columns([name], source.names)), None)
        except DataError:
            return True
    return False


def _opened(table: FrameOrPath, options: TableOptions) -> AbstractContextManager[OpenTable]:
    if is_path(table):
        return open_table(table, options)
    if options != TableOptions(missing_texts=options.missing_texts):
        raise OptionError("a frame is read already; leave out the options for reading a file")
    names = [str(name) for name in table.columns]

    def read(indices: Sequence[int]) -> Iterator[Batch]:
        yield Batch([_cells(names[i], table.iloc[:, i]) for i in indices], 1.0)

    return nullcontext(OpenTable(names, read))


def _cells(name: str, column: pd.Series) -> pa.Array:
    if column.dtype.kind == "m":  # a model would refuse it too
        raise DataError(f"column {name!r} holds durations; convert it to numbers")
    try:
        return plain_cells(name, _as_arrow(column))
    except DataError:
        raise
    except ValueError as error:
        raise DataError(f"column {name!r} cannot be read ({error}); convert it to text") from error


def _as_arrow(column: pd.Series) -> pa.Array:
    """Cells that Arrow has no plain type for, such as mixed objects, become text."""
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    with suppress(pa.ArrowException, OverflowError, TypeError):
        cells = pa.array(column, from_pandas=True)
        cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
        kind = cells.type.value_type if is_categorical else cells.type
        if not (
            isinstance(kind, pa.ExtensionType) or (is_categorical and pa.types.is_temporal(kind))
        ):
            return cells
    if is_categorical:
        return pa.array(column.cat.rename_categories(stored_text))
    return pa.array(column.astype(object).map(stored_text, na_action="ignore"), from_pandas=True)
