"""The trees of an ensemble operator, from either of ONNX's two layouts."""

from dataclasses import dataclass

import numpy as np

from treec.importers.onnx.graph import GraphNode, unsupported
from treec.ir import Array, FloatType, Tree, binary_tree
from treec.ir.arrays import joined_ranges, offsets, run_indices
from treec.ir.floats import just_below
from treec.ir.guards import MAX_TREES, damaged, require, require_limit

MAX_VALUES = 100_000_000  # nodes times the scores that their trees add to

_LAST_IN_MASK = 30  # ONNX Runtime holds a set of whole numbers up to this in a bit mask
_SPARE_NODES = 100_000  # that copying shared nodes may add, beyond tripling the ensemble
_MODES = ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "MEMBER")
_LEQ, _LT, _GTE, _GT, _EQ, _NEQ, _MEMBER, _LEAF = range(8)
_MODE_NUMBERS = {f"BRANCH_{name}": mode for mode, name in enumerate(_MODES)} | {"LEAF": _LEAF}


@dataclass(frozen=True)
class NodeArrays:
    """Arrays over all the nodes of an ensemble, leaves included, and over its weights."""

    roots: list[int]
    ids: Array
    mode: Array
    column: Array
    threshold: Array
    missing_is_true: Array
    if_true: Array
    if_false: Array
    members: dict[int, Array]
    weight_node: Array
    weight_score: Array
    weight: Array


def read_forest(node: GraphNode, float_type: FloatType) -> NodeArrays:
    read = _read_with_leaves_apart if node.operator == "TreeEnsemble" else _read_with_ids
    forest = read(node, float_type)
    per_node = ("ids", "column", "threshold", "missing_is_true", "if_true", "if_false")
    require({len(getattr(forest, name)) for name in per_node} == {len(forest.mode)}, "nodes differ")
    per_weight = (forest.weight_node, forest.weight_score, forest.weight)
    require(len(set(map(len, per_weight))) == 1, "weights differ")
    splits = forest.mode != _LEAF
    indices = np.concatenate([forest.roots, forest.if_true[splits], forest.if_false[splits]])
    require((indices >= 0) & (indices < len(splits)), "a split leads out of its tree")
    require(len(forest.roots) > 0, "it has no trees")
    require_limit(len(forest.roots), MAX_TREES, "trees")
    return forest


def make_trees(forest: NodeArrays, features: Array, truncated: Array) -> list[Tree]:
    """`features` has the feature in each of the operator's columns; `truncated` its whole part."""
    column = np.where(forest.mode == _LEAF, 0, forest.column)
    require((column >= 0) & (column < len(features)), "a split's column is unknown")
    feature = features[column]
    for node, values in forest.members.items():
        if _drops_fractions(values):
            feature[node] = truncated[column[node]]
    members = _members(forest)
    if_false = _join_equalities(forest, members)
    # In the IR a row goes left at or below the cut, or where it is a member.
    true_is_left = ~np.isin(forest.mode, (_GTE, _GT, _NEQ))
    left, right = np.where(true_is_left, [forest.if_true, if_false], [if_false, forest.if_true])
    left[forest.mode == _LEAF] = -1
    missing_left = (forest.missing_is_true | (forest.mode == _NEQ)) == true_is_left
    strict = np.isin(forest.mode, (_LT, _GTE))
    cut = np.where(strict, just_below(forest.threshold), forest.threshold)
    weights, trees = _Weights(forest), []
    for nodes, first_child in _unfold(forest.roots, left.tolist(), right.tolist()):
        values, first_score = weights.table(nodes)
        listed = enumerate(nodes.tolist()) if members else ()
        tree = binary_tree(
            left=first_child,
            right=first_child + 1,
            feature=feature[nodes],
            cut=cut[nodes],
            missing_left=missing_left[nodes],
            values=values,
            left_sets={index: np.array(members[node]) for index, node in listed if node in members},
            first_score=first_score,
            ids=forest.ids[nodes],
        )
        trees.append(tree)
    return trees


def _read_with_ids(node: GraphNode, float_type: FloatType) -> NodeArrays:
    """The layout in which each node has a tree's id and its own."""
    tree_ids, ids = node.array("nodes_treeids", np.int64), node.array("nodes_nodeids", np.int64)
    require((ids >= 0) & (ids < 2**31) & (abs(tree_ids) < 2**31), "a node's id is out of range")
    keys = tree_ids << 32 | ids
    order = np.argsort(keys)
    require(np.diff(keys[order]) > 0, "two nodes share an id")

    def find(trees: Array, name: str) -> Array:
        wanted = trees << 32 | node.array(name, np.int64)
        indices = order[np.searchsorted(keys, wanted, sorter=order) % len(keys)]
        return np.where(keys[indices] == wanted, indices, -1)

    prefix = "class" if node.operator == "TreeEnsembleClassifier" else "target"
    weight_node = find(node.array(f"{prefix}_treeids", np.int64), f"{prefix}_nodeids")
    require(weight_node >= 0, "a weight has no node")
    modes = node.attributes["nodes_modes"]
    if unknown := set(modes) - _MODE_NUMBERS.keys() | {"BRANCH_MEMBER"} & set(modes):
        raise unsupported(f"node mode {min(unknown)!r}")
    return NodeArrays(
        np.flatnonzero(np.append(True, np.diff(tree_ids) != 0)).tolist(),
        ids,
        np.array([_MODE_NUMBERS[mode] for mode in modes]),
        node.array("nodes_featureids", np.int64),
        node.array("nodes_values", float_type).astype(np.float64),
        _missing_is_true(node, len(ids)),
        find(tree_ids, "nodes_truenodeids"),
        find(tree_ids, "nodes_falsenodeids"),
        {},
        weight_node,
        node.array(f"{prefix}_ids", np.int64),
        node.array(f"{prefix}_weights", float_type),
    )


