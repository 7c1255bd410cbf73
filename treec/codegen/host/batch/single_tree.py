"""One shallow tree, through which rows are walked side by side with their values read in place.

That makes a few tests for each row, where a block would first rank every column. The tree is filled
out to a complete one, so node n's children are 2n and 2n + 1, and every walk takes as many steps.
"""

from dataclasses import dataclass

import numpy as np

from treec.codegen.common.arrays import CArray, table
from treec.codegen.host.batch.tree_tops import fill_out, find_depths
from treec.ir import Array
from treec.lowering import Graph
from treec.lowering.graph import NO_SET

_MAX_DEPTH = 10  # deeper tables would not stay in the nearest cache


@dataclass(frozen=True)
class SingleTree:
    """The root is node 1."""

    depth: int
    features: CArray  # per node: the place in the row that it tests
    cuts: CArray
    missing_right: CArray
    leaves: CArray  # per node of the last level


def plan_single_tree(graph: Graph, leaf_numbers: Array, real: np.dtype) -> SingleTree | None:
    """None for several trees, a deep one, or one that tests categories."""
    if graph.tree_count > 1 or (graph.set_number != NO_SET).any():
        return None
    left, right = graph.left.tolist(), graph.right.tolist()
    [depth] = find_depths(graph, left, right)
    if not 0 < depth <= _MAX_DEPTH:
        return None
    references, _ = fill_out(int(graph.roots[0]), left, right, depth)
    nodes, leaves = np.split([references[0], *references], [2**depth])
    positions = np.array([column.position for column in graph.columns])
    return SingleTree(
        depth=depth,
        features=table(positions[graph.column[nodes]]),
        cuts=table(graph.thresholds()[nodes], real),
        missing_right=table(graph.missing_right[nodes], np.uint8),
        leaves=table(leaf_numbers[~leaves]),
    )
