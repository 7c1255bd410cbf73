"""C4.5's information gain, and its search of crosstabs for the best tests.

A search returns each table's gain and split information, in bits a row, and then the tests. A cut
is given as the codes on either side of it, and a grouping as each entry's branch.
"""

import math

import numpy as np

from treec.fit.trees.kernels.crosstabs import Crosstabs, sum_entries
from treec.fit.trees.kernels.jit import kernel, subroutine
from treec.ir import NEXT, Array

GAIN, SPLIT_INFO = range(2)
_TIE = 1e-9  # a smaller difference is rounding error
# As in C4.5, each side of a cut needs a tenth of an average class's rows, but never more than 25.
_SIDE_FRACTION, _SIDE_CAP = 0.1, 25.0


@subroutine
def _x_log_x(x: float) -> float:
    return x * math.log2(x) if x > _TIE else 0.0


@subroutine
def _size(counts: Array) -> float:
    size = 0.0
    for count in counts:
        size += count
    return size


@subroutine
def _information(counts: Array) -> float:
    """The bits that it takes to name the class of each of these rows."""
    bits = _x_log_x(_size(counts))
    for count in counts:
        bits -= _x_log_x(count)
    return bits


@kernel
def best_cuts(tables: Crosstabs, sizes: Array, smallest: float) -> tuple[Array, Array]:
    """The cut with the most gain, less the bits that it takes to say which cut it is."""
    first, ends, code, sums = tables
    found, width = np.zeros((len(sizes), 2), np.float64), sums.shape[1]
    sides, total = np.zeros(2 * len(sizes), np.int64), np.zeros(width, np.float64)
    left, terms = np.zeros(width, np.float64), np.zeros(width, np.float64)
    for table in range(len(sizes)):
        sum_entries(sums[first[table] : ends[table]], total)
        known, below, best, best_below, tried = _size(total), 0.0, np.inf, 0.0, 0
        least = max(smallest, min(_SIDE_FRACTION * known / width, _SIDE_CAP) - _TIE)
        for k in range(width):
            left[k], terms[k] = 0.0, _x_log_x(total[k])
        for entry in range(first[table], ends[table] - 1):
            bits = 0.0
            for k in range(width):
                if sums[entry, k] > 0:
                    left[k], below = left[k] + sums[entry, k], below + sums[entry, k]
                    terms[k] = _x_log_x(left[k]) + _x_log_x(total[k] - left[k])
                bits -= terms[k]
            if least <= below <= known - least:
                tried += 1
                bits += _x_log_x(below) + _x_log_x(known - below)
                if bits < best - _TIE:
                    best, best_below = bits, below
                    sides[2 * table], sides[2 * table + 1] = code[entry], code[entry + 1]
        if tried:
            size = sizes[table]
            found[table, GAIN] = (_information(total) - best - math.log2(float(tried))) / size
            parts = _x_log_x(best_below) + _x_log_x(known - best_below) + _x_log_x(size - known)
            found[table, SPLIT_INFO] = (_x_log_x(size) - parts) / size
    return found, sides


@kernel
def best_groups(
    tables: Crosstabs, sizes: Array, smallest: float, penalty: Array, by_ratio: bool
) -> tuple[Array, Array]:
    """Keep joining the two groups that lose the least gain, and take the best stage passed.

    `penalty[table, r]` is the bits that it takes to say how r groups were made. If it has no
    columns, each category keeps a branch to itself. The tables' sums are overwritten.
    """
    first, ends, _, sums = tables
    found = np.zeros((len(sizes), 2), np.float64)
    branch, total = np.zeros(len(sums), np.int64), np.zeros(sums.shape[1], np.float64)
    most = penalty.shape[1]
    group, loss = np.zeros(len(sums), np.int64), np.zeros((most, most), np.float64)
    for table in range(len(sizes)):
        start, end, size = first[table], ends[table], sizes[table]
        entries, best = sums[start:end], 0.0
        sum_entries(entries, total)
        for entry in range(len(entries)):
            group[entry] = entry
            for other in range(entry if most else 0):
                loss[other, entry] = _loss(entries[other], entries[entry])
        saved, unknown = _information(total), _x_log_x(size - _size(total))
        for entry in range(len(entries)):
            saved -= _information(entries[entry])
        for count in range(len(entries), 1, -1):
            bits, large = _x_log_x(size) - unknown, 0
            for entry in range(len(entries)):
                bits -= _x_log_x(_size(entries[entry]))
                large += _size(entries[entry]) >= smallest
            net = saved - (penalty[table, count] if most else 0.0)
            score = net / bits if by_ratio else net
            if large >= 2 and net > _TIE and score >= best * (1 - _TIE):
                best = score
                found[table, GAIN], found[table, SPLIT_INFO] = net / size, bits / size
                _number_groups(group[: len(entries)], branch[start:end])
            if not most or count == 2:
                break
            saved -= _join_cheapest(entries, group, loss)
        if end < first[table + 1]:
            branch[end] = NEXT
    return found, branch


@subroutine
def _loss(one: Array, other: Array) -> float:
    """The bits of gain that joining two groups loses."""
    size, other_size = _size(one), _size(other)
    bits = _x_log_x(size + other_size) - _x_log_x(size) - _x_log_x(other_size)
    for k in range(len(one)):
        if one[k] > 0 and other[k] > 0:
            bits -= _x_log_x(one[k] + other[k]) - _x_log_x(one[k]) - _x_log_x(other[k])
    return bits


@subroutine
def _join_cheapest(entries: Array, group: Array, loss: Array) -> float:
    kept, joined, least = 0, 0, np.inf
    for b in range(len(entries)):
        for a in range(b if group[b] == b else 0):
            if group[a] == a and loss[a, b] < least - _TIE:
                kept, joined, least = a, b, loss[a, b]
    for k in range(entries.shape[1]):
        entries[kept, k], entries[joined, k] = entries[kept, k] + entries[joined, k], 0.0
    for entry in range(len(entries)):
        if group[entry] == joined:
            group[entry] = kept
        if group[entry] == entry != kept:
            loss[kept, entry] = loss[entry, kept] = _loss(entries[kept], entries[entry])
    return least


@subroutine
def _number_groups(group: Array, branch: Array) -> None:
    count = 0
    for entry in range(len(group)):
        branch[entry] = count if group[entry] == entry else branch[group[entry]]
        count += group[entry] == entry
