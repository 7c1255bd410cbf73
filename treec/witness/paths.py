"""Finding ranks that lead a row to each node and leaf of the lowered trees.

The ranks that a column may still take are the bits of one integer; the bit above the last rank
stands for a missing value.
"""

import functools
import random
from collections.abc import Iterator

import numpy as np

from treec.ir import Array
from treec.lowering.graph import NO_FORK, NO_SET, Graph

FREE = -1  # in place of a rank: the path does not depend on this column
_MAX_VISITS = 4  # of a node with several parents


def bits(mask: Array) -> int:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


class PathFinder:
    """A depth-first search of the trees, which narrows each column's ranks on its way down."""

    def __init__(self, graph: Graph, possible: list[int], preferred: list[int]) -> None:
        """Per column, the ranks that are `possible`, and those to use where there is a choice."""
        self._graph, self._allowed, self._preferred = graph, list(possible), preferred
        self._ranks = np.full(len(graph.columns), FREE, np.int32)
        self._random = random.Random(0)
        self._set_bits = functools.cache(lambda number: bits(graph.sets[number]))

    def arrivals(self, wanted: Array) -> Iterator[tuple[int, Array]]:
        """Each reachable node that is wanted, or leaf next to one, with a row's ranks there."""
        graph, on_path = self._graph, _with_ancestors(self._graph, wanted)
        visits: dict[int, int] = {}
        # An entry enters a reference, or with None restores a column on the way back.
        stack: list[tuple[int | None, int, int, int]]
        stack = [(root, FREE, 0, 0) for root in graph.roots.tolist() if root >= 0 and on_path[root]]
        while stack:
            reference, column, allowed, rank = stack.pop()
            if column != FREE:
                self._allowed[column], self._ranks[column] = allowed, rank
            if reference is None:
                continue
            visits[reference] = visit = visits.get(reference, 0) + 1
            if visit == 1 and (reference < 0 or wanted[reference]):
                yield reference, self._ranks.copy()
            if reference < 0 or visit > _MAX_VISITS:
                continue
            column = int(graph.column[reference])
            stack.append((None, column, self._allowed[column], int(self._ranks[column])))
            for child, allowed in self._branches(reference, column):
                if allowed and (wanted[reference] if child < 0 else on_path[child]):
                    stack.append((child, column, allowed, self._pick(column, allowed)))

    def _branches(self, node: int, column: int) -> list[tuple[int, int]]:
        graph, allowed = self._graph, self._allowed[column]
        left, right = int(graph.left[node]), int(graph.right[node])
        if graph.fork_number[node] != NO_FORK:
            return []  # its children are also reached through other nodes
        missing = 2 << len(graph.columns[column].cuts)
        if graph.set_number[node] == NO_SET:
            going_right = missing - (2 << int(graph.rank[node]))
        else:
            going_right = self._set_bits(int(graph.set_number[node]))
        if graph.missing_right[node]:
            going_right |= missing
        return [(left, allowed & ~going_right), (right, allowed & going_right)]

    def _pick(self, column: int, allowed: int) -> int:
        choices = allowed & self._preferred[column] or allowed
        lowest = (choices & -choices).bit_length() - 1
        start = self._random.randrange(lowest, choices.bit_length())
        above = choices >> start
        return start + (above & -above).bit_length() - 1


def _with_ancestors(graph: Graph, wanted: Array) -> Array:
    marked = np.append(wanted, False)  # every leaf reads the last entry
    left, right = np.maximum(graph.left, -1), np.maximum(graph.right, -1)
    waiting = np.flatnonzero(~wanted)
    while (found := marked[left[waiting]] | marked[right[waiting]]).any():
        marked[waiting[found]] = True
        waiting = waiting[~found]
    return marked
