"""What a node predicts, and what its mistakes cost. `totals` are as `Frontier.totals` gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from treec.errors import OptionError
from treec.fit.trees.growth.frontier import MEAN
from treec.fit.trees.kernels.crosstabs import SQUARES
from treec.fit.trees.training_set import TrainingSet
from treec.inputs.labels import LabelMatcher
from treec.ir import Array, Label
from treec.wording import quoted_list

Costs = Mapping[tuple[Label, Label], float] | ArrayLike | None
Priors = Literal["equal"] | Mapping[Label, float] | ArrayLike | None


class SquaredError:
    """The loss of a regression tree."""

    def values(self, totals: Array) -> Array:
        return totals[:, MEAN : MEAN + 1]

    def predictions(self, totals: Array) -> Array:
        return totals[:, MEAN]

    def risks(self, totals: Array) -> Array:
        """The loss of each node's own rows, if it were a leaf."""
        return totals[:, SQUARES]

    def row_losses(self, actual: Array, predicted: Array) -> Array:
        return (actual - predicted) ** 2

    def least_recoverable(self, leaf_rows: float) -> float:
        """The risk up to which splitting a node into leaves of this size cannot lower it."""
        return 0.0


@dataclass(frozen=True)
class Misclassification:
    """The loss of a classification tree. Its methods mean what those of SquaredError do."""

    factor: Array  # per class: its prior over its proportion of the rows
    costs: Array  # actual x predicted

    def values(self, totals: Array) -> Array:
        masses = totals * self.factor
        return masses / masses.sum(1, keepdims=True)

    def predictions(self, totals: Array) -> Array:
        if not self.has_costs:
            return self.values(totals).argmax(1)
        return (totals * self.factor @ self.costs).argmin(1)

    def risks(self, totals: Array) -> Array:
        return (totals * self.factor * self.costs.T[self.predictions(totals)]).sum(1)

    def row_losses(self, actual: Array, predicted: Array) -> Array:
        return self.factor[actual] * self.costs[actual, predicted]

    def least_recoverable(self, leaf_rows: float) -> float:
        """With two classes, a leaf predicts differently only if most of its rows were wrong."""
        plain = len(self.factor) == 2 and not self.has_costs and (self.factor == 1).all()
        return leaf_rows / 2 if plain else 0.0

    @cached_property
    def has_costs(self) -> bool:
        return not np.array_equal(self.costs, 1 - np.eye(len(self.costs)))

    def altered_factor(self, class_sizes: Array) -> Array:
        """Breiman's altered priors: a class counts for more where missing it costs more."""
        if not self.has_costs:
            return self.factor
        altered = self.factor * self.costs.sum(1)
        return altered * class_sizes.sum() / (altered @ class_sizes)


Loss = SquaredError | Misclassification


def misclassification(
    data: TrainingSet, costs: Costs = None, priors: Priors = None
) -> Misclassification:
    """The loss for an estimator's `costs` and `priors`, which are checked here."""
    labels = data.target.labels
    factor = np.ones(len(labels))
    if priors is not None:
        factor = _priors(priors, labels) * data.class_sizes.sum() / data.class_sizes
    return Misclassification(factor, _costs(costs, labels))


def _priors(given: Priors, labels: tuple[Label, ...]) -> Array:
    if isinstance(given, Mapping):
        by_class = {_find_class(label, labels, "priors"): p for label, p in given.items()}
        given = [by_class.get(number, np.nan) for number in range(len(labels))]
    priors = np.ones(len(labels)) if isinstance(given, str) and given == "equal" else _floats(given)
    if priors.shape != (len(labels),) or not (np.isfinite(priors) & (priors > 0)).all():
        raise OptionError(
            f"priors must be 'equal', or a positive number for each of {quoted_list(labels)}"
        )
    return priors / priors.sum()


def _costs(given: Costs, labels: tuple[Label, ...]) -> Array:
    plain = 1 - np.eye(len(labels))
    if given is None:
        return plain
    if isinstance(given, Mapping):
        matrix = plain.tolist()
        for pair, cost in given.items():
            if not isinstance(pair, tuple) or len(pair) != 2:
                raise OptionError(f"costs has the key {pair!r}; use (actual, predicted) classes")
            actual, predicted = (_find_class(label, labels, "costs") for label in pair)
            matrix[actual][predicted] = cost
        given = matrix
    costs = _floats(given)
    if costs.shape != plain.shape or not (np.isfinite(costs) & (costs >= 0)).all():
        raise OptionError(
            f"costs must be numbers from 0 up: by (actual, predicted) class, or as a "
            f"{len(labels)} by {len(labels)} table with a row for each actual class"
        )
    if costs.diagonal().any() or not costs.any(1).all():
        raise OptionError("costs must be 0 for a right answer, and above 0 for missing each class")
    return costs


def _find_class(label: object, labels: tuple[Label, ...], option: str) -> int:
    number = LabelMatcher(labels)(label)
    if not number < len(labels):
        raise OptionError(f"{option} names the class {label!r}; use one of {quoted_list(labels)}")
    return int(number)


def _floats(given: object) -> Array:
    """An array of floats, or else NaN, which the caller's own check then refuses."""
    try:
        return np.asarray(given, np.float64)
    except (TypeError, ValueError):
        return np.array(np.nan)
