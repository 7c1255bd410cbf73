"""From the nodes at which rows end to raw scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from treec.ir import Array, Combine, Linear, Model, Tree
from treec.ir.steps import Feedback
from treec.reference.output_steps import evaluate, weighted_median
from treec.reference.steps import Features
from treec.reference.walk import Endings, walk


class Scored(NamedTuple):
    """What the trees give for some rows, before any link."""

    scores: Array
    declined: Array
    leaves: Array | None
    named_class: Array | None  # the class that a single tree names; -1 where it blended


def _read_columns(model: Model, features: Features) -> tuple[Array, Array]:
    """A float64 table of the features that trees read, and each feature's column in it."""
    used = model.tree_features()
    table = np.empty((len(features), len(used)))
    for index, feature in enumerate(used.tolist()):
        table[:, index] = features[feature]
    return table, np.searchsorted(used, np.arange(used.max(initial=0) + 1))


@np.errstate(all="ignore")
def score(model: Model, rows: Features, leaves: bool, taken: Sequence[Array] | None) -> Scored:
    """Walk every tree, and combine their values as `Combine` describes."""
    combine, number = model.combine, np.dtype(model.combine.score_type).type
    table, column = _read_columns(model, rows)
    sums = np.tile(first_sums(combine), (len(rows), 1))
    ids = np.empty((len(rows), len(model.trees)), np.int32) if leaves else None
    declined = np.zeros(len(rows), bool)
    candidates, named_class = [], None
    first_votes = np.full(sums.shape, len(model.trees)) if combine.tie_break else None
    for index, tree in enumerate(model.trees):
        endings = walk(tree, table, column, taken[index] if taken else None)
        node, values = _tree_values(tree, endings, table, column)
        declined |= node < 0
        if ids is not None:
            ids[:, index] = np.where(node < 0, -1, tree.node_ids[node])
        if tree.classes is not None:
            named_class = np.where(endings.first_blend < 0, tree.classes[node], -1)
        if combine.method == "median":
            candidates.append(values[:, 0].astype(number))
            continue
        if combine.method == "vote":
            values = votes(values, combine.weights[index])
        if first_votes is not None:
            own = first_votes[:, : tree.width]
            np.minimum(own, index, out=own, where=values != 0)
        sums[:, tree.first_score : tree.first_score + tree.width] += values.astype(number)
        if narrow := [k for k in combine.float32_scores if 0 <= k - tree.first_score < tree.width]:
            sums[:, narrow] = sums[:, narrow].astype(np.float32)
    if candidates:
        sums[:, 0] = weighted_median(np.stack(candidates, 1), np.array(combine.weights, number))
    if first_votes is not None:
        classes = slice(len(model.outputs[0].labels))
        _break_ties(sums[:, classes], first_votes[:, classes], model)
    sums[declined] = np.nan
    return Scored(finish_sums(combine, sums), declined, ids, named_class)


def fed_back(model: Model, step: Feedback, features: Features) -> Array:
    """Rows x the step's values. Only the trees that those depend on are walked."""
    assert model.output_steps
    trees = tuple(model.trees[index] for index in model.trees_behind(step.values))
    scores = np.zeros((len(features), 0))
    if trees:
        scores = score(replace(model, trees=trees), features, False, None).scores
    return evaluate(model.output_steps, scores, step.values)


def votes(values: Array, weight: float) -> Array:
    """The weight in place of each row's first largest value, and zero elsewhere."""
    return (np.arange(values.shape[1]) == values.argmax(1)[:, None]) * weight


def _break_ties(sums: Array, first_votes: Array, model: Model) -> None:
    """`first_votes` has the first tree that voted for each class, or else the count of trees."""
    leads = sums == sums.max(1, keepdims=True)
    order = np.where(leads, first_votes, len(model.trees))
    tied = np.flatnonzero((leads.sum(1) > 1) & (order.min(1) < len(model.trees)))
    sums[tied, order[tied].argmin(1)] += sums.dtype.type(model.combine.tie_break)


def first_sums(combine: Combine) -> Array:
    """The sums before any tree is added."""
    base = np.array(combine.base, combine.score_type)
    return np.zeros_like(base) if combine.base_last else base


def finish_sums(combine: Combine, sums: Array) -> Array:
    """The raw scores, from the sums of all the trees."""
    number = sums.dtype.type
    scores = sums / number(combine.divisor) * number(combine.scale)
    return scores + np.array(combine.base, number) if combine.base_last else scores


def _tree_values(tree: Tree, endings: Endings, table: Array, column: Array) -> tuple[Array, Array]:
    """Each row's node (the first to blend it, if any did; -1 if declined) and float64 values."""
    node = np.empty(len(table), np.int32)
    node[endings.row] = endings.node
    values = tree.values[node]
    if tree.linear:
        values[:, 0] = _linear_values(tree.linear, node, values[:, 0], table, column)
    blended = endings.first_blend >= 0
    if blended.any():
        # From zero, add weight * values in preorder, as a depth-first walk meets them.
        parts = np.flatnonzero(blended[endings.row])
        parts = parts[np.argsort(np.argsort(tree.preorder())[endings.node[parts]])]
        values[blended] = 0.0
        products = endings.weight[parts, None] * tree.values[endings.node[parts]]
        np.add.at(values, endings.row[parts], products)
        node[blended] = endings.first_blend[blended]
        node[endings.row[endings.node < 0]] = -1
    return node, values


def _linear_values(linear: Linear, node: Array, plain: Array, table: Array, column: Array) -> Array:
    total, counts = linear.constant[node], np.diff(linear.first_term)[node]
    missing = np.zeros(len(node), bool)
    for position in range(counts.max(initial=0)):
        row = np.flatnonzero(counts > position)
        term = linear.first_term[:-1][node[row]] + position
        x = table[row, column[linear.feature[term]]]
        missing[row] |= np.isnan(x)
        total[row] += linear.coefficient[term] * x
    return np.where(missing, plain, total)
