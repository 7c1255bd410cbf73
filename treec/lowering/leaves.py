"""Gathering the leaves of all trees into one table, for `binary`."""

import numpy as np

from treec.ir import Array, Linear, Model, Tree
from treec.ir.arrays import offsets
from treec.ir.build import take_linear
from treec.lowering.graph import Leaves
from treec.lowering.row import Row
from treec.reference.answers import conclude
from treec.reference.scores import Scored, finish_sums, first_sums, votes


def gather_leaves(
    model: Model, row: Row, first_leaf: Array, nodes: Array, declines: Array
) -> Leaves:
    """Tree t's leaves, from `first_leaf[t]` on, are these `nodes` of it."""
    values = np.zeros((len(nodes), max(tree.width for tree in model.trees)))
    ids, rows = np.empty(len(nodes), np.int32), np.zeros(len(nodes))
    blends, has_linear = model.blends, any(tree.linear for tree in model.trees)
    linears = []
    for index, tree in enumerate(model.trees):
        part = slice(first_leaf[index], first_leaf[index + 1])
        own = tree.values[nodes[part]]
        if model.combine.method == "vote" and not blends:
            own = votes(own, model.combine.weights[index])
        values[part, : tree.width], ids[part] = own, tree.node_ids[nodes[part]]
        if tree.statistics and (weights := tree.statistics.weights) is not None:
            rows[part] = np.nan_to_num(weights[nodes[part]]) * tree.is_leaf[nodes[part]]
        if has_linear:
            linears.append(take_linear(tree.linear or _no_terms(tree), nodes[part]))
    values[declines], ids[declines] = np.nan, -1
    if not blends:
        values = values.astype(model.combine.score_type)
    named = model.trees[0].classes
    classes = None if named is None else np.where(declines, -1, named[nodes])
    linear = _join_linear(linears, row, declines) if has_linear else None
    return Leaves(values, classes, ids, nodes, rows, linear)


def single_tree_predictions(model: Model, leaves: Leaves) -> Array | None:
    """Leaves x outputs: the prediction at each leaf, if the model is one tree that decides it."""
    tree = model.trees[0]
    if len(model.trees) > 1 or leaves.linear or model.blends or model.combine.method == "median":
        return None
    sums = np.tile(first_sums(model.combine), (len(leaves), 1))
    sums[:, tree.first_score : tree.first_score + tree.width] += leaves.values
    sums[leaves.ids < 0] = np.nan
    scored = Scored(finish_sums(model.combine, sums), leaves.ids < 0, None, leaves.classes)
    return conclude(model, scored).predictions


def _no_terms(tree: Tree) -> Linear:
    return Linear(tree.values[:, 0], np.zeros(tree.node_count + 1), np.zeros(0), np.zeros(0))


def _join_linear(parts: list[Linear], row: Row, declines: Array) -> Linear:
    return Linear(
        np.where(declines, np.nan, np.concatenate([part.constant for part in parts])),
        offsets(np.concatenate([np.diff(part.first_term) for part in parts])),
        row.positions(np.concatenate([part.feature for part in parts])),
        np.concatenate([part.coefficient for part in parts]),
    )
