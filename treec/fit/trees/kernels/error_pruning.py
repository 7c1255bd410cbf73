"""C4.5's error-based pruning: a subtree is replaced by a leaf, or its largest branch is raised."""

import math
from typing import NamedTuple

import numpy as np

from treec.fit.trees.kernels.jit import kernel, signed, subroutine
from treec.fit.trees.kernels.routing import NodeTests, RankedTable, draw_child, find_branch
from treec.ir import NEXT, Array

_MARGIN = 0.1  # as in C4.5, the simpler tree wins unless it is worse by this many errors
_TIE = 1e-9  # a smaller difference is rounding error


class PrunedTree(NamedTuple):
    """A tree as it is being pruned."""

    first_child: Array  # per node, and the end
    fraction: Array  # per node: as in TrainingTree
    source: Array  # per node: the node whose split it now makes, or -1 at a leaf
    counts: Array  # nodes x classes


class LeafCases(NamedTuple):
    """The rows, or fractions of rows, at the leaves. Those under any node are one run."""

    start: Array  # per node
    end: Array  # per node
    row: Array
    weight: Array
    label: Array
    min_divisible: float


class ConfidenceLimit(NamedTuple):
    confidence: float
    deviate: float  # the standard normal value that is exceeded with that probability


@subroutine
def pessimistic_errors(counts: Array, limit: ConfidenceLimit) -> float:
    """A leaf's rows times the upper confidence limit of its error rate."""
    confidence, deviate = limit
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
    tree: PrunedTree, data: RankedTable, tests: NodeTests, cases: LeafCases, limit: ConfidenceLimit
) -> None:
    """Prune from the bottom up, by changing `tree.source` and `tree.counts`."""
    first_child, fraction, source, counts = tree
    nodes = len(source)
    cost, raised_cost = np.zeros(nodes, np.float64), np.zeros(nodes, np.float64)
    # The largest branch as it would be if it were raised, and had all of its parent's cases.
    raised_source, raised_counts = np.zeros(nodes, np.int64), np.zeros(counts.shape, np.float64)
    raised = PrunedTree(first_child, fraction, raised_source, raised_counts)
    subtree = np.zeros(nodes, np.int64)
    stack = np.zeros(nodes, np.int64), np.zeros(nodes, np.float64)
    for node in range(nodes - 1, -1, -1):
        cost[node] = as_leaf = pessimistic_errors(counts[node], limit)
        if source[node] < 0:
            continue
        largest, as_tree, as_branch, size = first_child[node], 0.0, np.inf, signed(0)
        for child in range(first_child[node], first_child[node + 1]):
            as_tree += cost[child]
            largest = child if fraction[child] > fraction[largest] + _TIE else largest
        if source[largest] >= 0:
            size = _list_subtree(tree, largest, subtree)
            _copy_nodes(tree, raised, subtree[:size])
            for case in range(cases.start[node], cases.end[node]):
                if not cases.start[largest] <= case < cases.end[largest]:
                    _add_case(raised, data, tests, cases, case, largest, stack)
            for index in range(size - 1, -1, -1):
                _prune_again(raised, subtree[index], raised_cost, limit)
            as_branch = raised_cost[largest]
        if as_leaf <= as_tree + _MARGIN and as_leaf <= as_branch + _MARGIN:
            source[node] = -1
        elif as_branch <= as_tree + _MARGIN:
            _copy_nodes(raised, tree, subtree[:size])
            source[node], cost[node] = source[largest], as_branch
        else:
            cost[node] = as_tree


@subroutine
def _list_subtree(tree: PrunedTree, top: int, subtree: Array) -> int:
    """List the nodes from `top` down in `subtree`, parents first, and return their number."""
    subtree[0], size, index = top, 1, 0
    while index < size:
        split, index = tree.source[subtree[index]], index + 1
        if split >= 0:
            for child in range(tree.first_child[split], tree.first_child[split + 1]):
                subtree[size], size = child, size + 1
    return size


@subroutine
def _copy_nodes(tree: PrunedTree, copy: PrunedTree, nodes: Array) -> None:
    for node in nodes:
        copy.source[node] = tree.source[node]
        for k in range(tree.counts.shape[1]):
            copy.counts[node, k] = tree.counts[node, k]


@subroutine
def _add_case(
    tree: PrunedTree,
    data: RankedTable,
    tests: NodeTests,
    cases: LeafCases,
    case: int,
    top: int,
    stack: tuple[Array, Array],
) -> None:
    """Add one case to the counts of each node that it passes from `top` down."""
    (nodes, weights), row, label = stack, signed(cases.row[case]), cases.label[case]
    nodes[0], weights[0], height = top, cases.weight[case], 1
    while height:
        height -= 1
        node, weight = nodes[height], weights[height]
        tree.counts[node, label] += weight
        split = tree.source[node]
        if split < 0:
            continue
        start, end = tree.first_child[split], tree.first_child[split + 1]
        branch = find_branch(data, tests, tests.first_test[split], tests.first_test[split + 1], row)
        if branch == NEXT and weight < cases.min_divisible:
            branch = draw_child(tree.fraction, start, end, row) - start
        if branch != NEXT:
            nodes[height], height = start + branch, height + 1
            continue
        for child in range(start, end):
            nodes[height], weights[height] = child, weight * tree.fraction[child]
            height += 1


@subroutine
def _prune_again(tree: PrunedTree, node: int, cost: Array, limit: ConfidenceLimit) -> None:
    """Decide whether a node of a raised branch keeps its split, once its children are decided."""
    split, as_tree = tree.source[node], 0.0
    cost[node], tree.source[node] = pessimistic_errors(tree.counts[node], limit), -1
    if split >= 0:
        for child in range(tree.first_child[split], tree.first_child[split + 1]):
            as_tree += cost[child]
        if as_tree + _MARGIN < cost[node]:
            cost[node], tree.source[node] = as_tree, split
