"""CART's criteria, and its search of crosstabs for the best binary splits and surrogates.

A search returns each table's score, which is zero if it found nothing, and then the splits. A cut
is given as the codes on either side of it, and a subset as each entry's branch.
"""

from typing import NamedTuple

import numpy as np

from treec.fit.trees.kernels.crosstabs import SUM, WEIGHT, Crosstabs, sum_entries
from treec.fit.trees.kernels.jit import inline, kernel, subroutine
from treec.ir import NEXT, Array

GINI, TWOING, ORDERED, LEAST_SQUARES = range(4)  # ORDERED is ordered twoing
_BETTER = 1 + 1e-11  # a score must beat the best by more than rounding error
_MAX_ENUMERATED = 12  # up to this many categories, every subset is tried
_SMALLEST_SURROGATE_SIDE = 2  # rows, as in rpart


class Criterion(NamedTuple):
    kind: int
    smallest_child: float
    factor: Array  # per class: how much a row counts, given the priors and costs


@inline
def _improvement(left: Array, total: Array, factor: Array, kind: int, smallest: float) -> float:
    """How much the criterion improves, in rows; zero if a side is too small."""
    if kind == LEAST_SQUARES:
        rows, others = left[WEIGHT], total[WEIGHT] - left[WEIGHT]
        if rows < smallest or others < smallest:
            return 0.0
        gap = left[SUM] * total[WEIGHT] - total[SUM] * rows
        return gap * gap / (rows * others * total[WEIGHT])
    rows = all_rows = mass = all_mass = 0.0
    for k in range(len(left)):
        rows, all_rows = rows + left[k], all_rows + total[k]
        mass, all_mass = mass + left[k] * factor[k], all_mass + total[k] * factor[k]
    if rows < smallest or all_rows - rows < smallest or not 0 < mass * _BETTER < all_mass:
        return 0.0
    spread = running = 0.0
    for k in range(len(left)):
        gap = (left[k] * all_mass - total[k] * mass) * factor[k]
        running += gap
        if kind == GINI:
            spread += gap * gap
        elif kind == TWOING:
            spread += abs(gap) / 2
        elif abs(running) > spread:
            spread = abs(running)
    return (spread if kind == GINI else spread * spread) / (mass * (all_mass - mass) * all_mass)


@kernel
def best_cuts(tables: Crosstabs, criterion: Criterion) -> tuple[Array, Array]:
    first, known, code, sums = tables
    kind, smallest, factor = criterion
    score, sides = np.zeros(len(known), np.float64), np.zeros(2 * len(known), np.int64)
    left, total = np.zeros(sums.shape[1], np.float64), np.zeros(sums.shape[1], np.float64)
    for table in range(len(known)):
        entries, best, last = sums[first[table] : known[table]], 0.0, first[table]
        sum_entries(entries, total)
        for k in range(len(left)):
            left[k] = 0.0
        for entry in range(len(entries) - 1):
            for k in range(len(left)):
                left[k] += entries[entry, k]
            gain = _improvement(left, total, factor, kind, smallest)
            if gain > best * _BETTER:
                best, last = gain, first[table] + entry
        if best:
            score[table], sides[2 * table], sides[2 * table + 1] = best, code[last], code[last + 1]
    return score, sides


@kernel
def best_subsets(tables: Crosstabs, criterion: Criterion) -> tuple[Array, Array]:
    """Search subsets of categories: all of them if they are few, or else runs in sorted order.

    For two classes or a continuous target, the best subset is always a run in order of the mean.
    """
    first, known, _, sums = tables
    score, branch = np.zeros(len(known), np.float64), np.zeros(len(sums), np.int64)
    left, total = np.zeros(sums.shape[1], np.float64), np.zeros(sums.shape[1], np.float64)
    order, key = np.zeros(len(sums), np.int64), np.zeros(len(sums), np.float64)
    continuous = criterion.kind == LEAST_SQUARES
    for table in range(len(known)):
        if known[table] < first[table + 1]:
            branch[known[table]] = NEXT
        entries, side = sums[first[table] : known[table]], branch[first[table] :]
        sum_entries(entries, total)
        classes = 0
        for k in range(len(total)):
            classes += total[k] > 0
        if classes > 2 and not continuous and len(entries) <= _MAX_ENUMERATED:
            score[table] = _try_all_subsets(entries, side, left, total, criterion)
            continue
        for k in range(SUM if continuous else 0, len(total)):
            if continuous or total[k] > 0:
                _sort_by_mean(entries, k, continuous, key, order)
                score[table] = _try_runs(entries, order, score[table], side, left, total, criterion)
                if continuous or classes <= 2:
                    break
    return score, branch


