"""From encoded rows to what a library takes, and from its answers back."""

import importlib.util
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from treec.ir import Array, Input, Label, Model
from treec.ir.model import GAP_LABELS
from treec.ir.text import TextGroups
from treec.reference.text import encode_text
from treec.reference.text_hash import join_halves, text_with_hash

# For each category that a model knows only by its text, such as a date, the library's own object.
Originals = Mapping[Label, Any]
NO_ORIGINALS: Originals = {}


def as_floats(model: Model, rows: Any) -> Any:
    return rows if rows.dtype.kind == "f" else rows.astype(model.integers_as)


def as_table(answers: Any, row_count: int | None = None) -> Array:
    """The answers with one line for each row, whatever shape a library gives them."""
    return np.asarray(answers).reshape(row_count or len(answers), -1)


def with_complements(positive: Array) -> Array:
    """Both classes' probabilities for each binary target, from those of the second class."""
    return np.stack([1 - positive, positive], axis=2).reshape(len(positive), -1)


def side_by_side(probabilities: Any) -> Array:
    """scikit-learn gives a list of arrays for several targets."""
    return np.hstack(probabilities if isinstance(probabilities, list) else [probabilities])


def class_numbers(model: Model, predicted: Any) -> Array:
    """Each predicted label's index among its output's labels; -1 for any other answer."""
    numbers = []
    for output, column in zip(model.outputs, as_table(predicted).T, strict=True):
        indices = {label: index for index, label in enumerate(output.labels)}
        numbers.append([indices.get(label, -1) for label in column.tolist()])
    return np.array(numbers, np.int32).T


def column_cells(model: Model, column: Input, table: Any) -> list[Any]:
    """One input's cells in a user's table, found without any of treec's forgiving rules.

    It raises LookupError if the table has no column of that exact name, or at that position.
    """
    index = [other.name for other in model.inputs].index(column.name)
    names = list(getattr(table, "column_names", getattr(table, "columns", ())))
    if names:
        if model.named_inputs and column.name not in names:
            raise LookupError(f"the table has no column {column.name!r}")
        cells = table[column.name if model.named_inputs else names[index]]
        return list(cells.to_pylist() if hasattr(cells, "to_pylist") else cells)
    return [row[column.name if isinstance(row, Mapping) else index] for row in table]


def is_unseen(model: Model, rows: Array) -> Array:
    """Which cells hold the code of a label that training never saw."""
    return np.asarray(rows == [len(slot.input.categories) or np.nan for slot in model.slots])


def decodable(model: Model, rows: Array, originals: Originals = NO_ORIGINALS) -> Array:
    """Which rows are the encoding of some table of labels, texts and numbers."""
    possible = np.ones(len(rows), bool)
    for column, slots in _columns(model, rows):
        if column.encoder:
            possible &= (encode_text(column.encoder, _texts(column, slots)) == slots).all(axis=1)
        elif column.categories:
            codes = slots[:, 0]
            has_unseen = not _has_originals(column, originals)  # no text would pass for a date
            count = len(column.categories) + has_unseen
            possible &= np.isnan(codes) | np.isin(codes, np.arange(count))
    return possible


def decode(model: Model, rows: Array, originals: Originals = NO_ORIGINALS) -> Any:
    """Decodable rows as the user's table: a frame, unless the model knew only an array."""
    rows = as_floats(model, rows)
    if not (model.named_inputs or any(c.categories or c.encoder for c in model.inputs)):
        return rows.copy()  # some transformers work in place
    columns = [_cells(column, slots, originals) for column, slots in _columns(model, rows)]
    if not has_pandas():
        return np.stack([np.asarray(cells, object) for cells in columns], axis=1)
    import pandas as pd

    series = (pd.Series(cells, dtype=cells.dtype) for cells in columns)
    names = [c.name if model.named_inputs else index for index, c in enumerate(model.inputs)]
    return pd.DataFrame(dict(enumerate(series))).set_axis(names, axis=1)


def has_pandas() -> bool:
    return importlib.util.find_spec("pandas") is not None


def _cells(column: Input, slots: Array, originals: Originals) -> Any:
    """One input's cells. Labels are a `category` column, unless the library tells None from NaN."""
    if column.encoder:
        return np.array(_texts(column, slots), object)
    if not column.categories:
        return slots[:, 0]
    codes = np.nan_to_num(slots[:, 0], nan=-1).astype(int)
    labels = [originals.get(label, label) for label in column.categories]
    if codes.max() == len(labels):
        labels.append(_unseen(column))
    missing: float | None = np.nan
    if column.labelled_gap and not _has_originals(column, originals):
        labelled, missing = (None, np.nan) if column.labelled_gap == "None" else (np.nan, None)
        gap = GAP_LABELS[column.labelled_gap]
        labels = [labelled if label == gap else label for label in labels]
    elif has_pandas():
        import pandas as pd

        return pd.Categorical.from_codes(codes, labels)
    return np.array([*labels, missing], object)[codes]


def _has_originals(column: Input, originals: Originals) -> bool:
    return any(label in originals for label in column.categories)


def _columns(model: Model, rows: Array) -> Iterator[tuple[Input, Array]]:
    for column, first in zip(model.inputs, model.first_slots, strict=True):
        yield column, rows[:, first : first + column.slot_count]


def _unseen(column: Input) -> Any:
    if any(isinstance(label, str) for label in column.categories):
        return "?" + max(map(str, column.categories), key=len)
    return 2 * max(abs(label) for label in column.categories if not isinstance(label, str)) + 2


def _texts(column: Input, slots: Array) -> list[str]:
    """For each row, a text that is encoded as these slots, if there is one."""
    encoder = column.encoder
    if isinstance(encoder, TextGroups):
        spelling = dict(zip(encoder.groups[::-1], encoder.spellings[::-1], strict=True))
        named = (np.flatnonzero(row == 1).tolist() for row in slots)
        return [",".join(spelling.get(group, "") for group in groups) for groups in named]
    halves = np.clip(np.nan_to_num(slots), 0, 0xFFFF)
    hashes = join_halves(halves[:, 0], halves[:, 1]).tolist()
    return [text_with_hash(wanted).decode(errors="surrogateescape") for wanted in hashes]
