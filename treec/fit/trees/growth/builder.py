"""Growing a tree breadth first, with any learner's splitter."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from treec.fit.trees.growth.frontier import Frontier
from treec.fit.trees.growth.splits import STATISTICS, LevelSplits, join_tests, no_tests
from treec.fit.trees.growth.tree import TrainingTree
from treec.fit.trees.kernels.crosstabs import SQUARES
from treec.fit.trees.kernels.routing import NodeTests
from treec.ir import Array
from treec.ir.arrays import offsets, run_indices

Progress = Callable[[float], object]  # is called with the fraction of the work that is done
_TOLERANCE = 1e-9  # sums of fractional weights may fall just short of a limit


@dataclass(frozen=True)
class SizeLimits:
    """When growth stops. Sizes are sums of weights."""

    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float

    @property
    def smallest_child(self) -> float:
        return self.min_samples_leaf - _TOLERANCE

    @property
    def smallest_parent(self) -> float:
        return max(self.min_samples_split, 2 * self.min_samples_leaf) - _TOLERANCE

    def scaled(self, by: float) -> "SizeLimits":
        return SizeLimits(self.max_depth, self.min_samples_split * by, self.min_samples_leaf * by)


def sub_progress(progress: Progress, index: int, count: int) -> Progress:
    """The progress of one of `count` equal parts of a job."""
    return lambda done: progress((index + done) / count)


def build_tree(
    frontier: Frontier,
    splitter: Callable[[Frontier, int], LevelSplits],
    limits: SizeLimits,
    progress: Progress,
    worth_splitting: Callable[[Array], Array] | None = None,
    root_depth: int = 0,
) -> TrainingTree:
    """Grow a tree on the root's rows.

    `splitter` gets the nodes of a level that may be split, and their depth. `worth_splitting`
    can rule out more nodes, from their totals. `root_depth` is for a branch of a larger tree.
    """
    fraction, tests, meter = np.ones(1), [no_tests()], _ProgressMeter(limits, progress)
    root_rows = frontier.row
    levels: list[tuple[Array, ...]] = []
    while len(frontier):
        depth, totals = root_depth + len(levels), frontier.totals()
        is_open = is_impure(frontier, totals) & (frontier.sizes >= limits.smallest_parent)
        has_room = limits.max_depth is None or depth < limits.max_depth
        is_open &= has_room and (not worth_splitting or worth_splitting(totals))
        child_counts, test_counts = np.zeros((2, len(frontier)), np.int64)
        statistics = np.full((len(frontier), len(STATISTICS)), np.nan)
        levels.append((child_counts, test_counts, fraction, totals, statistics))
        if not is_open.any():
            break
        frontier = frontier.select_nodes(is_open)
        meter.start_level(frontier.sizes, depth)
        splits = splitter(frontier, depth)
        tests.append(splits.tests)
        test_counts[is_open] = np.diff(splits.tests.first_test)
        child_counts[is_open] = _count_branches(splits.tests)
        known = splits.statistics[test_counts[is_open] > 0]
        statistics[test_counts > 0, : known.shape[1]] = known
        branch, first_child = frontier.branches(splits.tests), offsets(child_counts[is_open])
        fraction = _fractions(frontier, branch, first_child, splits.blends)
        frontier = frontier.children(branch, first_child, fraction)
    progress(1.0)
    child_counts, test_counts, *per_node = map(np.concatenate, zip(*levels, strict=True))
    all_tests = join_tests(offsets(test_counts), tests)
    return TrainingTree(root_rows, 1 + offsets(child_counts), all_tests, *per_node)


def is_impure(frontier: Frontier, totals: Array) -> Array:
    if frontier.data.target.class_count:
        return np.count_nonzero(totals, axis=1) > 1
    return totals[:, SQUARES] > 0


def _count_branches(tests: NodeTests) -> Array:
    first_route = tests.first_cut[:-1] + np.arange(len(tests.feature))
    highest = np.maximum(np.maximum.reduceat(tests.routes, first_route), tests.missing)
    counts = np.zeros(len(tests.first_test) - 1, np.int64)
    np.maximum.at(counts, run_indices(tests.first_test), highest + 1)
    return counts


def _fractions(
    frontier: Frontier, branch: Array, first_child: Array, blends: Array | None
) -> Array:
    """How undecided rows divide: all to the largest child, or by size where the parent blends."""
    parent, sizes = run_indices(first_child), frontier.add_up(first_child, branch)
    fraction = np.zeros(len(sizes))
    fraction[np.lexsort((-sizes, parent))[first_child[:-1][np.diff(first_child) > 0]]] = 1.0
    if blends is None:
        return fraction
    return np.where(blends[parent], sizes / np.bincount(parent, sizes)[parent], fraction)


class _ProgressMeter:
    """Estimates progress, supposing that work goes by rows and that each split halves a node."""

    def __init__(self, limits: SizeLimits, progress: Progress) -> None:
        self._limits, self._progress = limits, progress
        self._done = self._reported = 0.0

    def start_level(self, sizes: Array, depth: int) -> None:
        levels = 1 + np.log2(sizes / self._limits.smallest_parent)
        ahead = sizes @ np.minimum(levels, (self._limits.max_depth or np.inf) - depth)
        self._reported = max(self._reported, float(self._done / (self._done + ahead)))
        self._progress(self._reported)
        self._done += sizes.sum()
