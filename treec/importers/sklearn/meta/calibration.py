"""Calibrated probabilities, and tuned thresholds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from treec.errors import UnsupportedError
from treec.importers.common import as_labels
from treec.importers.composite import Response, Value, values
from treec.importers.composite.responses import most_probable
from treec.importers.sklearn.meta.tracing import MemberTracer, Table, response_values
from treec.ir import Label

_LEAST_PROBABILITY = 1e-12  # which temperature scaling adds before it takes a logarithm


def calibrated(tracer: MemberTracer, wrapper: Any, table: Table, name: str) -> list[Response]:
    labels, folds, each = as_labels(wrapper.classes_), wrapper.calibrated_classifiers_, []
    for index, fold in enumerate(folds):
        response = tracer.one(
            fold.estimator, table, name, f"fold_{index}" if len(folds) > 1 else ""
        )
        each.append(_calibrated_fold(fold, response, labels))
    tracer.say(f"{folds[0].method} calibration")
    if len(folds) > 1:
        tracer.say(f"the mean of {len(folds)} folds")
    means = [values.total(p.widened() for p in own) / len(folds) for own in zip(*each, strict=True)]
    return [most_probable(labels, means)]


def _calibrated_fold(fold: Any, response: Response, labels: tuple[Label, ...]) -> Sequence[Value]:
    scores = response_values(fold.estimator, response, "decision_function", "predict_proba")
    if fold.method == "temperature":
        return _tempered(fold, response, scores)
    curve = {"sigmoid": _sigmoid, "isotonic": _isotonic}[fold.method]
    heights = [curve(*pair).widened() for pair in zip(fold.calibrators, scores, strict=False)]
    if len(labels) == 2:
        return [1 - heights[0], values.minimum(heights[0], 1)]
    by_label = dict(zip(response.labels, heights, strict=False))
    zero = scores[0].recorder.constant(0)  # for a class that the fold never saw
    return values.normalized_or_even([by_label.get(label, zero) for label in labels])


def _sigmoid(calibrator: Any, score: Value) -> Value:
    return values.sigmoid(-(score * calibrator.a_ + calibrator.b_))


def _isotonic(calibrator: Any, score: Value) -> Value:
    return values.interpolate(score, calibrator.X_thresholds_, calibrator.y_thresholds_)


def _tempered(fold: Any, response: Response, scores: Sequence[Value]) -> Sequence[Value]:
    """The softmax of logits times a factor. For two classes, that is a sigmoid."""
    factor = np.asarray(fold.calibrators[0].beta_)[()]
    are_probabilities = not hasattr(fold.estimator, "decision_function")
    if are_probabilities and not response.sums_to_one:
        raise UnsupportedError(
            "temperature scaling of probabilities that do not sum to one is not supported, as "
            'its result depends on the other rows; use method="sigmoid"'
        )
    if len(scores) > 1:
        logits = [_logarithm(p) for p in scores] if are_probabilities else scores
        return values.softmax([logit * factor for logit in logits])
    [score] = scores
    low, high = (_logarithm(1 - score), _logarithm(score)) if are_probabilities else (-score, score)
    second = values.sigmoid((high * factor - low * factor).widened())
    return [1 - second, second]


def _logarithm(probability: Value) -> Value:
    return values.log(values.maximum(probability, 0) + _LEAST_PROBABILITY).moving(probability.trend)


def fixed_threshold(tracer: MemberTracer, wrapper: Any, table: Table, name: str) -> list[Response]:
    member = getattr(wrapper, "estimator_", wrapper.estimator)
    threshold = wrapper.threshold
    if isinstance(threshold, str):
        threshold = 0.0 if _uses_decision(wrapper, member) else 0.5
    return _thresholded(
        tracer, wrapper, tracer.one(member, table, name), member, threshold, wrapper.pos_label
    )


def tuned_threshold(tracer: MemberTracer, wrapper: Any, table: Table, name: str) -> list[Response]:
    member, positive = wrapper.estimator_, wrapper._curve_scorer._get_pos_label()
    return _thresholded(
        tracer, wrapper, tracer.one(member, table, name), member, wrapper.best_threshold_, positive
    )


def _thresholded(
    tracer: MemberTracer,
    wrapper: Any,
    response: Response,
    member: Any,
    threshold: Any,
    positive: Any,
) -> list[Response]:
    of_decision = _uses_decision(wrapper, member)
    response_values(member, response, "decision_function" if of_decision else "predict_proba")
    tracer.say(f"a threshold of {threshold:.6g}")
    index = 1 if positive is None else response.labels.index(positive)
    return [response.at_threshold(threshold, index, of_decision)]


def _uses_decision(wrapper: Any, member: Any) -> bool:
    if wrapper.response_method == "auto":
        return not hasattr(member, "predict_proba")
    return bool(wrapper.response_method == "decision_function")
