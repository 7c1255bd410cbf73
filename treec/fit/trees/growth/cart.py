"""CART (Breiman, Friedman, Olshen and Stone, 1984): exact binary splits, with surrogates."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from treec.fit.trees.growth.blocks import ColumnBlock, SplitSearch, make_blocks
from treec.fit.trees.growth.builder import Progress, SizeLimits, build_tree
from treec.fit.trees.growth.cuts import at_middle
from treec.fit.trees.growth.frontier import Frontier
from treec.fit.trees.growth.splits import (
    Candidates,
    LevelSplits,
    first_best,
    join_tests,
    make_tests,
    take_tests,
)
from treec.fit.trees.growth.tree import TrainingTree
from treec.fit.trees.kernels import cart as search
from treec.fit.trees.kernels.crosstabs import SQUARES
from treec.fit.trees.kernels.routing import NodeTests
from treec.fit.trees.loss import Loss, Misclassification, class_sizes
from treec.fit.trees.pruning import PruningSettings, grow_and_prune
from treec.fit.trees.training_set import TrainingSet
from treec.ir import Array
from treec.ir.arrays import offsets, run_indices

CRITERIA = {"gini": search.GINI, "twoing": search.TWOING, "ordered-twoing": search.ORDERED_TWOING}
_NOISE = 1e-12  # an improvement this small beside its node's size or spread is rounding error


@dataclass(frozen=True)
class CartSettings:
    criterion: str | None  # None for least squares
    min_impurity_decrease: float
    max_surrogates: int
    expect_missing: bool


def grow_cart(
    data: TrainingSet,
    options: CartSettings,
    limits: SizeLimits,
    loss: Loss,
    pruning: PruningSettings,
    progress: Progress,
) -> TrainingTree:
    blocks = make_blocks(data, data.ranked.codes, data.missing_code)

    def grow_on(root: Frontier, progress: Progress) -> TrainingTree:
        splitter = _CartSplitter(root, blocks, options, limits, loss)
        if pruning.cp is None:
            return build_tree(root, splitter, limits, progress)
        # No subtree can save more than its top's whole risk, so pruning would undo it.
        least = pruning.cp * loss.risks(root.totals())[0]
        least = max(least, loss.least_recoverable(limits.min_samples_leaf))
        return build_tree(
            root, splitter, limits, progress, lambda totals: loss.risks(totals) > least
        )

    return grow_and_prune(data, grow_on, loss, pruning, progress)


class _CartSplitter:
    def __init__(
        self,
        root: Frontier,
        blocks: list[ColumnBlock],
        options: CartSettings,
        limits: SizeLimits,
        loss: Loss,
    ) -> None:
        self._blocks = blocks
        self._data, self._options, self._rows = root.data, options, root.weight.sum()
        self._order = root.data.target.order if options.criterion == "ordered-twoing" else None
        kind, factor = search.LEAST_SQUARES, np.ones(0)
        if isinstance(loss, Misclassification):
            kind = CRITERIA[options.criterion or "gini"]
            factor = loss.altered_factor(class_sizes(root.data))
        factor = factor if self._order is None else factor[self._order]
        self._criterion = search.Criterion(kind, limits.smallest_child, factor)

    def __call__(self, frontier: Frontier, depth: int) -> LevelSplits:
        data, options = self._data, self._options
        searched = SplitSearch(self._blocks, partial(self._search, frontier))
        column, score = first_best(searched.scores), searched.scores.max(1)
        scale = frontier.sizes if data.target.class_count else frontier.totals()[:, SQUARES]
        splits = (score > _NOISE * scale) & (score >= options.min_impurity_decrease * self._rows)
        node = np.flatnonzero(splits)
        chosen = searched.pick(node, column[node])
        tests = make_tests(data, offsets(splits), column[node], chosen, at_middle)
        needy = splits & (options.expect_missing | data.has_missing[column])
        if options.max_surrogates and needy.any():
            tests = self._add_surrogates(frontier, tests, needy)
        statistics = np.full((len(frontier), 4), np.nan)
        statistics[:, 0] = score / self._rows
        return LevelSplits(tests, statistics)

    def _search(self, frontier: Frontier, block: ColumnBlock) -> tuple[Array, Candidates]:
        tables = frontier.tables(block)
        if self._order is not None:
            tables = tables._replace(sums=tables.sums.take(self._order, axis=1))
        if block.nominal:
            score, branch = search.best_subsets(tables, self._criterion)
            return score, Candidates(tables.first, tables.code, branch)
        score, sides = search.best_cuts(tables, self._criterion)
        return score, Candidates.of_cuts(sides)

    def _add_surrogates(self, frontier: Frontier, primaries: NodeTests, needy: Array) -> NodeTests:
        """After each needy node's test, those on other columns that best foretell its branch."""
        own = take_tests(primaries, np.arange(needy.sum() + 1), primaries.first_test[:-1][needy])
        frontier = frontier.select_nodes(needy)
        branch = frontier.branches(own)
        if not (known := branch >= 0).all():
            frontier, branch = frontier.select_rows(known), branch[known]
        searched = SplitSearch(self._blocks, partial(_search_surrogates, frontier, branch))
        agreeing = searched.scores
        agreeing[np.arange(len(frontier)), own.feature] = 0.0
        ranked = np.argsort(-agreeing, axis=1, kind="stable")[:, : self._options.max_surrogates]
        majority = frontier.add_up(2 * np.arange(len(frontier) + 1), branch).reshape(-1, 2).max(1)
        useful = np.take_along_axis(agreeing, ranked, axis=1) > majority[:, None] * (1 + _NOISE)
        node, column = np.nonzero(useful)[0], ranked[useful]
        chosen = searched.pick(node, column)
        surrogates = make_tests(self._data, offsets(useful.sum(1)), column, chosen, at_middle)

        owner = np.append(run_indices(primaries.first_test), np.flatnonzero(needy)[node])
        first_test = offsets(np.bincount(owner, minlength=len(needy)))
        both = join_tests(first_test, [primaries, surrogates])
        return take_tests(both, first_test, np.argsort(owner, kind="stable"))


def _search_surrogates(
    frontier: Frontier, branch: Array, block: ColumnBlock
) -> tuple[Array, Candidates]:
    tables = frontier.tables(block, branch)
    if block.nominal:
        score, ways = search.surrogate_subsets(tables)
        return score, Candidates(tables.first, tables.code, ways)
    score, sides, ways = search.surrogate_cuts(tables)
    return score, Candidates.of_cuts(sides, ways)
