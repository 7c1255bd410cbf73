"""LightGBM as a reference."""

import re
import warnings
from typing import Any

import lightgbm
import numpy as np

from treec.importers.common import ImportOptions
from treec.ir import Array, Model
from treec.reference import Answers
from treec.verification.libraries import shapes
from treec.verification.libraries.base import LibraryAdapter


def open_file(data: bytes, model: Model, options: ImportOptions) -> "LightGBMAdapter | None":
    # LightGBM aborts the process if tree_sizes is off, as it is once line ends have been changed.
    text = re.sub(r"\ntree_sizes=.*", "", data.decode().replace("\r\n", "\n"), count=1)
    try:
        return LightGBMAdapter(lightgbm.Booster(model_str=text), model, options)
    except (lightgbm.basic.LightGBMError, ValueError):
        return None  # it is stricter about parts that predictions do not use


class LightGBMAdapter(LibraryAdapter):
    name = f"LightGBM {lightgbm.__version__}"
    takes_offsets = True  # which its users add to its raw scores

    def __init__(self, predictor: Any, model: Model, options: ImportOptions) -> None:
        self._predictor, self.model = predictor, model
        self._settings = {"num_iteration": -1 if options.all_rounds else None}

    def accepts(self, rows: Array) -> Array:
        """All, unless a linear leaf overflows: LightGBM then picks a class among NaNs."""
        if not (self.model.is_classifier and any(tree.linear for tree in self.model.trees)):
            return np.ones(len(rows), bool)
        return np.asarray(np.isfinite(np.asarray(self.answer(rows).scores)).all(axis=1))

    def answer(self, rows: Array) -> Answers:
        return self.predict(self._table(rows), leaves=True)

    def contributions(self, rows: Array) -> Array:
        with warnings.catch_warnings(action="ignore"):
            found = self._predictor.predict(self._table(rows), pred_contrib=True, **self._settings)
        return np.asarray(found)

    def _table(self, rows: Any) -> Any:
        """LightGBM makes NaN of a label that it has not seen."""
        rows = shapes.as_floats(self.model, rows)
        if any(column.categories for column in self.model.inputs):
            rows = np.where(shapes.is_unseen(self.model, rows), np.nan, rows)
        return rows

    def predict(self, table: Any, leaves: bool = False) -> Answers:
        model = self.model

        def ask(method: str, **what: bool) -> Array:
            with warnings.catch_warnings(action="ignore"):
                answers = getattr(self._predictor, method)(table, **what, **self._settings)
            return shapes.as_table(answers)

        predictions, probabilities = ask("predict"), None
        if model.is_classifier and hasattr(self._predictor, "classes_"):
            predictions = shapes.class_numbers(model, predictions)
            probabilities = ask("predict_proba")
        elif model.is_classifier:
            is_binary = model.outputs[0].is_binary_margin
            probabilities = shapes.with_complements(predictions) if is_binary else predictions
            predictions = probabilities.argmax(1, keepdims=True)
        nodes = ask("predict", pred_leaf=True) if leaves else None
        return Answers(predictions, ask("predict", raw_score=True), probabilities, nodes)


open_estimator = LightGBMAdapter
