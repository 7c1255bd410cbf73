"""The `branches` back end for a host: if/else in the user's names, for people to read.

Each tree is a function that returns a leaf's number, which the combiner looks up. A lone
classification tree is also written out with its classes, so that `predict` reads as the tree does.
"""

from dataclasses import dataclass

import numpy as np

from treec.codegen.common.combiner import plan_combiner
from treec.codegen.common.context import Context, Plan
from treec.codegen.common.literals import numbers
from treec.codegen.host.branches.expressions import Expressions
from treec.codegen.host.branches.layout import Ending, Function, lay_out
from treec.ir import Tree
from treec.lowering.leaves import single_tree_predictions

Results = dict[Ending, tuple[object, str]]  # what to return, and a comment


@dataclass(frozen=True)
class TreePlan:
    functions: list[Function]
    results: Results


def plan(context: Context) -> Plan:
    combiner, expressions = plan_combiner(context), Expressions(context)
    trees = [
        TreePlan(lay_out(tree, tree.is_leaf.tolist(), expressions), _leaf_numbers(context, index))
        for index, tree in enumerate(context.model.trees)
    ]
    values = {
        "combiner": combiner,
        "trees": trees,
        "class_tree": _class_tree(context, expressions) if combiner.classes else None,
        "helpers": expressions.helpers,
        "range_tables": expressions.tables,
    }
    return Plan("c/host/branches/branches.c.j2", values, summary="if/else", flags=("-O2",))


def _endings(context: Context, tree: int) -> dict[Ending, int]:
    leaves, (start, end) = context.graph.leaves, context.graph.first_leaf[tree : tree + 2].tolist()
    endings = zip(
        leaves.nodes[start:end].tolist(), (leaves.ids[start:end] < 0).tolist(), strict=True
    )
    return {ending: leaf for leaf, ending in enumerate(endings, start)}


def _leaf_numbers(context: Context, tree: int) -> Results:
    leaves, endings = context.graph.leaves, _endings(context, tree)
    own = list(endings.values())
    notes = [f"node {node}" if node >= 0 else "no prediction" for node in leaves.ids[own].tolist()]
    if leaves.values.shape[1] == 1 and not leaves.linear:
        values = numbers(leaves.values[own])
        notes = [f"{n}: {value.rstrip('f')}" for n, value in zip(notes, values, strict=True)]
    return dict(zip(endings, zip(own, notes, strict=True), strict=True))


def _class_tree(context: Context, expressions: Expressions) -> TreePlan:
    """The lone tree with its classes, cut off where all that lies below has the same one."""
    tree, members = context.model.trees[0], context.interface.classes[0].members
    classes = single_tree_predictions(context.model, context.graph.leaves)
    assert classes is not None
    chosen = {ending: int(classes[leaf, 0]) for ending, leaf in _endings(context, 0).items()}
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
    return TreePlan(lay_out(tree, [len(found) == 1 for found in below], expressions), results)


def _evidence(tree: Tree, node: int, chosen: int) -> str:
    counts = tree.statistics.class_counts if tree.statistics else None
    own: list[float] = [] if counts is None else counts[node].tolist()
    if chosen >= len(own) or not 0 < (rows := sum(own)) < np.inf:
        return ""
    return f": {own[chosen] / rows:.0%} of {round(rows, 1):,.12g} row{'s' * (rows != 1)}"
