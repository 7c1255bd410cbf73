"""What a node answers, and what its mistakes cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from treec.errors import OptionError
from treec.fit.trees.growth.frontier import MEAN
from treec.fit.trees.kernels.crosstabs import SQUARES
from treec.fit.trees.training_set import TrainingSet
from treec.inputs.labels import LabelMatcher
from treec.ir import Array, Label
from treec.wording import quoted_list


class SquaredError:
    def values(self, totals: Array) -> Array:
        return totals[:, MEAN : MEAN + 1]

    def answers(self, totals: Array) -> Array:
        return totals[:, MEAN]

    def risks(self, totals: Array) -> Array:
        """The loss of each node's own rows, were it a leaf."""
        return totals[:, SQUARES]

    def row_losses(self, actual: Array, answers: Array) -> Array:
        return (actual - answers) ** 2

    def least_recoverable(self, leaf_rows: float) -> float:
        """The risk up to which no leaves of this size can do better than their ancestor."""
        return 0.0


@dataclass(frozen=True)
class Misclassification:
    factor: Array  # per class: its prior over its share of the rows
    costs: Array  # actual x predicted

    def values(self, totals: Array) -> Array:
        masses = totals * self.factor
        return masses / masses.sum(1, keepdims=True)

    def answers(self, totals: Array) -> Array:
        if not self.has_costs:
            return self.values(totals).argmax(1)
        return (totals * self.factor @ self.costs).argmin(1)

    def risks(self, totals: Array) -> Array:
        return (totals * self.factor * self.costs.T[self.answers(totals)]).sum(1)

    def row_losses(self, actual: Array, answers: Array) -> Array:
        return self.factor[actual] * self.costs[actual, answers]

    def least_recoverable(self, leaf_rows: float) -> float:
        """With two classes, a leaf changes the answer only if most of it was wrong before."""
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


def class_sizes(data: TrainingSet) -> Array:
    return np.bincount(data.target.values, data.weight)


def misclassification(
    data: TrainingSet, costs: Any = None, priors: Any = None
) -> Misclassification:
    """From the options as users give them."""
    labels = data.target.labels
    factor = np.ones(len(labels))
    if priors is not None:
        sizes = class_sizes(data)
        factor = _priors(priors, labels) * sizes.sum() / sizes
    return Misclassification(factor, _costs(costs, labels))


def _priors(given: Any, labels: tuple[Label, ...]) -> Array:
    if isinstance(given, Mapping):
        by_class = {_find_class(label, labels, "priors"): p for label, p in given.items()}
        given = [by_class.get(number) for number in range(len(labels))]
    priors = np.ones(len(labels)) if isinstance(given, str) and given == "equal" else _floats(given)
    if priors.shape != (len(labels),) or not (np.isfinite(priors) & (priors > 0)).all():
        raise OptionError(
            f"priors must be 'equal', or a positive number for each of {quoted_list(labels)}"
        )
    return priors / priors.sum()


def _costs(given: Any, labels: tuple[Label, ...]) -> Array:
    plain = 1 - np.eye(len(labels))
    if given is None:
        return plain
    if isinstance(given, Mapping):
        pairs, given = given, plain.tolist()
        for pair, cost in pairs.items():
            if not isinstance(pair, tuple) or len(pair) != 2:
                raise OptionError(
                    f"costs has the key {pair!r}; use (actual class, predicted class)"
                )
            actual, predicted = (_find_class(label, labels, "costs") for label in pair)
            given[actual][predicted] = cost
    costs = _floats(given)
    if costs.shape != plain.shape or not (np.isfinite(costs) & (costs >= 0)).all():
        raise OptionError(
            f"costs must be numbers from 0 up: by (actual, predicted) class, or as a "
            f"{len(labels)} by {len(labels)} table with a row for each actual class"
        )
    if costs.diagonal().any() or not costs.any(1).all():
        raise OptionError("costs must be 0 for a right answer, and above 0 for missing each class")
    return costs


def _find_class(label: Any, labels: tuple[Label, ...], option: str) -> int:
    number = LabelMatcher(labels)(label)
    if not number < len(labels):
        raise OptionError(f"{option} names the class {label!r}; use one of {quoted_list(labels)}")
    return int(number)


def _floats(given: Any) -> Array:
    """NaN for what is not numbers, so that the caller's own check refuses it."""
    try:
        return np.asarray(given, np.float64)
    except (TypeError, ValueError):
        return np.array(np.nan)
