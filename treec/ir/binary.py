"""Trees from the usual arrays of left and right children.

A whole forest is laid out at once: most trees are small, and numpy's cost is per call.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec import structs

from treec.ir.arrays import Array, offsets, run_indices
from treec.ir.flat import FlatTests
from treec.ir.guards import require
from treec.ir.tree import Statistics, Tree


def binary_tree(*, left: Array, first_score: int = 0, **arrays: Any) -> Tree:
    """One tree, from the arrays that `binary_trees` takes."""
    return binary_trees([len(left)], [first_score], left=left, **arrays)[0]


def binary_trees(
    sizes: Sequence[int] | Array,
    first_scores: Sequence[int],
    *,
    left: Array,
    right: Array,
    feature: Array,
    cut: Array,
    missing_left: Array,
    values: Array,
    left_sets: Mapping[int, Array] | None = None,
    ids: Array | None = None,
    statistics: Statistics | None = None,
) -> list[Tree]:
    """Trees from arrays over all their nodes, end to end.

    A tree's nodes are in any order, with the root first. `left` and `right` count from the root,
    and `left < 0` at a leaf. A row goes left where `x <= cut` or, at a node in `left_sets`, where x
    is one of those values. Nodes that cannot be reached are dropped. `ids` defaults to each node's
    index in its tree's arrays.
    """
    first = offsets(sizes)
    require(len(sizes) > 0 and min(sizes) > 0, "a tree has no nodes")
    for array in (left, right, feature, cut, missing_left, values):
        require(len(array) == first[-1], "a tree's arrays differ in length")
    tree = run_indices(first)
    kept = _parents_first(first, tree, left, right)
    first_node = offsets(np.bincount(tree[kept]))
    index = np.arange(len(kept)) - first_node[tree[kept]]
    number = np.empty(len(left), np.int32)
    number[kept] = index

    is_split = left[kept] >= 0
    splits = kept[is_split]
    require(np.abs(feature[splits]) < 2**31, "a split's feature is unknown")
    to_left, to_right = (number[first[tree[splits]] + side[splits]] for side in (left, right))
    parent = np.full(len(kept), -1, np.int32)
    for child in (to_left, to_right):
        parent[first_node[tree[splits]] + child] = number[splits]
    match, first_cut, cuts = _lay_out_cuts(splits, cut, left_sets or {})
    routes = np.repeat(to_left, np.diff(first_cut) + 1)
    routes[first_cut[1:] + np.arange(len(splits))] = to_right
    missing = np.where(missing_left[splits], to_left, to_right)
    tests = FlatTests(feature[splits].astype(np.int32), match, missing, first_cut, cuts, routes)

    first_test = offsets(is_split).astype(np.int32)
    ids = (kept - first[tree[kept]] if ids is None else ids[kept]).astype(np.int32)
    has_ids = np.bincount(tree[kept], ids != index) > 0
    values = np.asarray(values, np.float64).reshape(len(left), -1)[kept]
    recorded = {name: array[kept] for name, array in (statistics or Statistics()).arrays().items()}

    def cut_out(which: int, start: int, end: int) -> Tree:
        seen = {name: array[start:end] for name, array in recorded.items()}
        return Tree(
            parent=parent[start:end],
            values=values[start:end],
            first_test=first_test[start : end + 1] - first_test[start],
            **tests.tree_fields(first_test[start], first_test[end]),
            first_score=first_scores[which],
            ids=ids[start:end] if has_ids[which] else None,
            statistics=statistics and structs.replace(statistics, **seen),
        )

    return [cut_out(which, *ends) for which, ends in enumerate(pairwise(first_node.tolist()))]


def _lay_out_cuts(
    splits: Array, cut: Array, sets: Mapping[int, Array]
) -> tuple[Array, Array, Array]:
    """Which splits are match tests, where each one's cuts start, and the cuts."""
    match = np.isin(splits, list(sets))
    members = [np.unique(sets[node]) for node in splits[match].tolist()]
    counts = np.ones(len(splits), np.int64)
    counts[match] = [len(values) for values in members]
    cuts = np.repeat(np.asarray(cut, np.float64)[splits], counts)
    cuts[np.repeat(match, counts)] = np.concatenate([[], *members])
    return match, offsets(counts).astype(np.int32), cuts


def _parents_first(first: Array, tree: Array, left: Array, right: Array) -> Array:
    """The nodes that their roots reach, each after its parent. Most trees are in that order."""
    splits = np.tile(np.flatnonzero(left >= 0), 2)
    children = first[tree[splits]] + np.concatenate([left[left >= 0], right[left >= 0]])
    forward = (children > splits) & (children < first[1:][tree[splits]])
    entrances = np.bincount(np.append(children[forward], first[:-1]), minlength=len(left))
    order = np.split(np.arange(len(left)), first[1:-1])
    for index in np.union1d(tree[entrances != 1], tree[splits[~forward]]).tolist():
        nodes = order[index]
        order[index] = nodes[_breadth_first(left[nodes].tolist(), right[nodes].tolist())]
    return np.concatenate(order)


def _breadth_first(lefts: list[int], rights: list[int]) -> list[int]:
    order, seen = [0], [True] + [False] * (len(lefts) - 1)
    for node in order:
        for child in (lefts[node], rights[node]) if lefts[node] >= 0 else ():
            require(0 <= child < len(lefts), "a split leads out of its tree")
            require(not seen[child], "a tree holds a cycle or a shared node")
            seen[child] = True
            order.append(child)
    return order
