"""The one matcher of labels: from a cell to its category's code."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from treec.data.missing import is_missing_word
from treec.data.text import BOOLEANS, normalized, number_in
from treec.errors import DataError
from treec.inputs.columns import Dictionary, dictionary, from_pandas
from treec.ir import Array, Input, Label
from treec.ir.model import GAP_LABELS
from treec.reference.text import cell_text, is_missing


class LabelMatcher:
    """A label's position among the categories. An equal label wins; then 1, 1.0 and "1" are one.

    A label that is not among them gets `len(categories)`, and a missing cell NaN. With `trims`,
    differences that cannot be seen do not count. With `in_file`, nor do those that a spreadsheet
    makes, and a word such as NA is missing unless it names a category.
    """

    def __init__(
        self, categories: Sequence[Label], *, trims: bool = False, in_file: bool = False
    ) -> None:
        self.unseen, self._trims, self._in_file = len(categories), trims or in_file, in_file
        numbered = list(enumerate(categories))[::-1]  # so that the first of equal labels wins
        texts = [(code, label) for code, label in numbered if isinstance(label, str)]
        self._equal: dict[Any, float] = {label: code for code, label in numbered}
        self._loose: dict[str, float] = {_loose(text): code for code, text in texts}
        self._spelled: dict[Any, float] = {number_in(text): code for code, text in texts}
        self._spelled.pop(None, None)
        self.are_words = not self._spelled and len(texts) == len(categories)
        self._are_numbers = not texts
        self._are_whole = not texts and all(float(label).is_integer() for label in categories)
        self._gaps: dict[str, float] = {}
        self._stored: LabelMatcher | None = None
        self._name = ""

    @classmethod
    def of_input(cls, column: Input, *, in_file: bool = False, one_gap: bool = False) -> Self:
        """With `one_gap`, the table has a single kind of missing cell, as a file has."""
        codes = cls(column.categories, trims=column.trimmed, in_file=in_file)
        codes._name = column.name
        for text in column.missing_texts:
            codes._equal[text] = codes._loose[_loose(text)] = math.nan
            if (number := number_in(text)) is not None:
                codes._spelled.setdefault(number, math.nan)
        if column.labelled_gap and not one_gap:
            codes._gaps[column.labelled_gap] = codes(GAP_LABELS[column.labelled_gap])
        if column.codes:
            codes._stored = cls(column.codes, trims=True, in_file=in_file)
        return codes

    def __call__(self, cell: object) -> float:
        if isinstance(cell, bytes):
            cell = cell.decode(errors="replace")
        if isinstance(cell, str):
            code = self._equal.get(cell)
            return self._of_other_text(cell, self._trims) if code is None else code
        if is_missing(cell):
            spelling = "None" if cell is None else "NaN" if isinstance(cell, float) else ""
            return self._gaps.get(spelling, math.nan)
        if isinstance(cell, int | float | np.number | np.bool_):
            code = self._equal.get(cell)
            return self._spelled.get(cell, self.unseen) if code is None else code
        if isinstance(cell, list | set | dict | np.ndarray):
            raise DataError(f"column {self._name!r} must hold labels, not collections")
        return self._of_other_text(label_text(cell), trims=True)

    def of(self, cells: Any) -> Array:
        """The codes of an array or a pandas Series."""
        column = dictionary(from_pandas(cells) if hasattr(cells, "iloc") else cells)
        return self.of_values(column).take(column.indices)

    def of_values(self, column: Dictionary) -> Array:
        """The code of each of a column's distinct values."""
        codes = np.array([self(value) for value in column.values], np.float64)
        if self._stored:
            codes = self._with_stored_codes(column, codes, self._stored.of_values(column))
        for position, value in enumerate(column.values) if column.value_labels else ():
            codes[position] = self._equal.get(column.value_labels.get(value), codes[position])
        return codes

    def _of_other_text(self, text: str, trims: bool) -> float:
        if trims and (text := _loose(text)) in self._loose:
            return self._loose[text]
        if (self._in_file and is_missing_word(text)) or (self._trims and not text):
            return math.nan
        if self._trims and self._are_numbers:
            if is_missing_word(text):
                return math.nan
            may_be_thousands = self._are_whole and text[-4:-3] == ","
            text = text if may_be_thousands else text.replace(",", ".")
        return self._equal.get(number_in(text), self.unseen)

    def _with_stored_codes(self, column: Dictionary, as_labels: Array, as_stored: Array) -> Array:
        """An SPSS variable may come as its labels or its codes, and a label may spell a code."""
        not_label = as_labels == self.unseen
        is_label, is_code = as_labels < self.unseen, as_stored < self.unseen
        in_doubt = is_label & is_code & (as_labels != as_stored)
        if in_doubt.any() and not (column.is_categorical or column.value_labels):
            has_codes, has_labels = (is_code & ~is_label).any(), (is_label & ~is_code).any()
            first = column.values[int(in_doubt.argmax())]
            if has_codes == has_labels and self._in_file:
                raise DataError(
                    f"{first!r} in column {self._name!r} is one category's label and another's "
                    "code; score the .sav file itself"
                )
            if not has_labels and (has_codes or not isinstance(first, str)):
                not_label |= in_doubt
        return np.where(not_label, as_stored, as_labels)


def label_texts(column: Input) -> dict[str, int | None]:
    """Every text that a column of categories knows, with its code; None for a missing value.

    Emitted C and SQL match these texts exactly, after trimming a cell if `column.trimmed`.
    """
    texts: dict[str, int | None] = {cell_text(x): code for code, x in enumerate(column.codes)}
    texts |= {x: code for code, x in enumerate(column.categories) if isinstance(x, str)}
    return texts | dict.fromkeys(column.missing_texts)


def as_label(cell: object) -> Label:
    """A cell as a model can hold it: anything but text, a number or a truth value becomes text."""
    if isinstance(cell, np.generic) and cell.dtype.kind not in "mM":
        cell = cell.item()
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return cell if isinstance(cell, Label) else label_text(cell)


def label_text(cell: object) -> str:
    """The text of a date, an interval or the like, whichever library's type it has."""
    if isinstance(cell, np.datetime64 | np.timedelta64):
        cell = cell.astype(f"{cell.dtype.kind}8[us]").item()
    return str(cell.to_pytimedelta() if hasattr(cell, "to_pytimedelta") else cell)


def _loose(text: str) -> str:
    """Spreadsheets also change the case of true and false, and leave midnight off a date."""
    text = normalized(text).removesuffix(" 00:00:00")
    return text.lower() if text.lower() in BOOLEANS else text
