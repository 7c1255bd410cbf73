"""Reading a whole table for fitting: its cells decide each column's type."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from treec.data.cells import (
    booleans,
    describe_cells,
    is_text,
    normalized_cells,
    trimmed,
    without_missing_texts,
)
from treec.data.missing import MISSING_WORDS, missing_texts_by_column
from treec.data.names import find_columns, match_columns
from treec.data.numbers import Array, NumberReader, Parsed, matches, to_mask
from treec.data.options import TableOptions
from treec.data.reading import Reading, keep_empty_row, keep_readings
from treec.data.table import OpenTable, Variable
from treec.data.text import stored_text
from treec.errors import DataError, option
from treec.wording import quoted_list

_DIGITS = r"\d+(,\d\d)*([.,]\d{3})*([.,]\d*)?"  # 1.234,5 or 1,23,456, but not the date 17.02.2024
_AMOUNT = rf"^[(+-]?[$€£¥]? ?[+-]?{_DIGITS}-?[ \x{{a0}}]?[%$€£¥)]?-?$"
_IDENTIFIER = r"^(\+\d{7,}|\d{16,})$"  # a telephone number, or more digits than a float holds


def infer_frame(
    source: OpenTable,
    options: TableOptions,
    nominal: Collection[str],
    text: Collection[str],
    drop: Collection[str],
) -> pd.DataFrame:
    source.require_header()
    names = [name or f"column {position + 1}" for position, name in enumerate(source.names)]
    dropped = {find_columns([name], names)[0] for name in drop}
    declared = {match_columns([name], names)[0] for name in nominal}
    free_text = {match_columns([name], names)[0] for name in text}
    positions = [position for position in range(len(names)) if position not in dropped]
    if twice := [
        name for name, n in Counter(names[position] for position in positions).items() if n > 1
    ]:
        raise DataError(f"several columns are called {quoted_list(twice)}; give each its own name")
    missing = missing_texts_by_column(options.missing_texts, names)
    cells, row_numbers = _filled_rows(source, positions, missing)
    cells = {p: c for p, c in cells.items() if source.names[p] or c.null_count < len(c)}

    variables = {
        p: v for p, v in source.variables.items() if p in cells and _is_categorical(v, cells[p])
    }
    settled = {*variables, *free_text}
    texts = {names[p]: c for p, c in cells.items() if is_text(c) and p not in settled}
    parsed = NumberReader(options, source).read(texts)
    columns = {}
    for position, column in cells.items():
        name = names[position]
        if position in variables:
            columns[name] = _categories(variables[position], column)
        elif name in parsed:
            if position not in declared:
                _require_clean(name, column, parsed[name], row_numbers)
            is_text_only = position in declared and _merges_codes(column, parsed[name])
            columns[name] = column.to_pandas() if is_text_only else _from_text(column, parsed[name])
        else:
            columns[name] = column.to_pandas()
    frame = pd.DataFrame(columns, copy=False)
    readings = {
        names[p]: _reading(source.variables.get(p), missing[p], cells[p], columns[names[p]])
        for p in cells
    }
    keep_readings(frame, readings)
    keep_empty_row(frame, row_numbers)
    return frame


def _reading(
    variable: Variable | None, missing: tuple[str, ...], cells: pa.Array, column: Any
) -> Reading:
    if variable is None:
        return Reading(missing)
    ranges, codes = variable.missing_ranges, {}
    missing += variable.missing_texts
    if isinstance(column, pd.Categorical) and variable.labels:
        codes = dict(zip(map(str, column.categories), _distinct(cells).to_pylist(), strict=True))
        # In a column of labels, a user-missing value may come as its code or as its own label.
        named = {*(end for ends in ranges for end in ends if np.isfinite(end)), *variable.labels}
        for code in sorted(named, key=str):
            if code in missing or any(low <= code <= high for low, high in ranges):
                missing += (stored_text(code), variable.labels.get(code, stored_text(code)))
    # JSON has no infinity, which SPSS's LOWEST and HIGHEST become.
    finite = tuple(map(tuple, np.nan_to_num(np.array(ranges)).tolist()))
    titles = () if isinstance(column, pd.Categorical) else _value_titles(variable, cells)
    return Reading(tuple(dict.fromkeys(missing)), finite, codes, variable.title, titles)


def _value_titles(variable: Variable, cells: pa.Array) -> tuple[tuple[float, str], ...]:
    """The labels of the numbers that occur, in case the user takes them for categories."""
    if not (variable.labels and pa.types.is_floating(cells.type)):
        return ()
    present = set(_distinct(cells).to_pylist())
    return tuple((code, label) for code, label in variable.labels.items() if code in present)


def _distinct(cells: pa.Array) -> pa.Array:
    return cells.unique().drop_null().sort()


def _filled_rows(
    source: OpenTable, positions: list[int], missing: list[tuple[str, ...]]
) -> tuple[dict[int, pa.Array], Array]:
    """Each column's cells in the rows that are not empty, and those rows' numbers."""
    batches = [batch.columns for batch in source.read(positions)] if positions else []
    columns = [pa.concat_arrays(parts) for parts in zip(*batches, strict=True)]
    del batches
    filled = np.zeros(len(columns[0]) if columns else 0, bool)
    for index, column in enumerate(columns):
        column = trimmed(column) if is_text(column) else column
        columns[index] = without_missing_texts(column, missing[positions[index]])
        filled |= to_mask(columns[index].is_valid())
    if not filled.any():
        raise DataError("the table is empty; it needs rows below its header")
    if not filled.all():
        columns = [column.filter(filled) for column in columns]
    return dict(zip(positions, columns, strict=True)), np.flatnonzero(filled) + 1


def _require_clean(name: str, cells: pa.Array, parsed: Parsed, row_numbers: Array) -> None:
    """Refuse a column that is nearly all numbers, by its cells or by its distinct cells."""
    if parsed.invalid is None:
        return
    numbers = ~np.isnan(parsed.values)
    invalid = cells.filter(parsed.invalid).value_counts()
    words = ~matches(invalid.field("values"), _AMOUNT)  # "12%", "$5" and "2.3-" mean numbers
    word_cells = invalid.field("counts").to_numpy()[words].sum()
    few_cells = word_cells <= 0.2 * (numbers.sum() + parsed.invalid.sum())
    if few_cells or 9 * words.sum() <= len(np.unique(parsed.values[numbers])):
        raise DataError(
            f"column {name!r} holds numbers, but also "
            f"{describe_cells(cells, parsed.invalid, row_numbers)}; "
            f"mend those cells, name them with {option('missing_texts', flag='missing-text')}, "
            f"or list the column in {option('nominal')}"
        )


def _from_text(cells: pa.Array, parsed: Parsed) -> Any:
    if parsed.invalid is None:
        return cells.to_pandas() if _are_codes(cells) else _narrowed(cells, parsed.values)
    distinct = cells.unique().drop_null()
    missing = to_mask(pc.is_in(pc.utf8_lower(distinct), pa.array(MISSING_WORDS)))
    if (missing | ~np.isnan(booleans(distinct))).all():
        values = booleans(cells)
        return pa.array(values == 1, mask=np.isnan(values)).to_pandas()
    return normalized_cells(cells).to_pandas()


def plain_numbers(cells: pa.Array, parsed: Parsed) -> pa.Array:
    """The numbers that a column spells; or its text, if it has words or could hold identifiers."""
    if parsed.invalid is not None or np.isnan(parsed.values).all() or np.isinf(parsed.values).any():
        return cells
    texts = trimmed(cells)
    if _are_codes(texts) or _merges_codes(texts, parsed) or matches(texts, _IDENTIFIER).any():
        return cells
    return pa.array(parsed.values, from_pandas=True)


def _merges_codes(cells: pa.Array, parsed: Parsed) -> bool:
    """Whether codes that differ, such as 250.1 and 250.10, would be equal as numbers."""
    known = ~np.isnan(parsed.values)
    return parsed.invalid is None and (
        len(np.unique(parsed.values[known])) < len(cells.filter(known).unique())
    )


def _are_codes(cells: pa.Array) -> bool:
    """Whether leading zeros show these digits to be labels, such as postcodes."""
    zeros = cells.filter(pc.starts_with(cells, "0"))
    return bool(
        (to_mask(pc.ascii_is_decimal(zeros)) & to_mask(pc.not_equal(zeros, "0"))).any()
    ) and (not pc.any(pc.match_substring_regex(cells, r"\d[.,]\d")).as_py())


def _narrowed(cells: pa.Array, values: Array) -> Array:
    """Whole numbers as integers, however they are spelled."""
    if not (values == np.trunc(values)).all():
        return values
    if np.abs(values).max() < 2**53:
        return values.astype(np.int64)
    with suppress(pa.ArrowInvalid):
        return np.array(cells.cast(pa.int64()))
    return values


def _is_categorical(variable: Variable, cells: pa.Array) -> bool:
    """Whether an SPSS variable is categorical. Without a level, one labelled throughout is."""
    if variable.measure == "unknown":
        return bool(variable.labels) and set(cells.drop_null().to_pylist()) <= set(variable.labels)
    return variable.measure != "scale"


def _categories(variable: Variable, cells: pa.Array) -> pd.Categorical:
    """The values' labels, in the order of their codes."""
    values = _distinct(cells)
    labels = values.to_pylist()
    if any(value in variable.labels for value in labels):
        labels = [variable.labels.get(value) or stored_text(value) for value in labels]
    elif not is_text(cells) and all(float(value).is_integer() for value in labels):
        labels = [int(value) for value in labels]
    if len(set(labels)) < len(labels):  # a label spells another value
        labels = [stored_text(value) for value in values.to_pylist()]
    codes = pc.index_in(cells, values).fill_null(-1).to_numpy()
    return pd.Categorical.from_codes(codes, labels, ordered=variable.measure == "ordinal")
