"""A tree as it is grown and pruned, before it becomes an `ir.Tree`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treec.fit.trees.growth.frontier import Frontier
from treec.fit.trees.growth.splits import join_tests, take_tests
from treec.fit.trees.kernels.routing import NodeTests
from treec.ir import Array
from treec.ir.arrays import joined_ranges, offsets, run_indices


@dataclass(frozen=True)
class TrainingTree:
    """Nodes are numbered breadth first, so a level is a run, and so are a node's children."""

    rows: Array  # the rows of the training set that it was grown on
    first_child: Array  # per node, and the end
    tests: NodeTests
    fraction: Array  # per node: how much it gets of a row that its parent's tests leave undecided
    totals: Array  # per node, as Frontier.totals gives them
    statistics: Array  # nodes x splits.STATISTICS; NaN at a leaf

    def __len__(self) -> int:
        return len(self.fraction)

    @cached_property
    def parent(self) -> Array:
        return np.append(-1, run_indices(self.first_child))

    @cached_property
    def is_split(self) -> Array:
        return np.diff(self.first_child) > 0

    def levels(self) -> Iterator[slice]:
        start, end = 0, 1
        while start < end:
            yield slice(start, end)
            start, end = end, int(self.first_child[end])

    def path_to(self, node: int) -> tuple[int, ...]:
        """The branches from the root to a node, which changes elsewhere in the tree leave alone."""
        path = []
        while node:
            parent = int(self.parent[node])
            path.append(int(node - self.first_child[parent]))
            node = parent
        return tuple(reversed(path))

    def node_at(self, path: Sequence[int]) -> int:
        node = 0
        for branch in path:
            node = int(self.first_child[node]) + branch
        return node

    def leaves_under(self, node: int) -> set[int]:
        leaves, start, end = set[int](), node, node + 1
        while start < end:
            leaves.update(other for other in range(start, end) if not self.is_split[other])
            start, end = int(self.first_child[start]), int(self.first_child[end])
        return leaves

    def descend(self, frontier: Frontier) -> Iterator[tuple[slice, Frontier]]:
        """Each level's nodes, and the rows that reach them from the root's `frontier`."""
        for level in self.levels():
            yield level, frontier
            bounds = slice(level.start, level.stop + 1)
            first_child = self.first_child[bounds]
            tests = self.tests._replace(first_test=self.tests.first_test[bounds])
            branch = frontier.branches(tests)
            fraction = self.fraction[first_child[0] : first_child[-1]]
            frontier = frontier.children(branch, first_child - first_child[0], fraction)

    def pruned(self, splits: Array) -> "TrainingTree":
        """The tree in which every node that is not marked in `splits` is a leaf."""
        return self.restructured(np.where(splits & self.is_split, np.arange(len(self)), -1))

    def grafted(self, branches: Mapping[int, "TrainingTree"]) -> "TrainingTree":
        """The tree in which each of these nodes has a new branch in place of all below it."""
        parts = [self, *branches.values()]
        starts = offsets([len(part) for part in parts])
        first_child = [p.first_child[:-1] + at for p, at in zip(parts, starts, strict=False)]
        test_counts = np.concatenate([np.diff(part.tests.first_test) for part in parts])
        side_by_side = TrainingTree(
            self.rows,
            np.append(np.concatenate(first_child), starts[-1]),
            join_tests(offsets(test_counts), [part.tests for part in parts]),
            np.concatenate([part.fraction for part in parts]),
            np.concatenate([part.totals for part in parts]),
            np.concatenate([part.statistics for part in parts]),
        )
        source = np.where(test_counts > 0, np.arange(starts[-1]), -1)
        source[list(branches)] = source[starts[1:-1]]
        return side_by_side.restructured(source)

    def restructured(self, source: Array) -> "TrainingTree":
        """The tree in which each node makes the split of the node `source`, or none for -1."""
        child_counts = np.append(np.diff(self.first_child), 0)[source]
        levels = [np.zeros(1, np.int64)]
        while len(level := levels[-1]):
            levels.append(joined_ranges(self.first_child[source[level]], child_counts[level]))
        kept = np.concatenate(levels)
        source = source[kept]
        test_counts = np.append(np.diff(self.tests.first_test), 0)[source]
        which = joined_ranges(self.tests.first_test[source], test_counts)
        return TrainingTree(
            self.rows,
            1 + offsets(child_counts[kept]),
            take_tests(self.tests, offsets(test_counts), which),
            self.fraction[kept],
            self.totals[kept],
            np.where(source[:, None] < 0, np.nan, self.statistics[source]),
        )
