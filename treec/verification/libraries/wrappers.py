"""What scikit-learn's wrappers of other models share, and the one with a model for each target."""

import copy
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import joblib
import numpy as np
import sklearn

from treec.importers import estimators
from treec.importers.common import ImportOptions
from treec.inputs import encode
from treec.inputs.labels import as_label
from treec.ir import Array, Label, Model
from treec.reference import Answers, answer
from treec.verification.compare import join
from treec.verification.libraries import open_estimator, shapes
from treec.verification.libraries.base import LibraryAdapter

_MISSING = ("None", "nan", "NaT", "<NA>")  # as numpy's and pandas' missing values print


@contextmanager
def predicting() -> Iterator[None]:
    """Keep scikit-learn quiet, and on one thread, since threads add in any order."""
    with (
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
        joblib.parallel_config(backend="sequential"),
    ):
        yield


def estimators_within(estimator: Any) -> Iterator[Any]:
    """An estimator and all the fitted transformers in it, however deep."""
    pending = [estimator]
    while pending:
        step = pending.pop()
        if estimators.library_class(step)[1] == "FrozenEstimator":
            pending.append(step.estimator)
            continue
        yield step
        for parts in ("steps", "transformers_", "transformer_list"):
            pending += [part[1] for part in getattr(step, parts, ())]
        if getattr(step, "_preprocessor", None) is not None:  # HistGradientBoosting's encoder
            pending.append(step._preprocessor)


def original_categories(estimators: Iterable[Any]) -> shapes.Originals:
    """The categories of their encoders that are neither text nor numbers, by their text."""
    found: dict[Label, Any] = {}
    for outer in estimators:
        for step in estimators_within(outer):
            for categories in getattr(step, "categories_", ()):
                others = (c for c in categories if not (isinstance(c, str) or str(c) in _MISSING))
                found |= {text: c for c in others if isinstance(text := as_label(c), str)}
    return found


def with_own_answers(wrapper: Any, model: Model, table: Any, answers: Answers) -> Answers:
    """The answers of the models in a wrapper, with the wrapper's own in place of theirs.

    Where XGBoost gives an answer in a shape of its own, the inner models' answer is kept.
    """
    assert answers.predictions is not None
    with predicting():
        predictions = shapes.as_table(
            wrapper.predict(copy.deepcopy(table)), len(answers.predictions)
        )
        if predictions.shape == answers.predictions.shape:
            own = shapes.class_numbers(model, predictions) if model.is_classifier else predictions
            answers = replace(answers, predictions=own)
        if answers.probabilities is not None and hasattr(wrapper, "predict_proba"):
            probabilities = shapes.side_by_side(wrapper.predict_proba(copy.deepcopy(table)))
            if probabilities.shape == answers.probabilities.shape:
                answers = replace(answers, probabilities=probabilities)
    return answers


class PerTargetAdapter(LibraryAdapter):
    """Each target's own estimator, side by side."""

    def __init__(self, wrapper: Any, model: Model, options: ImportOptions) -> None:
        self._wrapper, self._model = wrapper, model
        self._has_own_answers = not options.all_rounds and options.missing is None
        self._originals = original_categories(wrapper.estimators_)
        self._members = []
        for estimator in wrapper.estimators_:
            inner = estimators.convert(estimator, options)
            adapter = open_estimator(estimator, inner, options) or ReferenceAdapter(inner)
            self._members.append((inner, adapter))
        self.name = self._members[0][1].name or f"scikit-learn {sklearn.__version__}"
        self.exact = all(adapter.exact for _, adapter in self._members)

    def predict(self, table: Any, leaves: bool = False) -> Answers:
        answers = join([adapter.predict(table, leaves) for _, adapter in self._members], np.hstack)
        if not self._has_own_answers:
            return answers
        return with_own_answers(self._wrapper, self._model, table, answers)

    def accepts(self, rows: Array) -> Array:
        taken = shapes.decodable(self._model, rows, self._originals)
        for inner, adapter in self._members:
            if taken.any():
                taken[taken] = adapter.accepts(self._rows_for(inner, rows[taken]))
        return taken

    def answer(self, rows: Array) -> Answers:
        parts = [adapter.answer(self._rows_for(inner, rows)) for inner, adapter in self._members]
        return join(parts, np.hstack)

    def _rows_for(self, inner: Model, rows: Array) -> Array:
        return encode(inner, shapes.decode(self._model, rows, self._originals))


class ReferenceAdapter(LibraryAdapter):
    """Stands for a final model of treec's own, which has no other library."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def answer(self, rows: Array) -> Answers:
        return answer(self._model, rows, leaves=True)

    def predict(self, table: Any, leaves: bool = False) -> Answers:
        return answer(self._model, encode(self._model, dense(table)), leaves=leaves)


def dense(table: Any) -> Any:
    return table.toarray() if hasattr(table, "toarray") else table
