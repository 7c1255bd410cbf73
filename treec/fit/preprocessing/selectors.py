"""What the column selectors share."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv, cross_val_score
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from treec.errors import DataError, OptionError
from treec.fit.preprocessing.components import (
    Components,
    importance_index,
    principal_components,
    representatives,
    rotated_loadings,
)
from treec.fit.trees.columns import column_kinds, rank_column
from treec.ir import Array

MOST_SUBSETS = 40


class ComponentSelector(SelectorMixin, BaseEstimator):
    """Chooses columns by the principal components of their correlations.

    Ordered categories count by their rank, and two categories as 0 and 1. A column with more
    categories than that, in no order, has no correlations: it is always kept.
    """

    support_: Array

    def _analyse(self, X: Any) -> tuple[Any, Components, Array]:
        """The checked table, its components, and which columns they say nothing of."""
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, skip_check_array=True)
        else:
            X = validate_data(self, X, ensure_all_finite="allow-nan", ensure_min_samples=2)
        columns = [_as_numbers(column) for _, column in pd.DataFrame(X).items()]
        unranked = np.array([column is None for column in columns])
        table = np.column_stack([np.zeros(len(X)) if c is None else c for c in columns])
        components = principal_components(table)
        if not components.varies.any():
            raise DataError(
                "no numeric, ordered or two-valued column varies, so there are no principal "
                "components to select by; leave the selection out"
            )
        return X, components, unranked

    def transform(self, X: Any) -> Any:
        """The chosen columns. A frame stays a frame, so that its categories stay categories."""
        if not isinstance(X, pd.DataFrame):
            return super().transform(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        return X.iloc[:, self.get_support()]

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class VarimaxSelector(ComponentSelector):
    """Rotates the leading components by varimax, and keeps the column that stands for each.

    `variance` is the share that the components must hold together, such as 0.85. With None, the
    components are those whose eigenvalue is above 1. The target plays no part.

    After fitting: `eigenvalues_`, `n_components_`, `explained_` (their share of the variance),
    `loadings_` (columns x components, rotated) and `representatives_` (each component's column).
    """

    def __init__(self, variance: float | None = None) -> None:
        self.variance = variance

    def fit(self, X: Any, y: Any = None) -> Self:
        _, components, unranked = self._analyse(X)
        if self.variance is None:
            self.n_components_ = components.count_above_one()
        else:
            self.n_components_ = components.count_for_share(check_share(self.variance))
        self.eigenvalues_ = components.eigenvalues
        self.explained_ = float(components.shares[: self.n_components_].sum())
        self.loadings_ = rotated_loadings(components, self.n_components_)
        self.representatives_ = representatives(self.loadings_)
        self.support_ = unranked
        self.support_[self.representatives_] = True
        return self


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


def check_share(share: float) -> float:
    if not 0 < share <= 1:
        raise OptionError(f"the share of variance is {share}; give a number above 0, at most 1")
    return share


def _as_numbers(column: pd.Series) -> Array | None:
    [kind] = column_kinds(column.to_frame()).values()
    if kind == "number":
        return column.to_numpy(np.float64, na_value=np.nan)
    if kind == "nominal" and column.nunique() > 2:
        return None
    *_, ranks = rank_column(column, kind)
    return np.where(ranks < 0, np.nan, ranks)
