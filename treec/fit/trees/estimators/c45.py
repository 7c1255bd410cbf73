"""C4.5 (Quinlan, 1993 and 1996), with C5.0's grouped categories, global pruning and boosting."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
from scipy.special import ndtri

from treec.fit.trees.estimators.base import TreeClassifier, TreeEstimator
from treec.fit.trees.growth.blocks import ColumnBlock, SplitSearch, make_blocks
from treec.fit.trees.growth.builder import Progress, build_tree, sub_progress
from treec.fit.trees.growth.categories import log_groupings, pool_categories
from treec.fit.trees.growth.cuts import at_value_below_middle
from treec.fit.trees.growth.frontier import Frontier
from treec.fit.trees.growth.splits import Candidates, LevelSplits, first_best, make_tests
from treec.fit.trees.growth.tree import TrainingTree
from treec.fit.trees.kernels import c45 as kernels
from treec.fit.trees.kernels import error_pruning
from treec.fit.trees.kernels.routing import NodeTests
from treec.fit.trees.learner import Learner
from treec.fit.trees.loss import Costs, Loss, misclassification
from treec.fit.trees.parameters import Count, Fraction, Several, UpToOne, estimator, one_of, whole
from treec.fit.trees.pruning import Prunable, draw_seed, grow_and_prune, prune_within_one_error
from treec.fit.trees.to_ir import FittedTrees, make_tree
from treec.fit.trees.training_set import TrainingSet
from treec.ir import Array
from treec.ir.arrays import offsets, run_indices

_CRITERIA = {"gain-ratio": "Gain ratio", "gain": "Gain"}  # with the name of each one's statistic
_NO_GAIN = 1e-9  # bits a row; less is rounding error
_SURE_BITS = 16  # a test that saves this many in all is no fluke
_TIE = 1e-9  # a smaller difference between error rates is rounding error
_MIN_WEIGHT = 1e-12  # keeps a boosted row's weight from underflowing to zero


@estimator
class C45Classifier(Prunable, TreeEstimator, TreeClassifier):
    """Quinlan's C4.5, with the usual options of C5.0.

    The criteria are "gain-ratio", and "gain" as in ID3. Cost-complexity pruning (`cp`, `prune`)
    comes after C4.5's own (`confidence`, `global_pruning`).
    """

    criterion: Annotated[str, one_of(_CRITERIA)] = "gain-ratio"
    min_samples_split: Several = 2
    min_samples_leaf: Count = 2
    group_categories: bool = True
    confidence: Fraction | None = 0.25
    global_pruning: bool = True
    trials: Annotated[int, whole(1, 1000)] = 1
    learning_rate: UpToOne = 0.25
    expect_missing: bool = False
    costs: Costs = None

    def _fit_trees(self, data: TrainingSet, progress: Progress) -> FittedTrees:
        seed, statistic = draw_seed(self.random_state), _CRITERIA[self.criterion]
        weighted, loss, factor = self._weighted(data)
        if self.trials == 1:
            tree = self._grow(weighted, seed, progress)
            tree = replace(tree, totals=tree.totals / factor)
            return FittedTrees("C4.5", [make_tree(data, tree, loss, statistic)])
        boosted, votes = self._boost(weighted, seed, progress)
        trees = [make_tree(data, tree, misclassification(data), statistic) for tree in boosted]
        return FittedTrees("Boosted C4.5", trees, votes)

    def _weighted(self, data: TrainingSet) -> tuple[TrainingSet, Loss, Array]:
        """While trees grow, a row counts for more, by its class's factor, if a miss costs more."""
        loss = misclassification(data, self.costs)
        factor = loss.altered_factor(data.class_sizes)
        return replace(data, weight=data.weight * factor[data.target.values]), loss, factor

    def _learner(self, data: TrainingSet) -> Learner:
        weighted, loss, factor = self._weighted(data)
        splitter = _C45Splitter(self, weighted)
        return Learner(
            data,
            Frontier.root(weighted, np.arange(len(data.weight))),
            splitter,
            self._limits(),
            loss,
            misclassification(weighted),
            _CRITERIA[self.criterion],
            factor,
            splitter.blends,
            partial(_prune_by_error, confidence=self.confidence) if self.confidence else None,
        )

    def _grow(self, data: TrainingSet, seed: int, progress: Progress) -> TrainingTree:
        errors, splitter = misclassification(data), _C45Splitter(self, data)

        def grow(root: Frontier, progress: Progress) -> TrainingTree:
            tree = build_tree(root, splitter, self._limits(), progress)
            if self.confidence is None:
                return tree
            tree = _prune_by_error(tree, root, float(self.confidence))
            return prune_within_one_error(tree, errors) if self.global_pruning else tree

        return grow_and_prune(data, grow, errors, self, seed, progress)

    def _boost(
        self, data: TrainingSet, seed: int, progress: Progress
    ) -> tuple[list[TrainingTree], list[float]]:
        """Trees and their votes, by SAMME (Zhu, Zou, Rosset and Hastie, 2009).

        It stops early at a tree that is perfect, or no better than chance.
        """
        classes, rows = data.target.class_count, data.weight.sum()
        trees: list[TrainingTree] = []
        votes: list[float] = []
        for trial in range(self.trials):
            tree = self._grow(data, seed, sub_progress(progress, trial, self.trials))
            wrong = _predict_own_rows(tree, data) != data.target.values
            error = data.weight[wrong].sum() / rows
            if trees and error >= 1 - 1 / classes - _TIE:
                break
            # A perfect tree is charged half a row, which keeps its vote finite.
            odds = max((1 - error) / (error or 0.5 / rows) * (classes - 1), 1 + _TIE)
            trees.append(tree)
            votes.append(self.learning_rate * float(np.log(odds)))
            if error == 0:
                break
            weight = np.where(wrong, data.weight * np.exp(votes[-1]), data.weight)
            data = replace(data, weight=np.maximum(weight * rows / weight.sum(), _MIN_WEIGHT))
        progress(1.0)
        return trees, votes


