"""From a category's label to its code."""

import math
from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np

from treec.ir import Array, Input, Label
from treec.reference.text import cell_text, is_missing

FEW_CELLS = 64  # up to here, finding the distinct ones costs more than it saves
_TRUTHS = {"true": True, "false": False}


class Codes:
    """A label's place among the categories. An equal label wins; then 1, 1.0 and "1" are one."""

    def __init__(self, categories: Sequence[Label]) -> None:
        self._unseen = len(categories)
        numbered = list(enumerate(categories))[::-1]  # so that the first of equal labels wins
        self._equal: dict[Any, int] = {label: code for code, label in numbered}
        self._spelled: dict[Any, int] = {_value(x): n for n, x in numbered if isinstance(x, str)}
        self._spelled.pop(None, None)
        self.are_words = not self._spelled and all(isinstance(x, str) for x in categories)

    def __call__(self, cell: Any) -> float:
        if isinstance(cell, bytes):
            cell = cell.decode(errors="replace")
        if isinstance(cell, str):
            code = self._equal.get(cell)
            return self._equal.get(_value(cell), self._unseen) if code is None else code
        if is_missing(cell):
            return math.nan
        if not isinstance(cell, Number | np.bool_):  # a date or an interval is kept as its text
            return self._equal.get(str(cell), self._unseen)
        code = self._equal.get(cell)
        return self._spelled.get(cell, self._unseen) if code is None else code

    def of(self, cells: Any, dtype: Any = np.float64) -> Array:
        """A column's codes. Each distinct label is looked up once, where that pays."""
        if len(cells) <= FEW_CELLS:
            return np.array([self(cell) for cell in cells.tolist()], dtype)
        labels, which = distinct(cells)
        return np.array([self(label) for label in labels], dtype).take(which)


def distinct(cells: Any) -> tuple[list[Any], Array]:
    """A column's distinct labels and then None, and each cell's place among those."""
    if hasattr(cells, "codes"):
        return [*cells.categories.tolist(), None], cells.codes
    import pandas as pd

    which, labels = pd.factorize(cells)
    return [*labels.tolist(), None], which


def label_texts(column: Input) -> dict[str, int | None]:
    """Every text that a column of categories knows, with its code; None for a missing value.

    Emitted C and SQL match these texts exactly, after trimming a cell if `column.trimmed`.
    """
    texts: dict[str, int | None] = {cell_text(x): code for code, x in enumerate(column.codes)}
    texts |= {x: code for code, x in enumerate(column.categories) if isinstance(x, str)}
    return texts | dict.fromkeys(column.missing_texts)


def _value(text: str) -> int | float | None:
    """The number or truth value that a text spells."""
    for parse in (int, float):
        try:
            return None if "_" in text else parse(text)
        except ValueError:
            continue
    return _TRUTHS.get(text.casefold())
