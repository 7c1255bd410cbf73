"""One tree as the Nodes of a TreeModel."""

from typing import NamedTuple

import numpy as np

from treec.export.forest import ending_nodes
from treec.export.pmml.language import Pmml
from treec.ir import BLEND, DECLINE, STOP, Array, Label, Statistics, Tree
from treec.lowering.conditions import Condition

_STRATEGIES = {None: "none", STOP: "lastPrediction", BLEND: "weightedConfidence"}
_DEEPEST_INDENT = 40  # levels; beyond it, a deep tree's file would grow with the square of its size


class Node(NamedTuple):
    """A Node's start, and the ends that follow it."""

    level: int
    id: int
    score: Label | None
    rows: float | None
    predicate: str
    distribution: list[tuple[Label, float, float]]  # each class, its count and its probability
    closes: list[int]  # the levels of the nodes that end before the next one starts


class TreeModel(NamedTuple):
    nodes: list[Node]  # in preorder
    if_missing: str
    if_no_child: str


def tree_model(language: Pmml, tree: Tree) -> TreeModel:
    exits, labels = language.exits(tree), language.output.labels
    targets = {target for own in exits for target in own}
    if_unknown = language.if_unknown if language.if_unknown in targets else None
    if {STOP, DECLINE} <= targets - {if_unknown}:
        raise language.refusal("a tree that can blend, stop early and give no prediction")
    results, probabilities = language.node_results(tree)
    known = tree.statistics or Statistics()
    rows = _record_counts(language, tree, exits)
    predicates = _predicates(language, tree, exits)
    ends, order, depths = set(ending_nodes(exits)), tree.preorder(), tree.depths().tolist()
    nodes, ids = [], tree.node_ids.tolist()
    for node, next_depth in zip(order, [*(depths[n] for n in order[1:]), 0], strict=True):
        score, distribution = None, []
        if node in ends or tree.values[node].any():  # Some sources leave inner nodes blank.
            score = labels[results[node]] if labels else float(results[node])
        if score is not None and probabilities is not None:
            counts = _class_counts(known, node, probabilities[node], rows[node])
            distribution = list(zip(labels, counts, probabilities[node].tolist(), strict=True))
        closes = [min(x, _DEEPEST_INDENT) for x in range(depths[node], next_depth - 1, -1)]
        count = float(rows[node]) if np.isfinite(rows[node]) else None
        level = min(depths[node], _DEEPEST_INDENT)
        nodes.append(Node(level, ids[node], score, count, predicates[node], distribution, closes))
    return TreeModel(
        nodes,
        _STRATEGIES[if_unknown],
        "returnLastPrediction" if STOP in targets - {if_unknown} else "returnNullPrediction",
    )


def _predicates(language: Pmml, tree: Tree, exits: list[dict[int, Condition]]) -> list[str]:
    """The predicate of each node. It is false for a node that no row can reach."""
    predicates = [language.all_of([])] + [language.any_of([])] * (tree.node_count - 1)
    for own in exits:
        fallback = own.get(language.if_unknown) if language.if_unknown else None
        for target, condition in own.items():
            if target >= 0:
                predicates[target] = language.branch(condition, fallback)
    return predicates


def _record_counts(language: Pmml, tree: Tree, exits: list[dict[int, Condition]]) -> Array:
    """Each node's rows, or NaN. PMML blends by them, so there they follow the weights."""
    known = tree.statistics or Statistics()
    rows = np.full(tree.node_count, np.nan) if known.rows is None else known.rows.copy()
    for own, children in zip(exits, tree.children(), strict=True):
        if BLEND in own:
            assert tree.blend_weights is not None
            weights = tree.blend_weights[children]
            total = rows[children].sum()
            if not np.isclose(weights.sum(), 1, 1e-9, 0):
                raise language.refusal("a split whose blend weights do not add up to 1")
            if not (total > 0 and np.allclose(rows[children], total * weights, 1e-12, 0)):
                rows[children] = (total if total > 0 else 1) * weights  # as in a boosted tree
            if any(w > 0 and c not in own for c, w in zip(children, weights, strict=True)):
                raise language.refusal("a branch that only blended rows can take")
    return rows


def _class_counts(known: Statistics, node: int, probabilities: Array, rows: float) -> list[float]:
    """PMML requires counts. Where none match the rows, they follow from the probabilities."""
    counts = None if known.class_counts is None else known.class_counts[node]
    if counts is None or counts.shape != probabilities.shape or not np.isclose(counts.sum(), rows):
        counts = probabilities * (rows if rows >= 0 else 1)
    return list(counts.tolist())
