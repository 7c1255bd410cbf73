"""`predict_leaf`, which gives the ID of the node at which a row ends in each tree."""

from dataclasses import dataclass, replace

import numpy as np

from treec.codegen.common.arrays import CArray
from treec.codegen.common.context import Context
from treec.codegen.embedded.blend import Blend
from treec.codegen.embedded.leaves import as_numbers
from treec.codegen.embedded.storage import store
from treec.codegen.embedded.traversal import Traversal
from treec.codegen.embedded.walker import TableWalker, WalkerOptions, plan_walker
from treec.lowering.diagram import reduce_graph


@dataclass(frozen=True)
class NodeIds:
    walker: TableWalker | None  # None where the walker that blends serves
    traversal: Traversal
    table: CArray | None  # None where a leaf's number is its ID, or its ID plus one
    node: str  # the C for the ID of `leaf`


def plan_node_ids(context: Context, options: WalkerOptions, blend: Blend | None) -> NodeIds:
    graph, prefix, dtype = context.graph, context.names.prefix, context.interface.node_dtype
    table: CArray | None
    if blend:
        table = store(prefix, "node_ids", np.append(graph.leaves.ids, graph.fork_ids[::-1]), dtype)
        return NodeIds(None, blend.traversal, table, table.at("leaf"))
    ids, codes = np.unique(graph.leaves.ids, return_inverse=True)
    if ids[-1] >= 4 * len(ids) + 64:  # too sparse to serve as the leaves' numbers
        table = store(prefix, "node_ids", ids, dtype)
        leaves, node = as_numbers(codes, len(ids)), table.at("leaf")
    else:
        declines = bool(ids[0] < 0)  # such a leaf has the ID -1
        table, leaves = None, as_numbers(graph.leaves.ids + int(declines), ids[-1] + 2)
        node = f"({prefix}_node)((int32_t)leaf - 1)" if declines else f"({prefix}_node)leaf"
    diagram = reduce_graph(graph, leaves.codes, options.keys.takes_missing)
    walker = plan_walker(context, "leaf", diagram, leaves.records, replace(options, is_rare=True))
    return NodeIds(walker, leaves.traversal(walker), table, node)