class _C45Splitter:
    """Gives each node the test with the best gain ratio, or the best gain."""

    def __init__(self, c45: C45Classifier, data: TrainingSet) -> None:
        self._c45, self._data, self._smallest = c45, data, c45._limits().smallest_child
        self._by_ratio = c45.criterion == "gain-ratio"
        self._blocks = make_blocks(data, data.ranked.codes, data.missing_code)
        self.blends = c45.expect_missing | data.has_missing

    def __call__(self, frontier: Frontier, depth: int) -> LevelSplits:
        search = self.search(frontier)
        gain, split_info = search.scores[..., kernels.GAIN], search.scores[..., kernels.SPLIT_INFO]
        useful, bits = gain > _NO_GAIN, gain * frontier.sizes[:, None]
        if self._c45.confidence is not None:  # a test must save the bits that name its column
            useful &= bits > np.log2(np.maximum(useful.sum(1, keepdims=True), 1))
        score = np.where(useful, gain, 0.0)
        if self._by_ratio:
            # Peeling off a few rows gives a high ratio by chance, so ask for an average gain too.
            average = score.sum(1) / np.maximum(useful.sum(1), 1)
            useful &= (gain >= average[:, None] - _NO_GAIN) | (bits >= _SURE_BITS)
            score = np.divide(gain, split_info, np.zeros_like(gain), where=useful)
        column = first_best(score)
        tests = self._tests(search, column, useful.any(1))
        return LevelSplits(tests, score.max(1, keepdims=True), self.blends[column])

    def search(self, frontier: Frontier) -> SplitSearch:
        return SplitSearch(self._blocks, partial(self._search, frontier))

    def split_on(self, frontier: Frontier, search: SplitSearch, column: Array) -> LevelSplits:
        scores = search.scores[np.arange(len(frontier)), column]
        tests = self._tests(search, column, scores[:, kernels.SPLIT_INFO] > 0)
        return LevelSplits(tests, self._statistics(scores), self.blends[column])

    def score(self, frontier: Frontier, tests: NodeTests) -> Array:
        tables, ungrouped = frontier.branch_crosstabs(tests), np.zeros((1, 0))
        scores, _ = kernels.best_groups(tables, frontier.sizes, 0.0, ungrouped, self._by_ratio)
        return self._statistics(scores)

    def adopt(self, frontier: Frontier, test: NodeTests) -> LevelSplits:
        return LevelSplits(test, self.score(frontier, test), self.blends[test.feature])

    def _statistics(self, scores: Array) -> Array:
        gain, split_info = scores[:, [kernels.GAIN]], scores[:, [kernels.SPLIT_INFO]]
        if not self._by_ratio:
            return gain
        return np.divide(gain, split_info, np.zeros_like(gain), where=split_info > 0)

    def _tests(self, search: SplitSearch, column: Array, is_split: Array) -> NodeTests:
        first_test, column = offsets(is_split), column[is_split]
        best = search.pick(np.flatnonzero(is_split), column)
        return make_tests(self._data, first_test, column, best, at_value_below_middle)

    def _search(self, frontier: Frontier, block: ColumnBlock) -> tuple[Array, Candidates]:
        pooled = tables = frontier.crosstabs(block)
        sizes = np.repeat(frontier.sizes, len(block.columns))
        if not block.nominal:
            scores, sides = kernels.best_cuts(tables, sizes, self._smallest)
            return scores, Candidates.of_cuts(sides)
        pool: Array | slice = slice(None)
        penalty = np.zeros((len(sizes), 0))
        if self._c45.group_categories:
            pooled, pool = pool_categories(tables, continuous=False)
            categories, groups = tables.known - tables.first[:-1], np.diff(pooled.first).max()
            penalty = log_groupings(categories[:, None], np.arange(groups + 1)) / np.log(2)
        scores, branch = kernels.best_groups(pooled, sizes, self._smallest, penalty, self._by_ratio)
        return scores, Candidates(tables.first, tables.code, branch[pool])


