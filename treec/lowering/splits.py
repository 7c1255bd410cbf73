"""Turning one multiway test into two-way ones, for `binary`."""

from typing import NamedTuple

import numpy as np

from treec.ir import Array
from treec.ir.flat import FlatTests


class TwoWaySplit(NamedTuple):
    """A present value goes right where an odd number of `edges` lie below it."""

    edges: Array
    missing_right: bool
    branches: list[int]  # left and right: a target of the test, or a later split's index
    is_inner: list[bool]  # for each branch, whether it is such an index


def two_way(tests: FlatTests, test: int) -> list[TwoWaySplit]:
    """Halve the test's targets until each stands alone. The first split is the entry."""
    start, end = tests.first_cut[test : test + 2]
    cuts, routes = tests.cuts[start:end], tests.routes[start + test : end + test + 1]
    missing = int(tests.missing[test])
    targets = list(dict.fromkeys([*routes.tolist(), missing]))
    if len(targets) == 1:
        return [TwoWaySplit(cuts, False, [missing, missing], [False, False])]
    order_of = {target: index for index, target in enumerate(targets)}
    order = np.array([order_of[target] for target in routes.tolist()])
    splits = []
    groups = [(0, len(targets), np.arange(len(routes)))]
    for start, end, buckets in groups:
        middle = (start + end) // 2
        right = order[buckets] >= middle
        branches, is_inner = [], []
        for low, high, side in ((start, middle, ~right), (middle, end, right)):
            is_inner.append(high - low > 1)
            branches.append(len(groups) if is_inner[-1] else targets[low])
            if is_inner[-1]:
                groups.append((low, high, buckets[side]))
        edges = cuts[buckets[:-1][right[1:] != right[:-1]]]
        splits.append(TwoWaySplit(edges, middle <= order_of[missing] < end, branches, is_inner))
    return splits
