"""CART (Breiman, Friedman, Olshen and Stone, 1984): exact binary splits, with surrogates."""

from functools import partial
from typing import Annotated

import numpy as np
from sklearn.base import RegressorMixin

from treec.fit.trees.estimators.base import TreeClassifier, TreeEstimator
from treec.fit.trees.growth import splits
from treec.fit.trees.growth.blocks import ColumnBlock, SplitSearch, make_blocks
from treec.fit.trees.growth.builder import Progress, build_tree
from treec.fit.trees.growth.cuts import at_middle
from treec.fit.trees.growth.frontier import Frontier
from treec.fit.trees.growth.splits import Candidates, LevelSplits
from treec.fit.trees.growth.tree import TrainingTree
from treec.fit.trees.kernels import cart as kernels
from treec.fit.trees.kernels.crosstabs import SQUARES, Crosstabs
from treec.fit.trees.kernels.routing import NodeTests
from treec.fit.trees.learner import Learner
from treec.fit.trees.loss import Costs, Loss, Priors, SquaredError, misclassification
from treec.fit.trees.parameters import Count, NonNegative, estimator, one_of, whole
from treec.fit.trees.pruning import Prunable, draw_seed, grow_and_prune
from treec.fit.trees.to_ir import FittedTrees, make_tree
from treec.fit.trees.training_set import TrainingSet
from treec.ir import Array
from treec.ir.arrays import offsets, run_indices

_CRITERIA = {"gini": kernels.GINI, "twoing": kernels.TWOING, "ordered-twoing": kernels.ORDERED}
_STATISTIC = "Improvement"
_NOISE = 1e-12  # an improvement this small beside its node's size or spread is rounding error


@estimator
class _CART(Prunable, TreeEstimator):
    max_depth: Count | None = 30
    min_impurity_decrease: NonNegative = 0.0
    max_surrogates: Annotated[int, whole(0)] = 5
    expect_missing: bool = False

    def _scoring(self, data: TrainingSet) -> tuple[kernels.Criterion, Loss]:
        raise NotImplementedError

    def _learner(self, data: TrainingSet) -> Learner:
        (scoring, loss), root = (
            self._scoring(data),
            Frontier.root(data, np.arange(len(data.weight))),
        )
        blocks = make_blocks(data, data.ranked.codes, data.missing_code)
        splitter = _CartSplitter(self, root, blocks, scoring)
        return Learner(data, root, splitter, self._limits(), loss, loss, _STATISTIC)

    def _fit_trees(self, data: TrainingSet, progress: Progress) -> FittedTrees:
        blocks, limits = make_blocks(data, data.ranked.codes, data.missing_code), self._limits()
        scoring, loss = self._scoring(data)

        def grow(root: Frontier, progress: Progress) -> TrainingTree:
            splitter = _CartSplitter(self, root, blocks, scoring)
            if self.cp is None:
                return build_tree(root, splitter, limits, progress)
            # No subtree can save more than its top node's risk, so pruning would undo a split of
            # a node with less risk than this.
            least = self.cp * loss.risks(root.totals())[0]
            least = max(least, loss.least_recoverable(limits.min_samples_leaf))
            return build_tree(root, splitter, limits, progress, lambda t: loss.risks(t) > least)

        tree = grow_and_prune(data, grow, loss, self, draw_seed(self.random_state), progress)
        return FittedTrees("CART", [make_tree(data, tree, loss, _STATISTIC)])


@estimator
class CARTClassifier(_CART, TreeClassifier):
    """A tree of exact binary splits, with surrogates for missing values. It prunes only if asked.

    The criteria are "gini", "twoing" and "ordered-twoing". The last takes the classes in the order
    of an ordered pandas Categorical, or else sorted.
    """

    criterion: Annotated[str, one_of(_CRITERIA)] = "gini"
    priors: Priors = None
    costs: Costs = None

    def _scoring(self, data: TrainingSet) -> tuple[kernels.Criterion, Loss]:
        loss = misclassification(data, self.costs, self.priors)
        factor = loss.altered_factor(data.class_sizes)
        smallest = self._limits().smallest_child
        return kernels.Criterion(_CRITERIA[self.criterion], smallest, factor), loss


@estimator
class CARTRegressor(RegressorMixin, _CART):
    """CART for a continuous target, by least squares. It prunes only if asked."""

    def _scoring(self, data: TrainingSet) -> tuple[kernels.Criterion, Loss]:
        smallest = self._limits().smallest_child
        return kernels.Criterion(kernels.LEAST_SQUARES, smallest, np.ones(0)), SquaredError()


