"""scikit-learn's pipelines as references."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import sklearn

from treec.importers import estimators
from treec.importers.common import ImportOptions
from treec.importers.sklearn.encoders import tolerate_unseen
from treec.importers.sklearn.fitted import unwrap
from treec.importers.sklearn.transformers import passes_through
from treec.inputs import encode
from treec.ir import Array, Model
from treec.ir.steps import Affine
from treec.reference import Answers
from treec.verification.compare import join, take
from treec.verification.libraries import shapes
from treec.verification.libraries.raw_tables import TableMaker
from treec.verification.libraries.wrappers import (
    SKLEARN,
    WrapperAdapter,
    dense,
    estimators_within,
    open_inner,
    predicting,
)


class PipelineAdapter(WrapperAdapter):
    """Asks the user's own pipeline, search or other wrapper.

    The C must also answer rows that a pipeline raises for. Those go through a copy of the
    transformers that has been told not to raise on unseen categories and on NaN.
    """

    def __init__(
        self, pipeline: Any, model: Model, options: ImportOptions, dtypes: Mapping[str, Any]
    ) -> None:
        super().__init__(pipeline, model, options)
        front, final = unwrap(pipeline)
        self._front = [step for step in front if not passes_through(step)]
        self._tolerant_front = copy.deepcopy(self._front)
        for step in self._tolerant_front:
            for part in estimators_within(step):
                tolerate_unseen(part)
        self._tables = TableMaker(model, pipeline, self._front, dtypes if self._front else {})
        self.originals = self._tables.originals
        self._takes_sparse = estimators.library_class(final)[0] in ("xgboost", "lightgbm")
        self._final = open_inner(final, options)
        self.name = SKLEARN if self._final.name == SKLEARN else f"{SKLEARN} with {self._final.name}"
        self.takes_offsets = self._final.takes_offsets
        self.fitted_names = list(getattr(pipeline, "feature_names_in_", ()))
        self.exact = self._final.exact and not any(isinstance(s, Affine) for s in model.steps)

    def _predict_within(self, table: Any, leaves: bool) -> Answers:
        """A pipeline does not show every model's raw scores, so the final model gives those."""
        with predicting():
            return self._final.predict(self._transformed(table), leaves)

    def offset_scores(self, given: Any, offsets: Array, are_rows: bool) -> Array:
        with predicting():
            inner = self._final_rows(given) if are_rows else self._transformed(given)
            return self._final.offset_scores(inner, offsets, are_rows)

    def _transformed(self, table: Any) -> Any:
        table = copy.deepcopy(table)  # some transformers work in place
        for step in self._front:
            table = step.transform(table)
        return table

    def accepts(self, rows: Array) -> Array:
        taken = self._tables.holds(rows)
        if self._front:
            taken &= ~np.isinf(shapes.as_floats(self.model, rows)).any(axis=1)
        if taken.any():
            taken[taken] = self._tables.accepted(rows[taken], self._final_rows)
        if taken.any():
            taken[taken] = self._final.accepts(dense(self._final_rows(rows[taken])))
        return taken

    def answer(self, rows: Array) -> Answers:
        """Rows with gaps or unseen labels are asked separately, as one can fail a whole call."""
        if not self._front:
            return self._final.answer(rows)
        group = np.isnan(rows).any(axis=1) + 2 * shapes.is_unseen(self.model, rows).any(axis=1)
        parts = [self._answer_group(rows[group == number]) for number in np.unique(group)]
        return take(join(parts, np.vstack), np.argsort(np.argsort(group, kind="stable")))

    def _answer_group(self, rows: Array) -> Answers:
        try:
            return self.predict(self._tables.table(rows), leaves=True)
        except Exception:  # each library refuses a cell with an error of its own
            final_rows = self._final_rows(rows)
            return self._final.answer(final_rows if self._takes_sparse else dense(final_rows))

    def _final_rows(self, rows: Array) -> Any:
        """The final model's rows, or its sparse matrix, by way of the tolerant transformers."""
        if not self._front:
            return rows
        table = self._tables.table(rows)
        with predicting(), sklearn.config_context(assume_finite=True):
            for step in self._tolerant_front:
                table = step.transform(table)
        if hasattr(table, "tocsr"):
            return table.tocsr()
        if isinstance(table, np.ndarray) and any(c.categories for c in self._final.model.inputs):
            table = table.astype(object)  # these are labels, where a numeric array holds codes
        return encode(self._final.model, table)
