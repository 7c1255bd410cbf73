"""Counting the rows on which answers differ, and keeping the first for the report."""

from dataclasses import replace
from typing import Any

import numpy as np

from treec.inputs.answers import shape_predictions
from treec.ir import Array, Model
from treec.reference import Answers
from treec.verification.compare import Tolerance, differing
from treec.verification.result import REFERENCE, Comparison, Difference


class Tally:
    """Comparisons on one set of rows, of which the first `data_rows` are the user's."""

    def __init__(self, model: Model, rows: Array, data_rows: int, against: str = REFERENCE) -> None:
        self._model, self._rows, self._data_rows, self._against = model, rows, data_rows, against
        self.comparisons: dict[str, Comparison] = {}  # by name

    def start(self, name: str, exact: bool = True) -> Comparison:
        """The comparison of this name, which is begun if it is new."""
        return self.comparisons.setdefault(name, Comparison(name, exact, against=self._against))

    def add(
        self, name: str, indices: Array, actual: Answers, expected: Answers, allowed: Tolerance
    ) -> None:
        """Compare the answers for the rows at `indices`, if the two have a kind in common."""
        # Ties are judged by the library's probabilities, so its answers go first.
        pair = (actual, expected) if self._against == REFERENCE else (expected, actual)
        found = differing(self._model, *pair, allowed)
        if not found:
            return
        comparison = self.start(name, exact=allowed.scores == 0)
        if allowed.if_fused and any(rows.any() for rows in found.values()):
            linked = max(allowed.linked, allowed.if_fused)
            found = differing(
                self._model, *pair, replace(allowed, scores=allowed.if_fused, linked=linked)
            )
            comparison.exact = False
        wrong = np.logical_or.reduce(list(found.values()))
        comparison.kinds = list(found)
        comparison.rows += len(indices)
        comparison.differing_rows += int(wrong.sum())
        if wrong.any() and not comparison.difference:
            first = int(wrong.argmax())
            kind = next(kind for kind, rows in found.items() if rows[first])
            shown = (self._shown(kind, getattr(a, kind)[first]) for a in (actual, expected))
            comparison.difference = Difference(*self._describe(int(indices[first])), kind, *shown)

    def _describe(self, index: int) -> tuple[str, dict[str, float]]:
        witness = index - self._data_rows
        origin = f"data row {index + 1}" if witness < 0 else f"witness row {witness + 1}"
        names = [slot.name for slot in self._model.slots]
        return origin, dict(zip(names, self._rows[index].tolist(), strict=True))

    def _shown(self, kind: str, values: Array) -> list[Any]:
        counts = [len(output.labels) for output in self._model.outputs]
        if kind == "predictions" and self._model.is_classifier and (values < counts).all():
            values = shape_predictions(self._model, values[None])
        return list(np.ravel(values).tolist())
