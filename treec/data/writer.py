"""Writing tables: CSV that is safe to open in a spreadsheet, Parquet, Excel or SPSS."""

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

from treec.data.binary_formats import plain_cells
from treec.data.cells import decoded
from treec.data.formulas import escaped, first_change
from treec.data.spss_dates import with_dates
from treec.data.table import Variable
from treec.errors import FileError, OptionError, option, warn
from treec.files import replacing

Write = Callable[[Sequence[pa.Array]], None]

_NEEDS_QUOTES = r'[",;|\t\r\n]'  # a reader may split at any of these separators
SPSS, EXCEL = ".sav", ".xlsx"
# Endings that promise another format. Any other ending gets CSV.
_UNWRITTEN = (
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".sav", ".zsav", ".dta"),
    *(".json", ".jsonl", ".feather", ".arrow", ".zip", ".bz2", ".xz", ".zst"),
)


def labelled_format(path: Path | None) -> str | None:
    """SPSS or EXCEL, if the path names one of them. They hold labels, and are written at once."""
    suffix = path.suffix.lower() if path else None
    return suffix if suffix in (SPSS, EXCEL) else None


@contextmanager
def table_writer(
    path: Path | None,
    names: Sequence[str],
    escape_formulas: bool = True,
    variables: Sequence[Variable | None] = (),
) -> Iterator[Write]:
    """Yield a function that appends rows, to standard output or to a file that appears whole.

    `variables` describe the columns, whose cells are then as SPSS stores them.
    """
    variables = variables or [None] * len(names)
    if path and labelled_format(path):
        with _labelled_writer(path, names, variables) as write:
            yield write
        return
    with _streaming_writer(path, names, escape_formulas) as write:
        yield lambda columns: write(list(map(_with_dates_as_text, names, columns, variables)))


def _with_dates_as_text(name: str, cells: pa.Array, variable: Variable | None) -> pa.Array:
    cells = with_dates(cells, variable)
    return plain_cells(name, cells) if pa.types.is_temporal(cells.type) else cells


@contextmanager
def _labelled_writer(
    path: Path, names: Sequence[str], variables: Sequence[Variable | None]
) -> Iterator[Write]:
    from treec.data.excel_writer import write_workbook
    from treec.data.spss_writer import write_sav  # which imports pandas

    batches: list[Sequence[pa.Array]] = []
    yield batches.append
    parts = zip(*batches or [[pa.array([], pa.float64())] * len(names)], strict=True)
    columns = [pa.concat_arrays(list(map(decoded, pieces))) for pieces in parts]
    with replacing(path) as scratch:
        if labelled_format(path) == SPSS:
            write_sav(scratch, names, columns, variables)
        else:
            write_workbook(scratch, names, list(map(with_dates, columns, variables)), variables)


@contextmanager
def _streaming_writer(
    path: Path | None, names: Sequence[str], escape_formulas: bool
) -> Iterator[Write]:
    if path is None:
        with _csv_writer(sys.stdout.buffer, names, _CsvFormat(",", escape_formulas)) as write:
            yield partial(_write_output, write)
        return
    is_gzipped = path.suffix.lower() == ".gz"
    suffix = Path(path.stem if is_gzipped else path).suffix.lower()
    if suffix in _UNWRITTEN:
        ending = suffix + ".gz" * is_gzipped
        raise OptionError(
            f"treec does not write {ending} files; name a .csv, .parquet, .xlsx or .sav file"
        )
    with replacing(path) as scratch, ExitStack() as stack:
        file: IO[bytes] | BufferedIOBase = stack.enter_context(scratch.open("wb"))
        if is_gzipped:
            file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        if suffix in (".parquet", ".pq"):
            yield stack.enter_context(_parquet_writer(file, names))
        else:
            csv_format = _CsvFormat("\t" if suffix == ".tsv" else ",", escape_formulas)
            yield stack.enter_context(_csv_writer(file, names, csv_format))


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
    file: IO[bytes] | BufferedIOBase, names: Sequence[str], csv_format: "_CsvFormat"
) -> Iterator[Write]:
    # The header waits for the first rows, so that a table refused at once leaves no output.
    header = [csv_format.lines([pa.array([name]) for name in names])]

    def write(columns: Sequence[pa.Array]) -> None:
        if header:
            file.write(header.pop())
        file.write(csv_format.lines(columns))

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


class _CsvFormat:
    def __init__(self, separator: str, escape_formulas: bool) -> None:
        self._separator, self._escape_formulas = separator, escape_formulas
        self._has_warned = False

    def lines(self, columns: Sequence[pa.Array]) -> pa.Buffer:
        empty = '""' if len(columns) == 1 else ""  # a blank line would be no row at all
        cells = [self._texts(column).fill_null(empty) for column in columns]
        pieces = [piece for texts in cells for piece in (texts, self._separator)]
        lines = pc.binary_join_element_wise(*pieces[:-1], "\n", "")
        return lines.buffers()[2][: pc.sum(pc.binary_length(lines), min_count=0).as_py()]

    def _texts(self, column: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(column.type):
            return self._texts(column.dictionary).take(column.indices)
        if pa.types.is_boolean(column.type):
            return pc.if_else(column, "True", "False")
        if pa.types.is_floating(column.type):
            # The shortest text for a float64 reads back to the same bits in either float type.
            return column.cast(pa.float64()).cast(pa.string())
        if pa.types.is_integer(column.type):
            return column.cast(pa.string())
        texts = column.cast(pa.string())
        return _quoted(self._escaped(texts) if self._escape_formulas else texts)

    def _escaped(self, texts: pa.Array) -> pa.Array:
        safe = escaped(texts)
        if not self._has_warned and (change := first_change(texts, safe)):
            self._has_warned = True
            warn(
                f"text such as {change[0]!r} is written as {change[1]!r}, so that a spreadsheet "
                "does not run it; treec reads it back as it was, and "
                f"{option('escape_formulas', False)} leaves the apostrophe out"
            )
        return safe


def _quoted(texts: pa.Array) -> pa.Array:
    needy = pc.or_(pc.match_substring_regex(texts, _NEEDS_QUOTES), pc.equal(texts, ""))
    if not pc.any(needy).as_py():
        return texts
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(needy, quoted, texts)
