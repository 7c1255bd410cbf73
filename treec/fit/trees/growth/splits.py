"""From what the searches found on each column to the tests that nodes make."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from treec.fit.trees.kernels.routing import NodeTests, RankedTable
from treec.fit.trees.training_set import TrainingSet
from treec.ir import NEXT, Array
from treec.ir.arrays import joined_ranges, offsets, run_indices

# Places the cuts between the levels `low` and `high`, which index `Cells.levels`.
CutPlacer = Callable[[RankedTable, Array, Array], Array]


class Candidates(NamedTuple):
    """Ways to split: each a run of entries, which give codes in order and the branch of each.

    An ordered column needs only the codes beside a cut. The branch NEXT decides nothing.
    """

    first: Array  # per proposal, and the end
    code: Array
    branch: Array

    @classmethod
    def of_cuts(cls, sides: Array, branch: Array | None = None) -> "Candidates":
        branch = np.arange(len(sides)) & 1 if branch is None else branch
        return cls(np.arange(0, len(sides) + 1, 2), sides, branch)


class LevelSplits(NamedTuple):
    """What a learner makes of each node of a level. One with no tests is a leaf."""

    tests: NodeTests
    statistics: Array  # per node: the statistic, its two degrees of freedom, and log p
    blends: Array | None = None  # per node: whether it divides the rows that it cannot place


def first_best(scores: Array) -> Array:
    """For scores by node and column, each node's first column that only rounding could better."""
    best = scores.max(1, keepdims=True)
    with np.errstate(invalid="ignore"):
        return ((scores == best) | (scores >= best - 1e-10 * np.abs(best))).argmax(1)


def make_tests(
    data: TrainingSet,
    first_test: Array,
    column: Array,
    candidates: Candidates,
    place_cuts: CutPlacer,
) -> NodeTests:
    """One test from each proposal."""
    ranked, test, match = data.ranked, run_indices(candidates.first), data.nominal[column]
    level, branch = ranked.first_level[column][test] + candidates.code, candidates.branch
    known, missing = ~np.isnan(ranked.levels[level]), np.full(len(column), NEXT)
    missing[test[~known]] = branch[~known]
    test, level, branch = test[known], level[known], branch[known]

    # A match has a cut for each entry; another test, where the branch changes.
    values, is_cut = ranked.levels[level], match[test]
    between = ((test[:-1] == test[1:]) & (branch[:-1] != branch[1:]) & ~is_cut[1:]).nonzero()[0]
    values[between] = place_cuts(ranked, level[between], level[between + 1])
    is_cut[between] = True
    cut, ends = is_cut.nonzero()[0], test.searchsorted(np.arange(len(column) + 1))
    first_cut, routes = cut.searchsorted(ends), np.empty(len(cut) + len(column), int)
    routes[np.arange(len(cut)) + test[cut]] = branch[cut]
    routes[first_cut[1:] + np.arange(len(column))] = np.where(match, NEXT, branch[ends[1:] - 1])
    return NodeTests(first_test, column, match, missing, first_cut, values[cut], routes)


def take_tests(tests: NodeTests, first_test: Array, which: Array) -> NodeTests:
    """The tests `which`, shared out among nodes by `first_test`."""
    starts, counts = tests.first_cut[which], tests.first_cut[which + 1] - tests.first_cut[which]
    cuts, routes = (
        tests.cuts[joined_ranges(starts, counts)],
        tests.routes[joined_ranges(starts + which, counts + 1)],
    )
    feature, match, missing = tests.feature[which], tests.match[which], tests.missing[which]
    return NodeTests(first_test, feature, match, missing, offsets(counts), cuts, routes)


def join_tests(first_test: Array, parts: Sequence[NodeTests]) -> NodeTests:
    """All the tests of some parts in turn, shared out among nodes by `first_test`."""
    _, feature, match, missing, _, cuts, routes = map(np.concatenate, zip(*parts, strict=True))
    first_cut = offsets(np.concatenate([np.diff(part.first_cut) for part in parts]))
    return NodeTests(first_test, feature, match, missing, first_cut, cuts, routes)


def no_tests() -> NodeTests:
    start, none = np.zeros(1, np.int64), np.zeros(0, np.int64)
    return NodeTests(start, none, none.astype(bool), none, start, none.astype(float), none)
