"""Reading a table file for a model: the model's inputs decide which columns hold numbers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from treec.data.cells import (
    booleans,
    decoded,
    describe_cells,
    is_text,
    trimmed,
    without_missing_texts,
)
from treec.data.missing import missing_texts_by_column
from treec.data.names import find_columns
from treec.data.numbers import NumberReader, Parsed, to_mask
from treec.data.opening import open_table
from treec.data.options import TableOptions
from treec.data.table import OpenTable
from treec.errors import DataError, option
from treec.files import PathLike
from treec.inputs.cells import indicated_only
from treec.inputs.columns import Column, Dictionary, dictionary, from_arrow
from treec.inputs.kept import Keeping, Kept, kept_column, with_numbers
from treec.inputs.positions import find_inputs
from treec.inputs.tables import FileTable, Table
from treec.ir import Array, Input, Model


class Chunk(NamedTuple):
    table: Table  # the model's inputs, in its order
    kept: list[pa.Array]  # further columns, as the file has them
    done: float  # the fraction of the file read so far
    empty_rows: int  # how many have no value for any input


def read_inputs(
    model: Model, path: PathLike, options: TableOptions, also: Sequence[Input] = ()
) -> Table:
    """A whole file's columns for a model, in its order, and then the columns `also`."""
    with open_inputs(model, path, options, Keeping(), also) as (_, chunks):
        tables = [chunk.table for chunk in chunks if chunk.table.shape[0]]
        if not tables:
            raise DataError("the table is empty; it needs rows below its header")
    parts = zip(*(table.columns(range(table.shape[1])) for table in tables), strict=True)
    return FileTable(list(map(_joined, parts)), tables[0].names, tables[0].is_typed)


@contextmanager
def open_inputs(
    model: Model,
    path: PathLike,
    options: TableOptions,
    keeping: Keeping,
    also: Sequence[Input] = (),
) -> Iterator[tuple[list[Kept], Iterator[Chunk]]]:
    """The columns that are kept, and the file's rows a chunk at a time.

    For a model of window features, the file or folder holds recordings, and each window is a row.
    """
    if model.window:
        from treec.inputs.recording_files import read_features  # it needs pandas

        table, described, cells = read_features(model.window, path, options, keeping)
        yield described, iter([Chunk(table, cells, 1.0, 0)])
        return
    with open_table(path, options) as source:
        kept = [find_columns([name], source.names)[0] for name in keeping.names]
        others = [find_columns([column.name], source.names)[0] for column in also]
        positions = _positions(model, source, options, kept + others) + others
        wanted = list(zip([*model.inputs, *also], positions, strict=True))
        if keeping.everything:
            kept = list(range(len(source.names)))
        if keeping.typed:
            source = source.in_one_batch()
        chunks = _chunks(source, options, wanted, indicated_only(model), kept, keeping.typed)
        yield [kept_column(source, position) for position in kept], chunks


def _positions(
    model: Model, source: OpenTable, options: TableOptions, kept: list[int]
) -> list[int]:
    """Where each input is. Nameless and kept columns do not count towards a position."""
    names = {column.name for column in model.inputs}
    if not names <= set(source.names):
        source.require_header()
    positions = [position for position, name in enumerate(source.names) if name or "" in names]
    by_position = options.header is False or not model.named_inputs
    if by_position and len(positions) > len(model.inputs):
        positions = [p for p in positions if p not in kept or source.names[p] in names]
    present = (
        range(len(positions)) if options.header is False else (source.names[p] for p in positions)
    )
    return [positions[index] for index in find_inputs(model, list(present))]


def _chunks(
    source: OpenTable,
    options: TableOptions,
    wanted: list[tuple[Input, int]],
    may_be_text: set[str],
    keep: Sequence[int],
    typed: bool,
) -> Iterator[Chunk]:
    """Every row, even one of empty cells, so that output lines up with input."""
    positions = sorted({*keep, *(position for _, position in wanted)})
    given = missing_texts_by_column(options.missing_texts, source.names)
    numbers, first_row = NumberReader(options, source), 1
    for batch in source.read(positions):
        raw = dict(zip(positions, batch.columns, strict=True))
        cells = [without_missing_texts(raw[p], given[p] + c.missing_texts) for c, p in wanted]
        pairs = list(zip(wanted, cells, strict=True))
        texts = {c.name: x for (c, _), x in pairs if is_text(x) and _takes_numbers(c)}
        parsed = numbers.read(texts)
        worded = {name for name in may_be_text & set(texts) if parsed[name].invalid is not None}
        columns: list[Column] = []
        for (column, position), x in pairs:
            if column.name in texts and column.name not in worded:
                columns.append(_numbers(column.name, x, parsed[column.name], first_row))
            elif column.categories and position in source.variables:
                labels = source.variables[position].labels
                columns.append(dictionary(from_arrow(x))._replace(value_labels=labels))
            else:
                columns.append(from_arrow(x))
        table = FileTable(columns, [column.name for column, _ in wanted], is_typed=not texts)
        first_row += table.shape[0]
        kept = [source.stored(p) if source.stored else decoded(raw[p]) for p in keep]
        if typed and source.is_all_text:
            named = zip(keep, kept, strict=True)
            kept = [with_numbers(source.names[p], x, numbers) for p, x in named]
        yield Chunk(table, kept, batch.done, _count_empty_rows(cells, columns))


def _count_empty_rows(cells: Sequence[pa.Array], columns: Sequence[Column]) -> int:
    empty = np.ones(len(cells[0]) if cells else 0, bool)
    for given, column in zip(cells, columns, strict=True):
        if isinstance(column, np.ndarray) and column.dtype.kind == "f":
            empty &= np.isnan(column)
        else:
            plain = decoded(given)
            empty &= to_mask(
                (trimmed(plain) if is_text(plain) else plain).is_null(nan_is_null=True)
            )
        if not empty.any():
            break
    return int(empty.sum())


def _takes_numbers(column: Input) -> bool:
    return not (column.categories or column.encoder or column.garbled_names)


def _numbers(name: str, cells: pa.Array, parsed: Parsed, first_row: int) -> Array:
    if parsed.invalid is None:
        return parsed.values
    values = np.where(parsed.invalid, booleans(cells), parsed.values)
    if (invalid := parsed.invalid & np.isnan(values)).any():
        found = describe_cells(cells, invalid, np.arange(len(cells)) + first_row)
        raise DataError(
            f"the model takes numbers in column {name!r}, but it has {found}; "
            f"mend those cells, or name them with {option('missing_texts', flag='missing-text')}"
        )
    return values


def _joined(parts: Sequence[Column]) -> Column:
    """One column from its chunks."""
    arrays = [part for part in parts if isinstance(part, np.ndarray)]
    if len(arrays) == len(parts):
        return np.concatenate(arrays)
    chunks = [dictionary(part) for part in parts]
    starts = np.cumsum([0, *(len(chunk.values) for chunk in chunks)])
    indices = [
        start + chunk.indices % np.intp(len(chunk.values))
        for start, chunk in zip(starts, chunks, strict=False)
    ]
    values = [value for chunk in chunks for value in chunk.values]
    return Dictionary(values, np.concatenate(indices), *chunks[0][2:])
