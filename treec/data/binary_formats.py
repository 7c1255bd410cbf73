"""The formats that are not text: Excel, Parquet and SPSS."""

import datetime
import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from treec.data.header import ends_in_totals, find_header
from treec.data.names import match_columns
from treec.data.options import TableOptions
from treec.data.table import Batch, OpenTable, Variable, text_columns
from treec.data.text import stored_text
from treec.errors import DataError, import_optional, option, warn
from treec.wording import quoted_list

Cell = tuple[int, int]  # a row and a column

BATCH_CELLS = 1 << 20


def open_workbook(path: Path, options: TableOptions) -> OpenTable:
    cells = _sheet(path, options.sheet)[options.skip_rows or 0 :]
    rows = [[_sheet_text(cell) for cell in row] for row in cells]
    header = find_header(rows[:200], options)
    rows = rows[header.end :]
    if ends_in_totals(rows):
        while not "".join(rows.pop()).strip():
            pass

    def read(positions: Sequence[int]) -> Iterator[Batch]:
        yield Batch(text_columns(rows, positions), 1.0)

    def stored(position: int) -> pa.Array:
        return _sheet_column([row[position] for row in cells[header.end :][: len(rows)]])

    return OpenTable(
        header.names,
        read,
        points_may_group=True,
        header_is_doubtful=header.is_doubtful,
        stored=stored,
    )


def _sheet_column(cells: list[Any]) -> pa.Array:
    """Numbers, truth values or dates, if all the cells are of that one kind; otherwise text."""
    cells = [None if cell == "" else cell for cell in cells]
    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds <= {int, float}:
        return pa.array([None if cell is None else float(cell) for cell in cells], pa.float64())
    if kinds == {bool}:
        return pa.array(cells)
    texts = pa.array([None if cell is None else stored_text(cell) for cell in cells], pa.string())
    return texts.cast(pa.timestamp("us")) if kinds <= {datetime.date, datetime.datetime} else texts


def _sheet(path: Path, name: str | None) -> list[list[Any]]:
    """The cells of the named sheet, or of the first visible one that holds a table."""
    import python_calamine as calamine

    try:
        with path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        shown = calamine.SheetVisibleEnum.Visible
        names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == shown]
        if name is not None:
            [position] = match_columns([name], book.sheet_names)
            if position is None:
                raise DataError(f"it has no sheet {name!r}; choose from {quoted_list(names)}")
            names = [book.sheet_names[position]]
        sheets = [book.get_sheet_by_name(sheet, load_merged_cells=False) for sheet in names]
        best = max(sheets, key=_table_likeness, default=None)
        if best is None or not best.height:
            return []
        if others := [s.name for s in sheets if s is not best and _table_likeness(s) == (2, 2)]:
            warn(
                f"the sheet {best.name!r} is read; {option('sheet')} chooses another: "
                + quoted_list(others)
            )
        rows: list[list[Any]] = best.to_python(skip_empty_area=False)
        with suppress(calamine.MergedCellsNotSupported):  # as in .ods
            merged = book.get_sheet_by_name(best.name, load_merged_cells=True).merged_cell_ranges
            _fill_merged(rows, merged)
        return rows
    except calamine.CalamineError as error:
        raise DataError(
            f"it is not a readable workbook ({error}); unzip it, or save it again"
        ) from error


def _table_likeness(sheet: Any) -> tuple[int, int]:
    return min(sheet.height, 2), min(sheet.width, 2)


def _fill_merged(rows: list[list[Any]], ranges: Sequence[tuple[Cell, Cell]]) -> None:
    """A cell merged down a column is stored once, but shows its value for each row beside it."""
    for (top, column), (bottom, _) in ranges:
        for row in rows[top + 1 : bottom + 1]:
            if column < len(row) and any(cell != "" for cell in row):
                row[column] = rows[top][column]


