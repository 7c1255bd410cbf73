"""CHAID's merging of one predictor's categories. A group's number is that of its first category."""

from typing import NamedTuple

import numpy as np

from treec.fit.trees.kernels.crosstabs import WEIGHT
from treec.fit.trees.kernels.jit import inline_early, kernel, signed, subroutine
from treec.fit.trees.kernels.significance import ANOVA, LOG_P, compare
from treec.ir import Array

_TIE, _TINY = 1e-11, 1e-14  # relative and absolute differences in log p that are rounding error
_MAX_ENUMERATED = 12  # a larger nominal group is re-split only by taking one category out


class MergeRules(NamedTuple):
    test: int  # one of the constants in `significance`
    ordered: bool  # whether only neighbouring categories may merge
    exhaustive: bool
    log_merge: float  # the logarithm of alpha_merge
    log_resplit: float  # that of alpha_resplit, or NaN for never
    smallest_child: float


class _Merger(NamedTuple):
    group: Array  # per category
    saved: Array  # a grouping to return to
    alive: Array  # the groups, in order
    pair: Array  # the two groups being compared
    totals: Array  # per group
    pair_log_p: Array  # groups x groups: log p, or NaN until it is wanted
    work: Array  # scratch space for `compare`


@kernel
def merge_categories(
    first: Array, sums: Array, floats: Array, rules: MergeRules
) -> tuple[Array, Array]:
    """Merge each table's categories. Returns each entry's branch, and a row for each table: its
    statistic, two degrees of freedom, log p and number of branches.

    `floats` marks the tables with a floating category: an ordinal predictor's missing values.
    """
    most = 2
    for index in range(len(floats)):
        most = max(most, first[index + 1] - first[index])
    merger = _Merger(
        np.zeros(most, np.int64),
        np.zeros(most, np.int64),
        np.zeros(most, np.int64),
        np.zeros(2, np.int64),
        np.zeros((most + 2, sums.shape[1]), np.float64),
        np.zeros((most, most), np.float64),
        np.zeros((5, max(most, sums.shape[1])), np.float64),
    )
    branch, results = np.zeros(len(sums), np.int64), np.zeros((len(floats), 5), np.float64)
    for index in range(len(floats)):
        table = sums[first[index] : first[index + 1]]
        for category in range(len(table)):
            merger.group[category] = category
        count = _merge(table[: len(table) - floats[index]], merger, rules)
        floating = len(table) - 1 if floats[index] else -1
        if floats[index]:
            count = _merge_floating(table, merger, rules)
        count = _join_small(table, count, floating, merger, rules)
        if count > 1:
            found = compare(merger.totals, merger.alive[:count], rules.test, merger.work)
            for k in range(4):
                results[index, k] = found[k]
        results[index, 4] = count
        for number in range(count):
            merger.saved[merger.alive[number]] = number
        for category in range(len(table)):
            branch[first[index] + category] = merger.saved[merger.group[category]]
    return branch, results


@inline_early
def _merge(table: Array, merger: _Merger, rules: MergeRules) -> int:
    """Join the most alike pair while it is alike enough; or, if exhaustive, keep the best stage."""
    count, best, anyone = _restart(table, merger), np.inf, signed(-1)
    resplits = len(table) if rules.log_resplit <= 0 else 0  # a limit, since re-splitting can cycle
    while count >= 2:
        if rules.exhaustive:
            log_p = _log_p(merger.alive[:count], merger, rules)
            if log_p <= best + _TIE:
                best = log_p
                _copy(merger.group, merger.saved, len(table))
        if count == 2:
            break
        kept, joined, log_p = _most_alike(count, anyone, anyone, merger, rules)
        if not rules.exhaustive and log_p <= rules.log_merge:
            break
        count = _join(table, kept, joined, merger)
        if resplits and _resplit(table, kept, merger, rules):
            count, resplits = _restart(table, merger), resplits - 1
    if best < np.inf:
        _copy(merger.saved, merger.group, len(table))
        count = _restart(table, merger)
    return count


@inline_early
def _merge_floating(table: Array, merger: _Merger, rules: MergeRules) -> int:
    """Join the last category to the group most like it, unless it does better alone."""
    count, missing = _restart(table, merger), len(table) - 1
    if count <= 2:
        return count
    apart = _log_p(merger.alive[:count], merger, rules)
    kept, _, _ = _most_alike(count, missing, missing, merger, rules)
    count = _join(table, kept, missing, merger)
    if _log_p(merger.alive[:count], merger, rules) <= apart + _TIE:
        return count
    merger.group[missing] = missing
    return _restart(table, merger)


