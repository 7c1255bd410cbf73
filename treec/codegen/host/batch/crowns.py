"""A tree's crown: the nodes that are evaluated for all rows at once.

The crown is the whole tree where that has at most 256 leaves, and otherwise its busiest top. Nodes
that have several ways in are repeated. Its exits are numbered from left to right. Each exit but the
first lies just right of one node, and a row *turns* there if it passes that node's test and turned
at the node's `owner`: the leftmost exit under the node. The last exit at which a row turns is the
one that it takes, so left turns need no test.
"""

import heapq
from typing import NamedTuple

import numpy as np

from treec.lowering import Graph

MAX_EXITS = 256  # an exit's number fits a byte


class Crown(NamedTuple):
    exits: list[int]  # references, as in `Graph`
    nodes: list[int]  # for each exit but the first
    owners: list[int]  # likewise

    @property
    def is_whole(self) -> bool:
        return max(self.exits) < 0


def find_crowns(graph: Graph) -> list[Crown]:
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
    """The reference at each place of the crown, and the first of each inner place's children."""
    references, children = [root], dict[int, int]()
    waiting = [(0.0, 0)] * (root >= 0)
    while waiting and len(children) < MAX_EXITS - 1:
        place = heapq.heappop(waiting)[1]
        children[place] = len(references)
        for child in left[references[place]], right[references[place]]:
            if child >= 0:
                heapq.heappush(waiting, (-traffic[child], len(references)))
            references.append(child)
    return references, children


def _number(references: list[int], children: dict[int, int]) -> Crown:
    crown, pending, place = Crown([], [], []), [], 0
    while True:
        while place in children:
            pending.append((children[place] + 1, references[place], len(crown.exits)))
            place = children[place]
        crown.exits.append(references[place])
        if not pending:
            return crown
        place, node, owner = pending.pop()
        crown.nodes.append(node)
        crown.owners.append(owner)
