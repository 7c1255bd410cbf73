"""What the column selectors share."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from treec.errors import DataError, OptionError
from treec.fit.preprocessing.components import Components, principal_components
from treec.fit.trees.columns import column_kinds, rank_column
from treec.ir import Array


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
