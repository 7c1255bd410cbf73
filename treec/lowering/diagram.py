"""All trees as one decision diagram, in which equal subtrees are a single node.

What counts as equal depends on the question: a class needs fewer splits than a score does. So a
diagram is built for a *code* per leaf, and leaves that have the same code are the same leaf.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treec.ir import Array
from treec.lowering.graph import NO_FORK, NO_SET, Graph

UNSEEN_LEAF_ROWS = 1e-9  # added to each leaf's rows: one that training never reached is possible
_MOST_ROWS = 1e300  # shared nodes count many times, and the total must stay finite


class BinarySplit(NamedTuple):
    """A present value goes right where an odd number of `edges` lie below it."""

    position: int  # in the row
    edges: tuple[float, ...]
    missing_right: bool


class Fork(NamedTuple):
    """A row takes both branches, each with a weight."""

    number: int


class DiagramNode(NamedTuple):
    test: BinarySplit | Fork
    left: int  # an earlier node, or `~code` for a leaf
    right: int


@dataclass(frozen=True)
class Diagram:
    """Each node comes after all that it leads to."""

    nodes: list[DiagramNode]
    right_rates: list[float]  # per node: how often training rows went right
    roots: list[int]
    codes: Array  # per leaf of the graph
    origins: dict[int, list[int]]  # the nodes of the graph that a node stands for

    @property
    def splits(self) -> list[BinarySplit]:
        """The distinct splits."""
        return list(
            dict.fromkeys(test for test, _, _ in self.nodes if isinstance(test, BinarySplit))
        )

    def mean_steps(self) -> list[float]:
        """For each tree, how many tests a training row met."""
        steps: dict[int, float] = {}
        for number, (_, left, right) in enumerate(self.nodes):
            rate = self.right_rates[number]
            steps[number] = 1 + (1 - rate) * steps.get(left, 0) + rate * steps.get(right, 0)
        return [steps.get(root, 0) for root in self.roots]

    def most_forks_open(self) -> int:
        """How many branches a blending walk may have put off at once."""
        most: dict[int, int] = {}
        for number, (test, left, right) in enumerate(self.nodes):
            most[number] = max(most.get(left, 0) + isinstance(test, Fork), most.get(right, 0))
        return max(most.values(), default=0)


def reduce_graph(
    graph: Graph, codes: Array, takes_missing: bool, fork_code: int | None = None
) -> Diagram:
    """The diagram for these codes of the leaves. A `fork_code` ends a walk that would blend."""
    builder, origins = _Builder(), dict[int, list[int]]()
    found = {~leaf: ~code for leaf, code in enumerate(codes.tolist())}
    rows = {~leaf: n + UNSEEN_LEAF_ROWS for leaf, n in enumerate(graph.leaves.rows.tolist())}
    nodes = zip(
        _tests(graph, takes_missing), graph.left.tolist(), graph.right.tolist(), strict=True
    )
    for number, ((test, swapped), left, right) in reversed(list(enumerate(nodes))):
        if swapped:
            left, right = right, left
        total = rows[left] + rows[right]
        rows[number] = min(total, _MOST_ROWS)
        if isinstance(test, Fork) and fork_code is not None:
            found[number] = ~fork_code
        else:
            found[number] = builder.node(test, found[left], found[right], rows[right] / total)
        if found[number] >= 0 and found[number] not in (found[left], found[right]):
            # Where a child's split has taken this one's place, the node stands for that child.
            kept = builder.nodes[found[number]].test
            children = [c for c in (found[left], found[right]) if c >= 0 and kept != test]
            heirs = [c for c in children if builder.nodes[c].test[:2] == kept[:2] != test[:2]]
            own = origins.get(heirs[0], [])[-1:] if heirs else [number]
            origins.setdefault(found[number], []).extend(own)
    roots, compact = [found[root] for root in graph.roots.tolist()], _Builder()
    whole = Diagram(builder.nodes, builder.right_rates, roots, codes, origins)
    return _rebuild(whole, compact, compact.add)


def without_sets(diagram: Diagram) -> Diagram:
    """The same diagram, with a binary search in place of each split that has several edges."""
    if all(len(split.edges) < 2 for split in diagram.splits):
        return diagram
    builder = _Builder()
    return _rebuild(diagram, builder, builder.search)


def _tests(graph: Graph, takes_missing: bool) -> list[tuple[BinarySplit | Fork, bool]]:
    """Each node's test, and whether it swaps its two branches."""
    cuts = [column.cuts.tolist() for column in graph.columns]
    arrays = (graph.column, graph.rank, graph.set_number, graph.missing_right, graph.fork_number)
    tests: list[tuple[BinarySplit | Fork, bool]] = []
    for column, rank, members, right, fork in zip(*(a.tolist() for a in arrays), strict=True):
        if fork != NO_FORK:
            tests.append((Fork(fork), False))
            continue
        edges, swapped = cuts[column][rank : rank + 1], False
        if members != NO_SET:
            mask = graph.sets[members]
            edges, swapped = graph.columns[column].cuts[np.diff(mask)].tolist(), bool(mask[0])
        position = graph.columns[column].position
        tests.append(
            (BinarySplit(position, tuple(edges), takes_missing and right != swapped), swapped)
        )
    return tests


