"""XGBoost as a reference."""

import copy
import warnings
from typing import Any

import numpy as np
import xgboost

from treec.importers.common import Options
from treec.ir import Array, Model
from treec.reference import Answers
from treec.verification.sources.shapes import as_floats, as_table

_LARGEST = float(np.finfo(np.float32).max)


def open_live(source: Any, model: Model, options: Options) -> "XGBoostSource":
    if isinstance(source, xgboost.Booster):
        return XGBoostSource(source, model, options._replace(all_rounds=True))
    return XGBoostSource(source.get_booster(), model, options, source)


def open_file(data: bytes, model: Model, options: Options) -> "XGBoostSource | None":
    """XGBoost silently misreads newer files than its own, and crashes on older vector leaves."""
    saved, installed = _release(model.provenance.version), _release(xgboost.__version__)
    if saved > installed or (saved != installed and model.trees[0].width > 1):
        return None
    with warnings.catch_warnings(action="ignore"):
        try:
            booster = xgboost.Booster(model_file=bytearray(data.lstrip()))
        except ValueError:  # it is stricter about parts that predictions do not use
            return None
    return XGBoostSource(booster, model, options)


class XGBoostSource:
    name = f"XGBoost {xgboost.__version__}"
    exact = True

    def __init__(self, booster: Any, model: Model, options: Options, wrapper: Any = None) -> None:
        self._booster, self._model = booster, model
        self._missing = float(model.provenance.settings["missing"])
        best = None if options.all_rounds else booster.attr("best_iteration")
        rounds = booster.num_boosted_rounds()
        last = rounds if best is None else min(int(best) + 1, rounds)
        self._settings = {"iteration_range": (0, last), "validate_features": False}
        self._wrapper = copy.copy(wrapper)
        if wrapper is not None:
            self._wrapper.missing = self._missing

    def accepts(self, rows: Array) -> Array:
        """A Booster predicts through a DMatrix, which takes no infinity."""
        with np.errstate(over="ignore"):
            infinite = np.isinf(rows.astype(np.float32)).any(axis=1)
        return np.asarray(~infinite | (self._wrapper is not None))

    def answer(self, rows: Any) -> Answers:
        rows, count = as_floats(self._model, rows), rows.shape[0]
        matrix = xgboost.DMatrix(_finite(rows), missing=self._missing)
        leaves = self._booster.predict(matrix, pred_leaf=True, **self._settings)
        predictor, table = (
            (self._booster, matrix) if self._wrapper is None else (self._wrapper, rows)
        )
        scores = as_table(predictor.predict(table, output_margin=True, **self._settings), count)
        predictions = as_table(predictor.predict(table, **self._settings), count)
        shares = None
        if hasattr(predictor, "predict_proba"):
            shares = self._shares(as_table(predictor.predict_proba(table, **self._settings), count))
        elif self._model.is_classifier and predictions.shape == scores.shape:
            shares = self._shares(predictions)
            is_binary = self._model.outputs[0].is_binary_margin
            predictions = predictions > 0.5 if is_binary else predictions.argmax(1, keepdims=True)
        if self._model.is_classifier:
            if predictions.shape[1] != len(self._model.outputs):  # two softmax classes come one-hot
                predictions = predictions.argmax(1, keepdims=True)
            predictions = predictions.astype(np.int32)
        return Answers(predictions, scores, shares, as_table(leaves, count).astype(np.int32))

    def _shares(self, given: Array) -> Array:
        """XGBoost may give only the second class's probability for each binary target."""
        if given.shape[1] > len(self._model.outputs):
            return given
        return np.stack([1 - given, given], axis=2).reshape(len(given), -1)


def _finite(rows: Any) -> Any:
    """The largest floats in place of infinities, which reach the same leaves."""
    if isinstance(rows, np.ndarray):
        return np.clip(rows, -_LARGEST, _LARGEST)
    rows = rows.copy()
    rows.data = np.clip(rows.data, -_LARGEST, _LARGEST)
    return rows


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")[:2]))
