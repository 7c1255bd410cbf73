"""How many rows reach each node of a tree, and what their target is: in training, or in a table."""

import math
from typing import NamedTuple

import numpy as np

from treec.explain.describe.tree_view import NodeView
from treec.fit.training.dataset import Dataset
from treec.inputs import encode
from treec.ir import Array, Model
from treec.reference import answer


class Figures(NamedTuple):
    """Of some rows at one node. A number is NaN where it is not known."""

    rows: float
    proportions: Array | None = None  # of each of the model's classes
    mean: float = math.nan


def training_figures(node: NodeView) -> Figures:
    """Only what the model records of its rows, which may not be what it answers."""
    return Figures(node.rows, None if node.counts is None else node.proportions, node.mean)


def table_figures(model: Model, table: Dataset) -> list[Figures]:
    """The figures of a table's rows at each node of a model's one tree, by the node's index.

    A row that the tree blends counts as far as `treec predict --leaf` says that it went.
    """
    [tree], target = model.trees, table.target
    ends = answer(model, encode(model, table.inputs), leaves=True).leaves
    assert ends is not None
    labels = model.outputs[0].labels
    outcomes = np.ones((len(ends), 1 + max(1, len(labels))))  # the first column counts the rows
    if labels:
        matches = np.array([[own == label for label in labels] for own in target.labels])
        outcomes[:, 1:] = matches[target.values]
    else:
        outcomes[:, 1] = target.values
    if table.weights is not None:
        outcomes *= table.weights[:, None]
    # Leaves come last, to keep their ids where a library numbers them apart from its splits.
    index = {int(tree.node_ids[i]): i for i in np.argsort(tree.is_leaf, kind="stable")}
    sums = np.zeros((tree.node_count, outcomes.shape[1]))
    np.add.at(sums, [index.get(end, 0) for end in ends[:, 0].tolist()], outcomes)
    for node in range(tree.node_count - 1, 0, -1):
        sums[tree.parent[node]] += sums[node]
    return [_figures(node[0], node[1:], bool(labels)) for node in sums]


def _figures(rows: float, totals: Array, are_classes: bool) -> Figures:
    if rows <= 0:
        return Figures(0.0)
    return Figures(rows, totals / rows) if are_classes else Figures(rows, mean=totals[0] / rows)
