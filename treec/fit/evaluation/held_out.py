"""Scoring methods on rows that they have not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from treec.fit.folds import Fold
from treec.fit.training.config import PipelineConfig
from treec.fit.training.dataset import Dataset
from treec.fit.training.methods import METHOD_TABLE
from treec.fit.training.metrics import (
    Predictions,
    confusion,
    gains_curve,
    lift,
    mean_of_known,
    measure,
    score,
)
from treec.fit.training.pipeline import FittedPipeline, fit_pipeline
from treec.fit.trees.growth.builder import Progress, sub_progress
from treec.ir import Array

Predictor = Callable[[pd.DataFrame], Predictions]

_SHUFFLED_CELLS = 4_000_000  # predicted for each method's importances
_SHUFFLED_FOLDS = 10
_MOST_SHUFFLED_COLUMNS = 1000  # the work grows with their square


class Measured(NamedTuple):
    mean: float
    spread: float  # a standard deviation


@dataclass
class MethodScores:
    """One method's answers on every test set."""

    method: str
    title: str
    table: Dataset
    rows: list[Array] = field(default_factory=list)
    predictions: list[Predictions] = field(default_factory=list)
    searched: list[dict[str, Any]] = field(default_factory=list)
    kept: list[pd.Series] = field(default_factory=list)  # by column: whether the selector kept it
    curves: list[pd.Series] = field(default_factory=list)  # by subset size: the selector's score
    fold_importances: list[pd.Series] = field(default_factory=list)  # by column

    @cached_property
    def metrics(self) -> dict[str, Measured]:
        """The spread is over the test sets or, where there is one, over resamples of its rows.

        Rows in a group are resampled together.
        """
        tests = list(zip(self.rows, self.predictions, strict=True))
        scores = pd.DataFrame([self._measure(*test) for test in tests])
        varied = scores if len(tests) > 1 else self._resampled(*tests[0])
        return {
            name: Measured(mean_of_known(values.to_numpy()), float(varied[name].std()))
            for name, values in scores.items()
        }

    def _measure(self, rows: Array, predictions: Predictions) -> dict[str, float]:
        target, weights = self.table.target, self.table.weights
        target = replace(target, values=target.values[rows])
        weights = None if weights is None else weights[rows]
        metrics = measure(target, predictions, weights)
        if self.table.has_rare_outcome:
            metrics["lift"] = lift(target, predictions, weights)
        return metrics

    def _resampled(self, rows: Array, predictions: Predictions) -> pd.DataFrame:
        random = np.random.default_rng(0)
        work = (len(rows) + 2000) * max(1, len(self.table.target.labels))
        groups = self.table.groups
        units = pd.factorize(groups.numbers[rows])[0] if groups else np.arange(len(rows))
        count, scores = units.max() + 1, []
        if count == 1:  # one group says nothing of how groups differ
            return pd.DataFrame([self._measure(rows, predictions)])
        for _ in range(np.clip(10**6 // work, 20, 200)):
            times_drawn = np.bincount(random.integers(0, count, count), minlength=count)
            draw = np.repeat(np.arange(len(rows)), times_drawn[units])
            scores.append(self._measure(rows[draw], predictions.take(draw)))
        return pd.DataFrame(scores)

    def pooled(self) -> tuple[Dataset, Predictions]:
        """Every test set's targets and answers, end to end."""
        values, probabilities = zip(*self.predictions, strict=True)
        answers = Predictions(
            np.concatenate(values), None if probabilities[0] is None else np.vstack(probabilities)
        )
        return replace(self.table, inputs=self.table.inputs[[]]).take(
            np.concatenate(self.rows)
        ), answers

    def gains(self, focus: int) -> tuple[Array, Array] | None:
        """The gains curve of a class over every test set, if the answers give one."""
        tested, predictions = self.pooled()
        truth = tested.target.values == focus
        if predictions.probabilities is None or truth.all() or not truth.any():
            return None
        return gains_curve(truth, predictions.probabilities[:, focus], tested.weights)

    def confusion(self) -> Array:
        tested, predictions = self.pooled()
        return confusion(tested.target, predictions.values, tested.weights)

    def kept_rates(self) -> pd.Series:
        """How often the selector kept each column, the most often first."""
        probabilities = pd.concat(self.kept, axis=1).eq(True).mean(axis=1)
        return probabilities.sort_values(ascending=False, kind="stable")

    def curve(self) -> pd.Series:
        return pd.concat(self.curves, axis=1).mean(axis=1).sort_index()

    def importances(self) -> pd.Series:
        losses = pd.concat(self.fold_importances, axis=1).mean(axis=1)
        return losses.sort_values(ascending=False, kind="stable")

    def add(self, rows: Array, fitted: FittedPipeline) -> None:
        self.rows.append(rows)
        self.predictions.append(fitted.predict(self.table.inputs.iloc[rows]))
        if fitted.searched:
            self.searched.append(fitted.searched)
        if selector := fitted.selector:
            self.kept.append(pd.Series(selector.get_support(), selector.feature_names_in_))
            self.curves += [selector.scores_] if hasattr(selector, "scores_") else []

    def add_importances(
        self, predict: Predictor, rows: Array, cells: int = _SHUFFLED_CELLS
    ) -> None:
        if self.table.inputs.shape[1] <= _MOST_SHUFFLED_COLUMNS:
            metric = self.table.main_metric
            self.fold_importances.append(
                _permutation_importances(predict, self.table.take(rows), metric, cells)
            )


def cross_validate(
    table: Dataset,
    method: str,
    config: PipelineConfig,
    folds: Sequence[Fold],
    progress: Progress = lambda done: None,
    importances: bool = False,
) -> MethodScores:
    result = MethodScores(method, METHOD_TABLE[method].title, table)
    shuffled = min(len(folds), _SHUFFLED_FOLDS) if importances else 0
    for number, (train, test) in enumerate(folds):
        fitted = fit_pipeline(
            table.take(train), method, config, sub_progress(progress, number, len(folds))
        )
        result.add(test, fitted)
        if number < shuffled:
            result.add_importances(fitted.predict_in_pipeline, test, _SHUFFLED_CELLS // shuffled)
        progress((number + 1) / len(folds))
    return result


def _permutation_importances(
    predict: Predictor, table: Dataset, metric: str, cells: int
) -> pd.Series:
    """How much of a metric is lost when each column is shuffled among the rows.

    scikit-learn's permutation_importance predicts once for each column, which through a pipeline
    of data frames costs far more than the predictions themselves.
    """
    random, names = np.random.default_rng(0), list(table.inputs)
    count = int(np.clip(cells // len(names) ** 2, 20, 2000))
    rows = random.permutation(len(table.inputs))
    if metric == "auc":  # the classes take turns, so that a small sample still has the rare ones
        classes = pd.Series(table.target.values[rows])
        rows = rows[np.argsort(classes.groupby(classes).cumcount(), kind="stable")]
    sample = table.take(np.resize(rows, count))
    order = np.tile(np.arange(count), (len(names), len(names) + 1, 1))
    order[np.arange(len(names)), np.arange(len(names)) + 1] = random.permutation(count)
    copies = {
        name: sample.inputs[name].array[rows.ravel()]
        for name, rows in zip(names, order, strict=True)
    }
    answers = predict(pd.DataFrame(copies))
    scores = [
        score(metric, sample.target, answers.take(block), sample.weights)
        for block in np.arange(len(answers.values)).reshape(-1, count)
    ]
    return pd.Series(scores[0] - np.array(scores[1:]), names)