class _CartSplitter:
    """Gives each node the split that improves the criterion most, and then its surrogates."""

    def __init__(
        self, cart: _CART, root: Frontier, blocks: list[ColumnBlock], criterion: kernels.Criterion
    ) -> None:
        self._cart, self._data, self._blocks = cart, root.data, blocks
        self._total_weight = root.weight.sum()
        self._class_order = root.data.target.order if criterion.kind == kernels.ORDERED else None
        if self._class_order is not None:
            criterion = criterion._replace(factor=criterion.factor[self._class_order])
        self._criterion = criterion

    def __call__(self, frontier: Frontier, depth: int) -> LevelSplits:
        search = self.search(frontier)
        column, score = splits.first_best(search.scores), search.scores.max(1)
        scale = frontier.sizes if self._data.target.class_count else frontier.totals()[:, SQUARES]
        is_split = score > _NOISE * scale
        is_split &= score >= self._cart.min_impurity_decrease * self._total_weight
        return self._split(frontier, search, column, is_split, score)

    def search(self, frontier: Frontier) -> SplitSearch:
        return SplitSearch(self._blocks, partial(self._search, frontier))

    def split_on(self, frontier: Frontier, search: SplitSearch, column: Array) -> LevelSplits:
        score = search.scores[np.arange(len(frontier)), column]
        return self._split(frontier, search, column, score > 0, score)

    def score(self, frontier: Frontier, tests: NodeTests) -> Array:
        tables = self._in_class_order(frontier.branch_crosstabs(tests))
        score, _ = kernels.best_cuts(tables, self._criterion._replace(smallest_child=0.0))
        return score[:, None] / self._total_weight

    def adopt(self, frontier: Frontier, test: NodeTests) -> LevelSplits:
        return LevelSplits(self._with_surrogates(frontier, test), self.score(frontier, test))

    def _split(
        self, frontier: Frontier, search: SplitSearch, column: Array, is_split: Array, score: Array
    ) -> LevelSplits:
        best = search.pick(np.flatnonzero(is_split), column[is_split])
        tests = splits.make_tests(self._data, offsets(is_split), column[is_split], best, at_middle)
        statistics = score[:, None] / self._total_weight
        return LevelSplits(self._with_surrogates(frontier, tests), statistics)

    def _with_surrogates(self, frontier: Frontier, tests: NodeTests) -> NodeTests:
        wanted = np.diff(tests.first_test) > 0
        wanted[wanted.nonzero()] = self._cart.expect_missing | self._data.has_missing[tests.feature]
        if self._cart.max_surrogates and wanted.any():
            return self._add_surrogates(frontier, tests, wanted)
        return tests

    def _in_class_order(self, tables: Crosstabs) -> Crosstabs:
        if self._class_order is None:
            return tables
        return tables._replace(sums=tables.sums.take(self._class_order, axis=1))

    def _search(self, frontier: Frontier, block: ColumnBlock) -> tuple[Array, Candidates]:
        tables = self._in_class_order(frontier.crosstabs(block))
        if block.nominal:
            score, branch = kernels.best_subsets(tables, self._criterion)
            return score, Candidates(tables.first, tables.code, branch)
        score, sides = kernels.best_cuts(tables, self._criterion)
        return score, Candidates.of_cuts(sides)

    def _add_surrogates(self, frontier: Frontier, tests: NodeTests, wanted: Array) -> NodeTests:
        """Follow each wanted node's test with those on other columns that agree with it best."""
        primary = splits.take_tests(
            tests, np.arange(wanted.sum() + 1), tests.first_test[:-1][wanted]
        )
        frontier = frontier.select_nodes(wanted)
        branch = frontier.branches(primary)
        if not (known := branch >= 0).all():
            frontier, branch = frontier.select_rows(known), branch[known]
        search = SplitSearch(self._blocks, partial(_search_surrogates, frontier, branch))
        agreement = search.scores
        agreement[np.arange(len(frontier)), primary.feature] = 0.0
        ranking = np.argsort(-agreement, axis=1, kind="stable")[:, : self._cart.max_surrogates]
        # A surrogate must do better than sending every row to the larger child.
        majority = frontier.add_up(2 * np.arange(len(frontier) + 1), branch).reshape(-1, 2).max(1)
        useful = np.take_along_axis(agreement, ranking, axis=1) > majority[:, None] * (1 + _NOISE)
        node, column = np.nonzero(useful)[0], ranking[useful]
        best = search.pick(node, column)
        surrogates = splits.make_tests(self._data, offsets(useful.sum(1)), column, best, at_middle)

        owner = np.append(run_indices(tests.first_test), np.flatnonzero(wanted)[node])
        first_test = offsets(np.bincount(owner, minlength=len(wanted)))
        both = splits.join_tests(first_test, [tests, surrogates])
        return splits.take_tests(both, first_test, np.argsort(owner, kind="stable"))


def _search_surrogates(
    nodes: Frontier, taken: Array, block: ColumnBlock
) -> tuple[Array, Candidates]:
    tables = nodes.crosstabs(block, taken)
    if block.nominal:
        agreement, branch = kernels.surrogate_subsets(tables)
        return agreement, Candidates(tables.first, tables.code, branch)
    agreement, sides, branch = kernels.surrogate_cuts(tables)
    return agreement, Candidates.of_cuts(sides, branch)
