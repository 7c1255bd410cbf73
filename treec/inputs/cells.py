"""From one column of a table to the slots that one of a model's inputs fills."""

import math
import re
from functools import cached_property
from typing import Any

import numpy as np

from treec.data.missing import MISSING_NUMBERS, PANDAS_MISSING
from treec.data.text import normalized, number_in
from treec.errors import DataError, option
from treec.inputs.columns import Column, Dictionary, dictionary
from treec.inputs.garbled import recovered_codes
from treec.inputs.labels import LabelMatcher
from treec.inputs.notes import Finding, TableNotes
from treec.inputs.tables import Table
from treec.ir import Array, Input, Model
from treec.ir.steps import HashLookup, Lookup
from treec.ir.text import TextHash
from treec.reference.steps import combined_keys
from treec.reference.text import cell_text, encode_text, is_missing
from treec.reference.text_hash import hash_slots, join_halves
from treec.wording import quoted_list


class InputReader:
    """With `strict`, it refuses the cells that the model's source library refuses."""

    def __init__(self, model: Model, column: Input, strict: bool = False) -> None:
        self.model, self.input, self._strict = model, column, strict
        self.refuses_gaps = strict and column.refuses_missing
        self._matchers: dict[tuple[bool, bool], LabelMatcher] = {}  # for labels, by kind of table

    def read(
        self, cells: Column, table: Table, dtype: np.dtype, notes: TableNotes | None
    ) -> list[Array]:
        raise NotImplementedError

    def _refuse_gaps(self, slot: Array) -> None:
        if self.refuses_gaps and np.isnan(slot).any():
            raise DataError(
                f"column {self.input.name!r} has a missing value, which this model's library "
                f"refuses; fill it in, or {_remedy()}"
            )

    def _note_unseen(
        self, cells: Dictionary, codes: Array, table: Table, notes: TableNotes | None
    ) -> None:
        """`codes` are each distinct cell's, among the labels that the model knows."""
        known = self.input.categories or self.input.known_numbers
        is_unseen, indices = codes == len(known), cells.indices
        unseen = indices[is_unseen.take(indices)] if is_unseen.any() else indices[:0]
        rows, examples = len(unseen), []
        if rows:
            examples = list(dict.fromkeys(cells.values[index] for index in unseen[:100]))[:3]
        if rows and self._strict and self.input.refuses_unseen:
            raise DataError(
                f"column {self.input.name!r} has {quoted_list(examples)}, which this model has not "
                f"seen and its library refuses; use one of {quoted_list(known, 3)}, or {_remedy()}"
            )
        if notes and (not rows or self._is_read):
            may_stop = self._strict and (table.is_file or self.input.trimmed)
            has_known = may_stop and bool((codes < len(known)).take(indices).any())
            if rows or has_known:
                notes.add(
                    self.input.name, Finding(known, rows, examples, may_stop and not has_known)
                )

    @cached_property
    def _is_read(self) -> bool:
        """Whether any tree depends on the column."""
        return self.model.inputs.index(self.input) in self.model.used_inputs()


class NumberInput(InputReader):
    def read(
        self, cells: Column, table: Table, dtype: np.dtype, notes: TableNotes | None
    ) -> list[Array]:
        slot = self._numbers(cells, dtype, table.is_file)
        self.check(slot, table, notes)
        return [slot]

    def check(self, slot: Array, table: Table, notes: TableNotes | None) -> None:
        self._refuse_gaps(slot)
        if known := self.input.known_numbers:
            distinct = dictionary(slot)
            codes = np.where(np.isin(distinct.values, known), 0.0, len(known))
            codes[np.isnan(distinct.values)] = np.nan
            self._note_unseen(distinct, codes, table, notes)

    def _numbers(self, cells: Column, dtype: np.dtype, in_file: bool) -> Array:
        if isinstance(cells, np.ndarray):
            if cells.dtype.kind not in "mM":
                return cells.astype(dtype, copy=False)
            if not self.model.conventions.dates_as_numbers:
                raise DataError(
                    f"column {self.input.name!r} holds {cells.dtype}; convert it to numbers"
                )
            return np.where(np.isnat(cells), np.nan, cells.astype(np.int64)).astype(dtype)
        if self.input.garbled_names and any(map(_is_word, cells.values)):
            return recovered_codes(self.input, cells).astype(dtype).take(cells.indices)
        if (
            cells.is_categorical
            and self.input.kind == "nominal"
            and self.model.conventions.takes_codes
        ):
            return np.where(cells.indices < 0, np.nan, cells.indices).astype(dtype)
        return np.array([self._number(c, in_file) for c in cells.values], dtype).take(cells.indices)

    @cached_property
    def _only_gaps_matter(self) -> bool:
        return self.input.name in indicated_only(self.model)

    def _number(self, cell: Any, in_file: bool) -> float:
        if isinstance(cell, str) and self._only_gaps_matter:
            return math.nan if in_file and cell in PANDAS_MISSING else 0.0
        if isinstance(cell, str) and self.input.trimmed:
            text = normalized(cell)
            if text in self.input.missing_texts or text.lower() in MISSING_NUMBERS:
                return math.nan
            cell = cell if (number := number_in(text)) is None else number
        try:
            return math.nan if is_missing(cell) else float(cell)
        except (TypeError, ValueError, OverflowError) as error:
            raise DataError(
                f"column {self.input.name!r} must hold numbers, but has {str(cell)[:60]!r}; "
                "mend that cell, or make it missing"
            ) from error


