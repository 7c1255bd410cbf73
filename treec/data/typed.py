"""Reading a table for prediction: the model's column types decide what each cell means."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from treec.data.binary import cell_text
from treec.data.cells import is_text, odd_cells, tidy, trimmed, truths, without_missing_texts
from treec.data.numbers import MISSING_WORDS, Array, NumberReader, Parsed
from treec.data.options import TableOptions
from treec.data.source import Source
from treec.errors import DataError

Kind = Literal["number", "label", "text"]


class Wanted(NamedTuple):
    name: str
    place: int
    kind: Kind
    labels: Sequence[Any] = ()
    takes_codes: bool = False  # whether numbers may stand for the places of text labels
    are_known: Callable[[list[str]], Array] | None = None  # where labels are kept only as hashes


class Chunk(NamedTuple):
    frame: pd.DataFrame  # the wanted columns
    kept: list[pa.Array]  # further columns, as the file has them
    done: float  # the share of the file read so far


def read_chunks(
    source: Source, options: TableOptions, wanted: Sequence[Wanted], keep: Sequence[int] = ()
) -> Iterator[Chunk]:
    """Every row, even one of empty cells, so that output lines up with input."""
    places = sorted({*keep, *(column.place for column in wanted)})
    numbers = NumberReader(options, source)
    labels = {c.place: _Labels(c, source) for c in wanted if c.kind == "label"}
    first_row = 1
    for batch in source.read(places):
        raw = dict(zip(places, batch.columns, strict=True))
        cells = [without_missing_texts(_undictionaried(raw[c.place]), options) for c in wanted]
        pairs = list(zip(wanted, cells, strict=True))
        parsed = numbers.read({c.name: x for c, x in pairs if c.kind == "number" and is_text(x)})
        columns = []
        for column, x in pairs:
            if column.kind == "label":
                columns.append(labels[column.place].read(x))
            elif column.are_known:
                columns.append(_known_texts(x, column.are_known))
            elif column.kind == "text":
                columns.append(trimmed(x.cast(pa.string())).to_pandas())
            elif is_text(x):
                columns.append(_numbers(column.name, x, parsed[column.name], first_row))
            else:
                columns.append(np.asarray(x.cast(pa.int8()) if x.type == pa.bool_() else x))
        frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
        frame.columns = [column.name for column in wanted]
        first_row += len(frame)
        yield Chunk(frame, [_undictionaried(raw[place]) for place in keep], batch.done)


def _undictionaried(cells: pa.Array) -> pa.Array:
    cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
    return cells.cast(pa.string()) if pa.types.is_large_string(cells.type) else cells


def _numbers(name: str, cells: pa.Array, parsed: Parsed, first_row: int) -> Array:
    if parsed.odd is None:
        return parsed.values
    values = np.where(parsed.odd, truths(cells), parsed.values)
    if (odd := parsed.odd & np.isnan(values)).any():
        found = odd_cells(cells, odd, np.arange(len(cells)) + first_row)
        raise DataError(
            f"the model takes numbers in column {name!r}, but it has {found}; "
            "mend those cells, or name them with --missing-text"
        )
    return values


def _known_texts(cells: pa.Array, are_known: Callable[[list[str]], Array]) -> pd.Categorical:
    """Each cell in the closest spelling that the model knows, or else without its padding."""
    encoded = cells.dictionary_encode()
    texts = [cell_text(cell) for cell in encoded.dictionary.to_pylist()]
    spelled = np.array([text.strip() or None for text in texts] + [None], object)
    for form in (_as_whole_number, str.strip, str):  # the closest comes last, and wins
        forms = [form(text) for text in texts]
        known = are_known(forms)
        spelled[:-1][known] = np.array(forms, object)[known]
    return _categorical(spelled, encoded.indices.fill_null(-1).to_numpy())


def _as_whole_number(text: str) -> str:
    """True, 01 and 1.0 are all 1."""
    whole = re.fullmatch(r"0*(\d{1,20})(\.0+)?", text := _loose(text))
    return whole[1] if whole else {"true": "1", "false": "0"}.get(text, text)


def _categorical(spelled: Array, which: Array) -> pd.Categorical:
    codes, labels = pd.factorize(spelled)
    return pd.Categorical.from_codes(codes[which], pd.Index(labels, object), validate=False)


class _Labels:
    """Gives each cell the model's own spelling of its label, where it has one."""

    def __init__(self, column: Wanted, source: Source) -> None:
        texts = [label for label in column.labels if isinstance(label, str)]
        self._exact = set(texts)
        self._loose = {_loose(text): text for text in reversed(texts)}
        variable = source.variables.get(column.place)
        self._value_labels = variable.labels if variable else {}
        self._are_numbers = not texts
        self._are_whole = not texts and not any(label % 1 for label in column.labels)
        all_words = all(_number(label) is None for label in column.labels)
        self._are_codes = None if column.takes_codes and all_words else False

    def read(self, cells: pa.Array) -> pd.Categorical | Array:
        encoded = cells.dictionary_encode()
        spelled = [self._spell(cell) for cell in encoded.dictionary.to_pylist()]
        if self._are_codes is None and (present := [x for x in spelled if x is not None]):
            self._are_codes = all(_number(cell) is not None for cell in present)
        which = encoded.indices.fill_null(-1).to_numpy()
        if self._are_codes:  # a word among them is an unseen category, as -1 is
            numbers = [cell if cell is None else _number(cell, -1) for cell in spelled]
            return np.array([*numbers, None], np.float64)[which]
        return _categorical(np.array([*spelled, None], object), which)

    def _spell(self, cell: Any) -> Any:
        if self._value_labels.get(cell) in self._exact:
            return self._value_labels[cell]
        if not isinstance(cell, str):
            return self._loose.get(_loose(cell_text(cell)), cell)
        if cell in self._exact:
            return cell
        text = _loose(cell)
        if text in self._loose:
            return self._loose[text]
        if text.lower() in MISSING_WORDS:
            return None
        may_be_thousands = self._are_whole and text[-4:-3] == ","
        return text.replace(",", ".") if self._are_numbers and not may_be_thousands else text


def _number(cell: Any, otherwise: float | None = None) -> float | None:
    try:
        return float(cell)
    except (TypeError, ValueError):
        return otherwise


def _loose(text: str) -> str:
    """Spreadsheets also change the case of true and false, and leave midnight off a date."""
    text = tidy(text).removesuffix(" 00:00:00")
    return text.lower() if text.lower() in ("true", "false") else text
