"""Backward elimination in the order of an index built from principal components."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import MetaEstimatorMixin, clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv, cross_val_score
from sklearn.utils import get_tags

from treec.errors import OptionError
from treec.fit.preprocessing.components import importance_index
from treec.fit.preprocessing.selection import ComponentSelector, check_share
from treec.ir import Array

MOST_SUBSETS = 40


class PCAImportanceSelector(MetaEstimatorMixin, ComponentSelector):
    """Drops the least important column again and again, and keeps the subset that scores best.

    A column's importance is the sum, over the components that hold `variance` together, of its
    absolute weight times the component's share. `estimator` scores each subset by `scoring` over
    the folds `cv`; with `cv=None`, on the very rows that it was fitted to, which suits only an
    estimator that cannot memorise them. A tie goes to fewer columns. Of a table wider than
    MOST_SUBSETS, that many sizes are tried, the small ones closest together.

    After fitting: `importances_`, `ranking_` (1 for the most important) and `scores_`, the
    accuracy curve: a Series of each subset's score, by its number of columns.
    """

    def __init__(
        self, estimator: Any, *, variance: float = 0.8, cv: Any = 5, scoring: Any = None
    ) -> None:
        self.estimator = estimator
        self.variance = variance
        self.cv = cv
        self.scoring = scoring

    def fit(self, X: Any, y: Any) -> Self:
        if y is None:
            raise OptionError("this selector requires y to be passed, but the target y is None")
        X, components, unranked = self._analyse(X)
        count = components.count_for_share(check_share(self.variance))
        self.importances_ = importance_index(components, count)
        order = np.lexsort((-self.importances_.round(12), ~unranked))
        self.ranking_ = np.argsort(order) + 1
        sizes = unranked.sum() + _subset_sizes(int(components.varies.sum()))
        folds = None
        if self.cv is not None:  # made once, so that every subset meets the same folds
            folds = list(check_cv(self.cv, y, classifier=is_classifier(self.estimator)).split(X, y))
        scores = [self._score(X, y, self.ranking_ <= size, folds) for size in sizes]
        self.scores_ = pd.Series(scores, pd.Index(sizes, name="columns"), name="score")
        self.support_ = self.ranking_ <= sizes[np.nan_to_num(scores, nan=-np.inf).argmax()]
        return self

    def _score(self, X: Any, y: Any, kept: Array, folds: Any) -> float:
        X = X.iloc[:, kept] if isinstance(X, pd.DataFrame) else X[:, kept]
        if folds is None:
            return check_scoring(self.estimator, self.scoring)(
                clone(self.estimator).fit(X, y), X, y
            )
        scores = cross_val_score(
            self.estimator, X, y, cv=folds, scoring=self.scoring, error_score="raise"
        )
        return round(float(scores.mean()), 12)  # so that rounding cannot break a tie

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags


def _subset_sizes(count: int) -> Array:
    if count <= MOST_SUBSETS:
        return np.arange(1, count + 1)
    spread = np.geomspace(1, count, MOST_SUBSETS).round().astype(int)
    return np.maximum(spread, np.arange(1, MOST_SUBSETS + 1))