def _sheet_text(cell: Any) -> str:
    """A stored 1.234 becomes 1.2340, which cannot be taken for thousands."""
    text = stored_text(cell)
    return text + "0" if isinstance(cell, float) and text[-4:-3] == "." else text


def open_parquet(path: Path, options: TableOptions) -> OpenTable:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]

    def read(positions: Sequence[int]) -> Iterator[Batch]:
        wanted, count = [names[position] for position in positions], 0
        with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            size = max(1024, BATCH_CELLS // len(wanted))
            for batch in file.iter_batches(size, columns=wanted, use_threads=False):
                count += len(batch)
                columns = [plain_cells(name, batch[name]) for name in wanted]
                yield Batch(columns, count / file.metadata.num_rows)

    return OpenTable(names, read)


def plain_cells(name: str, cells: pa.Array) -> pa.Array:
    """Numbers, truth values and categories as they are; dates, decimals and the like as text."""
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_dictionary)
    if any(is_kind(cells.type) for is_kind in kinds):
        return cells
    if pa.types.is_nested(cells.type):
        raise DataError(f"column {name!r} holds {cells.type}; flatten it, or leave it out")
    texts = cells.cast(pa.string())
    if pa.types.is_temporal(cells.type):  # as `stored_text` spells them, whatever the stored unit
        return pc.replace_substring_regex(texts, r"( 00:00:00)?(\.0+)?$", "")
    return texts


def open_sav(path: Path, options: TableOptions) -> OpenTable:
    frame, _ = _read_sav(path, options)  # user-missing codes arrive as NaN
    _, meta = _read_sav(path, options, metadataonly=True, user_missing=True)
    names = list(frame.columns)
    variables = {position: _variable(name, meta) for position, name in enumerate(names)}

    def read(positions: Sequence[int]) -> Iterator[Batch]:
        table = pa.Table.from_pandas(frame.iloc[:, list(positions)], preserve_index=False)
        pairs = zip(table.column_names, table.columns, strict=True)
        yield Batch([plain_cells(name, cells.combine_chunks()) for name, cells in pairs], 1.0)

    @functools.cache
    def stored_frame() -> Any:
        return _read_sav(path, options, user_missing=True, disable_datetime_conversion=True)[0]

    def stored(position: int) -> pa.Array:
        is_text = meta.readstat_variable_types[names[position]] == "string"
        cells = stored_frame().iloc[:, position].to_numpy(object if is_text else float)
        return pa.array(cells, pa.string() if is_text else pa.float64(), from_pandas=True)

    return OpenTable(names, read, variables=variables, stored=stored)


def _read_sav(path: Path, options: TableOptions, **keywords: bool) -> Any:
    pyreadstat = import_optional("pyreadstat", "spss", "reading an SPSS file")
    try:
        return pyreadstat.read_sav(path, encoding=options.encoding, **keywords)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise DataError(f"it is not a readable SPSS file ({error}); save it again") from error


def _variable(name: str, meta: Any) -> Variable:
    missing = [(ends["lo"], ends["hi"]) for ends in meta.missing_ranges.get(name, [])]
    return Variable(
        meta.variable_measure.get(name, "unknown"),
        _distinct(meta.variable_value_labels.get(name, {})),
        missing_ranges=tuple((low, high) for low, high in missing if not isinstance(low, str)),
        missing_texts=tuple(text for text, _ in missing if isinstance(text, str)),
        title=(meta.column_names_to_labels.get(name) or "").strip(),
        format=meta.original_variable_types.get(name) or "",
        width=meta.variable_display_width.get(name, 0),
        stated_labels=meta.variable_value_labels.get(name),
    )


def _distinct(labels: dict[Any, str]) -> dict[Any, str]:
    """Two codes with one label stay two categories."""
    uses = Counter(label.strip() for label in labels.values())
    return {
        code: label.strip()
        if uses[label.strip()] == 1
        else f"{label} ({stored_text(code)})".strip()
        for code, label in labels.items()
    }
