"""C4.5 (Quinlan, 1993 and 1996), with C5.0's grouped categories and last pruning pass."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from treec.ir import Array
from treec.ir.arrays import offsets, owners
from treec.learn.categories import log_groupings, pool
from treec.learn.cuts import at_value_below_middle
from treec.learn.frontier import Frontier
from treec.learn.grown import Grown
from treec.learn.growth import Limits, Progress, grow
from treec.learn.kernels import c45 as search
from treec.learn.kernels import error_pruning
from treec.learn.loss import misclassification
from treec.learn.pruning import Pruning, grow_and_prune, prune_within_one_error
from treec.learn.sample import Sample
from treec.learn.splits import Proposals, Splits, first_best, make_tests, pick

CRITERIA = {"gain-ratio": "Gain ratio", "gain": "Gain"}
_NO_GAIN = 1e-9


@dataclass(frozen=True)
class Options:
    criterion: str
    group_categories: bool
    confidence: float | None
    global_pruning: bool
    expect_missing: bool


def grow_c45(
    sample: Sample, options: Options, limits: Limits, pruning: Pruning, progress: Progress
) -> Grown:
    errors = misclassification(sample)

    def grow_on(rows: Array, progress: Progress) -> Grown:
        root = Frontier.root(sample, rows)
        tree = grow(root, _Splitter(sample, options, limits), limits, progress)
        if options.confidence is None:
            return tree
        tree = _prune_by_error(tree, root, float(options.confidence))
        return prune_within_one_error(tree, root, errors) if options.global_pruning else tree

    return grow_and_prune(sample, grow_on, errors, pruning, progress)


class _Splitter:
    def __init__(self, sample: Sample, options: Options, limits: Limits) -> None:
        self._sample, self._options, self._smallest = sample, options, limits.smallest_child
        self._by_ratio = options.criterion == "gain-ratio"

    def __call__(self, frontier: Frontier, depth: int) -> Splits:
        sample = self._sample
        searched = [self._search(frontier, column) for column in range(len(sample.inputs))]
        gains, split_information, proposals = zip(*searched, strict=True)
        gain = np.stack(gains)
        useful = gain > _NO_GAIN
        score = np.where(useful, gain, 0.0)
        if self._by_ratio:
            # A test that peels off a few rows has a high ratio, so it must also have average gain.
            useful &= gain >= score.sum(0) / np.maximum(useful.sum(0), 1) - _NO_GAIN
            score = np.divide(gain, split_information, np.zeros_like(gain), where=useful)
        column, splits = first_best(score), useful.any(0)
        node = np.flatnonzero(splits)
        chosen = pick(proposals, node, column[node])
        tests = make_tests(sample, offsets(splits), column[node], chosen, at_value_below_middle)
        findings = np.full((len(frontier), 4), np.nan)
        findings[:, 0] = score.max(0)
        return Splits(tests, findings, self._options.expect_missing | sample.has_missing[column])

    def _search(self, frontier: Frontier, column: int) -> tuple[Array, Array, Proposals]:
        missing_code = self._sample.missing_code[column]
        merged = tables = frontier.tables(self._sample.cells.codes[column], missing_code)
        settings = missing_code, frontier.sizes, self._smallest
        if not self._sample.nominal[column]:
            gain, split, sides = search.best_cuts(tables, *settings)
            return gain, split, Proposals.of_cuts(sides)
        place: Array | slice = slice(None)
        penalty = np.zeros((len(frontier), 0))
        if self._options.group_categories:
            merged, place = pool(tables, missing_code, continuous=False)
            known = np.diff(tables.first) - (tables.code[tables.first[1:] - 1] == missing_code)
            groups = np.arange(np.diff(merged.first).max() + 1)
            penalty = log_groupings(known[:, None], groups) / np.log(2)
        gain, split, branch = search.best_groups(merged, *settings, penalty, self._by_ratio)
        return gain, split, Proposals(tables.first, tables.code, branch[place])


def _prune_by_error(tree: Grown, root: Frontier, confidence: float) -> Grown:
    source = np.where(tree.is_split, np.arange(len(tree)), -1)
    shape = error_pruning.Shape(tree.first_child, tree.share, source, tree.totals.copy())
    pieces, deviate = _pieces_at_leaves(tree, root), float(ndtri(1 - confidence))
    error_pruning.prune(shape, root.sample.cells, tree.tests, pieces, confidence, deviate)
    return replace(tree, totals=shape.counts).reshaped(shape.source)


def _pieces_at_leaves(tree: Grown, root: Frontier) -> error_pruning.Pieces:
    counts, ended = np.zeros(len(tree), np.int64), []
    for level, frontier in tree.descend(root):
        counts[level] = np.diff(frontier.first) * ~tree.is_split[level]
        leaves = frontier.of_nodes(~tree.is_split[level])
        ended.append((leaves.row, leaves.weight))
    own, levels = counts.copy(), list(tree.levels())[1:]
    for level in reversed(levels):
        np.add.at(counts, tree.parent[level], counts[level])
    start, before = np.zeros(len(tree), np.int64), offsets(counts)
    for level in levels:
        parent = tree.parent[level]
        start[level] = start[parent] + before[level] - before[tree.first_child[parent]]
    order = np.argsort(start[owners(offsets(own))], kind="stable")
    row, weight = (np.concatenate(parts)[order] for parts in zip(*ended, strict=True))
    label = root.sample.target.values[row]
    return error_pruning.Pieces(start, start + counts, row, weight, label, root.lightest)
