"""CatBoost as a reference. A text that is known only by its hash gets a stand-in with that hash."""

import tempfile
from pathlib import Path
from typing import Any

import catboost
import numpy as np

from treec.importers.catboost import CBM_MAGIC, open_cbm
from treec.ir import Array, Input, Model
from treec.reference import Answers
from treec.reference.text_hash import join_halves, text_with_hash

_UNSEEN = "\x01 a category that no table holds"


def open_file(data: bytes, model: Model) -> "CatBoostSource":
    if data.startswith(CBM_MAGIC):
        return CatBoostSource(open_cbm(data), model, exact=True)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.json").write_bytes(data)
        live = catboost.CatBoost().load_model(str(Path(folder, "model.json")), format="json")
    return CatBoostSource(live, model, exact=False)  # it reads its own decimals inexactly


def open_live(live: Any, model: Model) -> "CatBoostSource":
    return CatBoostSource(live, model, exact=True)


class CatBoostSource:
    name = f"CatBoost {catboost.__version__}"

    def __init__(self, live: Any, model: Model, exact: bool) -> None:
        self._live, self._model, self.exact = live, model, exact

    def accepts(self, rows: Array) -> Array:
        columns = [slot.input for slot in self._model.slots]
        halves = rows[:, [column.encoder is not None for column in columns]]
        return np.asarray(((halves >= 0) & (halves < 65536)).all(1))

    def answer(self, rows: Array) -> Answers:
        model, pool = self._model, self._pool(rows)

        def predict(kind: str) -> Array:
            result = catboost.CatBoost.predict(self._live, pool, kind, thread_count=1)
            return np.asarray(result).reshape(len(rows), -1)

        scores = predict("RawFormulaVal")
        trained = ~np.isneginf(scores[0])  # a class that training never saw has no score
        leaves = self._live.calc_leaf_indexes(pool, thread_count=1)
        if not model.is_classifier:
            links = [output.link for output in model.outputs]
            kinds = {("exp",): "Exponent", ("identity", "exp"): "RMSEWithUncertainty"}
            return Answers(predict(kinds.get(tuple(links), "RawFormulaVal")), scores, None, leaves)
        shares = predict("Probability")
        if len(model.outputs) > 1:
            shares = np.stack([1 - shares, shares], axis=2).reshape(len(rows), -1)
        elif not trained.all():
            shares = shares[:, trained]
        return Answers(self._class_numbers(predict("Class")), scores[:, trained], shares, leaves)

    def _class_numbers(self, labels: Array) -> Array:
        numbers = {label: number for number, label in enumerate(self._model.outputs[0].labels)}
        return np.array([[numbers[label] for label in row] for row in labels.tolist()], np.int32)

    def _pool(self, rows: Array) -> Any:
        inputs = self._model.inputs
        cells, slot = np.empty((len(rows), len(inputs)), object), 0
        for place, column in enumerate(inputs):
            cells[:, place] = _cells(column, rows[:, slot : slot + 2])
            slot += 2 if column.encoder else 1
        categorical = [place for place, column in enumerate(inputs) if column.kind != "number"]
        return catboost.Pool(cells, cat_features=categorical, thread_count=1)


def _cells(column: Input, slots: Array) -> list[Any]:
    if column.encoder:
        hashes = join_halves(slots[:, 0], slots[:, 1]).tolist()
        texts = {value: text_with_hash(value) for value in set(hashes)}
        return [texts[value] for value in hashes]
    if column.categories:
        labels = dict(enumerate(column.categories))
        return [labels.get(code, _UNSEEN) for code in slots[:, 0].tolist()]
    with np.errstate(over="ignore"):
        return list(slots[:, 0].astype(np.float32).tolist())