def _read_with_leaves_apart(node: GraphNode, float_type: FloatType) -> NodeArrays:
    """The layout with separate arrays for splits and leaves. A leaf's id is its index."""
    modes, weights = node.array("nodes_modes", np.int64), node.array("leaf_weights", float_type)
    require((modes >= 0) & (modes < _LEAF), "a node's mode is unknown")
    split_count, leaves = len(modes), np.arange(len(weights))

    def padded(array: Array) -> Array:
        return np.append(array, np.zeros(len(leaves), array.dtype))

    def children(side: str) -> Array:
        first = split_count * node.array(f"nodes_{side}leafs", np.int64)
        return padded(first + node.array(f"nodes_{side}nodeids", np.int64))

    listed = node.array("membership_values", float_type).astype(np.float64)
    sets = np.split(listed, np.flatnonzero(np.isnan(listed)) + 1)
    having_sets = np.flatnonzero(modes == _MEMBER).tolist()
    return NodeArrays(
        node.array("tree_roots", np.int64).tolist(),
        np.append(len(leaves) + np.arange(split_count), leaves),
        np.append(modes, np.full(len(leaves), _LEAF)),
        padded(node.array("nodes_featureids", np.int64)),
        padded(node.array("nodes_splits", float_type).astype(np.float64)),
        padded(_missing_is_true(node, split_count)),
        children("true"),
        children("false"),
        {split: sets[index][~np.isnan(sets[index])] for index, split in enumerate(having_sets)},
        split_count + leaves,
        node.array("leaf_targetids", np.int64),
        weights,
    )


def _missing_is_true(node: GraphNode, count: int) -> Array:
    flags = node.array("nodes_missing_value_tracks_true", np.int64) == 1
    return flags if len(flags) else np.zeros(count, bool)


def _drops_fractions(members: Array) -> bool:
    """ONNX Runtime truncates a value to find it among whole numbers, unless a mask holds those."""
    return bool((members % 1 == 0).all() and ((members < 0) | (members > _LAST_IN_MASK)).any())


def _members(forest: NodeArrays) -> dict[int, list[float]]:
    """The values that go left, at each split that no cut can express."""
    mode, threshold = forest.mode, forest.threshold
    is_nan = np.isnan(threshold) & (mode < _MEMBER)
    require(~(is_nan & np.isin(mode, (_GTE, _GT))), "a threshold is NaN")
    never = is_nan | (np.isin(mode, (_LT, _GTE)) & (threshold == -np.inf))
    equalities = np.flatnonzero(np.isin(mode, (_EQ, _NEQ))).tolist()
    members = {node: [float(threshold[node])] for node in equalities}
    members |= {node: [] for node in np.flatnonzero(never).tolist()}
    return members | {node: values.tolist() for node, values in forest.members.items()}


def _join_equalities(forest: NodeArrays, members: dict[int, list[float]]) -> Array:
    """Make a set of each chain of equalities with one true child; return the false children."""
    if_false = forest.if_false.copy()
    equalities = np.flatnonzero(forest.mode == _EQ)
    after = forest.if_false[equalities]
    links = forest.mode[after] == _EQ
    for array in (forest.column, forest.if_true, forest.missing_is_true):
        links &= array[after] == array[equalities]
    following = dict(zip(equalities[links].tolist(), after[links].tolist(), strict=True))
    require(len(set(following.values())) == len(following), "a tree holds a shared node")
    for head in following.keys() - following.values():
        node = head
        while node in following:
            node = following[node]
            members[head] += members[node]
        if_false[head] = forest.if_false[node]
    return if_false


def _unfold(roots: list[int], left: list[int], right: list[int]) -> list[tuple[Array, Array]]:
    """For each tree, its nodes with siblings side by side, and where each one's children start.

    A node with several parents is copied for each.
    """
    trees, room = [], 3 * len(left) + _SPARE_NODES
    for root in roots:
        nodes, first_child = [root], []
        for node in nodes:
            first_child.append(len(nodes) if left[node] >= 0 else -1)
            if left[node] >= 0:
                nodes += (left[node], right[node])
                if len(nodes) > room:
                    raise damaged("a tree holds a cycle, or too many shared nodes")
        room -= len(nodes)
        trees.append((np.array(nodes), np.array(first_child)))
    return trees


class _Weights:
    """The leaves' weights, sorted by node."""

    def __init__(self, forest: NodeArrays) -> None:
        order = np.lexsort((forest.weight_score, forest.weight_node))
        order = order[forest.mode[forest.weight_node[order]] == _LEAF]
        node, self._score = forest.weight_node[order], forest.weight_score[order]
        if ((np.diff(node) == 0) & (np.diff(self._score) == 0)).any():
            raise unsupported("leaf with two weights for one target")
        self._weight = forest.weight[order]
        self._first = offsets(np.bincount(node, minlength=len(forest.mode)))
        self._count = 0

    def table(self, nodes: Array) -> tuple[Array, int]:
        """These nodes' values for the run of scores that they add to, and where that starts."""
        counts = self._first[nodes + 1] - self._first[nodes]
        own = joined_ranges(self._first[nodes], counts)
        scores = self._score[own]
        first, last = (int(scores.min()), int(scores.max())) if len(own) else (0, 0)
        self._count += len(nodes) * (last - first + 1)
        require_limit(self._count, MAX_VALUES, "values in its nodes")
        values = np.zeros((len(nodes), last - first + 1))
        values[run_indices(offsets(counts)), scores - first] = self._weight[own]
        return values, first
