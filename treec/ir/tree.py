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

from treec.ir.arrays import Array, Record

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

    Where one of a node's features is missing, the node's plain value stands.
    """

    constant: Array  # per node
    first_term: Array  # per node, and the end
    feature: Array  # per term
    coefficient: Array  # per term

    def __post_init__(self) -> None:
        self._coerce(np.float64, "constant", "coefficient")
        self._coerce(np.int32, "first_term", "feature")


class Statistics(Record, frozen=True):
    """What training saw at each node; NaN where unknown. It never affects a prediction."""

    rows: Array | None = None  # weighted count of training rows
    cover: Array | None = None  # the source's own node weight, where that is not `rows`
    class_counts: Array | None = None  # nodes x classes
    mean: Array | None = None  # of a continuous target
    deviation: Array | None = None
    criterion: str = ""  # what `statistic` is: "Chi-square", "F", "Improvement", "Gain ratio"...
    statistic: Array | None = None
    freedom: Array | None = None  # degrees of freedom
    residual_freedom: Array | None = None  # of an F test's denominator
    log_p: Array | None = None  # natural logarithm of the adjusted p-value
    unweighted_rows: Array | None = None  # only where the rows had weights

    def __post_init__(self) -> None:
        self._coerce(np.float64, *self.arrays())

    def arrays(self) -> dict[str, Array]:
        fields = {name: getattr(self, name) for name in self.__struct_fields__}
        return {k: v for k, v in fields.items() if v is not None and k != "criterion"}


class Tree(Record, frozen=True, kw_only=True):
    """Node 0 is the root, and a child's number is above its parent's."""

    parent: Array  # per node; -1 at the root
    values: Array  # nodes x width; added to the scores from `first_score` on
    first_test: Array  # per node, and the end
    feature: Array  # per test
    match: Array  # per test
    missing: Array  # per test
    first_cut: Array  # per test, and the end
    cuts: Array
    routes: Array  # test t's start at first_cut[t] + t
    first_score: int = 0
    ids: Array | None = None  # per node: the source's number for it, where that differs
    classes: Array | None = None  # per node: the class that it names, in a tree that stands alone
    blend_weights: Array | None = None  # per node: its share when its parent blends
    linear: Linear | None = None
    statistics: Statistics | None = None

    def __post_init__(self) -> None:
        self._coerce(np.float64, "values", "cuts", "blend_weights")
        self._coerce(np.bool_, "match")
        self._coerce(np.int32, "parent", "first_test", "feature", "missing", "first_cut")
        self._coerce(np.int32, "routes", "ids", "classes")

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

    def uses(self, target: int) -> bool:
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
