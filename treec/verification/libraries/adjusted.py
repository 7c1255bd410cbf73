"""A library's answers under the threshold or the offsets that the user gave treec."""

from dataclasses import replace
from typing import Any

import numpy as np

from treec.ir import Array, Model
from treec.reference import Answers
from treec.verification.libraries.base import LibraryAdapter


class AdjustedAdapter(LibraryAdapter):
    """`bare` answers for the model as its library has it."""

    def __init__(self, bare: LibraryAdapter, model: Model) -> None:
        self._bare, self.model = bare, model
        self.name, self.exact, self.knows_missing = bare.name, bare.exact, bare.knows_missing
        self.fitted_names, self.originals = bare.fitted_names, bare.originals


class ThresholdAdapter(AdjustedAdapter):
    """Compares the library's own probabilities with the threshold."""

    def __init__(self, bare: LibraryAdapter, model: Model, threshold: float) -> None:
        super().__init__(bare, model)
        self._threshold = threshold

    def accepts(self, rows: Array) -> Array:
        return self._bare.accepts(rows)

    def answer(self, rows: Array) -> Answers:
        return self._decided(self._bare.answer(rows))

    def predict(self, table: Any, leaves: bool = False) -> Answers:
        return self._decided(self._bare.predict(table, leaves))

    def _decided(self, answers: Answers) -> Answers:
        """A forest keeps only its second class's score, so its scores are not compared."""
        model, bare, classes = self.model, self._bare.model, None
        if answers.probabilities is not None:
            classes = (answers.probabilities[:, 1::2] >= self._threshold).astype(np.int32)
        keeps_scores = (model.score_count, len(model.trees)) == (bare.score_count, len(bare.trees))
        if keeps_scores:
            return replace(answers, predictions=classes)
        return Answers(classes, None, answers.probabilities)


class OffsetAdapter(AdjustedAdapter):
    """Hands the library the last inputs as its offsets, and compares the raw scores."""

    def accepts(self, rows: Array) -> Array:
        own, offsets = np.split(rows, [self._bare.model.slot_count], axis=1)
        with np.errstate(over="ignore"):
            is_finite = np.isfinite(offsets.astype(np.float32)).all(axis=1)
        return np.asarray(self._bare.accepts(own) & is_finite)

    def answer(self, rows: Array) -> Answers:
        own, offsets = np.split(rows, [self._bare.model.slot_count], axis=1)
        return Answers(scores=self._bare.offset_scores(own, offsets.astype(np.float64), True))

    def predict(self, table: Any, leaves: bool = False) -> Answers:
        names = [column.name for column in self.model.inputs if column.is_offset]
        if isinstance(table, np.ndarray):
            table, offsets = np.split(table, [-len(names)], axis=1)
        else:
            offsets = np.column_stack([np.asarray(table[name]) for name in names])
            kept = [
                name for name in getattr(table, "column_names", table.columns) if name not in names
            ]
            table = table.select(kept) if hasattr(table, "select") else table[kept]
        return Answers(scores=self._bare.offset_scores(table, offsets.astype(np.float64), False))
