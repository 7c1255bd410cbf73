"""The lowered model: binary tests on ranks."""

from dataclasses import dataclass

import numpy as np

from treec.ir import Array, Linear
from treec.ir.arrays import offsets
from treec.ir.build import take_linear

NO_SET = -1
NO_FORK = -1


@dataclass(frozen=True)
class Leaves:
    """Every end of a walk, in all trees. A node that stops or declines counts as a leaf too."""

    # Leaves x the widest tree's width; NaN where the tree declines. Unless the model blends, votes
    # are already turned into values, and values are rounded to the score type.
    values: Array
    classes: Array | None  # where the model names classes; -1 where it declines
    ids: Array  # what `predict_leaf` gives
    nodes: Array  # the node of the IR's tree
    rows: Array  # training rows that ended there; 0 where unknown
    linear: Linear | None  # over leaves, with positions in the row for features

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, order: Array) -> "Leaves":
        """The same leaves in a back end's own order; repeats are allowed."""
        return Leaves(
            values=self.values[order],
            classes=None if self.classes is None else self.classes[order],
            ids=self.ids[order],
            nodes=self.nodes[order],
            rows=self.rows[order],
            linear=self.linear and take_linear(self.linear, order),
        )


@dataclass(frozen=True)
class RankedFeature:
    """A feature that is tested. A value's rank is the number of cuts below it."""

    position: int  # in the `Row`
    cuts: Array  # sorted and distinct; each is a value of the row's type, held as float64


@dataclass(frozen=True)
class Graph:
    """All trees, as arrays over their nodes. A reference `r` is node `r`, or leaf `~r` if negative.

    A missing value goes right where `missing_right`. Any other goes right where its rank is above
    the node's `rank`, which is `x > cuts[rank]`; or, at a node with a set, where its rank is in the
    set. A `rank` of `len(cuts)` sends every present value left, and so tests for a missing one.

    Each tree's nodes and leaves are consecutive, and a node precedes all that it leads to.
    Surrogates and compound predicates make several nodes lead to the same node or leaf.

    In a model that blends, a node with a fork number tests nothing. A walk goes left with its
    weight times the fork's first weight, and afterwards right with its weight times the second.
    """

    columns: tuple[RankedFeature, ...]
    column: Array  # per node
    rank: Array  # per node; 0 at a node with a set
    set_number: Array  # per node, or NO_SET
    missing_right: Array  # per node
    sources: Array  # per node: the split that it came from, among the nodes of all the IR's trees
    left: Array  # per node
    right: Array  # per node
    sets: tuple[Array, ...]  # distinct masks over one column's `len(cuts) + 1` ranks
    fork_number: Array  # per node, or NO_FORK
    fork_weights: Array  # forks x 2
    fork_ids: Array  # per fork: what `predict_leaf` gives for a row that is first blended there
    roots: Array  # per tree
    first_node: Array  # per tree, and the end
    first_leaf: Array  # per tree, and the end
    first_score: Array  # per tree
    widths: Array  # per tree: how many columns of `leaves.values` it adds to the sums
    leaves: Leaves

    @property
    def tree_count(self) -> int:
        return len(self.roots)

    @property
    def node_count(self) -> int:
        return len(self.column)

    def padded_cuts(self) -> tuple[Array, Array]:
        """All columns' cuts, each column's ending in infinity; and where each column's start."""
        padded = [np.append(column.cuts, np.inf) for column in self.columns]
        return np.concatenate([[], *padded]), offsets([len(cuts) for cuts in padded])

    def thresholds(self) -> Array:
        """Each node's `cuts[rank]`: infinity where it tests for a missing value."""
        cuts, first = self.padded_cuts()
        return cuts[first[self.column] + self.rank]
