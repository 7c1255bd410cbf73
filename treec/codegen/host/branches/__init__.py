"""The `branches` back end for a host: if/else in the user's names, for people to read.

Each tree is a function that returns a leaf's number, which the combiner looks up. A single
classification tree is also written out with its classes, so that `predict` reads as the tree does.
"""

from dataclasses import dataclass

import numpy as np

from treec.codegen.common.arrays import CArray
from treec.codegen.common.context import Context, Plan
from treec.codegen.common.literals import numbers
from treec.codegen.host.branches.expressions import Expressions
from treec.codegen.host.branches.layout import Ending, Results, TreeFunction, lay_out
from treec.codegen.host.combiner import HostCombiner, plan_host_combiner
from treec.ir import Array, Tree


@dataclass(frozen=True)
class BranchesPlan(Plan):
    combiner: HostCombiner
    tree_functions: list[TreeFunction]
    class_functions: list[TreeFunction]  # of a single classification tree
    helpers: set[str]
    range_tables: list[CArray]


def plan(context: Context) -> Plan:
    combiner, expressions = plan_host_combiner(context), Expressions(context)
    tree_functions, class_functions = [], []
    for index, tree in enumerate(context.model.trees):
        name, results = f"{context.names.prefix}__tree_{index}", _leaf_numbers(context, index)
        tree_functions += lay_out(name, tree, tree.is_leaf.tolist(), results, expressions)
    if combiner.classes:
        class_functions = _class_tree(context, combiner.classes.values, expressions)
    return BranchesPlan(
        combiner,
        tree_functions,
        class_functions,
        expressions.helpers,
        list(expressions.tables.values()),
        template="c/host/branches/branches.c.j2",
        summary="if/else",
        flags=("-O2",),
    )


def _endings(context: Context, tree: int) -> dict[Ending, int]:
    """The number of the leaf for each way in which a walk of one tree can end."""
    leaves, (start, end) = context.graph.leaves, context.graph.first_leaf[tree : tree + 2].tolist()
    nodes, declines = leaves.nodes[start:end].tolist(), (leaves.ids[start:end] < 0).tolist()
    return {ending: leaf for leaf, ending in enumerate(zip(nodes, declines, strict=True), start)}


def _leaf_numbers(context: Context, tree: int) -> Results:
    leaves, endings = context.graph.leaves, _endings(context, tree)
    own = list(endings.values())
    notes = [f"node {node}" if node >= 0 else "no prediction" for node in leaves.ids[own].tolist()]
    if leaves.values.shape[1] == 1 and not leaves.linear:
        values = numbers(leaves.values[own])
        notes = [f"{n}: {value.rstrip('f')}" for n, value in zip(notes, values, strict=True)]
    return dict(zip(endings, zip(own, notes, strict=True), strict=True))


def _class_tree(context: Context, classes: Array, expressions: Expressions) -> list[TreeFunction]:
    """The single tree with its leaves' `classes`, cut off where all below have the same one."""
    tree, members = context.model.trees[0], context.interface.classes[0].members
    chosen = {ending: int(classes[leaf]) for ending, leaf in _endings(context, 0).items()}
    below: list[set[int]] = [set() for _ in range(tree.node_count)]
    for (node, _), number in chosen.items():
        below[node].add(number)
    for node, parent in reversed(list(enumerate(tree.parent.tolist()))[1:]):
        below[parent] |= below[node]
    chosen |= {(node, False): min(found) for node, found in enumerate(below) if len(found) == 1}
    results: Results = {}
    for (node, declines), number in chosen.items():
        name = f"{context.names.prefix.upper()}_NONE" if number < 0 else members[number].identifier
        evidence = "" if number < 0 else _evidence(tree, node, number)
        results[node, declines] = name, f"node {tree.node_ids[node]}{evidence}"
    is_leaf = [len(found) == 1 for found in below]
    return lay_out(f"{context.names.prefix}__classify", tree, is_leaf, results, expressions)


def _evidence(tree: Tree, node: int, chosen: int) -> str:
    """How many of the node's training rows had the chosen class, if the model says."""
    counts = tree.statistics.class_counts if tree.statistics else None
    own: list[float] = [] if counts is None else counts[node].tolist()
    if chosen >= len(own) or not 0 < (rows := sum(own)) < np.inf:
        return ""
    noun = "row" if rows == 1 else "rows"
    return f": {own[chosen] / rows:.0%} of {round(rows, 1):,.12g} {noun}"
