"""One method's predictions for held-out rows, and the metrics that follow from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from treec.fit.folds import Fold
from treec.fit.training import metrics
from treec.fit.training.config import PipelineConfig
from treec.fit.training.dataset import Dataset
from treec.fit.training.methods import METHOD_TABLE
from treec.fit.training.metrics import Curves, Predictions, mean_of_known
from treec.fit.training.pipeline import FittedPipeline, fit_pipeline
from treec.fit.trees.growth.builder import Progress, sub_progress
from treec.ir import Array

# The bootstrap draws as many resamples as this much work allows, within the limits.
_BOOTSTRAP_WORK, _RESAMPLES = 1_000_000, (20, 200)  # work is rows x classes
_OVERHEAD_ROWS = 2000  # what measuring one resample costs apart from its rows
# Limits on the work of importances, which grows with the square of the number of columns.
_MOST_SHUFFLED_COLUMNS, _MOST_SHUFFLED_FOLDS = 1000, 10
_SHUFFLED_CELLS = 4_000_000  # predicted for one method, over all its folds
_SHUFFLED_ROWS = (20, 2000)  # in each shuffled copy

Predict = Callable[[pd.DataFrame], Predictions]


class Measured(NamedTuple):
    """A mean, such as a metric's over the test sets."""

    mean: float
    spread: float = np.nan  # a standard deviation


