"""Writing tables: CSV that is safe to open in a spreadsheet, or Parquet."""

import gzip
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from treec.errors import FileError, OptionError
from treec.files import replacing

Write = Callable[[Sequence[pa.Array]], None]

_FORMULA = r"^(\s*(=|[+@-].)|[\t\r])"
_NUMBER = r"^\s*[+-]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?\s*$"
_NEEDS_QUOTES = r'[",;\t\r\n]'  # a spreadsheet may split at semicolons or tabs too
_UNWRITTEN = (".xlsx", ".xls", ".ods", ".sav")


@contextmanager
def table_writer(
    path: Path | None, names: Sequence[str], escape_formulas: bool = True
) -> Iterator[Write]:
    """Yield a function that appends rows, to standard output or to a file that appears whole."""
    if path is None:
        with _csv_writer(sys.stdout.buffer, names, escape_formulas) as write:
            yield partial(_write_output, write)
        return
    suffix = path.suffix.lower()
    if suffix in _UNWRITTEN:
        raise OptionError(f"treec does not write {suffix} files; name a .csv or .parquet file")
    with replacing(path) as scratch, ExitStack() as stack:
        file: IO[bytes] | BufferedIOBase = stack.enter_context(scratch.open("wb"))
        if suffix == ".gz":
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        if suffix == ".parquet":
            yield stack.enter_context(_parquet_writer(file, names))
        else:
            yield stack.enter_context(_csv_writer(file, names, escape_formulas))


def _write_output(write: Write, columns: Sequence[pa.Array]) -> None:
    try:
        write(columns)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FileError(f"cannot write the output: {error.strerror}; free some space") from error


@contextmanager
def _csv_writer(
    file: IO[bytes] | BufferedIOBase, names: Sequence[str], escape_formulas: bool
) -> Iterator[Write]:
    # The header waits for the first rows, so that a table refused at once leaves no output.
    header = [_lines([pa.array([name]) for name in names], escape_formulas)]

    def write(columns: Sequence[pa.Array]) -> None:
        if header:
            file.write(header.pop())
        file.write(_lines(columns, escape_formulas))

    yield write
    file.writelines(header)


@contextmanager
def _parquet_writer(file: IO[bytes] | BufferedIOBase, names: Sequence[str]) -> Iterator[Write]:
    import pyarrow.parquet

    with ExitStack() as stack:
        writers: list[pyarrow.parquet.ParquetWriter] = []

        def write(columns: Sequence[pa.Array]) -> None:
            table = pa.table(list(columns), names=list(names))
            if not writers:
                writer = pyarrow.parquet.ParquetWriter(file, table.schema)
                writers.append(stack.enter_context(writer))
            writers[0].write_table(table)

        yield write
        if not writers:
            write([pa.nulls(0)] * len(names))


def _lines(columns: Sequence[pa.Array], escape_formulas: bool) -> pa.Buffer:
    empty = '""' if len(columns) == 1 else ""  # a blank line would be no row at all
    cells = [_texts(column, escape_formulas).fill_null(empty) for column in columns]
    rows = pc.binary_join_element_wise(*cells, ",")
    lines = pc.binary_join_element_wise(rows, "", "\n")
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines), min_count=0).as_py()]


def _texts(column: pa.Array, escape_formulas: bool) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        return _texts(column.dictionary, escape_formulas).take(column.indices)
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False")
    if pa.types.is_floating(column.type):
        # The shortest text for a float64 reads back to the same bits in either float type.
        return column.cast(pa.float64()).cast(pa.string())
    if pa.types.is_integer(column.type):
        return column.cast(pa.string())
    return _safe(column.cast(pa.string()), escape_formulas)


def _safe(texts: pa.Array, escape_formulas: bool) -> pa.Array:
    """Quoted where need be, and with an apostrophe before what a spreadsheet would run."""
    runs = pc.match_substring_regex(texts, _FORMULA)
    if escape_formulas and pc.any(runs).as_py():
        runs = pc.and_not(runs, pc.match_substring_regex(texts, _NUMBER))
        texts = pc.if_else(runs, pc.binary_join_element_wise("'", texts, ""), texts)
    needy = pc.or_(pc.match_substring_regex(texts, _NEEDS_QUOTES), pc.equal(texts, ""))
    if pc.any(needy).as_py():
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
        texts = pc.if_else(needy, quoted, texts)
    return texts
