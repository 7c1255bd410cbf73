"""CART's search for each node's best binary split on one column, and for surrogates.

A search gives each node's score, zero where it found nothing, and then the split: for a cut, the
codes on either side of it; for a subset, each entry's branch.
"""

from typing import NamedTuple

import numpy as np

from treec.ir import Array
from treec.learn.kernels.jit import kernel, part
from treec.learn.kernels.tally import SUM, WEIGHT, Tables, add_known

GINI, TWOING, ORDERED_TWOING, LEAST_SQUARES = range(4)
_BETTER = 1 + 1e-11  # a score must beat the best by more than rounding error
_MOST_ENUMERATED = 12  # categories whose every subset is tried
_SMALLEST_SURROGATE_SIDE = 2


class Criterion(NamedTuple):
    kind: int
    smallest_child: float
    factor: Array  # per class: what priors and costs make of a row


@part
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
def best_cuts(tables: Tables, missing: int, criterion: Criterion) -> tuple[Array, Array]:
    first, code, sums = tables
    kind, smallest, factor = criterion
    nodes, width = len(first) - 1, sums.shape[1]
    score, sides = np.zeros(nodes, np.float64), np.zeros(2 * nodes, np.int64)
    left, total = np.zeros(width, np.float64), np.zeros(width, np.float64)
    for node in range(nodes):
        end, best = add_known(tables, node, missing, total), 0.0
        for k in range(width):
            left[k] = 0.0
        for entry in range(first[node], end - 1):
            for k in range(width):
                left[k] += sums[np.uint64(entry), k]
            gain = _improvement(left, total, factor, kind, smallest)
            if gain > best * _BETTER:
                best, sides[2 * node], sides[2 * node + 1] = gain, code[entry], code[entry + 1]
        score[node] = best
    return score, sides


@kernel
def best_subsets(tables: Tables, missing: int, criterion: Criterion) -> tuple[Array, Array]:
    """With two classes or a continuous target, the best subset is a run in order of the mean."""
    first, _, sums = tables
    score, branch = np.zeros(len(first) - 1, np.float64), np.zeros(len(sums), np.int64)
    left, total = np.zeros(sums.shape[1], np.float64), np.zeros(sums.shape[1], np.float64)
    order, key = np.zeros(len(sums), np.int64), np.zeros(len(sums), np.float64)
    for node in range(len(score)):
        start, end = first[node], add_known(tables, node, missing, total)
        table, side, classes = sums[start:end], branch[start:end], 0
        for k in range(len(total)):
            classes += total[k] > 0
        two_sided = classes == 2 or criterion.kind == LEAST_SQUARES
        if not two_sided and len(table) <= _MOST_ENUMERATED:
            score[node] = _try_every_subset(table, side, left, total, criterion)
        else:
            for k in range(SUM if criterion.kind == LEAST_SQUARES else 0, len(total)):
                if total[k] > 0 or criterion.kind == LEAST_SQUARES:
                    _sort_by_share(table, k, criterion.kind == LEAST_SQUARES, key, order)
                    score[node] = _try_runs(table, order, score[node], side, left, total, criterion)
                    if two_sided:
                        break
        if end < first[node + 1]:
            branch[end] = -1
    return score, branch


@part
def _try_every_subset(
    table: Array, side: Array, left: Array, total: Array, criterion: Criterion
) -> float:
    best, best_subset = 0.0, 0
    for subset in range(1, (1 << len(table)) >> 1):
        for k in range(len(left)):
            moved = 0.0
            for entry in range(len(table) - 1):
                moved += table[entry, k] * (subset >> entry & 1)
            left[k] = moved
        gain = _improvement(left, total, criterion.factor, criterion.kind, criterion.smallest_child)
        if gain > best * _BETTER:
            best, best_subset = gain, subset
    for entry in range(len(table)):
        side[entry] = (best_subset >> entry ^ best_subset) & 1
    return best


@part
def _try_runs(
    table: Array,
    order: Array,
    best: float,
    side: Array,
    left: Array,
    total: Array,
    criterion: Criterion,
) -> float:
    """Set `side` to the best run from the start of `order`, if it beats `best`."""
    length = 0
    for k in range(len(left)):
        left[k] = 0.0
    for place in range(len(table) - 1):
        for k in range(len(left)):
            left[k] += table[order[place], k]
        gain = _improvement(left, total, criterion.factor, criterion.kind, criterion.smallest_child)
        if gain > best * _BETTER:
            best, length = gain, place + 1
    for place in range(len(table) if length else 0):
        side[order[place]] = place >= length
    return best


@part
def _sort_by_share(table: Array, k: int, continuous: bool, key: Array, order: Array) -> None:
    """Order entries by column k over their size. A Shell sort compiles faster than numba's own."""
    for entry in range(len(table)):
        size = 0.0
        for other in range(WEIGHT + 1 if continuous else table.shape[1]):
            size += table[entry, other]
        key[entry], order[entry] = table[entry, k] / size, entry
    gap = len(table)
    while gap > 1:
        gap = (5 * gap - 1) // 11 if gap > 4 else 1
        for start in range(gap, len(table)):
            entry, place = order[start], start
            while place >= gap and key[order[place - gap]] > key[entry]:
                order[place] = order[place - gap]
                place -= gap
            order[place] = entry


@kernel
def surrogate_cuts(tables: Tables, missing: int) -> tuple[Array, Array, Array]:
    """For tables whose classes are the primary split's branches: the rows that agree, the codes
    beside the cut, and their branches."""
    first, code, sums = tables
    nodes, total = len(first) - 1, np.zeros(2, np.float64)
    score = np.zeros(nodes, np.float64)
    sides, branch = np.zeros(2 * nodes, np.int64), np.zeros(2 * nodes, np.int64)
    for node in range(nodes):
        end, to_first, to_second = add_known(tables, node, missing, total), 0.0, 0.0
        known = total[0] + total[1]
        for entry in range(first[node], end - 1):
            to_first, to_second = to_first + sums[entry, 0], to_second + sums[entry, 1]
            below, along = to_first + to_second, to_first + total[1] - to_second
            agreeing = along if 2 * along >= known else known - along
            fits = _SMALLEST_SURROGATE_SIDE <= below <= known - _SMALLEST_SURROGATE_SIDE
            if fits and agreeing > score[node] * _BETTER:
                score[node] = agreeing
                sides[2 * node], sides[2 * node + 1] = code[entry], code[entry + 1]
                branch[2 * node], branch[2 * node + 1] = 2 * along < known, 2 * along >= known
    return score, sides, branch


@kernel
def surrogate_subsets(tables: Tables, missing: int) -> tuple[Array, Array]:
    """Each category goes the way that most of its rows went; on a tie, with the majority."""
    first, _, sums = tables
    score, branch = np.zeros(len(first) - 1, np.float64), np.zeros(len(sums), np.int64)
    total = np.zeros(2, np.float64)
    for node in range(len(score)):
        end = add_known(tables, node, missing, total)
        for entry in range(first[node], end):
            lead = sums[entry, 1] - sums[entry, 0]
            branch[entry] = lead > 0 or (lead == 0 and total[1] > total[0])
            score[node] += sums[entry, branch[entry]]
        if end < first[node + 1]:
            branch[end] = -1
    return score, branch
