"""C4.5 (Quinlan, 1993 and 1996), with C5.0's grouped categories and last pruning pass."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from treec.fit.trees.growth.blocks import ColumnBlock, SplitSearch, make_blocks
from treec.fit.trees.growth.builder import Progress, SizeLimits, build_tree
from treec.fit.trees.growth.categories import log_groupings, pool
from treec.fit.trees.growth.cuts import at_value_below_middle
from treec.fit.trees.growth.frontier import Frontier
from treec.fit.trees.growth.splits import Candidates, LevelSplits, first_best, make_tests
from treec.fit.trees.growth.tree import TrainingTree
from treec.fit.trees.kernels import c45 as search
from treec.fit.trees.kernels import error_pruning
from treec.fit.trees.loss import misclassification
from treec.fit.trees.pruning import PruningSettings, grow_and_prune, prune_within_one_error
from treec.fit.trees.training_set import TrainingSet
from treec.ir import Array
from treec.ir.arrays import offsets, run_indices

CRITERIA = {"gain-ratio": "Gain ratio", "gain": "Gain"}
_NO_GAIN = 1e-9
_SURE_BITS = 16  # a test that saves this many is no fluke


@dataclass(frozen=True)
class C45Settings:
    criterion: str
    group_categories: bool
    confidence: float | None
    global_pruning: bool
    expect_missing: bool


def grow_c45(
    data: TrainingSet,
    options: C45Settings,
    limits: SizeLimits,
    pruning: PruningSettings,
    progress: Progress,
) -> TrainingTree:
    errors, splitter = misclassification(data), _C45Splitter(data, options, limits)

    def grow_on(root: Frontier, progress: Progress) -> TrainingTree:
        tree = build_tree(root, splitter, limits, progress)
        if options.confidence is None:
            return tree
        tree = _prune_by_error(tree, root, float(options.confidence))
        return prune_within_one_error(tree, errors) if options.global_pruning else tree

    return grow_and_prune(data, grow_on, errors, pruning, progress)


class _C45Splitter:
    def __init__(self, data: TrainingSet, options: C45Settings, limits: SizeLimits) -> None:
        self._data, self._options, self._smallest = data, options, limits.smallest_child
        self._by_ratio = options.criterion == "gain-ratio"
        self._blocks = make_blocks(data, data.ranked.codes, data.missing_code)

    def __call__(self, frontier: Frontier, depth: int) -> LevelSplits:
        data = self._data
        found = SplitSearch(self._blocks, partial(self._search, frontier))
        gain, split_information = (
            found.scores[..., search.GAIN],
            found.scores[..., search.SPLIT],
        )
        useful, bits = gain > _NO_GAIN, gain * frontier.sizes[:, None]
        if self._options.confidence is not None:  # a test must save the bits that name its column
            useful &= bits > np.log2(np.maximum(useful.sum(1, keepdims=True), 1))
        score = np.where(useful, gain, 0.0)
        if self._by_ratio:
            # Peeling off a few rows gives a high ratio by chance, so the gain must be average.
            average = score.sum(1) / np.maximum(useful.sum(1), 1)
            useful &= (gain >= average[:, None] - _NO_GAIN) | (bits >= _SURE_BITS)
            score = np.divide(gain, split_information, np.zeros_like(gain), where=useful)
        column, splits = first_best(score), useful.any(1)
        node = np.flatnonzero(splits)
        chosen = found.pick(node, column[node])
        tests = make_tests(data, offsets(splits), column[node], chosen, at_value_below_middle)
        statistics = np.full((len(frontier), 4), np.nan)
        statistics[:, 0] = score.max(1)
        return LevelSplits(
            tests, statistics, self._options.expect_missing | data.has_missing[column]
        )

    def _search(self, frontier: Frontier, block: ColumnBlock) -> tuple[Array, Candidates]:
        merged = tables = frontier.tables(block)
        sizes = np.repeat(frontier.sizes, len(block.columns))
        if not block.nominal:
            found, sides = search.best_cuts(tables, sizes, self._smallest)
            return found, Candidates.of_cuts(sides)
        place: Array | slice = slice(None)
        penalty = np.zeros((len(sizes), 0))
        if self._options.group_categories:
            merged, place = pool(tables, continuous=False)
            categories, groups = tables.known - tables.first[:-1], np.diff(merged.first).max()
            penalty = log_groupings(categories[:, None], np.arange(groups + 1)) / np.log(2)
        found, branch = search.best_groups(merged, sizes, self._smallest, penalty, self._by_ratio)
        return found, Candidates(tables.first, tables.code, branch[place])


def _prune_by_error(tree: TrainingTree, root: Frontier, confidence: float) -> TrainingTree:
    source = np.where(tree.is_split, np.arange(len(tree)), -1)
    shape = error_pruning.PrunedTree(tree.first_child, tree.share, source, tree.totals.copy())
    pieces, deviate = _pieces_at_leaves(tree, root), float(ndtri(1 - confidence))
    error_pruning.prune(shape, root.data.ranked, tree.tests, pieces, confidence, deviate)
    return replace(tree, totals=shape.counts).restructured(shape.source)


def _pieces_at_leaves(tree: TrainingTree, root: Frontier) -> error_pruning.LeafCases:
    counts, ended = np.zeros(len(tree), np.int64), []
    for level, frontier in tree.descend(root):
        counts[level] = np.diff(frontier.first) * ~tree.is_split[level]
        leaves = frontier.select_nodes(~tree.is_split[level])
        ended.append((leaves.row, leaves.weight))
    own, levels = counts.copy(), list(tree.levels())[1:]
    for level in reversed(levels):
        np.add.at(counts, tree.parent[level], counts[level])
    start, before = np.zeros(len(tree), np.int64), offsets(counts)
    for level in levels:
        parent = tree.parent[level]
        start[level] = start[parent] + before[level] - before[tree.first_child[parent]]
    order = np.argsort(start[run_indices(offsets(own))], kind="stable")
    row, weight = (np.concatenate(parts)[order] for parts in zip(*ended, strict=True))
    label = root.data.target.values[row]
    return error_pruning.LeafCases(start, start + counts, row, weight, label, root.min_divisible)
