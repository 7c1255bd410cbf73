"""Principal components, and their varimax rotation."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from treec.errors import OptionError
from treec.ir import Array

_ROUNDING = 1e-9  # a smaller eigenvalue, or difference, is rounding error


class Components(NamedTuple):
    """Principal components of a correlation matrix, the largest first."""

    eigenvalues: Array
    weights: Array  # columns x components, each of unit length
    varies: Array  # per column; a constant column has no weight in any component

    @property
    def variance_ratios(self) -> Array:
        return self.eigenvalues / self.eigenvalues.sum()

    def count_for_variance(self, variance: float) -> int:
        """The fewest components that together explain this fraction of the variance."""
        if not 0 < variance <= 1:
            raise OptionError(f"the share of variance is {variance}; give one above 0, at most 1")
        return int(np.searchsorted(np.cumsum(self.variance_ratios), variance - _ROUNDING)) + 1

    def count_above_one(self) -> int:
        """Kaiser's rule: the components whose eigenvalue is above 1."""
        return max(1, int((self.eigenvalues > 1 + _ROUNDING).sum()))


def principal_components(table: Array) -> Components:
    """A cell that is not finite counts as its column's mean. Null components are left out."""
    cells = np.ma.masked_invalid(table)
    varies = np.ma.filled(cells.max(0) > cells.min(0), False)
    cells = cells[:, varies] / abs(cells[:, varies]).max(0)  # so that squares cannot overflow
    centred = np.ma.filled(cells - cells.mean(0), 0.0)
    standard = centred / np.linalg.norm(centred, axis=0)
    _, singular, axes = np.linalg.svd(standard, full_matrices=False)
    real = singular**2 > _ROUNDING
    weights = np.zeros((table.shape[1], real.sum()))
    weights[varies] = axes[real].T
    return Components(singular[real] ** 2, weights, varies)


def rotated_loadings(components: Components, count: int) -> Array:
    """The loadings of the first components after varimax, the largest component first."""
    loadings = varimax(components.weights[:, :count] * np.sqrt(components.eigenvalues[:count]))
    loadings = loadings[:, np.argsort(-(loadings**2).sum(0), kind="stable")]
    return loadings * np.where(loadings.sum(0) < 0, -1, 1)


def varimax(loadings: Array, rounds: int = 1000) -> Array:
    """Rotate so that each column loads on few components, with Kaiser's normalisation.

    scikit-learn's own rotation is private to FactorAnalysis, and does not normalise.
    """
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    loaded = lengths[:, 0] > _ROUNDING
    unit = loadings[loaded] / lengths[loaded]
    rotation, reached = np.eye(loadings.shape[1]), 0.0
    for _ in range(rounds):
        turned = unit @ rotation
        gradient = unit.T @ (turned**3 - turned * (turned**2).mean(0))
        left, singular, right = np.linalg.svd(gradient)
        if singular.sum() <= reached * (1 + 1e-14) + 1e-14:
            break
        rotation, reached = left @ right, singular.sum()
    return loadings @ rotation


def representatives(loadings: Array) -> Array:
    """For each component a column of its own, so that the squared loadings are largest in sum."""
    # Rounded, so that the first of two identical columns wins on every machine.
    strength = np.round(loadings.T**2, 9) - 1e-12 * np.arange(len(loadings)) / len(loadings)
    return linear_sum_assignment(strength, maximize=True)[1]