@subroutine
def _try_all_subsets(
    entries: Array, side: Array, left: Array, total: Array, by: Criterion
) -> float:
    best, best_subset = 0.0, 0
    for subset in range(1, (1 << len(entries)) >> 1):
        for k in range(len(left)):
            moved = 0.0
            for entry in range(len(entries) - 1):
                moved += entries[entry, k] * (subset >> entry & 1)
            left[k] = moved
        gain = _improvement(left, total, by.factor, by.kind, by.smallest_child)
        if gain > best * _BETTER:
            best, best_subset = gain, subset
    for entry in range(len(entries)):
        side[entry] = (best_subset >> entry ^ best_subset) & 1
    return best


@subroutine
def _try_runs(
    entries: Array, order: Array, best: float, side: Array, left: Array, total: Array, by: Criterion
) -> float:
    """Set `side` to the best run from the start of `order`, if it beats `best`."""
    length = 0
    for k in range(len(left)):
        left[k] = 0.0
    for index in range(len(entries) - 1):
        for k in range(len(left)):
            left[k] += entries[order[index], k]
        gain = _improvement(left, total, by.factor, by.kind, by.smallest_child)
        if gain > best * _BETTER:
            best, length = gain, index + 1
    for index in range(len(entries) if length else 0):
        side[order[index]] = index >= length
    return best


@subroutine
def _sort_by_mean(entries: Array, k: int, continuous: bool, key: Array, order: Array) -> None:
    """Order entries by sum k over their size. A Shell sort compiles faster than numba's own."""
    for entry in range(len(entries)):
        size = 0.0
        for other in range(WEIGHT + 1 if continuous else entries.shape[1]):
            size += entries[entry, other]
        key[entry], order[entry] = entries[entry, k] / size, entry
    gap = len(entries)
    while gap > 1:
        gap = (5 * gap - 1) // 11 if gap > 4 else 1
        for start in range(gap, len(entries)):
            entry, index = order[start], start
            while index >= gap and key[order[index - gap]] > key[entry]:
                order[index] = order[index - gap]
                index -= gap
            order[index] = entry


@kernel
def surrogate_cuts(tables: Crosstabs) -> tuple[Array, Array, Array]:
    """Search tables whose classes are a primary split's two branches. Returns how many rows agree
    with each best cut, the codes beside the cut, and their branches."""
    first, known, code, sums = tables
    score, total = np.zeros(len(known), np.float64), np.zeros(2, np.float64)
    sides, branch = np.zeros(2 * len(known), np.int64), np.zeros(2 * len(known), np.int64)
    for table in range(len(known)):
        entries = sums[first[table] : known[table]]
        sum_entries(entries, total)
        rows, below, along = total[0] + total[1], 0.0, total[1]
        best, last, against = 0.0, 0, False
        for entry in range(len(entries) - 1):
            below += entries[entry, 0] + entries[entry, 1]
            along += entries[entry, 0] - entries[entry, 1]
            agreeing = along if 2 * along >= rows else rows - along
            fits = _SMALLEST_SURROGATE_SIDE <= below <= rows - _SMALLEST_SURROGATE_SIDE
            if fits and agreeing > best * _BETTER:
                best, last, against = agreeing, first[table] + entry, 2 * along < rows
        if best:
            score[table], sides[2 * table], sides[2 * table + 1] = best, code[last], code[last + 1]
            branch[2 * table + (not against)] = 1
    return score, sides, branch


@kernel
def surrogate_subsets(tables: Crosstabs) -> tuple[Array, Array]:
    """Each category takes the branch that most of its rows took, or on a tie the larger branch."""
    first, known, _, sums = tables
    score, branch = np.zeros(len(known), np.float64), np.zeros(len(sums), np.int64)
    total = np.zeros(2, np.float64)
    for table in range(len(known)):
        sum_entries(sums[first[table] : known[table]], total)
        for entry in range(first[table], known[table]):
            lead = sums[entry, 1] - sums[entry, 0]
            branch[entry] = lead > 0 or (lead == 0 and total[1] > total[0])
            score[table] += sums[entry, branch[entry]]
        if known[table] < first[table + 1]:
            branch[known[table]] = NEXT
    return score, branch
