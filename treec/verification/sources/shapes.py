"""From encoded rows to what a library takes, and from its answers back."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from treec.ir import Array, Input, Model
from treec.ir.text import TextGroups
from treec.reference.text import encode_text
from treec.reference.text_hash import join_halves, text_with_hash


def as_floats(model: Model, rows: Any) -> Any:
    return rows if rows.dtype.kind == "f" else rows.astype(model.integers_as)


def as_table(answers: Any, row_count: int) -> Array:
    return np.asarray(answers).reshape(row_count, -1)


def side_by_side(probabilities: Any) -> Array:
    """scikit-learn gives a list of arrays for several targets."""
    return (
        np.hstack(probabilities) if isinstance(probabilities, list) else np.asarray(probabilities)
    )


def class_numbers(model: Model, predicted: Any) -> Array:
    """Each predicted label's place among its output's labels; -1 for any other answer."""
    numbers = []
    for output, column in zip(model.outputs, as_table(predicted, len(predicted)).T, strict=True):
        places = {label: place for place, label in enumerate(output.labels)}
        numbers.append([places.get(label, -1) for label in column.tolist()])
    return np.array(numbers, np.int32).T


def column_cells(model: Model, column: Input, table: Any) -> list[Any]:
    """One input's cells in a user's table, found without any of treec's forgiving rules.

    It raises LookupError if the table has no column of that exact name, or in that place.
    """
    place = [other.name for other in model.inputs].index(column.name)
    names = list(getattr(table, "column_names", getattr(table, "columns", ())))
    if names:
        if model.named_inputs and column.name not in names:
            raise LookupError(f"the table has no column {column.name!r}")
        cells = table[column.name if model.named_inputs else names[place]]
        return list(cells.to_pylist() if hasattr(cells, "to_pylist") else cells)
    return [row[column.name if isinstance(row, Mapping) else place] for row in table]


def decodable(model: Model, rows: Array) -> Array:
    """Which rows some table of labels, texts and numbers is encoded as."""
    possible = np.ones(len(rows), bool)
    for column, slots in _columns(model, rows):
        if column.encoder:
            possible &= (encode_text(column.encoder, _texts(column, slots)) == slots).all(axis=1)
        elif column.categories:
            codes = slots[:, 0]
            possible &= np.isnan(codes) | np.isin(codes, np.arange(len(column.categories) + 1))
    return possible


def decode(model: Model, rows: Array) -> Any:
    """Decodable rows as the user's table: a frame, unless the model knew only an array."""
    rows = as_floats(model, rows)
    if not (model.named_inputs or any(c.categories or c.encoder for c in model.inputs)):
        return rows.copy()  # some transformers work in place
    import pandas as pd

    cells: list[Any] = []
    for column, slots in _columns(model, rows):
        if column.encoder:
            cells.append(pd.Series(_texts(column, slots), dtype=object))
        elif column.categories:
            codes = np.nan_to_num(slots[:, 0], nan=-1).astype(int)
            labels = [*column.categories, _unseen(column)][
                : max(codes.max() + 1, len(column.categories))
            ]
            cells.append(pd.Categorical.from_codes(codes, labels))
        else:
            cells.append(slots[:, 0])
    frame = pd.DataFrame(dict(enumerate(cells)))
    if model.named_inputs:
        frame.columns = [column.name for column in model.inputs]
    return frame


def _columns(model: Model, rows: Array) -> Iterator[tuple[Input, Array]]:
    first = 0
    for column in model.inputs:
        width = len(column.encoder.slot_names) if column.encoder else 1
        yield column, rows[:, first : first + width]
        first += width


def _unseen(column: Input) -> Any:
    if any(isinstance(label, str) for label in column.categories):
        return "?" + max(map(str, column.categories), key=len)
    return 2 * max(abs(label) for label in column.categories if not isinstance(label, str)) + 2


def _texts(column: Input, slots: Array) -> list[str]:
    """For each row, a text that fills the slots so, if any does."""
    encoder = column.encoder
    if isinstance(encoder, TextGroups):
        spelling = dict(zip(encoder.groups[::-1], encoder.spellings[::-1], strict=True))
        named = (np.flatnonzero(row == 1).tolist() for row in slots)
        return [",".join(spelling.get(group, "") for group in groups) for groups in named]
    halves = np.clip(np.nan_to_num(slots), 0, 0xFFFF)
    hashes = join_halves(halves[:, 0], halves[:, 1]).tolist()
    return [text_with_hash(wanted).decode(errors="surrogateescape") for wanted in hashes]