@inline_early
def _join_small(table: Array, count: int, floating: int, merger: _Merger, rules: MergeRules) -> int:
    """Join each undersized group, the smallest first, to the permitted one most like it."""
    while count > 1:
        small, least = signed(-1), rules.smallest_child
        for group in merger.alive[:count]:
            size = 0.0
            for k in range(WEIGHT + 1 if rules.test == ANOVA else table.shape[1]):
                size += merger.totals[group, k]
            if size < least:
                small, least = group, size
        if small < 0:
            break
        kept, joined, _ = _most_alike(count, small, floating, merger, rules)
        count = _join(table, kept, joined, merger)
    return count


@subroutine
def _most_alike(
    count: int, member: int, floating: int, merger: _Merger, rules: MergeRules
) -> tuple[int, int, float]:
    """The two groups that may merge and have the largest p, and their log p.

    One of them is `member`, unless that is -1. The group `floating` neighbours every other.
    """
    pair_log_p, pair = merger.pair_log_p, merger.pair
    kept, joined, best = -1, -1, -np.inf
    for i in range(count - 1):
        for j in range(i + 1, i + 2 if rules.ordered and floating < 0 else count):
            a, b = merger.alive[i], merger.alive[j]
            apart = rules.ordered and j > i + 1 and b != floating
            if apart or (member >= 0 and a != member and b != member):
                continue
            if pair_log_p[a, b] != pair_log_p[a, b]:  # NaN: not yet tested
                pair[0], pair[1] = a, b
                pair_log_p[a, b] = _log_p(pair, merger, rules)
            if kept < 0 or pair_log_p[a, b] > best * (1 - _TIE) + _TINY:
                kept, joined, best = a, b, pair_log_p[a, b]
    return kept, joined, best


@inline_early
def _resplit(table: Array, group: int, merger: _Merger, rules: MergeRules) -> bool:
    """Divide a group of three or more categories in two, if its best division is significant."""
    members, size = merger.saved, 0
    for category in range(len(table)):
        members[size] = category
        size += merger.group[category] == group
    if size < 3:
        return False
    any_subset = not rules.ordered and size <= _MAX_ENUMERATED
    best_division, best = signed(0), np.inf
    merger.pair[0], merger.pair[1] = len(table), len(table) + 1
    for division in range(1, 1 << (size - 1) if any_subset else size + (not rules.ordered)):
        for k in range(table.shape[1]):
            merger.totals[len(table), k] = merger.totals[len(table) + 1, k] = 0.0
            for index in range(size):
                side = _side(division, index, any_subset, rules.ordered)
                merger.totals[len(table) + side, k] += table[members[index], k]
        log_p = _log_p(merger.pair, merger, rules)
        if log_p < best:
            best_division, best = division, log_p
    if best > rules.log_resplit:
        return False
    merger.pair[0] = merger.pair[1] = -1  # now each side's first category
    for index in range(size):
        side = _side(best_division, index, any_subset, rules.ordered)
        if merger.pair[side] < 0:
            merger.pair[side] = members[index]
        merger.group[members[index]] = merger.pair[side]
    return True


@subroutine
def _side(division: int, index: int, any_subset: bool, ordered: bool) -> int:
    if any_subset:
        return division >> index & 1
    return signed(index >= division if ordered else index == division - 1)


@inline_early
def _log_p(groups: Array, merger: _Merger, rules: MergeRules) -> float:
    return compare(merger.totals, groups, rules.test, merger.work)[LOG_P]


@subroutine
def _join(table: Array, kept: int, joined: int, merger: _Merger) -> int:
    for category in range(len(table)):
        merger.pair_log_p[kept, category] = merger.pair_log_p[category, kept] = np.nan
        if merger.group[category] == joined:
            merger.group[category] = kept
    return _add_up(table, merger.group, merger.alive, merger.totals)


@subroutine
def _restart(table: Array, merger: _Merger) -> int:
    """Start afresh from the grouping in `merger.group`. Returns the number of groups."""
    for a in range(len(table)):
        for b in range(len(table)):
            merger.pair_log_p[a, b] = np.nan
    return _add_up(table, merger.group, merger.alive, merger.totals)


@subroutine
def _add_up(table: Array, group: Array, alive: Array, totals: Array) -> int:
    """List the groups in `alive`, add up their `totals`, and return their number."""
    count = 0
    for category in range(len(table)):
        is_first = group[category] == category
        alive[count] = category
        count += is_first
        for k in range(table.shape[1]):
            earlier = 0.0 if is_first else totals[group[category], k]
            totals[group[category], k] = earlier + table[category, k]
    return count


@subroutine
def _copy(source: Array, target: Array, count: int) -> None:
    for index in range(count):
        target[index] = source[index]
