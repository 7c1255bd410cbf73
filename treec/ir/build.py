"""Ways to make trees and steps without laying out their arrays by hand."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from treec.ir.arrays import Array, demand, offsets, spans
from treec.ir.steps import Step
from treec.ir.tree import Linear, Statistics, Test, Tree


def tree_from_tests(
    parent: Sequence[int] | Array, tests: Sequence[Sequence[Test]], values: Any, **fields: Any
) -> Tree:
    """A tree from each node's parent and tests. `fields` are further fields of `Tree`."""
    flat = [test for node in tests for test in node]
    return Tree(
        parent=np.asarray(parent),
        values=np.asarray(values, np.float64).reshape(len(parent), -1),
        first_test=offsets([len(node) for node in tests]),
        feature=np.array([test.feature for test in flat]),
        match=np.array([test.match for test in flat]),
        missing=np.array([test.missing for test in flat]),
        first_cut=offsets([len(test.cuts) for test in flat]),
        cuts=np.concatenate([[], *(test.cuts for test in flat)]),
        routes=np.concatenate([[], *(test.routes for test in flat)]),
        **fields,
    )


def binary_tree(
    *,
    left: Array,
    right: Array,
    feature: Array,
    cut: Array,
    missing_left: Array,
    values: Array,
    left_sets: Mapping[int, Array] | None = None,
    first_score: int = 0,
    ids: Array | None = None,
    linear: Linear | None = None,
    statistics: Statistics | None = None,
) -> Tree:
    """A tree from arrays over nodes in any order, with the root first and `left < 0` at a leaf.

    A row goes left where `x <= cut` or, at a node in `left_sets`, where x is one of those values.
    Nodes that cannot be reached are dropped. `ids` defaults to each node's place in the arrays.
    """
    count = len(left)
    demand(count > 0, "a tree has no nodes")
    for array in (right, feature, cut, missing_left, values):
        demand(len(array) == count, "a tree's arrays differ in length")
    kept = _parents_first(left, right)
    number = np.empty(count, np.int32)
    number[kept] = np.arange(len(kept))
    splits = kept[left[kept] >= 0]
    to_left, to_right = number[left[splits]], number[right[splits]]
    parent = np.full(len(kept), -1, np.int32)
    parent[to_left] = parent[to_right] = number[splits]

    sets = left_sets or {}
    match = np.isin(splits, list(sets)) if sets else np.zeros(len(splits), bool)
    members = [np.unique(sets[node]) for node in splits[match].tolist()]
    cut_counts = np.ones(len(splits), np.int64)
    cut_counts[match] = [len(values) for values in members]
    first_cut = offsets(cut_counts)
    cuts = np.repeat(np.asarray(cut, np.float64)[splits], cut_counts)
    cuts[np.repeat(match, cut_counts)] = np.concatenate([[], *members])
    routes = np.repeat(to_left, cut_counts + 1)
    routes[first_cut[1:] + np.arange(len(splits))] = to_right

    ids = kept if ids is None else ids[kept]
    return Tree(
        parent=parent,
        values=np.asarray(values, np.float64).reshape(count, -1)[kept],
        first_test=offsets(left[kept] >= 0),
        feature=feature[splits],
        match=match,
        missing=np.where(missing_left[splits], to_left, to_right),
        first_cut=first_cut,
        cuts=cuts,
        routes=routes,
        first_score=first_score,
        ids=None if np.array_equal(ids, np.arange(len(kept))) else ids,
        linear=linear and take_linear(linear, kept),
        statistics=statistics and take_statistics(statistics, kept),
    )


def take_linear(linear: Linear, nodes: Array) -> Linear:
    counts = np.diff(linear.first_term)[nodes]
    terms = spans(linear.first_term[nodes], counts)
    return Linear(
        linear.constant[nodes], offsets(counts), linear.feature[terms], linear.coefficient[terms]
    )


def take_statistics(statistics: Statistics, nodes: Array) -> Statistics:
    taken = {name: array[nodes] for name, array in statistics.arrays().items()}
    return msgspec.structs.replace(statistics, **taken)


def _parents_first(left: Array, right: Array) -> Array:
    """The nodes that the root reaches, each after its parent."""
    count = len(left)
    splits = np.flatnonzero(left >= 0)
    children = np.concatenate([left[splits], right[splits]])
    if np.array_equal(np.sort(children), np.arange(1, count)) and np.all(
        children > np.tile(splits, 2)
    ):
        return np.arange(count)
    lefts, rights, order = left.tolist(), right.tolist(), [0]
    seen = [True] + [False] * (count - 1)
    for node in order:
        for child in (lefts[node], rights[node]) if lefts[node] >= 0 else ():
            if not 0 <= child < count or seen[child]:
                demand(0 <= child < count, "a split leads out of its tree")
                demand(False, "a tree holds a cycle or a shared node")
            seen[child] = True
            order.append(child)
    return np.array(order)


class StepList:
    """Collects a model's steps, and numbers the features that they make."""

    def __init__(self, slot_count: int) -> None:
        self.steps: list[Step] = []
        self.feature_count = slot_count

    def add(self, step: Step) -> Array:
        """Append a step, and return the numbers of its outputs."""
        self.steps.append(step)
        self.feature_count += step.width
        return np.arange(self.feature_count - step.width, self.feature_count)
