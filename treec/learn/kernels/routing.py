"""Moving rows from nodes to their children."""

from typing import NamedTuple

import numpy as np

from treec.ir import NEXT, Array
from treec.learn.kernels.jit import kernel, part

_GOLDEN = 0.6180339887498949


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


@part
def find_branch(cells: Cells, tests: Tests, node: int, row: int) -> int:
    """The branch that a row takes, or NEXT if none of the node's tests decides."""
    branch, test = np.int64(NEXT), tests.first_test[node]
    while branch == NEXT and test < tests.first_test[node + 1]:
        column, end = tests.feature[test], tests.first_cut[test + 1]
        x = cells.levels[cells.first_level[column] + cells.codes[column, row]]
        place = tests.first_cut[test]
        span = end - place
        while span > 1:  # a binary search whose loop does not depend on x
            place += (span >> 1) * (tests.cuts[place + (span >> 1) - 1] < x)
            span -= span >> 1
        if span:
            found = tests.cuts[place] == x or not tests.match[test]
            place = place + (tests.cuts[place] < x) if found else end
        branch = tests.routes[place + test] if x == x else tests.missing[test]
        test += 1
    return branch


@kernel
def find_branches(cells: Cells, tests: Tests, first_row: Array, row: Array) -> Array:
    branch = np.empty(len(row), np.int64)
    for node in range(len(first_row) - 1):
        for i in range(first_row[node], first_row[node + 1]):
            branch[i] = find_branch(cells, tests, node, np.int64(row[i]))
    return branch


@part
def draw_child(share: Array, start: int, end: int, row: int) -> int:
    """One child for a row, such that many rows fall to the children by their shares."""
    left, child = (row + start) * _GOLDEN % 1.0, start
    for other in range(start, end):
        if share[other] > 0 and left >= 0:
            left, child = left - share[other], other
    return child


@kernel
def partition(
    first_row: Array,
    row: Array,
    weight: Array,
    branch: Array,
    first_child: Array,
    share: Array,
    lightest: float,
) -> tuple[Array, Array, Array]:
    """The children's first_row, row and weight. An undecided row is divided by `share`.

    One below the weight `lightest` goes whole to one child, so that pieces cannot multiply forever.
    """
    first = np.zeros(len(share) + 2, np.int64)
    moved, moved_weight = np.empty(0, np.uint32), np.zeros(0, np.float64)
    for ahead in (2, 1):  # count into first[child + 2], and then fill from first[child + 1]
        for node in range(len(first_row) - 1):
            start, end = first_child[node], first_child[node + 1]
            for i in range(first_row[node], first_row[node + 1] if end > start else 0):
                low, high, divided = start + branch[i], start + branch[i] + 1, False
                if branch[i] == NEXT and weight[i] < lightest:
                    low = draw_child(share, start, end, np.int64(row[i]))
                    high = low + 1
                elif branch[i] == NEXT:
                    low, high, divided = start, end, True
                for child in range(low, high):
                    piece = weight[i] * share[child] if divided else weight[i]
                    if ahead == 1 and piece > 0:
                        moved[first[child + 1]], moved_weight[first[child + 1]] = row[i], piece
                    first[child + ahead] += piece > 0
        if ahead == 2:
            for child in range(2, len(first)):
                first[child] += first[child - 1]
            moved, moved_weight = np.empty(first[-1], np.uint32), np.zeros(first[-1], np.float64)
    return first[:-1], moved, moved_weight
