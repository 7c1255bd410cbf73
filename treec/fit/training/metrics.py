"""The metrics of a set of predictions, for searches as well as for reports."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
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
    target: TargetColumn, predictions: Predictions, weights: Array | None, with_lift: bool = False
) -> dict[str, float]:
    """Every metric that suits the target; NaN for one that these rows leave undefined."""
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
        # In a mean over classes, leaving out one that is never predicted would reward that.
        "ppv": true_positives / predicted
        if target.positive is not None
        else np.nan_to_num(true_positives / predicted),
        "npv": true_negatives / predicted_negative,
        "f1": 2 * true_positives / (actual + predicted),
    }
    metrics = {
        "accuracy": float(true_positives.sum() / total),
        **{name: mean_of_known(values[positives]) for name, values in by_class.items()},
        **_probability_metrics(target, positives, predictions.probabilities, weights),
    }
    if with_lift:
        metrics["lift"] = lift(target, predictions, weights)
    return metrics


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
    return {
        "auc": mean_of_known(np.array(areas)),
        "rmse": float(np.average(squares, 0, weights) ** 0.5),
    }


def gains_curve(truth: Array, scores: Array, weights: Array | None) -> tuple[Array, Array]:
    """Taking rows by falling score: the fraction of all rows, and of the true rows, so far."""
    false, true, _ = roc_curve(truth, scores, sample_weight=weights)
    rate = np.average(truth, weights=weights)
    return true * rate + false * (1 - rate), true


def lift(target: TargetColumn, predictions: Predictions, weights: Array | None) -> float:
    """The lift in the tenth of the rows that is likeliest to be positive."""
    if predictions.probabilities is None:
        return np.nan
    lifts = []
    for number in range(len(target.labels)) if target.positive is None else [target.positive]:
        truth = target.values == number
        if 0 < truth.sum() < len(truth):
            taken, found = gains_curve(truth, predictions.probabilities[:, number], weights)
            lifts.append(np.interp(_TOP_DECILE, taken, found) / _TOP_DECILE)
    return mean_of_known(np.array(lifts))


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


def mean_of_known(values: Array) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else np.nan
