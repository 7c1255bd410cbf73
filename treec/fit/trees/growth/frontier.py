"""The rows at each node of one level of a tree."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from treec.fit.trees.growth.blocks import ColumnBlock
from treec.fit.trees.kernels import crosstabs, routing
from treec.fit.trees.kernels.crosstabs import SQUARES, WEIGHT, Crosstabs, TargetRows
from treec.fit.trees.kernels.routing import NodeRows, NodeTests
from treec.fit.trees.training_set import TrainingSet
from treec.ir import Array
from treec.ir.arrays import joined_ranges, offsets, run_indices

MEAN = 1  # the totals of a continuous target are WEIGHT, MEAN and SQUARES about that mean
_MAX_FRACTIONAL_CASES = 4_000_000  # about the most parts that blending divides the rows into
_EMPTY = np.zeros(0)


@dataclass(frozen=True)
class Frontier:
    """Each node's rows are a run. A row that a blend has divided is in several runs."""

    data: TrainingSet
    first: Array  # per node, and the end
    row: Array
    weight: Array
    min_divisible: float  # a lighter fraction of a row is not divided again

    @classmethod
    def root(cls, data: TrainingSet, rows: Array, weights: Array | None = None) -> "Frontier":
        weight = (data.weight if weights is None else weights)[rows]
        min_divisible = min(weight.sum() / _MAX_FRACTIONAL_CASES, weight.mean() / 2)
        return cls(data, offsets([len(rows)]), rows.astype(np.uint32), weight, float(min_divisible))

    def __len__(self) -> int:
        return len(self.first) - 1

    @cached_property
    def node(self) -> Array:
        return run_indices(self.first)

    @cached_property
    def target(self) -> Array:
        return self.data.target.values.take(self.row)

    @cached_property
    def sizes(self) -> Array:
        return np.add.reduceat(self.weight, self.first[:-1])

    @property
    def _rows(self) -> NodeRows:
        return NodeRows(self.first, self.row, self.weight)

    @cached_property
    def _means(self) -> tuple[Array, Array]:
        """Each node's mean, and each row's deviation, which is exactly zero in a constant node."""
        starts = self.first[:-1]
        origin = self.target[starts]
        shifted = self.target - origin[self.node]
        shift = np.add.reduceat(shifted * self.weight, starts) / self.sizes
        return origin + shift, shifted - shift[self.node]

    @cached_property
    def _summands(self) -> tuple[Array, Array, int]:
        """Each row's label and value, as in TargetRows, and how many sums an entry has."""
        if class_count := self.data.target.class_count:
            return self.target, _EMPTY, class_count
        return np.full(len(self.row), WEIGHT, np.uint32), self._means[1], SQUARES + 1

    def totals(self) -> Array:
        """Per node: each class's weight, or WEIGHT, MEAN and SQUARES. No node may be empty."""
        if class_count := self.data.target.class_count:
            first_class = np.arange(len(self) + 1) * class_count
            return self.add_up(first_class, self.target.view(np.int32)).reshape(len(self), -1)
        means, deviations = self._means
        squares = np.add.reduceat(self.weight * deviations**2, self.first[:-1])
        return np.stack([self.sizes, means, squares], axis=1)

    def add_up(self, first_bin: Array, bins: Array) -> Array:
        """The weight in each node's bins, given each row's bin. A negative bin is left out."""
        sums = np.zeros((2, first_bin[-1]))
        crosstabs.add_up(self.first, first_bin, bins, self.weight, sums)
        return sums[0] + sums[1]

    def crosstabs(self, block: ColumnBlock, branches: Array | None = None) -> Crosstabs:
        """Cross-tabulate a block against the target, or against the branches of a binary split."""
        summands = self._summands if branches is None else (branches, _EMPTY, 2)
        return self._tabulate(block, *summands)

    def _tabulate(self, block: ColumnBlock, label: Array, value: Array, width: int) -> Crosstabs:
        columns, counts = len(block.columns), self.first[1:] - self.first[:-1]
        room = np.minimum(counts * columns, block.first_key[-1]).sum()
        first, known = np.empty(len(self) * columns + 1, int), np.empty(len(self) * columns, int)
        tables = Crosstabs(first, known, np.empty(room, int), np.empty((room, width)))
        rows = TargetRows(self.first, self.row, self.weight, label.view(np.uint32), value)
        scratch = np.zeros((block.first_key[-1], width))
        crosstabs.cross_tabulate(block.keys, block.first_key, rows, scratch, tables)
        return Crosstabs(first, known, tables.code[: first[-1]], tables.sums[: first[-1]])

    def branch_crosstabs(self, tests: NodeTests) -> Crosstabs:
        """Cross-tabulate the branches of one node's first test, as if they were a column."""
        branch = self.branches(tests._replace(first_test=tests.first_test[0] + np.arange(2)))
        undecided = branch.max() + 1
        keys = np.where(branch < 0, undecided, branch).astype(np.uint32).reshape(-1, 1)
        rows = replace(self, row=np.arange(len(keys), dtype=np.uint32))
        block = ColumnBlock(np.zeros(1, int), True, keys, offsets([undecided + 1]))
        return rows._tabulate(block, *self._summands)

    def select_nodes(self, wanted: Array) -> "Frontier":
        if wanted.all():
            return self
        counts = (self.first[1:] - self.first[:-1])[wanted]
        return self._take(offsets(counts), joined_ranges(self.first[:-1][wanted], counts))

    def select_rows(self, wanted: Array) -> "Frontier":
        kept = np.flatnonzero(wanted)
        return self._take(np.searchsorted(kept, self.first), kept)

    def branches(self, tests: NodeTests) -> Array:
        """Each row's branch, or NEXT if none of its node's tests decides."""
        branch = np.empty(len(self.row), np.int32)
        routing.find_branches(self.data.ranked, tests, self._rows, branch)
        return branch

    def children(self, branch: Array, first_child: Array, fraction: Array) -> "Frontier":
        """The next level, whose nodes `first_child` numbers from zero."""
        moves = self._rows, branch, first_child, fraction, self.min_divisible
        counted = NodeRows(np.zeros(len(fraction), int), self.row[:0], self.weight[:0])
        routing.partition(*moves, counted)
        first = offsets(counted.first)
        row, weight = np.empty(first[-1], np.uint32), np.empty(first[-1])
        routing.partition(*moves, NodeRows(first.copy(), row, weight))
        return Frontier(self.data, first, row, weight, self.min_divisible)

    def _take(self, first: Array, kept: Array) -> "Frontier":
        return Frontier(self.data, first, self.row[kept], self.weight[kept], self.min_divisible)
