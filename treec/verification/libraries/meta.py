"""scikit-learn's meta-estimators as references. They show no raw scores and no leaves."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from treec.importers.sklearn.fitted import unwrap
from treec.importers.sklearn.linear import is_linear
from treec.importers.sklearn.transformers import passes_through
from treec.ir import Array, Model
from treec.ir.steps import Affine
from treec.reference import Answers
from treec.verification.libraries import shapes
from treec.verification.libraries.base import LibraryAdapter
from treec.verification.libraries.raw_tables import TableMaker
from treec.verification.libraries.wrappers import SKLEARN, dense, estimators_within, predicting


class MetaAdapter(LibraryAdapter):
    name = SKLEARN
    knows_missing = True

    def __init__(self, estimator: Any, model: Model, dtypes: Mapping[str, Any]) -> None:
        self._estimator, self.model = estimator, model
        front = [step for step in unwrap(estimator)[0] if not passes_through(step)]
        self._tables = TableMaker(model, estimator, front, dtypes)
        self.originals = self._tables.originals
        self.fitted_names = list(getattr(estimator, "feature_names_in_", ()))
        projects = any(isinstance(step, Affine) for step in model.steps)
        self.exact = not (projects or any(map(is_linear, estimators_within(estimator))))

    def accepts(self, rows: Array) -> Array:
        with np.errstate(over="ignore"):
            taken = self._tables.holds(rows) & ~np.isinf(rows.astype(np.float32)).any(axis=1)
        # XGBoost does not always notice a label that it refuses, and then takes it for another.
        refuses_unseen = [slot.input.refuses_unseen for slot in self.model.slots]
        taken &= ~(shapes.is_unseen(self.model, rows) & refuses_unseen).any(axis=1)
        if taken.any():
            taken[taken] = self._tables.accepted(rows[taken], self._predictions)
        return taken

    def answer(self, rows: Array) -> Answers:
        return self.predict(self._tables.table(rows))

    def predict(self, table: Any, leaves: bool = False) -> Answers:
        model, probabilities = self.model, None
        with predicting():
            predictions = shapes.as_table(dense(self._estimator.predict(copy.deepcopy(table))))
            if model.has_probabilities and hasattr(self._estimator, "predict_proba"):
                given = self._estimator.predict_proba(copy.deepcopy(table))
                probabilities = shapes.side_by_side(given)
        if probabilities is not None and probabilities.shape[1] == len(model.outputs):
            probabilities = shapes.with_complements(probabilities)  # as for several labels
        if model.is_classifier:
            predictions = shapes.class_numbers(model, predictions)
        return Answers(predictions, None, probabilities)

    def _predictions(self, rows: Array) -> Any:
        try:
            with predicting():
                return self._estimator.predict(self._tables.table(rows))
        except Exception as error:  # each member's library has errors of its own
            raise ValueError from error
