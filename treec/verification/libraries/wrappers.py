"""What scikit-learn's wrappers of other models share, and the one with a model for each target."""

import copy
import warnings
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import joblib
import numpy as np
import sklearn

from treec.importers import estimators
from treec.importers.common import ImportOptions
from treec.importers.sklearn.fitted import members_of
from treec.inputs import encode
from treec.inputs.labels import as_label
from treec.ir import Array, Label, Model
from treec.reference import Answers, answer
from treec.verification.compare import join
from treec.verification.libraries import open_estimator, shapes
from treec.verification.libraries.base import LibraryAdapter

SKLEARN = f"scikit-learn {sklearn.__version__}"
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
    """An estimator and all the fitted transformers and members in it, however deep."""
    pending = [estimator]
    while pending:
        step = pending.pop()
        if estimators.library_class(step)[1] == "FrozenEstimator":
            pending.append(step.estimator)
            continue
        yield step
        for parts in ("steps", "transformers_", "transformer_list"):
            pending += [part[1] for part in getattr(step, parts, ())]
        pending += members_of(step)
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


def open_inner(estimator: Any, options: ImportOptions) -> LibraryAdapter:
    """The adapter for a model within a wrapper."""
    model = estimators.convert(estimator, options)
    return open_estimator(estimator, model, options) or ReferenceAdapter(model)


class WrapperAdapter(LibraryAdapter):
    """Asks the models within a wrapper, and then puts the wrapper's own answers in their place."""

    def __init__(self, wrapper: Any, model: Model, options: ImportOptions) -> None:
        self._wrapper, self.model, self._options = wrapper, model, options

    @abstractmethod
    def _predict_within(self, table: Any, leaves: bool) -> Answers: ...

    def predict(self, table: Any, leaves: bool = False) -> Answers:
        """Where XGBoost gives an answer in a shape of its own, the inner models' answer is kept."""
        answers, wrapper, model = self._predict_within(table, leaves), self._wrapper, self.model
        if self._options.all_rounds or self._options.missing is not None:
            return answers  # only the inner models can be told of these options
        assert answers.predictions is not None
        with predicting():
            own = shapes.as_table(wrapper.predict(copy.deepcopy(table)), len(answers.predictions))
            if own.shape == answers.predictions.shape:
                own = shapes.class_numbers(model, own) if model.is_classifier else own
                answers = replace(answers, predictions=own)
            if answers.probabilities is not None and hasattr(wrapper, "predict_proba"):
                own = shapes.side_by_side(wrapper.predict_proba(copy.deepcopy(table)))
                if own.shape == answers.probabilities.shape:
                    answers = replace(answers, probabilities=own)
        return answers


class PerTargetAdapter(WrapperAdapter):
    """Each target's own estimator, side by side."""

    def __init__(self, wrapper: Any, model: Model, options: ImportOptions) -> None:
        super().__init__(wrapper, model, options)
        self.originals = original_categories(wrapper.estimators_)
        self._members = [open_inner(estimator, options) for estimator in wrapper.estimators_]
        self.name, self.exact = self._members[0].name, all(m.exact for m in self._members)

    def _predict_within(self, table: Any, leaves: bool) -> Answers:
        return join([member.predict(table, leaves) for member in self._members], np.hstack)

    def accepts(self, rows: Array) -> Array:
        taken = shapes.decodable(self.model, rows, self.originals)
        for member in self._members:
            if taken.any():
                taken[taken] = member.accepts(self._rows_for(member, rows[taken]))
        return taken

    def answer(self, rows: Array) -> Answers:
        parts = [member.answer(self._rows_for(member, rows)) for member in self._members]
        return join(parts, np.hstack)

    def _rows_for(self, member: LibraryAdapter, rows: Array) -> Array:
        return encode(member.model, shapes.decode(self.model, rows, self.originals))


class ReferenceAdapter(LibraryAdapter):
    """Stands for a final model of treec's own, which has no other library."""

    name = SKLEARN

    def __init__(self, model: Model) -> None:
        self.model = model

    def answer(self, rows: Array) -> Answers:
        return answer(self.model, rows, leaves=True)

    def predict(self, table: Any, leaves: bool = False) -> Answers:
        return answer(self.model, encode(self.model, dense(table)), leaves=leaves)


def dense(table: Any) -> Any:
    return table.toarray() if hasattr(table, "toarray") else table