def _prune_by_error(tree: TrainingTree, root: Frontier, confidence: float) -> TrainingTree:
    source = np.where(tree.is_split, np.arange(len(tree)), -1)
    pruned = error_pruning.PrunedTree(tree.first_child, tree.fraction, source, tree.totals.copy())
    limit = error_pruning.ConfidenceLimit(confidence, float(ndtri(1 - confidence)))
    error_pruning.prune(pruned, root.data.ranked, tree.tests, _leaf_cases(tree, root), limit)
    return replace(tree, totals=pruned.counts).restructured(pruned.source)


def _leaf_cases(tree: TrainingTree, root: Frontier) -> error_pruning.LeafCases:
    """The rows at the leaves in depth-first order, so that those under any node are one run."""
    at_leaf, arrivals = np.zeros(len(tree), np.int64), []
    for level, frontier in tree.descend(root):
        at_leaf[level] = np.diff(frontier.first) * ~tree.is_split[level]
        leaves = frontier.select_nodes(~tree.is_split[level])
        arrivals.append((leaves.row, leaves.weight))
    under, levels = at_leaf.copy(), list(tree.levels())[1:]
    for level in reversed(levels):
        np.add.at(under, tree.parent[level], under[level])
    start, before = np.zeros(len(tree), np.int64), offsets(under)
    for level in levels:
        parent = tree.parent[level]
        start[level] = start[parent] + before[level] - before[tree.first_child[parent]]
    order = np.argsort(start[run_indices(offsets(at_leaf))], kind="stable")
    row, weight = (np.concatenate(parts)[order] for parts in zip(*arrivals, strict=True))
    label = root.data.target.values[row]
    return error_pruning.LeafCases(start, start + under, row, weight, label, root.min_divisible)


def _predict_own_rows(tree: TrainingTree, data: TrainingSet) -> Array:
    count = len(data.weight)
    proportions = tree.totals / tree.totals.sum(1, keepdims=True)
    scores = np.zeros((count, data.target.class_count))
    for level, frontier in tree.descend(Frontier.root(data, np.arange(count), np.ones(count))):
        is_leaf = ~tree.is_split[level]
        leaves = frontier.select_nodes(is_leaf)
        reached = proportions[level][is_leaf][leaves.node]
        np.add.at(scores, leaves.row, leaves.weight[:, None] * reached)
    return scores.argmax(1)
