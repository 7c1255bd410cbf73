"""Moving rows from nodes to their children."""

from typing import NamedTuple

import numpy as np

from treec.fit.trees.kernels.jit import inline, kernel, part, signed, unsigned
from treec.ir import NEXT, Array

_GOLDEN = 0.6180339887498949
_MOST_LISTED = 1024  # levels whose targets are worth listing before a node's rows are looked at


class Cells(NamedTuple):
    """A table, with each cell as its value's rank in its column. The last rank is for missing."""

    codes: Array  # columns x rows
    first_level: Array  # per column, and the end
    levels: Array  # each column's distinct values in order, then NaN


class Tests(NamedTuple):
    """Some nodes' tests, laid out as in `ir.Tree`. A target is a branch's number, or NEXT."""

    first_test: Array
    feature: Array
    match: Array
    missing: Array
    first_cut: Array
    cuts: Array
    routes: Array


@inline
def _follow(tests: Tests, test: int, x: float) -> int:
    """A value's target, by a binary search whose loop does not depend on the value."""
    place, end = tests.first_cut[test], tests.first_cut[test + 1]
    span = end - place
    while span > 1:
        place += (span >> 1) * (tests.cuts[unsigned(place + (span >> 1) - 1)] < x)
        span -= span >> 1
    if span and tests.match[test]:
        place = place if tests.cuts[unsigned(place)] == x else end
    elif span:
        place += tests.cuts[unsigned(place)] < x
    return tests.routes[unsigned(place + test)] if x == x else tests.missing[test]


@inline
def find_branch(cells: Cells, tests: Tests, test: int, end: int, row: int) -> int:
    """The branch that a row takes by the tests from `test` to `end`, or NEXT if none decides."""
    branch = signed(NEXT)
    while branch == NEXT and test < end:
        column = tests.feature[test]
        x = cells.levels[cells.first_level[column] + cells.codes[column, row]]
        branch, test = _follow(tests, test, x), test + 1
    return branch


@kernel
def find_branches(cells: Cells, tests: Tests, first_row: Array, row: Array, branch: Array) -> None:
    """Set each row's branch."""
    by_code = np.zeros(_MOST_LISTED, np.int64)
    for node in range(len(first_row) - 1):
        test, end = tests.first_test[node], tests.first_test[node + 1]
        rows, found = row[first_row[node] : first_row[node + 1]], branch[first_row[node] :]
        tried = test < end and _try_quickly(cells, tests, test, rows, found, by_code)
        for i in range(unsigned(len(rows))):
            if not tried or found[i] == NEXT:
                found[i] = find_branch(cells, tests, test + tried, end, signed(rows[i]))


@part
def _try_quickly(
    cells: Cells, tests: Tests, test: int, rows: Array, found: Array, by_code: Array
) -> bool:
    """Put the rows to a test with no search for each: if it has one cut, or few levels."""
    column, start = tests.feature[test], tests.first_cut[test]
    codes = cells.codes[column]
    levels = cells.levels[cells.first_level[column] : cells.first_level[column + 1]]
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


@part
def draw_child(share: Array, start: int, end: int, row: int) -> int:
    """One child for a row, such that many rows fall to the children by their shares."""
    left, child = (row + start) * _GOLDEN % 1.0, start
    for other in range(start, end):
        if share[other] > 0 and left >= 0:
            left, child = left - share[other], other
    return child


class Runs(NamedTuple):
    """Some nodes' rows, a run for each."""

    first: Array
    row: Array
    weight: Array


@kernel
def partition(
    parents: Runs, branch: Array, first_child: Array, share: Array, lightest: float, children: Runs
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
            elif weight < lightest:
                _append(children, draw_child(share, start, end, signed(row)), row, weight)
            else:
                for child in range(start, end):
                    if weight * share[child] > 0:
                        _append(children, child, row, weight * share[child])


@inline
def _append(runs: Runs, run: int, row: int, weight: float) -> None:
    place = runs.first[unsigned(run)]
    runs.first[unsigned(run)] = place + 1
    if len(runs.row):
        runs.row[unsigned(place)], runs.weight[unsigned(place)] = row, weight
