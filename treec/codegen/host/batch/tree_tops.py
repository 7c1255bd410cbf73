"""A tree's top: the nodes that are evaluated for all rows at once.

The top is the whole tree where that has at most 256 leaves, and otherwise its busiest nodes. A
shared node is repeated. The top's leaves are numbered from left to right, and each but the first
is the leftmost leaf of one node's right branch, which takes its number. A row takes that branch if
it passes the node's test and took the *parent*: the last right branch above the node, or else 0.
The last right branch that a row takes gives its leaf, so left branches need no test.
"""

import heapq
from typing import NamedTuple

import numpy as np

from treec.lowering import Graph

MAX_TOP_LEAVES = 256  # a top leaf's number fits a byte


class TreeTop(NamedTuple):
    top_leaves: list[int]  # references, as in `Graph`
    nodes: list[int]  # for each top leaf but the first
    parents: list[int]  # likewise

    @property
    def is_whole(self) -> bool:
        return max(self.top_leaves) < 0


def find_tops(graph: Graph) -> list[TreeTop]:
    left, right = graph.left.tolist(), graph.right.tolist()
    traffic = _traffic(graph, left, right)
    return [_number(*_grow(root, left, right, traffic)) for root in graph.roots.tolist()]


def _traffic(graph: Graph, left: list[int], right: list[int]) -> list[float]:
    """By reference: the training rows that went there, or else the leaves that it leads to."""
    traffic = [0.0] * graph.node_count + np.maximum(graph.leaves.rows, 1e-9)[::-1].tolist()
    for node in reversed(range(graph.node_count)):
        traffic[node] = traffic[left[node]] + traffic[right[node]]
    return traffic


def _grow(
    root: int, left: list[int], right: list[int], traffic: list[float]
) -> tuple[list[int], dict[int, int]]:
    """The reference of each of the top's nodes, and the index of each inner node's left child."""
    references, children = [root], dict[int, int]()
    waiting = [(0.0, 0)] if root >= 0 else []
    while waiting and len(children) < MAX_TOP_LEAVES - 1:
        index = heapq.heappop(waiting)[1]
        children[index] = len(references)
        for child in left[references[index]], right[references[index]]:
            if child >= 0:
                heapq.heappush(waiting, (-traffic[child], len(references)))
            references.append(child)
    return references, children


def _number(references: list[int], children: dict[int, int]) -> TreeTop:
    top, pending, index = TreeTop([], [], []), [], 0
    while True:
        while index in children:
            pending.append((children[index] + 1, references[index], len(top.top_leaves)))
            index = children[index]
        top.top_leaves.append(references[index])
        if not pending:
            return top
        index, node, parent = pending.pop()
        top.nodes.append(node)
        top.parents.append(parent)
