"""XGBoost as a reference."""

import copy
import warnings
from typing import Any

import numpy as np
import xgboost

from treec.importers.common import ImportOptions
from treec.ir import Array, Model
from treec.reference import Answers
from treec.verification.libraries import shapes
from treec.verification.libraries.base import LibraryAdapter

_LARGEST = float(np.finfo(np.float32).max)


def open_estimator(source: Any, model: Model, options: ImportOptions) -> "XGBoostAdapter":
    if isinstance(source, xgboost.Booster):
        return XGBoostAdapter(source, model, options._replace(all_rounds=True))
    return XGBoostAdapter(source.get_booster(), model, options, source)


def open_file(data: bytes, model: Model, options: ImportOptions) -> "XGBoostAdapter | None":
    """XGBoost silently misreads newer files than its own, and crashes on older vector leaves."""
    saved, installed = _release(model.provenance.version), _release(xgboost.__version__)
    if tuple(map(int, model.provenance.version.split("."))) < (1, 3, 1):
        return None  # those versions used the base score in another way
    if saved > installed or (saved != installed and model.trees[0].width > 1):
        return None
    with warnings.catch_warnings(action="ignore"):
        try:
            booster = xgboost.Booster(model_file=bytearray(data.lstrip()))
        except ValueError:  # it is stricter about parts that predictions do not use
            return None
    return XGBoostAdapter(booster, model, options)


class XGBoostAdapter(LibraryAdapter):
    name = f"XGBoost {xgboost.__version__}"
    takes_offsets = True

    def __init__(
        self, booster: Any, model: Model, options: ImportOptions, wrapper: Any = None
    ) -> None:
        self._booster, self.model = booster, model
        self._missing = float(model.provenance.settings["missing"])
        best = None if options.all_rounds else booster.attr("best_iteration")
        rounds = booster.num_boosted_rounds()
        last = rounds if best is None else min(int(best) + 1, rounds)
        self._rounds = {"iteration_range": (0, last)}
        self._wrapper, self._settings = wrapper, self._rounds
        self.knows_missing = wrapper is not None
        if wrapper is not None and not options.all_rounds:
            self._settings = {}  # a wrapper chooses its own rounds
        if wrapper is not None and options.missing is not None:
            self._wrapper = copy.copy(wrapper)
            self._wrapper.missing = self._missing

    def accepts(self, rows: Array) -> Array:
        """A Booster predicts through a DMatrix, which takes no infinity."""
        with np.errstate(over="ignore"):
            infinite = np.isinf(rows.astype(np.float32)).any(axis=1)
        return np.asarray(~infinite | (self._wrapper is not None))

    def answer(self, rows: Any) -> Answers:
        table = shapes.as_floats(self.model, rows)
        return self.predict(table, leaves=True, validate_features=False)

    def offset_scores(self, given: Any, offsets: Array, are_rows: bool) -> Array:
        settings = {**self._settings, "output_margin": True, "validate_features": not are_rows}
        table = shapes.as_floats(self.model, given) if are_rows else given
        if self._wrapper is not None:
            return shapes.as_table(self._wrapper.predict(table, base_margin=offsets, **settings))
        matrix = self._matrix(table)
        matrix.set_base_margin(offsets)
        return shapes.as_table(self._booster.predict(matrix, **settings))

    def contributions(self, rows: Array) -> Array | None:
        if self.model.trees[0].width > 1:
            return None  # it has none for vector leaves
        matrix, settings = self._matrix(_finite(rows)), {"validate_features": False, **self._rounds}
        return np.asarray(self._booster.predict(matrix, pred_contribs=True, **settings))

    def predict(self, table: Any, leaves: bool = False, **checks: bool) -> Answers:
        settings = {**self._settings, **checks}
        predictor, given = self._wrapper, table
        if predictor is None:
            predictor, given = self._booster, self._matrix(table)
        scores = shapes.as_table(predictor.predict(given, output_margin=True, **settings))
        predictions = shapes.as_table(predictor.predict(given, **settings), len(scores))
        probabilities = None
        if hasattr(predictor, "predict_proba"):
            proba = shapes.as_table(predictor.predict_proba(given, **settings), len(scores))
            probabilities = self._probabilities(proba)
        elif self.model.is_classifier and predictions.shape == scores.shape:
            probabilities = self._probabilities(predictions)
            is_binary = self.model.outputs[0].is_binary_margin
            predictions = predictions > 0.5 if is_binary else predictions.argmax(1, keepdims=True)
        if self.model.is_classifier:
            if predictions.shape[1] != len(self.model.outputs):  # two softmax classes come one-hot
                predictions = predictions.argmax(1, keepdims=True)
            predictions = predictions.astype(np.int32)
        nodes = None
        if leaves:
            matrix = self._matrix(_finite(table))
            nodes = self._booster.predict(matrix, pred_leaf=True, **self._rounds, **checks)
            nodes = shapes.as_table(nodes, len(scores)).astype(np.int32)
        return Answers(predictions, scores, probabilities, nodes)

    def _matrix(self, table: Any) -> Any:
        return xgboost.DMatrix(table, missing=self._missing, enable_categorical=True)

    def _probabilities(self, given: Array) -> Array:
        """XGBoost may give only the second class's probability for each binary target."""
        has_both = given.shape[1] > len(self.model.outputs)
        return given if has_both else shapes.with_complements(given)


def _finite(rows: Any) -> Any:
    """The largest floats in place of infinities, which reach the same leaves."""
    if isinstance(rows, np.ndarray):
        return np.clip(rows, -_LARGEST, _LARGEST)
    if not hasattr(rows, "tocsr"):
        return rows
    rows = rows.tocsr(copy=True)
    rows.data = np.clip(rows.data, -_LARGEST, _LARGEST)
    return rows


def _release(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")[:2]))
