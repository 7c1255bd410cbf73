"""A tree's top: the nodes that are evaluated for all rows at once.

The top is the whole tree where that has at most 256 leaves, and otherwise its busiest nodes. A node
with two ways in is repeated. The *top leaves*, where the top ends, are numbered from left to right.
Each right branch has the number of its leftmost top leaf, and the root counts as branch 0. A row
takes a right branch if it passes the node's test and took the *parent*, the nearest right branch
above. The last one that it takes gives its top leaf, so left branches need no test.

A complete tree needs no table of parents, and takes a third less time for each node. So trees that
are nearly complete, as those of a limited depth often are, are filled out by repeating leaves.
"""

import heapq
from itertools import compress
from typing import NamedTuple

import numpy as np

from treec.lowering import Graph

MAX_TOP_LEAVES = 256  # a top leaf's number fits a byte
_LEAST_FULLNESS = 0.6  # the share of a complete tree's leaves from which it pays to fill a tree out


class TreeTop(NamedTuple):
    top_leaves: list[int]  # references, as in `Graph`: node r, or leaf ~r if negative
    nodes: list[int]  # the node of each right branch, from branch 1 on
    parents: list[int]  # the parent of each of those branches

    @property
    def is_whole(self) -> bool:
        return max(self.top_leaves) < 0


def find_tops(graph: Graph) -> list[TreeTop]:
    left, right = graph.left.tolist(), graph.right.tolist()
    traffic = _traffic(graph, left, right)
    roots = graph.roots.tolist()
    tops = [_number(*_grow(root, left, right, traffic)) for root in roots]
    depths = find_depths(graph, left, right)
    is_full = [
        depth <= 8 and len(top.top_leaves) >= _LEAST_FULLNESS * 2**depth
        for top, depth in zip(tops, depths, strict=True)
    ]
    chosen = max(compress(depths, is_full), default=0)  # the C has code for one depth
    return [
        _number(*fill_out(root, left, right, depth)) if full and depth == chosen else top
        for root, top, depth, full in zip(roots, tops, depths, is_full, strict=True)
    ]


def find_depths(graph: Graph, left: list[int], right: list[int]) -> list[int]:
    """Each tree's most tests on a path. `left` and `right` are the graph's."""
    heights = [0] * (graph.node_count + len(graph.leaves))
    for node in reversed(range(graph.node_count)):
        heights[node] = 1 + max(heights[left[node]], heights[right[node]])
    return [heights[root] for root in graph.roots.tolist()]


def _traffic(graph: Graph, left: list[int], right: list[int]) -> list[float]:
    """Per reference: its training rows or, where those are unknown, a tiny weight per leaf."""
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


def fill_out(
    root: int, left: list[int], right: list[int], depth: int
) -> tuple[list[int], dict[int, int]]:
    """Like `_grow`, for a complete tree, level by level. A repeated leaf's parent repeats too."""
    references, children = [root], {index: 2 * index + 1 for index in range(2**depth - 1)}
    for index in children:
        reference = references[index]
        references += [left[reference], right[reference]] if reference >= 0 else [reference] * 2
    for index in children:
        if references[index] < 0:
            references[index] = references[(index - 1) // 2]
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