class _Builder:
    def __init__(self) -> None:
        self._numbers: dict[DiagramNode, int] = {}
        self.nodes: list[DiagramNode] = []
        self.right_rates: list[float] = []

    def node(self, test: BinarySplit | Fork, left: int, right: int, right_rate: float) -> int:
        """Like `add`, but without a split that changes nothing."""
        if isinstance(test, BinarySplit):
            if left == right or not (test.edges or test.missing_right):
                return left
            if shorter := self._absorbed(test, left, right, right_rate):
                return self.node(*shorter)
        return self.add(test, left, right, right_rate)

    def add(self, test: BinarySplit | Fork, left: int, right: int, right_rate: float) -> int:
        node = DiagramNode(test, left, right)
        if node not in self._numbers:
            self._numbers[node] = len(self.nodes)
            self.nodes.append(node)
            self.right_rates.append(right_rate)
        return self._numbers[node]

    def _absorbed(
        self, test: BinarySplit, left: int, right: int, rate: float
    ) -> tuple[BinarySplit, int, int, float] | None:
        """One split for two, if a child tests the same feature and can lead to its sibling."""
        for child in (left, right):
            inner, low, high = self.nodes[child] if child >= 0 else (None, 0, 0)
            if not isinstance(inner, BinarySplit) or inner.position != test.position:
                continue
            if len(inner.edges) != 1 or len(test.edges) != 1:
                continue
            if child == right and low == left and inner.edges >= test.edges:
                missing = test.missing_right and inner.missing_right
                rate *= self.right_rates[child]
            elif child == left and high == right and inner.edges <= test.edges:
                missing = test.missing_right or inner.missing_right
                rate += (1 - rate) * self.right_rates[child]
            else:
                continue
            return inner._replace(missing_right=missing), low, high, rate
        return None

    def search(self, test: BinarySplit | Fork, left: int, right: int, right_rate: float) -> int:
        """Like `add`, but a split with several edges becomes a binary search."""
        if isinstance(test, Fork) or len(test.edges) < 2:
            return self.add(test, left, right, right_rate)
        # Join neighbouring runs of buckets until one is left. NaN heads for bucket 0 or 1.
        runs = [(bucket, (left, right)[bucket % 2]) for bucket in range(len(test.edges) + 1)]
        while len(runs) > 1:
            joined = []
            for (start, low), (middle, high) in zip(runs[::2], runs[1::2], strict=False):
                edge, missing = test.edges[middle - 1], test.missing_right and middle == 1
                joined.append(
                    (start, self.add(BinarySplit(test.position, (edge,), missing), low, high, 0.5))
                )
            runs = joined + runs[2 * len(joined) :]
        return runs[0][1]


def _rebuild(
    diagram: Diagram, builder: _Builder, make: Callable[[BinarySplit | Fork, int, int, float], int]
) -> Diagram:
    """Make anew each node that a root reaches."""
    reached = set(diagram.roots)
    for number in reversed(range(len(diagram.nodes))):
        if number in reached:
            reached.update(diagram.nodes[number][1:])
    new: dict[int, int] = {}
    origins: dict[int, list[int]] = {}
    for number, (test, left, right) in enumerate(diagram.nodes):
        if number in reached:
            rate, count = diagram.right_rates[number], len(builder.nodes)
            new[number] = make(test, new.get(left, left), new.get(right, right), rate)
            for made in {new[number], *range(count, len(builder.nodes))}:
                origins.setdefault(made, []).extend(diagram.origins.get(number, ()))
    roots = [new.get(root, root) for root in diagram.roots]
    return Diagram(builder.nodes, builder.right_rates, roots, diagram.codes, origins)
