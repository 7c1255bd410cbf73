"""CatBoost's two layouts of a tree. In both, a row goes right where the condition is true."""

import numpy as np

from treec.importers.catboost.features import FeatureBuilder, SplitCondition
from treec.importers.catboost.schema import NestedNode, SymmetricTree
from treec.ir import Array, Statistics, Tree
from treec.ir.arrays import offsets
from treec.ir.guards import require


def symmetric_tree(source: SymmetricTree, columns: FeatureBuilder) -> Tree:
    """Split d sets bit d of the leaf's number, so the last split is the root's."""
    splits = (source.splits or [])[::-1]
    leaf_count = 1 << len(splits)
    width, spare = divmod(len(source.leaf_values), leaf_count)
    require(width > 0 and spare == 0, "a tree's leaves do not fit its depth")
    inner = leaf_count - 1
    values = np.zeros((inner + leaf_count, width))
    values[inner:] = np.reshape(source.leaf_values, (leaf_count, width))
    levels = _condition_table([columns.condition(split) for split in splits])
    conditions = np.repeat(levels, 1 << np.arange(len(splits)), axis=0)
    left = np.append(2 * np.arange(inner) + 1, np.full(leaf_count, -1))
    rows = None
    if source.leaf_weights and len(source.leaf_weights) == leaf_count:
        weights = np.array(source.leaf_weights)
        rows = np.concatenate([weights.reshape(1 << d, -1).sum(1) for d in range(len(splits) + 1)])
    return _tree(left, left + 1, conditions, values, rows)


def nested_tree(root: NestedNode, columns: FeatureBuilder) -> Tree:
    """A tree grown Depthwise or Lossguide. CatBoost numbers a leaf before its sibling's leaves."""
    nodes: list[NestedNode] = []
    children: list[list[int]] = []
    stack = [(root, [0], 0)]
    while stack:
        node, siblings, side = stack.pop()
        siblings[side] = len(nodes)
        nodes.append(node)
        children.append([-1, -1])
        if node.split and node.left and node.right:
            sides = [(node.right, children[-1], 1), (node.left, children[-1], 0)]
            stack += sides[::-1] if node.left.split and not node.right.split else sides
        else:
            require(node.split is None and node.value is not None, "a node is incomplete")
    rows = [node.weight for node in nodes]
    for index, (if_false, if_true) in reversed(list(enumerate(children))):
        if if_false >= 0:
            rows[index] = rows[if_false] + rows[if_true]
    left, right = np.array(children).T
    leaves = np.array([node.value for node in nodes if not node.split])
    values = np.zeros((len(nodes), leaves[0].size))
    values[left < 0] = leaves.reshape(len(leaves), -1)
    conditions = _condition_table([columns.condition(n.split) for n in nodes if n.split])
    return _tree(left, right, conditions, values, np.array(rows))


def _condition_table(conditions: list[SplitCondition]) -> Array:
    return np.array(conditions, np.float64).reshape(-1, len(SplitCondition._fields))


def _tree(left: Array, right: Array, conditions: Array, values: Array, rows: Array | None) -> Tree:
    """Leaves are numbered from 0 in order, as CatBoost numbers them, and then the splits."""
    is_split = left >= 0
    splits = np.flatnonzero(is_split)
    if_false, if_true = left[splits], right[splits]
    parent = np.full(len(left), -1)
    parent[if_false] = parent[if_true] = splits
    feature, cut, if_missing, match = conditions.T
    first, second = np.where(match > 0, [if_true, if_false], [if_false, if_true])
    return Tree(
        parent=parent,
        values=values,
        first_test=offsets(is_split),
        feature=feature,
        match=match,
        missing=np.where(if_missing > 0, if_true, if_false),
        first_cut=np.arange(len(splits) + 1),
        cuts=cut,
        routes=np.stack([first, second], axis=1).ravel(),
        ids=np.argsort(np.argsort(is_split, kind="stable")),
        statistics=None if rows is None else Statistics(rows=rows),
    )
