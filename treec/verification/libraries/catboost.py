"""CatBoost as a reference. A text that is known only by its hash gets a stand-in with that hash."""

import tempfile
from pathlib import Path
from typing import Any

import catboost
import numpy as np

from treec.importers.catboost import CBM_MAGIC
from treec.ir import Array, Model
from treec.reference import Answers
from treec.verification.libraries.shapes import as_table, class_numbers, decodable, decode


def open_file(data: bytes, model: Model) -> "CatBoostAdapter":
    if data.startswith(CBM_MAGIC):
        return CatBoostAdapter(catboost.CatBoost().load_model(blob=data), model, exact=True)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.json").write_bytes(data)
        live = catboost.CatBoost().load_model(str(Path(folder, "model.json")), format="json")
    return CatBoostAdapter(live, model, exact=False)  # it reads its own decimals inexactly


def open_live(live: Any, model: Model) -> "CatBoostAdapter":
    return CatBoostAdapter(live, model, exact=True)


class CatBoostAdapter:
    name = f"CatBoost {catboost.__version__}"

    def __init__(self, live: Any, model: Model, exact: bool) -> None:
        self._live, self._model, self.exact = live, model, exact

    def accepts(self, rows: Array) -> Array:
        is_categorical = [slot.input.kind != "number" for slot in self._model.slots]
        return decodable(self._model, rows) & ~np.isnan(rows[:, is_categorical]).any(1)

    def answer(self, rows: Array) -> Answers:
        return self.predict(self._pool(rows), leaves=True)

    def predict(self, table: Any, leaves: bool = False) -> Answers:
        model = self._model

        def predict(kind: str) -> Array:
            given = catboost.CatBoost.predict(self._live, table, kind, thread_count=1)
            return as_table(given, len(given))

        scores = predict("RawFormulaVal")
        trained = ~np.isneginf(scores[0])  # a class that training never saw has no score
        nodes = self._live.calc_leaf_indexes(table, thread_count=1) if leaves else None
        if isinstance(self._live, catboost.CatBoostRegressor) and not model.is_classifier:
            values = self._live.predict(table, thread_count=1)  # it chooses its own link
            return Answers(as_table(values, len(scores)), scores, None, nodes)
        if not model.is_classifier:
            links = [output.link for output in model.outputs]
            kinds = {("exp",): "Exponent", ("identity", "exp"): "RMSEWithUncertainty"}
            return Answers(predict(kinds.get(tuple(links), "RawFormulaVal")), scores, None, nodes)
        shares = predict("Probability")
        if len(model.outputs) > 1:
            shares = np.stack([1 - shares, shares], axis=2).reshape(len(scores), -1)
        elif not trained.all():
            shares = shares[:, trained]
        return Answers(class_numbers(model, predict("Class")), scores[:, trained], shares, nodes)

    def _pool(self, rows: Array) -> Any:
        inputs = enumerate(self._model.inputs)
        categorical = [place for place, column in inputs if column.kind != "number"]
        cells = np.asarray(decode(self._model, rows), object if categorical else None)
        names = [c.name for c in self._model.inputs] if self._model.named_inputs else None
        return catboost.Pool(cells, cat_features=categorical, feature_names=names, thread_count=1)
