"""Refusing trees whose arrays could make a walk loop or leave its tables.

Values are checked for all trees at once: most trees are small, and numpy's cost is per call.
"""

from collections.abc import Sequence

import numpy as np

from treec.ir.arrays import Array, offsets, require, require_offsets, require_shape, run_indices
from treec.ir.tree import BLEND, NEXT, Tree


def check_trees(trees: Sequence[Tree], feature_count: int) -> None:
    for tree in trees:
        _check_shapes(tree)
        if tree.linear:
            _check_linear(tree, feature_count)
    values = np.concatenate([tree.values.ravel() for tree in trees])
    require(np.isfinite(values), "a node's value is not finite")
    ids = [tree.ids for tree in trees if tree.ids is not None]
    require(np.concatenate([[], *ids]) >= 0, "a node's id is negative")
    forest = _JoinedTrees(trees)
    forest.check_tests(feature_count)
    forest.check_targets(forest.joined("missing"), np.arange(len(forest.node_of_test)))
    forest.check_targets(forest.joined("routes"), run_indices(offsets(forest.cut_counts + 1)))


def _check_shapes(tree: Tree) -> None:
    require(tree.parent.ndim == tree.feature.ndim == tree.cuts.ndim == 1, "an array is not a list")
    nodes, tests = len(tree.parent), len(tree.feature)
    require(nodes > 0, "a tree has no root")
    require(tree.values.ndim == 2 and tree.values.size > 0, "values is not a table")
    shapes = {
        "values": (nodes, tree.width),
        "first_test": (nodes + 1,),
        "first_cut": (tests + 1,),
        "routes": (len(tree.cuts) + tests,),
        **dict.fromkeys(("match", "missing"), (tests,)),
        **dict.fromkeys(("ids", "classes", "blend_weights"), (nodes,)),
    }
    for name, shape in shapes.items():
        array = getattr(tree, name)
        if array is not None and array.shape != shape:
            require_shape(array, shape, name)
    for name, array in tree.statistics.arrays().items() if tree.statistics else ():
        dimensions = 2 if name == "class_counts" else 1
        require(array.ndim == dimensions and len(array) == nodes, f"{name} has the wrong length")


def _check_linear(tree: Tree, feature_count: int) -> None:
    linear = tree.linear
    assert linear
    require(tree.width == 1 and linear.feature.ndim == 1, "a linear leaf is misshapen")
    require_shape(linear.constant, (tree.node_count,), "constant")
    require_shape(linear.coefficient, linear.feature.shape, "coefficient")
    require_offsets(linear.first_term, tree.node_count, linear.feature, "first_term")
    require((linear.feature >= 0) & (linear.feature < feature_count), "unknown feature")


class _JoinedTrees:
    """Well-shaped trees end to end, with their nodes and tests numbered throughout."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        self._trees = trees
        first_node, first_test, first_cut = (
            offsets([len(getattr(tree, name)) for tree in trees])
            for name in ("parent", "feature", "cuts")
        )
        tree_of_node = run_indices(first_node)
        self._root, self._end = first_node[:-1][tree_of_node], first_node[1:][tree_of_node]
        parent, index = self.joined("parent"), np.arange(first_node[-1]) - self._root
        require(parent[index == 0] == -1, "a tree has no root")
        require((index == 0) | ((parent >= 0) & (parent < index)), "a node precedes its parent")
        self._parent = np.where(index == 0, -1, self._root + parent)
        test_counts = self._run_lengths("first_test", first_node, first_test)
        require(test_counts[self._parent[index > 0]] > 0, "a leaf has children")
        self._first_test = offsets(test_counts)
        self.node_of_test = run_indices(self._first_test)
        self.cut_counts = self._run_lengths("first_cut", first_test, first_cut)

    def joined(self, name: str) -> Array:
        return np.concatenate([getattr(tree, name) for tree in self._trees])

    def check_tests(self, feature_count: int) -> None:
        feature, cuts = self.joined("feature"), self.joined("cuts")
        require((feature >= 0) & (feature < feature_count), "a split's feature is unknown")
        require(~np.isnan(cuts), "a threshold is NaN")
        new_test = np.diff(run_indices(offsets(self.cut_counts))) > 0
        require(new_test | (cuts[1:] > cuts[:-1]), "a split's thresholds are out of order")

    def check_targets(self, targets: Array, test: Array) -> None:
        node = self.node_of_test[test]
        descends, jumps, blends = targets >= 0, targets <= NEXT, targets == BLEND
        child = self._root[node] + targets
        require(child < self._end[node], "a split leads out of its tree")
        require(self._parent[child[descends]] == node[descends], "a split leads to another's child")
        landing = test[jumps] + 1 + NEXT - targets[jumps].astype(np.int64)
        require(landing < self._first_test[node[jumps] + 1], "a test jumps out of its node")
        if blends.any():
            self._check_blends(node[blends])

    def _check_blends(self, nodes: Array) -> None:
        weights = np.concatenate(
            [
                np.zeros(t.node_count) if t.blend_weights is None else t.blend_weights
                for t in self._trees
            ]
        )
        require(np.isfinite(weights) & (weights >= 0), "a blend weight is negative")
        totals = np.bincount(self._parent + 1, weights, len(weights) + 1)[1:]
        require(totals[nodes] > 0, "a node blends children that have no weight")

    def _run_lengths(self, name: str, first_run: Array, first_item: Array) -> Array:
        """How long the runs are that each tree's array of offsets cuts its items into."""
        joined = self.joined(name).astype(np.int64)
        last = first_run[1:] + np.arange(len(self._trees))
        is_spanned = (joined[last - np.diff(first_run)] == 0) & (
            joined[last] == np.diff(first_item)
        )
        require(is_spanned, f"{name} does not span its array")
        lengths = np.delete(np.diff(joined), last[:-1])
        require(lengths >= 0, f"{name} is out of order")
        return lengths
