"""CatBoost as a reference. A text that is known only by its hash gets a stand-in with that hash."""

import tempfile
from pathlib import Path
from typing import Any

import catboost
import numpy as np

from treec.importers.catboost import CBM_MAGIC
from treec.importers.common import ImportOptions
from treec.ir import Array, Model
from treec.reference import Answers
from treec.verification.libraries import shapes
from treec.verification.libraries.base import LibraryAdapter


def open_file(data: bytes, model: Model, options: ImportOptions) -> "CatBoostAdapter":
    if data.startswith(CBM_MAGIC):
        return CatBoostAdapter(catboost.CatBoost().load_model(blob=data), model, exact=True)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.json").write_bytes(data)
        estimator = catboost.CatBoost().load_model(str(Path(folder, "model.json")), format="json")
    return CatBoostAdapter(estimator, model, exact=False)  # it misreads its own decimals


def open_estimator(estimator: Any, model: Model, options: ImportOptions) -> "CatBoostAdapter":
    return CatBoostAdapter(estimator, model, exact=True)


class CatBoostAdapter(LibraryAdapter):
    name = f"CatBoost {catboost.__version__}"
    takes_offsets = True

    def __init__(self, estimator: Any, model: Model, exact: bool) -> None:
        self._estimator, self.model, self.exact = estimator, model, exact

    def accepts(self, rows: Array) -> Array:
        is_categorical = [slot.input.kind != "number" for slot in self.model.slots]
        return shapes.decodable(self.model, rows) & ~np.isnan(rows[:, is_categorical]).any(1)

    def answer(self, rows: Array) -> Answers:
        return self.predict(self._pool(rows), leaves=True)

    def offset_scores(self, given: Any, offsets: Array, are_rows: bool) -> Array:
        categorical = self._estimator.get_cat_feature_indices()
        pool = self._pool(given) if are_rows else catboost.Pool(given, cat_features=categorical)
        pool.set_baseline(offsets)
        return np.asarray(self.predict(pool).scores)

    def contributions(self, rows: Array) -> Array:
        importances = self._estimator.get_feature_importance
        return np.asarray(importances(self._pool(rows), "ShapValues", thread_count=1))

    def _pool(self, rows: Array) -> catboost.Pool:
        inputs = self.model.inputs
        categorical = [index for index, column in enumerate(inputs) if column.kind != "number"]
        cells = np.asarray(shapes.decode(self.model, rows), object if categorical else None)
        names = [column.name for column in inputs] if self.model.named_inputs else None
        return catboost.Pool(cells, cat_features=categorical, feature_names=names, thread_count=1)

    def predict(self, table: Any, leaves: bool = False) -> Answers:
        model = self.model

        def predict(kind: str) -> Array:
            return shapes.as_table(
                catboost.CatBoost.predict(self._estimator, table, kind, thread_count=1)
            )

        scores = predict("RawFormulaVal")
        trained = ~np.isneginf(scores[0])  # a class that training never saw has no score
        nodes = self._estimator.calc_leaf_indexes(table, thread_count=1) if leaves else None
        if isinstance(self._estimator, catboost.CatBoostRegressor) and not model.is_classifier:
            values = self._estimator.predict(table, thread_count=1)  # it chooses its own link
            return Answers(shapes.as_table(values, len(scores)), scores, None, nodes)
        if not model.is_classifier:
            links = [output.link for output in model.outputs]
            kinds = {("exp",): "Exponent", ("identity", "exp"): "RMSEWithUncertainty"}
            return Answers(predict(kinds.get(tuple(links), "RawFormulaVal")), scores, None, nodes)
        probabilities = predict("Probability")
        if len(model.outputs) > 1:
            probabilities = shapes.with_complements(probabilities)
        elif not trained.all():
            probabilities = probabilities[:, trained]
        classes = shapes.class_numbers(model, predict("Class"))
        return Answers(classes, scores[:, trained], probabilities, nodes)