class LabelInput(InputReader):
    def read(
        self, cells: Column, table: Table, dtype: np.dtype, notes: TableNotes | None
    ) -> list[Array]:
        distinct = dictionary(cells)
        codes = self.codes(distinct, table)
        if notes or self._strict:
            self._note_unseen(distinct, codes, table, notes)
        slot = codes.astype(dtype, copy=False).take(distinct.indices)
        self._refuse_gaps(slot)
        return [slot]

    def codes(self, cells: Dictionary, table: Table) -> Array:
        """The code of each distinct cell."""
        in_file, one_gap = key = table.is_file, table.is_file or not table.is_typed
        if key not in self._matchers:
            self._matchers[key] = LabelMatcher.of_input(
                self.input, in_file=in_file, one_gap=one_gap
            )
        matcher = self._matchers[key]
        codes = matcher.of_values(cells)
        may_be_numbers = matcher.are_words and not (cells.is_categorical or self.input.codes)
        if may_be_numbers and not (codes < matcher.unseen).any():
            return self._from_numbers(cells, codes, in_file)
        return codes

    def _from_numbers(self, cells: Dictionary, codes: Array, in_file: bool) -> Array:
        """Numbers where the labels are words: the categories' codes, if the source takes those."""
        count, is_coded = len(self.input.categories), self.model.conventions.takes_codes
        numbers = np.full(len(codes), np.nan)
        for position in np.flatnonzero(codes == count):
            cell = cells.values[position]
            if isinstance(cell, str):
                cell = number_in(cell) if in_file and is_coded else None
            if isinstance(cell, int | float | np.number) and not isinstance(cell, bool):
                numbers[position] = np.trunc(float(cell))
        if 2 * (~np.isnan(numbers)).sum() <= (codes == count).sum():
            return codes
        if is_coded:
            return np.where((numbers >= 0) & (numbers < count), numbers, codes)
        raise DataError(
            f"column {self.input.name!r} holds numbers, but the model's categories are "
            f"{quoted_list(self.input.categories, 3)}; pass the labels"
        )


class TextInput(InputReader):
    def read(
        self, cells: Column, table: Table, dtype: np.dtype, notes: TableNotes | None
    ) -> list[Array]:
        assert self.input.encoder
        distinct = dictionary(cells)
        values = self.texts(distinct, table)
        if self.refuses_gaps:
            gaps = np.array([math.nan if is_missing(cell) else 0 for cell in values])
            self._refuse_gaps(gaps.take(distinct.indices))
        slots = encode_text(self.input.encoder, values).astype(dtype)
        indices = distinct.indices.astype(np.intp, copy=False)  # or each `take` would convert them
        return [slot.take(indices) for slot in slots.T]

    def texts(self, cells: Dictionary, table: Table) -> list[Any]:
        """Each distinct cell as the encoder is to read it; None if it is missing."""
        values = cells.values
        if missing := self.input.missing_texts:
            values = [None if cell_text(cell).strip() in missing else cell for cell in values]
        if table.is_file and isinstance(self.input.encoder, TextHash):
            return self._as_fitted(values)
        return values

    def _as_fitted(self, cells: list[Any]) -> list[str | None]:
        """A file's cells in the closest spelling whose hash the model has, or else trimmed."""
        texts = [cell_text(cell) for cell in cells]
        spelled = np.array([text.strip() or None for text in texts], object)
        if not self._known_keys:
            return list(spelled)
        for spell in (_as_whole_number, str.strip, str):  # the closest comes last, and wins
            spellings = [spell(text) for text in texts]
            keys = combined_keys([join_halves(*hash_slots(spellings).T)])
            known = np.isin(keys, np.concatenate(self._known_keys))
            spelled[known] = np.array(spellings, object)[known]
        return list(spelled)

    @cached_property
    def _known_keys(self) -> list[Array]:
        """The hashes of the texts seen in training, from each look-up of this column alone."""
        halves = [index for index, slot in enumerate(self.model.slots) if slot.input is self.input]
        lookups = [step for step in self.model.steps if isinstance(step, HashLookup)]
        return [step.keys for step in lookups if step.features.tolist() == halves]


def indicated_only(model: Model) -> set[str]:
    """The names of the inputs that only missing indicators read, and which may so hold text."""
    indicated, others = set[int](), set[int]()
    for step in model.steps:
        is_indicator = isinstance(step, Lookup) and not len(step.cuts)
        (indicated if is_indicator else others).update(step.features.tolist())
    if slots := indicated - others:
        slots -= set(model.tree_features().tolist())
    return {
        c.name for c, slot in zip(model.inputs, model.first_slots, strict=True) if slot in slots
    }


def _remedy() -> str:
    return f"pass {option('strict', False)} for the answer that the C would give"


def _is_word(cell: object) -> bool:
    return isinstance(cell, str) and number_in(cell) is None


def _as_whole_number(text: str) -> str:
    """True, 01 and 1.0 are all 1."""
    whole = re.fullmatch(r"0*(\d{1,20})(\.0+)?", text := normalized(text))
    return whole[1] if whole else {"true": "1", "false": "0"}.get(text.lower(), text)
