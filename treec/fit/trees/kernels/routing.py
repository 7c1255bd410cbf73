"""Moving rows from nodes to their children."""

from typing import NamedTuple

import numpy as np

from treec.fit.trees.kernels.jit import inline, kernel, signed, subroutine, unsigned
from treec.ir import NEXT, Array

_GOLDEN = 0.6180339887498949  # multiples of the golden ratio spread evenly between 0 and 1
_MAX_LOOKUP = 1024  # up to this many levels, a lookup table of their branches beats searching


class RankedTable(NamedTuple):
    """A table of codes, each a value's rank in its column. A column's last code means missing."""

    codes: Array  # columns x rows
    first_level: Array  # per column, and the end
    levels: Array  # each column's distinct values in order, then NaN


class NodeRows(NamedTuple):
    """Some nodes' rows, a run for each."""

    first: Array
    row: Array
    weight: Array


class NodeTests(NamedTuple):
    """Some nodes' tests, laid out as in `ir.Tree`. A route is a branch's number, or NEXT."""

    first_test: Array
    feature: Array
    match: Array
    missing: Array
    first_cut: Array
    cuts: Array
    routes: Array


@inline
def _apply_test(tests: NodeTests, test: int, x: float) -> int:
    """A value's route, by a branchless binary search among the test's cuts."""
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
def find_branch(data: RankedTable, tests: NodeTests, test: int, end: int, row: int) -> int:
    """The branch that a row takes by the tests from `test` to `end`, or NEXT if none decides."""
    branch = signed(NEXT)
    while branch == NEXT and test < end:
        column = tests.feature[test]
        x = data.levels[data.first_level[column] + data.codes[column, row]]
        branch, test = _apply_test(tests, test, x), test + 1
    return branch


@kernel
def find_branches(data: RankedTable, tests: NodeTests, nodes: NodeRows, branch: Array) -> None:
    """Set each row's branch."""
    first, row, by_code = nodes.first, nodes.row, np.zeros(_MAX_LOOKUP, np.int64)
    for node in range(len(first) - 1):
        test, end = tests.first_test[node], tests.first_test[node + 1]
        rows, found = row[first[node] : first[node + 1]], branch[first[node] :]
        tried = test < end and _apply_without_search(data, tests, test, rows, found, by_code)
        for i in range(unsigned(len(rows))):
            if not tried or found[i] == NEXT:
                found[i] = find_branch(data, tests, test + tried, end, signed(rows[i]))


@subroutine
def _apply_without_search(
    data: RankedTable, tests: NodeTests, test: int, rows: Array, found: Array, by_code: Array
) -> bool:
    """Apply a test with one cut, or on a column of few levels. Returns False for any other test."""
    column, start = tests.feature[test], tests.first_cut[test]
    codes = data.codes[column]
    levels = data.levels[data.first_level[column] : data.first_level[column + 1]]
    if not tests.match[test] and tests.first_cut[test + 1] == start + 1:
        cut, routes, missing = tests.cuts[start], tests.routes[start + test :], tests.missing[test]
        for i in range(unsigned(len(rows))):
            x = levels[codes[rows[i]]]
            found[i] = routes[unsigned(x > cut)] if x == x else missing
        return True
    if len(levels) > len(rows) or len(levels) > len(by_code):
        return False
    for code in range(len(levels)):
        by_code[code] = _apply_test(tests, test, levels[code])
    for i in range(unsigned(len(rows))):
        found[i] = by_code[codes[rows[i]]]
    return True


@subroutine
def draw_child(fraction: Array, start: int, end: int, row: int) -> int:
    """Pick one child for a row, so that many rows divide among the children by their fractions."""
    left, child = (row + start) * _GOLDEN % 1.0, start
    for other in range(start, end):
        if fraction[other] > 0 and left >= 0:
            left, child = left - fraction[other], other
    return child


@kernel
def partition(
    parents: NodeRows,
    branch: Array,
    first_child: Array,
    fraction: Array,
    min_divisible: float,
    children: NodeRows,
) -> None:
    """Append each row to its child's run, advancing `children.first`. With no room, only count.

    A row that no test decides is divided by `fraction`, as C4.5's fractional cases are. But one
    lighter than `min_divisible` goes whole to one child, so that cases cannot multiply forever.
    """
    for node in range(len(first_child) - 1):
        start, end = first_child[node], first_child[node + 1]
        last = parents.first[node + 1] if end > start else 0
        for i in range(unsigned(parents.first[node]), unsigned(last)):
            row, weight = parents.row[i], parents.weight[i]
            if branch[i] != NEXT:
                _append(children, start + branch[i], row, weight)
            elif weight < min_divisible:
                _append(children, draw_child(fraction, start, end, signed(row)), row, weight)
            else:
                for child in range(start, end):
                    if weight * fraction[child] > 0:
                        _append(children, child, row, weight * fraction[child])


@inline
def _append(runs: NodeRows, run: int, row: int, weight: float) -> None:
    index = runs.first[unsigned(run)]
    runs.first[unsigned(run)] = index + 1
    if len(runs.row):
        runs.row[unsigned(index)], runs.weight[unsigned(index)] = row, weight
