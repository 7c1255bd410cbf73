"""Which part of a tree is shown: the branch below one node, down to some depth."""

import numpy as np

from treec.errors import OptionError, option
from treec.ir import Array, Tree


def node_index(tree: Tree, node: int | None) -> int:
    """Where the node with this id is in the tree's arrays. None is the root."""
    if node is None:
        return 0
    ids = tree.node_ids
    if not (isinstance(node, int | np.integer) and node in ids):
        raise OptionError(
            f"this tree has no node {node!r}; leave out {option('node')} to see their numbers"
        )
    # Where leaves are numbered apart from splits, the number is the leaf's, as in a prediction.
    return int(max(np.flatnonzero(ids == node), key=lambda index: tree.is_leaf[index]))


def levels_below(tree: Tree, top: int) -> Array:
    """How many levels each node is below `top`; -1 for those outside its branch."""
    levels = [-1] * tree.node_count
    levels[top] = 0
    for node, parent in enumerate(tree.parent[top + 1 :].tolist(), top + 1):
        if levels[parent] >= 0:
            levels[node] = levels[parent] + 1
    return np.array(levels)


def depth_within(tree: Tree, leaves: int, top: int = 0) -> int:
    """The greatest depth at which a branch can be cut off with at most this many leaves."""
    levels = levels_below(tree, top)
    depths, is_leaf = levels[levels >= 0], tree.is_leaf[levels >= 0]
    ends = np.cumsum(np.bincount(depths, is_leaf)) + np.bincount(depths, ~is_leaf)
    return max(1, int((ends <= leaves).sum()) - 1)
