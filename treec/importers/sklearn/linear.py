"""Linear models, with a linear leaf for each score, and models that ignore their columns.

Only linear discriminant analysis stands alone. The others are members of meta-estimators.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs
from sklearn.base import is_classifier, is_regressor

from treec.errors import UnsupportedError
from treec.importers.common import as_labels, input_names
from treec.importers.composite import Response, Value, values
from treec.importers.composite.responses import respond
from treec.importers.composite.values import Recorder
from treec.importers.estimators import library_class
from treec.importers.sklearn.fitted import plain_model, require_fitted
from treec.ir import Array, Combine, Input, Link, Model, Output
from treec.ir.build import linear_trees

_ELSEWHERE = ("LinearDiscriminantAnalysis", "LinearSVC", "LinearSVR")  # than in linear_model


def convert_discriminant(lda: Any) -> Model:
    model = _summing(lda, *coefficients(lda))
    return structs.replace(model, outputs=(_classes(lda, model.score_count),))


def is_linear(estimator: Any) -> bool:
    library, name = library_class(estimator)
    modules = [kind.__module__ for kind in type(estimator).__mro__ if kind.__name__ == name]
    is_known = name in _ELSEWHERE or any(x.startswith("sklearn.linear_model") for x in modules)
    return (
        library == "sklearn" and is_known and (is_classifier(estimator) or is_regressor(estimator))
    )


def coefficients(estimator: Any) -> tuple[Array, Array]:
    """The weights, as scores x columns, and each score's intercept."""
    given = estimator.coef_
    weights = np.atleast_2d(given.toarray() if hasattr(given, "toarray") else given)
    intercepts = np.broadcast_to(estimator.intercept_, len(weights))
    return weights.astype(np.float64), intercepts.astype(np.float64)


def linear_model(estimator: Any, weights: Array, intercepts: Array) -> Model:
    """The model whose predictions are the scores that some of an estimator's columns give."""
    inputs = (Input(name, refuses_missing=True) for name in input_names(None, weights.shape[1]))
    return structs.replace(_summing(estimator, weights, intercepts), inputs=tuple(inputs))


def _summing(estimator: Any, weights: Array, intercepts: Array) -> Model:
    trees = linear_trees(weights, intercepts, np.arange(weights.shape[1]))
    return plain_model(estimator, trees, Combine((0.0,) * len(trees)), [Output()] * len(trees))


def _classes(classifier: Any, width: int) -> Output:
    link: Link = "sigmoid" if width == 1 else "softmax"
    return Output("", as_labels(classifier.classes_), width, link)


def responses(estimator: Any, scores: Sequence[Value]) -> list[Response]:
    """A linear model's answers for each target, from its scores."""
    if not is_classifier(estimator):
        is_logarithm = (
            hasattr(estimator, "_base_loss")
            and type(estimator._base_loss.link).__name__ == "LogLink"
        )
        return [Response(values.exp(score) if is_logarithm else score) for score in scores]
    if getattr(getattr(estimator, "_label_binarizer", None), "y_type_", "").startswith(
        "multilabel"
    ):
        return [Response(values.choose(x, 0, 1, 0), (0, 1), (), [x]) for x in scores]
    response = respond(_classes(estimator, len(scores)), scores)
    if not hasattr(estimator, "predict_proba"):
        return [replace(response, probabilities=())]
    if library_class(estimator)[1] != "SGDClassifier":
        return [response]
    if estimator.loss == "log_loss":
        parts = [values.sigmoid(score) for score in scores]
    else:
        parts = [(values.minimum(values.maximum(score, -1), 1) + 1) / 2 for score in scores]
    if len(parts) == 1:
        return [replace(response, probabilities=[1 - parts[0], parts[0]])]
    return [replace(response, probabilities=values.normalized_or_even(parts))]


def is_constant(estimator: Any) -> bool:
    """_ConstantPredictor stands in for a binary member whose rows were all of one class."""
    return library_class(estimator)[1] in (
        "DummyClassifier",
        "DummyRegressor",
        "_ConstantPredictor",
    )


def constant_responses(estimator: Any, recorder: Recorder) -> list[Response]:
    """The answers for any row, which the estimator itself gives."""
    if hasattr(estimator, "y_"):
        second = recorder.constant(float(estimator.y_[0]))
        return [Response(second, (0, 1), [1 - second, second], [second])]
    require_fitted(estimator)
    row = np.zeros((1, 1))
    if is_regressor(estimator):
        return [Response(recorder.constant(value)) for value in estimator.predict(row).ravel()]
    if estimator.strategy in ("stratified", "uniform") or estimator.n_outputs_ > 1:
        raise UnsupportedError(
            "scikit-learn's DummyClassifier is not supported where it answers at random or has "
            'several targets; use strategy="prior"'
        )
    labels = as_labels(estimator.classes_)
    chosen = recorder.constant(labels.index(estimator.predict(row)[0]))
    return [
        Response(chosen, labels, [recorder.constant(p) for p in estimator.predict_proba(row)[0]])
    ]
