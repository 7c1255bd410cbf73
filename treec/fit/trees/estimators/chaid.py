"""CHAID and Exhaustive CHAID as scikit-learn estimators."""

from typing import Any

from treec.fit.trees.columns import Columns, Ordinals, find_column_index
from treec.fit.trees.estimators.base import (
    FittedTrees,
    TreeClassifier,
    TreeEstimator,
    TreeRegressor,
)
from treec.fit.trees.growth.builder import Progress, SizeLimits
from treec.fit.trees.growth.chaid import ChaidSettings, choose_test, described_rows, grow_chaid
from treec.fit.trees.loss import Loss, SquaredError, misclassification
from treec.fit.trees.to_ir import make_tree
from treec.fit.trees.training_set import TrainingSet
from treec.fit.trees.weights import WeightType


class _CHAID(TreeEstimator):
    def _grow(
        self, data: TrainingSet, test: int, name: str, loss: Loss, progress: Progress
    ) -> FittedTrees:
        first_split = self.first_split
        if first_split is not None:
            first_split = find_column_index(
                [c.name for c in data.inputs], first_split, "first_split"
            )
        options = self._options(ChaidSettings, test=test, first_split=first_split)
        rows = described_rows(data)
        tree = grow_chaid(data, rows, options, self._options(SizeLimits), progress)
        blank = len(data.weight) - len(rows)
        return FittedTrees(
            "Exhaustive CHAID" if self.exhaustive else "CHAID",
            [make_tree(data, tree, loss, name)],
            notes=(f"left out {blank:,} of the rows for having no predictor",) if blank else (),
        )


class CHAIDClassifier(TreeClassifier, _CHAID):
    """A tree of multiway splits, chosen by chi-square tests as SPSS chooses them.

    A target given as an ordered pandas Categorical is ordinal, and gets the row-effects test.

    Parameters
    ----------
    exhaustive : merge down to two groups and keep the most significant stage (Exhaustive CHAID).
    max_depth, min_samples_split, min_samples_leaf : size limits; SPSS's own are 3, 100 and 50.
    alpha_merge : two groups are joined while their p is above this.
    alpha_split : a node is split if its best adjusted p is at most this.
    alpha_resplit : a merged group is divided again at this p; None never does.
    bonferroni : multiply each p by the number of ways to merge.
    intervals : how many bins a numeric column is cut into.
    first_split : the column that the root must split on.
    statistic : "pearson" or "likelihood-ratio", for a nominal target.
    yates : correct Pearson's statistic for continuity at one degree of freedom.
    costs : {(actual, predicted): cost}, or a matrix. They choose each node's class, not the splits.
    nominal, ordinal : columns whose type does not say so; `ordinal` may map each to its levels.
    weight_type : "frequency" if `sample_weight` counts identical cases, or "sampling" if each row
        is one case. None tells them apart by the table, and raises an error if it cannot.
    """

    def __init__(
        self,
        *,
        exhaustive: bool = False,
        max_depth: int | None = 10,
        min_samples_split: int = 20,
        min_samples_leaf: int = 7,
        alpha_merge: float = 0.05,
        alpha_split: float = 0.05,
        alpha_resplit: float | None = None,
        bonferroni: bool = True,
        intervals: int = 10,
        first_split: str | int | None = None,
        statistic: str = "pearson",
        yates: bool = False,
        costs: Any = None,
        nominal: Columns = None,
        ordinal: Ordinals = None,
        weight_type: WeightType | None = None,
    ) -> None:
        self.exhaustive = exhaustive
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.alpha_merge = alpha_merge
        self.alpha_split = alpha_split
        self.alpha_resplit = alpha_resplit
        self.bonferroni = bonferroni
        self.intervals = intervals
        self.first_split = first_split
        self.statistic = statistic
        self.yates = yates
        self.costs = costs
        self.nominal = nominal
        self.ordinal = ordinal
        self.weight_type = weight_type

    def _fit_trees(self, data: TrainingSet, progress: Progress) -> FittedTrees:
        test, name = choose_test(data, self.statistic, self.yates)
        return self._grow(data, test, name, misclassification(data, self.costs), progress)


class CHAIDRegressor(TreeRegressor, _CHAID):
    """CHAID for a continuous target, by F tests. The parameters are as for `CHAIDClassifier`."""

    def __init__(
        self,
        *,
        exhaustive: bool = False,
        max_depth: int | None = 10,
        min_samples_split: int = 20,
        min_samples_leaf: int = 7,
        alpha_merge: float = 0.05,
        alpha_split: float = 0.05,
        alpha_resplit: float | None = None,
        bonferroni: bool = True,
        intervals: int = 10,
        first_split: str | int | None = None,
        nominal: Columns = None,
        ordinal: Ordinals = None,
        weight_type: WeightType | None = None,
    ) -> None:
        self.exhaustive = exhaustive
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.alpha_merge = alpha_merge
        self.alpha_split = alpha_split
        self.alpha_resplit = alpha_resplit
        self.bonferroni = bonferroni
        self.intervals = intervals
        self.first_split = first_split
        self.nominal = nominal
        self.ordinal = ordinal
        self.weight_type = weight_type

    def _fit_trees(self, data: TrainingSet, progress: Progress) -> FittedTrees:
        return self._grow(data, *choose_test(data), SquaredError(), progress)
