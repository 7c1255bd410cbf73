"""From the candidates that the searches find to the tests that nodes make."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from treec.fit.trees.kernels.routing import NodeTests, RankedTable
from treec.fit.trees.training_set import TrainingSet
from treec.ir import NEXT, Array
from treec.ir.arrays import joined_ranges, offsets, run_indices

# Chooses cuts between pairs of levels, which it gets as indices into `RankedTable.levels`.
CutRule = Callable[[RankedTable, Array, Array], Array]
STATISTICS = ("statistic", "freedom", "residual_freedom", "log_p")  # fields of ir.Statistics
_TIE = 1e-10  # a smaller relative difference between scores is rounding error


class Candidates(NamedTuple):
    """Possible splits. Each is a run of a column's codes in order, with the branch of each code.

    An ordered column needs only the codes beside a cut. The branch NEXT decides nothing.
    """

    first: Array  # per candidate, and the end
    code: Array
    branch: Array

    @classmethod
    def of_cuts(cls, sides: Array, branch: Array | None = None) -> "Candidates":
        branch = np.arange(len(sides)) & 1 if branch is None else branch
        return cls(np.arange(0, len(sides) + 1, 2), sides, branch)


class LevelSplits(NamedTuple):
    """A splitter's decisions for the nodes of a level. A node with no tests is a leaf."""

    tests: NodeTests
    statistics: Array  # nodes x STATISTICS, or only the first of those
    blends: Array | None = None  # per node: whether it divides undecided rows among its children


def first_best(scores: Array) -> Array:
    """Each node's best column, from scores by node and column. The first wins a near tie."""
    best = scores.max(1, keepdims=True)
    with np.errstate(invalid="ignore"):
        return ((scores == best) | (scores >= best - _TIE * np.abs(best))).argmax(1)


def make_tests(
    data: TrainingSet, first_test: Array, column: Array, candidates: Candidates, cut_at: CutRule
) -> NodeTests:
    """A test on `column` from each candidate. `first_test` assigns the tests to nodes."""
    ranked, test, match = data.ranked, run_indices(candidates.first), data.nominal[column]
    level, branch = ranked.first_level[column][test] + candidates.code, candidates.branch
    known, missing = ~np.isnan(ranked.levels[level]), np.full(len(column), NEXT)
    missing[test[~known]] = branch[~known]
    test, level, branch = test[known], level[known], branch[known]

    # A match test lists every value. A cut test has a cut only where the branch changes.
    values, is_cut = ranked.levels[level], match[test]
    between = ((test[:-1] == test[1:]) & (branch[:-1] != branch[1:]) & ~is_cut[1:]).nonzero()[0]
    values[between] = cut_at(ranked, level[between], level[between + 1])
    is_cut[between] = True
    cut, ends = is_cut.nonzero()[0], test.searchsorted(np.arange(len(column) + 1))
    first_cut, routes = cut.searchsorted(ends), np.empty(len(cut) + len(column), int)
    routes[np.arange(len(cut)) + test[cut]] = branch[cut]
    routes[first_cut[1:] + np.arange(len(column))] = np.where(match, NEXT, branch[ends[1:] - 1])
    return NodeTests(first_test, column, match, missing, first_cut, values[cut], routes)


def take_tests(tests: NodeTests, first_test: Array, which: Array) -> NodeTests:
    """The tests `which`, assigned to nodes by `first_test`."""
    starts, counts = tests.first_cut[which], tests.first_cut[which + 1] - tests.first_cut[which]
    cuts = tests.cuts[joined_ranges(starts, counts)]
    routes = tests.routes[joined_ranges(starts + which, counts + 1)]
    feature, match, missing = tests.feature[which], tests.match[which], tests.missing[which]
    return NodeTests(first_test, feature, match, missing, offsets(counts), cuts, routes)


def join_tests(first_test: Array, parts: Sequence[NodeTests]) -> NodeTests:
    """All the tests of some parts in turn, assigned to nodes by `first_test`."""
    _, feature, match, missing, _, cuts, routes = map(np.concatenate, zip(*parts, strict=True))
    first_cut = offsets(np.concatenate([np.diff(part.first_cut) for part in parts]))
    return NodeTests(first_test, feature, match, missing, first_cut, cuts, routes)


def no_tests() -> NodeTests:
    start, none = np.zeros(1, np.int64), np.zeros(0, np.int64)
    return NodeTests(start, none, none.astype(bool), none, start, none.astype(float), none)
