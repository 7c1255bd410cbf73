"""C4.5 as a scikit-learn estimator."""

from dataclasses import replace
from typing import Any

from treec.fit.trees.boosting import boost
from treec.fit.trees.columns import Columns, Ordinals
from treec.fit.trees.estimators.base import FittedTrees, TreeClassifier
from treec.fit.trees.estimators.parameters import RULES, one_of
from treec.fit.trees.growth.builder import Progress, SizeLimits
from treec.fit.trees.growth.c45 import CRITERIA, C45Settings, grow_c45
from treec.fit.trees.growth.tree import TrainingTree
from treec.fit.trees.loss import class_sizes, misclassification
from treec.fit.trees.to_ir import make_tree
from treec.fit.trees.training_set import TrainingSet
from treec.fit.trees.weights import WeightType


class C45Classifier(TreeClassifier):
    """Quinlan's C4.5, with the usual options of C5.0.

    Parameters
    ----------
    criterion : "gain-ratio", or "gain" as in ID3.
    max_depth, min_samples_split : size limits.
    min_samples_leaf : a test needs two branches of this many rows.
    group_categories : let categories share a branch; otherwise each has its own.
    confidence : the confidence factor of error-based pruning. Less prunes more; None, not at all.
    global_pruning : after that, prune on until training errors rise by a standard error.
    trials : how many trees to boost, by SAMME.
    learning_rate : shrinks each trial's reweighting; 1 is plain SAMME, which overfits noisy rows.
    expect_missing : blend branches even for columns that have no missing value in training.
    costs : {(actual, predicted): cost}, or a matrix. Any other mistake costs 1.
    cp, prune, cv, validation_fraction, standard_errors, random_state : cost-complexity pruning,
        as for `CARTClassifier`. It comes last.
    nominal, ordinal : columns whose type does not say so; `ordinal` may map each to its levels.
    weight_type : "frequency" if `sample_weight` counts identical cases, or "sampling" if each row
        is one case. None tells them apart by the table, and raises an error if it cannot.
    """

    _rules = RULES | {"criterion": one_of(CRITERIA)}

    def __init__(
        self,
        *,
        criterion: str = "gain-ratio",
        max_depth: int | None = None,
        min_samples_split: int = 2,
        min_samples_leaf: int = 2,
        group_categories: bool = True,
        confidence: float | None = 0.25,
        global_pruning: bool = True,
        trials: int = 1,
        learning_rate: float = 0.25,
        expect_missing: bool = False,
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
        self.group_categories = group_categories
        self.confidence = confidence
        self.global_pruning = global_pruning
        self.trials = trials
        self.learning_rate = learning_rate
        self.expect_missing = expect_missing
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
        settings = self._options(C45Settings), self._options(SizeLimits), self._pruning()

        def grow(data: TrainingSet, progress: Progress) -> TrainingTree:
            return grow_c45(data, *settings, progress)

        # A row counts for more while the trees grow, where missing its class costs more.
        loss, name = misclassification(data, self.costs), CRITERIA[self.criterion]
        factor = loss.altered_factor(class_sizes(data))
        weighted = replace(data, weight=data.weight * factor[data.target.values])
        if self.trials == 1:
            tree = grow(weighted, progress)
            tree = replace(tree, totals=tree.totals / factor)
            return FittedTrees("C4.5", [make_tree(data, tree, loss, name)])
        trees, votes = boost(weighted, grow, self.trials, self.learning_rate, progress)
        errors = misclassification(data)
        finished = [make_tree(data, tree, errors, name) for tree in trees]
        return FittedTrees("Boosted C4.5", finished, tuple(votes))
