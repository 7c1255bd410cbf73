"""One tree, as flat arrays.

A node holds a run of tests, and a leaf holds none. A row starts at the node's first test. A test
puts one feature's value in a bucket, and its routes give a *target* for each bucket:

- a cut test counts the cuts below the value, so a value equal to a cut takes the earlier route;
- a match test finds the value among its cuts, and its last route takes every other value;
- NaN takes the test's `missing` target.

A target is a child's number or one of the constants below. Jumps only go forward within a node:
a surrogate is the test that `NEXT` leads to, and a compound predicate is a few tests and jumps.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import asdict

from treec.ir.arrays import Array, Flags, Floats, Ints, Record

STOP = -1  # answer with this node's own values
DECLINE = -2  # give no prediction
BLEND = -3  # visit every child whose blend weight is positive, and weigh their answers
NEXT = -4  # go on to the node's next test; NEXT - k skips k tests


class Test(NamedTuple):
    """One test, apart from its tree. `routes` has one more entry than the sorted `cuts`."""

    feature: int
    cuts: Sequence[float] | Array
    routes: Sequence[int] | Array
    missing: int
    match: bool = False


class Linear(Record, frozen=True):
    """Linear leaves: `constant`, plus each `coefficient * feature` in order, unfused, in float64.

    Where one of a node's features is missing, the node's entry in `Tree.values` is used.
    """

    constant: Floats  # per node
    first_term: Ints  # per node, and the end
    feature: Ints  # per term
    coefficient: Floats  # per term


class Statistics(Record, frozen=True):
    """What training saw at each node; NaN where unknown. It never affects a prediction."""

    rows: Floats | None = None  # weighted count of training rows
    cover: Floats | None = None  # the source's own node weight, where that is not `rows`
    class_counts: Floats | None = None  # nodes x classes
    mean: Floats | None = None  # of a continuous target
    deviation: Floats | None = None
    criterion: str = ""  # what `statistic` is: "Chi-square", "F", "Improvement", "Gain ratio"...
    statistic: Floats | None = None
    freedom: Floats | None = None  # degrees of freedom
    residual_freedom: Floats | None = None  # of an F test's denominator
    log_p: Floats | None = None  # natural logarithm of the adjusted p-value
    unweighted_rows: Floats | None = None  # only where the rows had weights
    missing_rows: Floats | None = None  # those that lack the value which the node first tests

    @property
    def weights(self) -> Array | None:
        return self.cover if self.rows is None else self.rows

    def arrays(self) -> dict[str, Array]:
        """The arrays that are present, by field name."""
        fields = asdict(self).items()
        return {name: array for name, array in fields if name != "criterion" and array is not None}


class Tree(Record, frozen=True, kw_only=True):
    """Node 0 is the root, and a child's number is above its parent's."""

    parent: Ints  # per node; -1 at the root
    values: Floats  # nodes x width; added to the scores from `first_score` on
    first_test: Ints  # per node, and the end
    feature: Ints  # per test
    match: Flags  # per test
    missing: Ints  # per test
    first_cut: Ints  # per test, and the end
    cuts: Floats
    routes: Ints  # those of test t start at first_cut[t] + t
    first_score: int = 0
    ids: Ints | None = None  # per node: the source's number for it, where that differs
    classes: Ints | None = None  # per node: the class that it names, in a tree that stands alone
    blend_weights: Floats | None = None  # per node: its weight when its parent blends
    linear: Linear | None = None
    statistics: Statistics | None = None

    @property
    def node_count(self) -> int:
        return len(self.parent)

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @property
    def is_leaf(self) -> Array:
        return self.first_test[1:] == self.first_test[:-1]

    @property
    def first_route(self) -> Array:
        return self.first_cut + np.arange(len(self.first_cut))

    @property
    def node_ids(self) -> Array:
        """The number that `predict_leaf` gives for each node."""
        return np.arange(self.node_count, dtype=np.int32) if self.ids is None else self.ids

    @property
    def features_read(self) -> Array:
        """By its tests and by its linear leaves, with repeats."""
        return np.append(self.feature, self.linear.feature) if self.linear else self.feature

    def uses(self, target: int) -> bool:
        """Whether any test leads to this target."""
        return bool((self.routes == target).any() or (self.missing == target).any())

    def tests(self, node: int) -> list[Test]:
        return [self.test(index) for index in range(*self.first_test[node : node + 2])]

    def test(self, index: int) -> Test:
        start, end = self.first_cut[index : index + 2].tolist()
        return Test(
            int(self.feature[index]),
            self.cuts[start:end].tolist(),
            self.routes[start + index : end + index + 1].tolist(),
            int(self.missing[index]),
            bool(self.match[index]),
        )

    def children(self) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in range(self.node_count)]
        for node, parent in enumerate(self.parent[1:].tolist(), 1):
            found[parent].append(node)
        return found

    def depths(self) -> Array:
        """Each node's distance from the root, found by pointer doubling."""
        depth, ancestor = (self.parent >= 0).astype(np.int64), np.maximum(self.parent, 0)
        while ancestor.any():
            depth, ancestor = depth + depth[ancestor], ancestor[ancestor]
        return depth

    def preorder(self) -> list[int]:
        children, order, stack = self.children(), [], [0]
        while stack:
            order.append(stack.pop())
            stack += reversed(children[order[-1]])
        return order