@dataclass
class MethodScores:
    """One method's predictions. Each list has an item for each test set, or none."""

    method: str
    title: str
    table: Dataset
    rows: list[Array] = field(default_factory=list)
    predictions: list[Predictions] = field(default_factory=list)
    searched: list[dict[str, Any]] = field(default_factory=list)  # the settings that a search chose
    kept: list[pd.Series] = field(default_factory=list)  # by column: whether the selector kept it
    subset_scores: list[pd.Series] = field(default_factory=list)  # the selector's, by size
    fold_importances: list[pd.Series] = field(default_factory=list)  # by column

    @cached_property
    def metrics(self) -> dict[str, Measured]:
        """The spread is over the test sets or, where there is one, over resamples of its rows.

        Rows in a group are resampled together.
        """
        tests = list(zip(self.rows, self.predictions, strict=True))
        scores = pd.DataFrame([self._measure(*test) for test in tests])
        varied = scores if len(tests) > 1 else self._bootstrap(*tests[0])
        return {
            name: Measured(mean_of_known(values), float(varied[name].std()))
            for name, values in scores.items()
        }

    def _measure(self, rows: Array, predictions: Predictions) -> dict[str, float]:
        target, weights = self.table.target, self.table.weights
        target = replace(target, values=target.values[rows])
        weights = None if weights is None else weights[rows]
        found = metrics.measure(target, predictions, weights)
        if self.table.has_rare_outcome:
            found["lift"] = metrics.lift(target, predictions, weights)
        return found

    def _bootstrap(self, rows: Array, predictions: Predictions) -> pd.DataFrame:
        random = np.random.default_rng(0)
        work = (len(rows) + _OVERHEAD_ROWS) * max(1, len(self.table.target.labels))
        groups = self.table.groups
        units = pd.factorize(groups.numbers[rows])[0] if groups else np.arange(len(rows))
        count, scores = units.max() + 1, []
        if count == 1:  # one group says nothing of how groups differ
            return pd.DataFrame([self._measure(rows, predictions)])
        for _ in range(np.clip(_BOOTSTRAP_WORK // work, *_RESAMPLES)):
            times_drawn = np.bincount(random.integers(0, count, count), minlength=count)
            draw = np.repeat(np.arange(len(rows)), times_drawn[units])
            scores.append(self._measure(rows[draw], predictions.take(draw)))
        return pd.DataFrame(scores)

    @cached_property
    def pooled(self) -> tuple[Dataset, Predictions]:
        """Every test set's targets and predictions, end to end."""
        tested = replace(self.table, inputs=self.table.inputs[[]]).take(np.concatenate(self.rows))
        values, probabilities = zip(*self.predictions, strict=True)
        stacked = None if probabilities[0] is None else np.vstack(probabilities)
        return tested, Predictions(np.concatenate(values), stacked)

    def class_curves(self, number: int) -> Curves | None:
        tested, predictions = self.pooled
        return metrics.class_curves(tested.target, number, predictions, tested.weights)

    def confusion(self) -> Array:
        tested, predictions = self.pooled
        return metrics.confusion(tested.target, predictions.values, tested.weights)

    def kept_rates(self) -> pd.Series:
        """How often the selector kept each column, the most often first."""
        rates = pd.concat(self.kept, axis=1).eq(True).mean(axis=1)
        return rates.sort_values(ascending=False, kind="stable")

    def selection_curve(self) -> pd.Series:
        """The selector's mean score for each number of columns."""
        return pd.concat(self.subset_scores, axis=1).mean(axis=1).sort_index()

    def importances(self) -> pd.Series:
        """Each column's mean permutation importance, the largest first."""
        means = pd.concat(self.fold_importances, axis=1).mean(axis=1)
        return means.sort_values(ascending=False, kind="stable")

    def add(self, rows: Array, fitted: FittedPipeline) -> None:
        """Record a fitted pipeline's predictions for these test rows, and its choices."""
        self.rows.append(rows)
        self.predictions.append(fitted.predict(self.table.inputs.iloc[rows]))
        if fitted.searched:
            self.searched.append(fitted.searched)
        if selector := fitted.selector:
            self.kept.append(pd.Series(selector.get_support(), selector.feature_names_in_))
            if hasattr(selector, "scores_"):
                self.subset_scores.append(selector.scores_)

    def add_importances(self, predict: Predict, rows: Array, folds: int = 1) -> None:
        if self.table.inputs.shape[1] <= _MOST_SHUFFLED_COLUMNS:
            tested, metric = self.table.take(rows), self.table.main_metric
            self.fold_importances.append(_permutation_importances(predict, tested, metric, folds))


def cross_validate(
    table: Dataset,
    method: str,
    config: PipelineConfig,
    folds: Sequence[Fold],
    progress: Progress = lambda done: None,
    importances: bool = False,
) -> MethodScores:
    """Fit a whole pipeline on each fold's training rows, and predict its test rows."""
    result = MethodScores(method, METHOD_TABLE[method].title, table)
    shuffled = min(len(folds), _MOST_SHUFFLED_FOLDS) if importances else 0
    for number, (train, test) in enumerate(folds):
        advance = sub_progress(progress, number, len(folds))
        fitted = fit_pipeline(table.take(train), method, config, advance)
        result.add(test, fitted)
        if number < shuffled:
            result.add_importances(fitted.predict_in_pipeline, test, shuffled)
        advance(1)
    return result


def _permutation_importances(
    predict: Predict, table: Dataset, metric: str, folds: int
) -> pd.Series:
    """How much of a metric is lost when each column is shuffled (Breiman, 2001).

    The rows are one of `folds` test sets. scikit-learn's permutation_importance predicts once for
    each column, which is slow through a pipeline of frames. Here all copies go in one call.
    """
    random, names = np.random.default_rng(0), list(table.inputs)
    count = int(np.clip(_SHUFFLED_CELLS // folds // len(names) ** 2, *_SHUFFLED_ROWS))
    rows = random.permutation(len(table.inputs))
    if metric == "auc":  # the classes take turns, so that a small sample still has the rare ones
        classes = pd.Series(table.target.values[rows])
        rows = rows[np.argsort(classes.groupby(classes).cumcount(), kind="stable")]
    sample = table.take(np.resize(rows, count))
    # order[column, copy] lists rows. Copy 0 is intact, and copy n + 1 has column n shuffled.
    order = np.tile(np.arange(count), (len(names), len(names) + 1, 1))
    order[np.arange(len(names)), np.arange(len(names)) + 1] = random.permutation(count)
    copies = {name: sample.inputs[name].array[order[n].ravel()] for n, name in enumerate(names)}
    answers = predict(pd.DataFrame(copies))
    intact, *shuffled = (
        metrics.score(metric, sample.target, answers.take(copy), sample.weights)
        for copy in np.arange(len(answers.values)).reshape(-1, count)
    )
    return intact - pd.Series(shuffled, names)
