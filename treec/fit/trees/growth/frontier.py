"""The rows at each node of one level of a tree."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treec.fit.trees.growth.batches import Batch
from treec.fit.trees.kernels import routing
from treec.fit.trees.kernels.routing import Runs, Tests
from treec.fit.trees.kernels.tally import SQUARES, WEIGHT, Rows, Tables, add_up, tally
from treec.fit.trees.sample import Sample
from treec.ir import Array
from treec.ir.arrays import joined_ranges, offsets, run_indices

MEAN = 1  # the totals of a continuous target are WEIGHT, MEAN and SQUARES about that mean
_MOST_PIECES = 4_000_000  # about how many pieces the rows are divided into, at the most
_NO_VALUES = np.zeros(0)


@dataclass(frozen=True)
class Frontier:
    """Each node's rows are a run. A row that was divided is in several runs."""

    sample: Sample
    first: Array  # per node, and the end
    row: Array
    weight: Array
    lightest: float  # a lighter piece of a row is not divided again

    @classmethod
    def root(cls, sample: Sample, rows: Array, weights: Array | None = None) -> "Frontier":
        weight = (sample.weight if weights is None else weights)[rows]
        lightest = min(weight.sum() / _MOST_PIECES, weight.mean() / 2)
        return cls(sample, offsets([len(rows)]), rows.astype(np.uint32), weight, float(lightest))

    def __len__(self) -> int:
        return len(self.first) - 1

    @cached_property
    def node(self) -> Array:
        return run_indices(self.first)

    @cached_property
    def target(self) -> Array:
        return self.sample.target.values.take(self.row)

    @cached_property
    def sizes(self) -> Array:
        return np.add.reduceat(self.weight, self.first[:-1])

    @cached_property
    def _means(self) -> tuple[Array, Array]:
        """Each node's mean, and each row's distance from it; exactly zero in a constant node."""
        starts = self.first[:-1]
        origin = self.target[starts]
        shifted = self.target - origin[self.node]
        shift = np.add.reduceat(shifted * self.weight, starts) / self.sizes
        return origin + shift, shifted - shift[self.node]

    @cached_property
    def _tallied(self) -> tuple[Array, Array, int]:
        if class_count := self.sample.target.class_count:
            return self.target, _NO_VALUES, class_count
        return np.full(len(self.row), WEIGHT, np.uint32), self._means[1], SQUARES + 1

    def totals(self) -> Array:
        """Per node: each class's weight, or WEIGHT, MEAN and SQUARES. No node may be empty."""
        if class_count := self.sample.target.class_count:
            first_class = np.arange(len(self) + 1) * class_count
            return self.add_up(first_class, self.target.view(np.int32)).reshape(len(self), -1)
        means, distances = self._means
        squares = np.add.reduceat(self.weight * distances**2, self.first[:-1])
        return np.stack([self.sizes, means, squares], axis=1)

    def add_up(self, first_bin: Array, bins: Array) -> Array:
        """The weight in each node's bins, from each row's bin; one that is negative is none."""
        sums = np.zeros((2, first_bin[-1]))
        add_up(self.first, first_bin, bins, self.weight, sums)
        return sums[0] + sums[1]

    def tables(self, batch: Batch, branches: Array | None = None) -> Tables:
        """Columns' tables against the target; or against each row's branch of a binary split."""
        label, value, width = self._tallied if branches is None else (branches, _NO_VALUES, 2)
        columns, counts = len(batch.columns), self.first[1:] - self.first[:-1]
        room = np.minimum(counts * columns, batch.first_key[-1]).sum()
        first, known = np.empty(len(self) * columns + 1, int), np.empty(len(self) * columns, int)
        tables = Tables(first, known, np.empty(room, int), np.empty((room, width)))
        rows = Rows(self.first, self.row, self.weight, label.view(np.uint32), value)
        tally(batch.keys, batch.first_key, rows, np.zeros((batch.first_key[-1], width)), tables)
        return Tables(first, known, tables.code[: first[-1]], tables.sums[: first[-1]])

    def of_nodes(self, wanted: Array) -> "Frontier":
        if wanted.all():
            return self
        counts = (self.first[1:] - self.first[:-1])[wanted]
        return self._taking(offsets(counts), joined_ranges(self.first[:-1][wanted], counts))

    def of_rows(self, wanted: Array) -> "Frontier":
        places = np.flatnonzero(wanted)
        return self._taking(np.searchsorted(places, self.first), places)

    def branches(self, tests: Tests) -> Array:
        """Each row's branch, or NEXT."""
        branch = np.empty(len(self.row), np.int32)
        routing.find_branches(self.sample.cells, tests, self.first, self.row, branch)
        return branch

    def children(self, branch: Array, first_child: Array, share: Array) -> "Frontier":
        """The next level, whose nodes `first_child` numbers from zero."""
        moves = Runs(self.first, self.row, self.weight), branch, first_child, share, self.lightest
        counted = Runs(np.zeros(len(share), int), self.row[:0], self.weight[:0])
        routing.partition(*moves, counted)
        first = offsets(counted.first)
        row, weight = np.empty(first[-1], np.uint32), np.empty(first[-1])
        routing.partition(*moves, Runs(first.copy(), row, weight))
        return Frontier(self.sample, first, row, weight, self.lightest)

    def _taking(self, first: Array, places: Array) -> "Frontier":
        return Frontier(self.sample, first, self.row[places], self.weight[places], self.lightest)
