"""Moving rows from nodes to their children."""

from typing import NamedTuple

import numpy as np

from treec.fit.trees.kernels.jit import inline, kernel, signed, subroutine, unsigned
from treec.ir import NEXT, Array

_GOLDEN = 0.6180339887498949
_MOST_LISTED = 1024  # levels whose targets are worth listing before a node's rows are looked at


class RankedTable(NamedTuple):
    """A table, with each cell as its value's rank in its column. The last rank is for missing."""

    codes: Array  # columns x rows
    first_level: Array  # per column, and the end
    levels: Array  # each column's distinct values in order, then NaN


class NodeTests(NamedTuple):
    """Some nodes' tests, laid out as in `ir.Tree`. A target is a branch's number, or NEXT."""

    first_test: Array
    feature: Array
    match: Array
    missing: Array
    first_cut: Array
    cuts: Array
    routes: Array


@inline
def _follow(tests: NodeTests, test: int, x: float) -> int:
    """A value's target, by a binary search whose loop does not depend on the value."""
    index, end = tests.first_cut[test], tests.first_cut[test + 1]
    span = end - index
    while span > 1:
        index += (span >> 1) * (tests.cuts[unsigned(index + (span >> 1) - 1)] < x)
        span -= span >> 1
    if span and tests.match[test]:
        index = index if tests.cuts[unsigned(index)] == x else end
    elif span:
        index += tests.cuts[unsigned(index)] < x
    return tests.routes[unsigned(index + test)] if x == x else tests.missing[test]


@inline
def find_branch(ranked: RankedTable, tests: NodeTests, test: int, end: int, row: int) -> int:
    """The branch that a row takes by the tests from `test` to `end`, or NEXT if none decides."""
    branch = signed(NEXT)
    while branch == NEXT and test < end:
        column = tests.feature[test]
        x = ranked.levels[ranked.first_level[column] + ranked.codes[column, row]]
        branch, test = _follow(tests, test, x), test + 1
    return branch


@kernel
def find_branches(
    ranked: RankedTable, tests: NodeTests, first_row: Array, row: Array, branch: Array
) -> None:
    """Set each row's branch."""
    by_code = np.zeros(_MOST_LISTED, np.int64)
    for node in range(len(first_row) - 1):
        test, end = tests.first_test[node], tests.first_test[node + 1]
        rows, found = row[first_row[node] : first_row[node + 1]], branch[first_row[node] :]
        tried = test < end and _try_quickly(ranked, tests, test, rows, found, by_code)
        for i in range(unsigned(len(rows))):
            if not tried or found[i] == NEXT:
                found[i] = find_branch(ranked, tests, test + tried, end, signed(rows[i]))


@subroutine
def _try_quickly(
    ranked: RankedTable, tests: NodeTests, test: int, rows: Array, found: Array, by_code: Array
) -> bool:
    """Put the rows to a test with no search for each: if it has one cut, or few levels."""
    column, start = tests.feature[test], tests.first_cut[test]
    codes = ranked.codes[column]
    levels = ranked.levels[ranked.first_level[column] : ranked.first_level[column + 1]]
    if not tests.match[test] and tests.first_cut[test + 1] == start + 1:
        cut, routes, missing = tests.cuts[start], tests.routes[start + test :], tests.missing[test]
        for i in range(unsigned(len(rows))):
            x = levels[codes[rows[i]]]
            found[i] = routes[unsigned(x > cut)] if x == x else missing
        return True
    if len(levels) > len(rows) or len(levels) > len(by_code):
        return False
    for code in range(len(levels)):
        by_code[code] = _follow(tests, test, levels[code])
    for i in range(unsigned(len(rows))):
        found[i] = by_code[codes[rows[i]]]
    return True


@subroutine
def draw_child(share: Array, start: int, end: int, row: int) -> int:
    """One child for a row, such that many rows fall to the children by their shares."""
    left, child = (row + start) * _GOLDEN % 1.0, start
    for other in range(start, end):
        if share[other] > 0 and left >= 0:
            left, child = left - share[other], other
    return child


class NodeRows(NamedTuple):
    """Some nodes' rows, a run for each."""

    first: Array
    row: Array
    weight: Array


@kernel
def partition(
    parents: NodeRows,
    branch: Array,
    first_child: Array,
    share: Array,
    min_divisible: float,
    children: NodeRows,
) -> None:
    """Put rows in their children's runs, from `children.first` on, and move that past them.

    If the runs have no room, the rows are only counted. An undecided row is divided by `share`;
    but one below the weight `lightest` goes whole to one child, so pieces cannot multiply forever.
    """
    for node in range(len(first_child) - 1):
        start, end = first_child[node], first_child[node + 1]
        last = parents.first[node + 1] if end > start else 0
        for i in range(unsigned(parents.first[node]), unsigned(last)):
            row, weight = parents.row[i], parents.weight[i]
            if branch[i] != NEXT:
                _append(children, start + branch[i], row, weight)
            elif weight < min_divisible:
                _append(children, draw_child(share, start, end, signed(row)), row, weight)
            else:
                for child in range(start, end):
                    if weight * share[child] > 0:
                        _append(children, child, row, weight * share[child])


@inline
def _append(runs: NodeRows, run: int, row: int, weight: float) -> None:
    index = runs.first[unsigned(run)]
    runs.first[unsigned(run)] = index + 1
    if len(runs.row):
        runs.row[unsigned(index)], runs.weight[unsigned(index)] = row, weight
