"""Two selectors that choose columns by their principal components."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv, cross_val_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from treec.errors import DataError, OptionError
from treec.fit.preprocessing import components as pca
from treec.fit.trees.columns import TableLike, rank_column
from treec.inputs.kinds import column_kind
from treec.ir import Array

MAX_SUBSETS = 40  # that are scored; in a wider table, the small sizes are tried closest together


class ComponentSelector(SelectorMixin, BaseEstimator):
    """Chooses columns by the principal components of their correlations.

    Ordered categories count by their rank, and two categories as 0 and 1. A column with more
    categories than that, in no order, has no correlations: it is always kept.
    """

    support_: Array

    def _decompose(self, X: TableLike) -> tuple[TableLike, pca.Components, Array]:
        """The checked table, its components, and which columns hold unordered categories."""
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, skip_check_array=True)
        else:
            X = validate_data(self, X, ensure_all_finite="allow-nan", ensure_min_samples=2)
        columns = [_as_numbers(column) for _, column in pd.DataFrame(X).items()]
        unordered = np.array([column is None for column in columns])
        table = np.column_stack([np.zeros(len(X)) if c is None else c for c in columns])
        components = pca.principal_components(table)
        if not components.varies.any():
            raise DataError(
                "no numeric, ordered or two-valued column varies, so there are no principal "
                "components to select by; leave the selection out"
            )
        return X, components, unordered

    def transform(self, X: TableLike) -> TableLike:
        """The chosen columns. A frame stays a frame, so that its categories stay categories."""
        if not isinstance(X, pd.DataFrame):
            return super().transform(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        return X.iloc[:, self.get_support()]

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


@dataclass(repr=False, eq=False)
class VarimaxSelector(ComponentSelector):
    """Rotates the leading components by varimax, and keeps the column that stands for each.

    Parameters
    ----------
    variance : The fraction of the variance that the components must explain together, such as
        0.85. None takes the components whose eigenvalue is above 1. The target plays no part.

    Attributes
    ----------
    eigenvalues_ : Those of all the components, the largest first.
    n_components_, explained_ : How many components were taken, and their fraction of the variance.
    loadings_ : The rotated loadings, columns x components.
    representatives_, support_ : Each component's column, and a mask of the columns that are kept.
    """

    variance: float | None = None

    def fit(self, X: TableLike, y: object = None) -> Self:
        _, components, unordered = self._decompose(X)
        if self.variance is None:
            self.n_components_ = components.count_above_one()
        else:
            self.n_components_ = components.count_for_variance(self.variance)
        self.eigenvalues_ = components.eigenvalues
        self.explained_ = float(components.variance_ratios[: self.n_components_].sum())
        self.loadings_ = pca.rotated_loadings(components, self.n_components_)
        self.representatives_ = pca.representatives(self.loadings_)
        self.support_ = unordered
        self.support_[self.representatives_] = True
        return self


@dataclass(repr=False, eq=False)
class PCAImportanceSelector(MetaEstimatorMixin, ComponentSelector):
    """Drops the least important column again and again, and keeps the subset that scores best.

    Parameters
    ----------
    estimator : The model that is fitted to each subset. A tie goes to fewer columns.
    variance : The fraction of the variance that the leading components must explain together.
    cv, scoring : The folds and the score, as in scikit-learn. `cv=None` scores on the training
        rows, which suits only an estimator that cannot memorise them.

    Attributes
    ----------
    importances_ : Each column's absolute weights in the leading components, weighted by their
        fractions of the variance and summed.
    ranking_, support_ : Each column's rank, 1 for the most important; and a mask of those kept.
    scores_ : A Series of each subset's score, by its number of columns; at most MAX_SUBSETS.
    """

    estimator: BaseEstimator
    _: KW_ONLY
    variance: float = 0.8
    cv: Any = 5
    scoring: Any = None

    def fit(self, X: TableLike, y: ArrayLike) -> Self:
        if y is None:
            raise OptionError("this selector requires y to be passed, but the target y is None")
        X, components, unordered = self._decompose(X)
        count = components.count_for_variance(self.variance)
        self.importances_ = abs(components.weights[:, :count]) @ components.variance_ratios[:count]
        order = np.lexsort((-self.importances_.round(12), ~unordered))
        self.ranking_ = np.argsort(order) + 1
        sizes = unordered.sum() + _subset_sizes(int(components.varies.sum()))
        folds = None
        if self.cv is not None:  # made once, so that every subset meets the same folds
            folds = list(check_cv(self.cv, y, classifier=is_classifier(self.estimator)).split(X, y))
        scores = [self._score(X, y, self.ranking_ <= size, folds) for size in sizes]
        self.scores_ = pd.Series(scores, pd.Index(sizes, name="columns"), name="score")
        self.support_ = self.ranking_ <= sizes[np.nan_to_num(scores, nan=-np.inf).argmax()]
        return self

    def _score(self, X: TableLike, y: ArrayLike, kept: Array, folds: list | None) -> float:
        X = X.iloc[:, kept] if isinstance(X, pd.DataFrame) else X[:, kept]
        if folds is None:
            scorer = check_scoring(self.estimator, self.scoring)
            return scorer(clone(self.estimator).fit(X, y), X, y)
        scores = cross_val_score(
            self.estimator, X, y, cv=folds, scoring=self.scoring, error_score="raise"
        )
        return round(float(scores.mean()), 12)  # so that rounding cannot break a tie

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags


def _subset_sizes(count: int) -> Array:
    if count <= MAX_SUBSETS:
        return np.arange(1, count + 1)
    spread = np.geomspace(1, count, MAX_SUBSETS).round().astype(int)
    return np.maximum(spread, np.arange(1, MAX_SUBSETS + 1))


def _as_numbers(column: pd.Series) -> Array | None:
    kind = column_kind(column)
    if kind == "number":
        return column.to_numpy(np.float64, na_value=np.nan)
    if kind == "nominal" and column.nunique() > 2:
        return None
    *_, ranks = rank_column(column, kind)
    return np.where(ranks < 0, np.nan, ranks)
