"""One column for each rotated principal component."""

from typing import Any, Self

from treec.fit.preprocessing.components import representatives, rotated_loadings
from treec.fit.preprocessing.selection import ComponentSelector, check_share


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
