"""CART as scikit-learn estimators."""

from typing import Any

from treec.fit.trees.columns import Columns, Ordinals
from treec.fit.trees.estimators.base import (
    FittedTrees,
    TreeClassifier,
    TreeEstimator,
    TreeRegressor,
)
from treec.fit.trees.estimators.parameters import RULES, one_of
from treec.fit.trees.growth.builder import Progress, SizeLimits
from treec.fit.trees.growth.cart import CRITERIA, CartSettings, grow_cart
from treec.fit.trees.loss import Loss, SquaredError, misclassification
from treec.fit.trees.to_ir import make_tree
from treec.fit.trees.training_set import TrainingSet
from treec.fit.trees.weights import WeightType


class _CART(TreeEstimator):
    def _grow(
        self, data: TrainingSet, criterion: str | None, loss: Loss, progress: Progress
    ) -> FittedTrees:
        options, limits = (
            self._options(CartSettings, criterion=criterion),
            self._options(SizeLimits),
        )
        tree = grow_cart(data, options, limits, loss, self._pruning(), progress)
        return FittedTrees("CART", [make_tree(data, tree, loss, "Improvement")])


class CARTClassifier(TreeClassifier, _CART):
    """A tree of exact binary splits, with surrogates for missing values. It prunes only if asked.

    Parameters
    ----------
    criterion : "gini", "twoing" or "ordered-twoing". The last takes the classes in the order of an
        ordered pandas Categorical, or else sorted.
    max_depth, min_samples_split, min_samples_leaf : size limits.
    min_impurity_decrease : the least improvement, weighted by the node's share of the rows.
    max_surrogates : how many other columns may stand in for a split's own.
    expect_missing : find surrogates even for columns that have no missing value in training.
    priors : "equal", or {class: probability}; None takes the classes' shares of the rows.
    costs : {(actual, predicted): cost}, or a matrix. Any other mistake costs 1.
    cp : prune each split that saves at most this share of the root's risk, as rpart's cp does.
    prune : choose the subtree by cross-validation ("cv") or on held-out rows ("holdout").
    cv, validation_fraction, random_state : the folds (a number, or as in scikit-learn), the share
        held out, and their seed. Given a splitter or a list, "holdout" takes its first split.
    standard_errors : take the smallest subtree within this many standard errors of the best.
    nominal, ordinal : columns whose type does not say so; `ordinal` may map each to its levels.
    weight_type : "frequency" if `sample_weight` counts identical cases, or "sampling" if each row
        is one case. None tells them apart by the table, and raises an error if it cannot.
    """

    _rules = RULES | {"criterion": one_of(CRITERIA)}

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_depth: int | None = 30,
        min_samples_split: int = 20,
        min_samples_leaf: int = 7,
        min_impurity_decrease: float = 0.0,
        max_surrogates: int = 5,
        expect_missing: bool = False,
        priors: Any = None,
        costs: Any = None,
        cp: float | None = None,
        prune: str | None = None,
        cv: Any = 10,
        validation_fraction: float = 0.3,
        standard_errors: float = 0.0,
        random_state: Any = 0,
        nominal: Columns = None,
        ordinal: Ordinals = None,
        weight_type: WeightType | None = None,
    ) -> None:
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_impurity_decrease = min_impurity_decrease
        self.max_surrogates = max_surrogates
        self.expect_missing = expect_missing
        self.priors = priors
        self.costs = costs
        self.cp = cp
        self.prune = prune
        self.cv = cv
        self.validation_fraction = validation_fraction
        self.standard_errors = standard_errors
        self.random_state = random_state
        self.nominal = nominal
        self.ordinal = ordinal
        self.weight_type = weight_type

    def _fit_trees(self, data: TrainingSet, progress: Progress) -> FittedTrees:
        loss = misclassification(data, self.costs, self.priors)
        return self._grow(data, self.criterion, loss, progress)


class CARTRegressor(TreeRegressor, _CART):
    """CART by least squares. The parameters are as for `CARTClassifier`."""

    def __init__(
        self,
        *,
        max_depth: int | None = 30,
        min_samples_split: int = 20,
        min_samples_leaf: int = 7,
        min_impurity_decrease: float = 0.0,
        max_surrogates: int = 5,
        expect_missing: bool = False,
        cp: float | None = None,
        prune: str | None = None,
        cv: Any = 10,
        validation_fraction: float = 0.3,
        standard_errors: float = 0.0,
        random_state: Any = 0,
        nominal: Columns = None,
        ordinal: Ordinals = None,
        weight_type: WeightType | None = None,
    ) -> None:
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_impurity_decrease = min_impurity_decrease
        self.max_surrogates = max_surrogates
        self.expect_missing = expect_missing
        self.cp = cp
        self.prune = prune
        self.cv = cv
        self.validation_fraction = validation_fraction
        self.standard_errors = standard_errors
        self.random_state = random_state
        self.nominal = nominal
        self.ordinal = ordinal
        self.weight_type = weight_type

    def _fit_trees(self, data: TrainingSet, progress: Progress) -> FittedTrees:
        return self._grow(data, None, SquaredError(), progress)
