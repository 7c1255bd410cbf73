"""The tests of many trees in one set of arrays, so that a pass handles them all at once."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from treec.ir.arrays import Array, joined_ranges, offsets
from treec.ir.tree import Tree


class FlatTests(NamedTuple):
    """Fields as in `Tree`. Targets stay relative to each test's own tree."""

    feature: Array
    match: Array
    missing: Array
    first_cut: Array
    cuts: Array
    routes: Array

    @property
    def first_route(self) -> Array:
        return self.first_cut + np.arange(len(self.first_cut))

    def take(self, tests: Array) -> "FlatTests":
        counts = np.diff(self.first_cut)[tests]
        return FlatTests(
            self.feature[tests],
            self.match[tests],
            self.missing[tests],
            offsets(counts),
            self.cuts[joined_ranges(self.first_cut[tests], counts)],
            self.routes[joined_ranges(self.first_route[tests], counts + 1)],
        )

    def tree_fields(self, start: int, end: int) -> dict[str, Any]:
        """The tests from `start` up to `end`, as fields of a `Tree`."""
        first, last = self.first_cut[start], self.first_cut[end]
        return {
            "feature": self.feature[start:end],
            "match": self.match[start:end],
            "missing": self.missing[start:end],
            "first_cut": (self.first_cut[start : end + 1] - first).astype(np.int32),
            "cuts": self.cuts[first:last],
            "routes": self.routes[first + start : last + end],
        }


def join(parts: Sequence[Tree | FlatTests]) -> FlatTests:
    """The tests of all the parts, end to end."""
    fields = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in FlatTests._fields
        if name != "first_cut"
    }
    counts = [part.first_cut[1:] - part.first_cut[:-1] for part in parts]
    return FlatTests(first_cut=offsets(np.concatenate(counts)), **fields)


def with_tests(trees: Sequence[Tree], tests: FlatTests) -> tuple[Tree, ...]:
    """The same trees with new tests in place of those that `join` gave."""
    spans = zip(trees, pairwise(offsets([len(tree.feature) for tree in trees])), strict=True)
    return tuple(replace(tree, **tests.tree_fields(*span)) for tree, span in spans)


def distinct_pairs(group: Array, value: Array) -> tuple[Array, Array]:
    """`np.unique` of (group, value) pairs, with its `return_index` and `return_inverse`."""
    order = np.lexsort((value, group))
    group, value = group[order], value[order]
    new = np.ones(len(order), bool)
    new[1:] = (group[1:] != group[:-1]) | (value[1:] != value[:-1])
    position = np.empty(len(order), np.int64)
    position[order] = np.cumsum(new) - 1
    return order[new], position
