"""The metrics of a set of predictions, for searches as well as for reports."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import roc_auc_score, roc_curve

from treec.fit.training.target import TargetColumn
from treec.ir import Array, Label
from treec.reference import Answers

# Each metric's heading, and what it means to someone who is no statistician.
METRICS = {
    "accuracy": ("Accuracy", "the share of all rows that were classed rightly"),
    "sensitivity": ("Sensitivity", "the share of the positive rows that were found"),
    "specificity": ("Specificity", "the share of the negative rows that were cleared"),
    "ppv": ("PPV", "positive predictive value: how often a positive answer was right"),
    "npv": ("NPV", "negative predictive value: how often a negative answer was right"),
    "f1": ("F", "the harmonic mean of sensitivity and PPV"),
    "auc": ("AUC", "the chance that a positive row scores above a negative one; 0.5 is guessing"),
    "lift": ("Lift", "how many times the usual share of positive rows the likeliest tenth holds"),
    "rmse": ("RMSE", "the root mean square error of the probabilities or values; lower is better"),
    "mae": ("MAE", "the mean absolute error; lower is better"),
    "r2": ("R²", "the share of the target's variance that was explained; 0 is guessing the mean"),
}
_TOP_DECILE = 0.1


class Predictions(NamedTuple):
    values: Array  # class numbers (-1 for no prediction), or values (NaN for none)
    probabilities: Array | None = None  # rows x classes

    def take(self, rows: Array) -> "Predictions":
        probabilities = None if self.probabilities is None else self.probabilities[rows]
        return Predictions(self.values[rows], probabilities)


def predictions_from(
    answers: Answers, own: Sequence[Label], labels: Sequence[Label]
) -> Predictions:
    """The answers of a model with the classes `own`, renumbered as the target's `labels`."""
    assert answers.predictions is not None
    values, given = answers.predictions[:, 0], answers.probabilities
    if not labels:
        return Predictions(values.astype(np.float64))
    classes, probabilities = [labels.index(label) for label in own], None
    if given is not None:
        probabilities = np.zeros((len(values), len(labels)))
        probabilities[:, classes] = np.where(np.isnan(given), 1 / len(classes), given)
    return Predictions(np.array([*classes, -1])[values], probabilities)


def confusion(target: TargetColumn, predicted: Array, weights: Array | None) -> Array:
    """Actual classes down and predicted across, with a last column for no prediction."""
    count = len(target.labels)
    cells = target.values * (count + 1) + np.where(predicted < 0, count, predicted)
    return np.bincount(cells, weights, count * (count + 1)).reshape(count, count + 1)


@np.errstate(all="ignore")
def measure(
    target: TargetColumn, predictions: Predictions, weights: Array | None
) -> dict[str, float]:
    """Every metric for the target but lift; NaN for one that these rows leave undefined."""
    weights = np.ones(len(target.values)) if weights is None else weights
    if not target.labels:
        return _regression_metrics(target.values, predictions.values, weights)
    table = confusion(target, predictions.values, weights)
    total, true_positives = table.sum(), table.diagonal()
    actual, predicted = table.sum(1), table.sum(0)[:-1]
    predicted_negative = predicted.sum() - predicted
    true_negatives = predicted_negative - (table[:, :-1].sum(1) - true_positives)
    positives = np.flatnonzero(actual) if target.positive is None else np.array([target.positive])
    by_class = {
        "sensitivity": true_positives / actual,
        "specificity": true_negatives / (total - actual),
        "ppv": true_positives / predicted,
        "npv": true_negatives / predicted_negative,
        "f1": 2 * true_positives / (actual + predicted),
    }
    if target.positive is None:  # a mean must not gain by leaving out a class never predicted
        by_class["ppv"] = np.nan_to_num(by_class["ppv"])
    return {
        "accuracy": float(true_positives.sum() / total),
        **{name: mean_of_known(values[positives]) for name, values in by_class.items()},
        **_probability_metrics(target, positives, predictions.probabilities, weights),
    }


def _probability_metrics(
    target: TargetColumn, positives: Array, probabilities: Array | None, weights: Array
) -> dict[str, float]:
    if probabilities is None:
        return {"auc": np.nan, "rmse": np.nan}
    truth = target.values[:, None] == np.arange(len(target.labels))
    areas = [
        roc_auc_score(truth[:, number], probabilities[:, number], sample_weight=weights)
        for number in positives
        if 0 < truth[:, number].sum() < len(truth)
    ]
    scored = slice(None) if target.positive is None else positives
    squares = ((probabilities - truth)[:, scored] ** 2).mean(1)
    return {"auc": mean_of_known(areas), "rmse": float(np.average(squares, 0, weights) ** 0.5)}


class Curves(NamedTuple):
    """As rows are taken by their falling probability of a class: the fractions taken so far."""

    of_all: Array
    of_class: Array  # against `of_all`, the gains curve
    of_others: Array  # `of_class` against this is the ROC curve

    def lift(self, taken: float) -> float:
        return float(np.interp(taken, self.of_all, self.of_class) / taken)


def class_curves(
    target: TargetColumn, number: int, predictions: Predictions, weights: Array | None
) -> Curves | None:
    """None without probabilities, or without rows both in the class and outside it."""
    truth = target.values == number
    if predictions.probabilities is None or truth.all() or not truth.any():
        return None
    false, true, _ = roc_curve(truth, predictions.probabilities[:, number], sample_weight=weights)
    rate = np.average(truth, weights=weights)
    return Curves(true * rate + false * (1 - rate), true, false)


def lift(target: TargetColumn, predictions: Predictions, weights: Array | None) -> float:
    """The lift in the tenth of the rows that is likeliest to be positive."""
    positives = range(len(target.labels)) if target.positive is None else [target.positive]
    found = [class_curves(target, number, predictions, weights) for number in positives]
    return mean_of_known([curves.lift(_TOP_DECILE) for curves in found if curves])


def score(
    metric: str, target: TargetColumn, predictions: Predictions, weights: Array | None
) -> float:
    """One metric. AUC is slow, so it is computed only if it is the one asked for."""
    wanted = predictions if metric == "auc" else Predictions(predictions.values)
    return measure(target, wanted, weights)[metric]


def _regression_metrics(actual: Array, predicted: Array, weights: Array) -> dict[str, float]:
    def mean(values: Array) -> np.floating:
        return np.average(values, weights=weights)

    square, variance = mean((predicted - actual) ** 2), mean((actual - mean(actual)) ** 2)
    return {
        "rmse": float(np.sqrt(square)),
        "mae": float(mean(np.abs(predicted - actual))),
        "r2": float(1 - square / variance) if variance > 0 else np.nan,
    }


def mean_of_known(values: ArrayLike) -> float:
    known = np.extract(np.isfinite(values), values)
    return float(known.mean()) if len(known) else np.nan
