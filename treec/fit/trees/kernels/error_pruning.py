"""C4.5's error-based pruning: a subtree gives way to a leaf, or to its largest branch."""

import math
from typing import NamedTuple

import numpy as np

from treec.fit.trees.kernels.jit import kernel, signed, subroutine
from treec.fit.trees.kernels.routing import NodeTests, RankedTable, draw_child, find_branch
from treec.ir import NEXT, Array

_MARGIN = 0.1  # errors by which the simpler tree may be worse


class PrunedTree(NamedTuple):
    """A tree as it is being pruned."""

    first_child: Array  # per node, and the end
    share: Array  # per node: its part of a row that its parent cannot place
    source: Array  # per node: the node whose split it now makes, or -1 at a leaf
    counts: Array  # nodes x classes


class LeafCases(NamedTuple):
    """The pieces of rows at the leaves, laid out so that each node's are a run."""

    start: Array  # per node
    end: Array  # per node
    row: Array
    weight: Array
    label: Array
    min_divisible: float


@subroutine
def pessimistic_errors(counts: Array, confidence: float, deviate: float) -> float:
    """A leaf's rows times the upper confidence limit of its error rate."""
    rows = most = 0.0
    for count in counts:
        rows, most = rows + count, count if count > most else most
    errors = rows - most
    if rows <= 0:
        return 0.0
    seen, square = (errors if errors > 1 else 1.0) + 0.5, deviate * deviate
    upper = rows
    if seen < rows:  # Wilson's limit, with a continuity correction
        root = math.sqrt(seen * (1 - seen / rows) + square / 4)
        upper = rows * (seen + square / 2 + deviate * root) / (rows + square)
    if errors < 1:  # between the exact limit for no error, and that for one
        upper = errors * upper + (1 - errors) * rows * (1 - confidence ** (1 / rows))
    return upper


@kernel
def prune(
    shape: PrunedTree,
    ranked: RankedTable,
    tests: NodeTests,
    pieces: LeafCases,
    confidence: float,
    deviate: float,
) -> None:
    """Change `shape.source` and `shape.counts`, from the bottom up."""
    first_child, share, source, counts = shape
    nodes = len(source)
    cost, trial_cost = np.zeros(nodes, np.float64), np.zeros(nodes, np.float64)
    trial, trial_source = np.zeros(counts.shape, np.float64), np.zeros(nodes, np.int64)
    subtree, stack, weights = (
        np.zeros(nodes, np.int64),
        np.zeros(nodes, np.int64),
        np.zeros(nodes, np.float64),
    )
    for node in range(nodes - 1, -1, -1):
        cost[node] = as_leaf = pessimistic_errors(counts[node], confidence, deviate)
        if source[node] < 0:
            continue
        largest, as_tree, as_branch, size = first_child[node], 0.0, np.inf, signed(0)
        for child in range(first_child[node], first_child[node + 1]):
            as_tree += cost[child]
            largest = child if share[child] > share[largest] + 1e-9 else largest
        if source[largest] >= 0:
            size = _copy_subtree(shape, largest, subtree, trial)
            for i in range(pieces.start[node], pieces.end[node]):
                if not pieces.start[largest] <= i < pieces.end[largest]:
                    _drop(shape, ranked, tests, pieces, i, largest, trial, stack, weights)
            for index in range(size - 1, -1, -1):
                _settle(shape, subtree[index], trial, trial_cost, trial_source, confidence, deviate)
            as_branch = trial_cost[largest]
        if as_leaf <= as_tree + _MARGIN and as_leaf <= as_branch + _MARGIN:
            source[node] = -1
        elif as_branch <= as_tree + _MARGIN:
            for other in subtree[:size]:
                source[other] = trial_source[other]
                for k in range(counts.shape[1]):
                    counts[other, k] = trial[other, k]
            source[node], cost[node] = source[largest], as_branch
        else:
            cost[node] = as_tree


@subroutine
def _copy_subtree(shape: PrunedTree, top: int, subtree: Array, trial: Array) -> int:
    """List a subtree's nodes, parents first, and copy their counts to `trial`."""
    subtree[0], size, index = top, 1, 0
    while index < size:
        node, index = subtree[index], index + 1
        for k in range(trial.shape[1]):
            trial[node, k] = shape.counts[node, k]
        split = shape.source[node]
        if split >= 0:
            for child in range(shape.first_child[split], shape.first_child[split + 1]):
                subtree[size], size = child, size + 1
    return size


@subroutine
def _drop(
    shape: PrunedTree,
    ranked: RankedTable,
    tests: NodeTests,
    pieces: LeafCases,
    piece: int,
    top: int,
    trial: Array,
    stack: Array,
    weights: Array,
) -> None:
    """Add one piece to the counts of each node that it passes from `top` down."""
    row, label = signed(pieces.row[piece]), pieces.label[piece]
    stack[0], weights[0], height = top, pieces.weight[piece], 1
    while height:
        height -= 1
        node, weight = stack[height], weights[height]
        trial[node, label] += weight
        split = shape.source[node]
        if split < 0:
            continue
        start, end = shape.first_child[split], shape.first_child[split + 1]
        branch = find_branch(
            ranked, tests, tests.first_test[split], tests.first_test[split + 1], row
        )
        if branch == NEXT and weight < pieces.min_divisible:
            branch = draw_child(shape.share, start, end, row) - start
        if branch != NEXT:
            stack[height], height = start + branch, height + 1
            continue
        for child in range(start, end):
            stack[height], weights[height], height = child, weight * shape.share[child], height + 1


@subroutine
def _settle(
    shape: PrunedTree,
    node: int,
    trial: Array,
    cost: Array,
    source: Array,
    confidence: float,
    deviate: float,
) -> None:
    """Decide afresh whether a node of a raised branch keeps its split; its children are done."""
    cost[node], source[node] = pessimistic_errors(trial[node], confidence, deviate), -1
    split, as_tree = shape.source[node], 0.0
    if split >= 0:
        for child in range(shape.first_child[split], shape.first_child[split + 1]):
            as_tree += cost[child]
        if as_tree + _MARGIN < cost[node]:
            cost[node], source[node] = as_tree, split
