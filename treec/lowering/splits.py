"""Turning one multiway test into two-way ones, for `binary`."""

from typing import NamedTuple

import numpy as np

from treec.ir import Array


class TwoWaySplit(NamedTuple):
    """A present value goes right where an odd number of `edges` lie below it."""

    edges: Array
    missing_right: bool
    left: int  # a target of the test or, with `left_inner`, a later split's index in the list
    right: int
    left_inner: bool
    right_inner: bool


def two_way(cuts: Array, routes: Array, missing: int) -> list[TwoWaySplit]:
    """Halve the test's targets until each stands alone. The first split is the entry."""
    targets = list(dict.fromkeys([*routes.tolist(), missing]))
    if len(targets) == 1:
        return [TwoWaySplit(cuts, False, missing, missing, False, False)]
    order_of = {target: index for index, target in enumerate(targets)}
    order = np.array([order_of[target] for target in routes.tolist()])
    splits = []
    groups = [(0, len(targets), np.arange(len(routes)))]
    for start, end, buckets in groups:
        middle = (start + end) // 2
        right = order[buckets] >= middle
        sides = []
        for low, high, side in ((start, middle, ~right), (middle, end, right)):
            inner = high - low > 1
            sides.append((len(groups) if inner else targets[low], inner))
            if inner:
                groups.append((low, high, buckets[side]))
        edges = cuts[buckets[:-1][right[1:] != right[:-1]]]
        (left_target, left_inner), (right_target, right_inner) = sides
        missing_right = middle <= order_of[missing] < end
        splits.append(
            TwoWaySplit(edges, missing_right, left_target, right_target, left_inner, right_inner)
        )
    return splits
