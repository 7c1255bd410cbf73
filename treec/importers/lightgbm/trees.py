"""LightGBM's trees. All of their nodes are converted at once, since most trees are small.

The text lists a tree's splits and its leaves apart. Here its nodes are the splits, then the leaves.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import structs

from treec.importers.common import derive, replacing
from treec.importers.lightgbm.text import Section
from treec.ir import Array, Input, Linear, Statistics, StepList, Tree
from treec.ir.arrays import offsets, run_indices
from treec.ir.binary import binary_trees
from treec.ir.floats import just_below
from treec.ir.guards import require, require_offsets
from treec.ir.steps import Step, Truncate

ZERO = float(np.float32(1e-35))  # LightGBM takes a number this small, of either sign, as zero

_CATEGORICAL, _DEFAULT_LEFT = 1, 2  # bits of decision_type; the next two say what is missing
_NOTHING, _ZEROS, _NAN = 0, 1, 2


class _Nodes:
    """Reads one field of every tree into one array."""

    def __init__(self, trees: Sequence[Section]) -> None:
        self.trees = trees
        leaf_counts = np.array([int(tree["num_leaves"]) for tree in trees], np.int64)
        listed = [tree["leaf_value"].count(" ") + 1 for tree in trees]
        require(np.array_equal(leaf_counts, listed), "a tree's leaf count is false")
        self._leaf_counts = leaf_counts
        self.first = offsets(2 * leaf_counts - 1)
        self.tree = tree = run_indices(self.first)
        self.index = np.arange(len(tree)) - self.first[tree]
        self.split_count = leaf_counts[tree] - 1
        self.is_split = self.index < self.split_count

    def read(self, split_key: str, dtype: type) -> Array:
        """A field of splits; zero at the leaves."""
        column: Array = np.zeros(len(self.index), dtype)
        column[self.is_split] = self._numbers(split_key, self._leaf_counts - 1, dtype)
        return column

    def read_both(self, name: str) -> Array:
        """A field of splits and of leaves; NaN where the file leaves it out."""
        column = np.full(len(self.index), np.nan)
        for key, is_leaf in ((f"internal_{name}", False), (f"leaf_{name}", True)):
            listed = np.array([bool(tree.get(key)) for tree in self.trees], bool)
            counts = np.where(listed, self._leaf_counts if is_leaf else self._leaf_counts - 1, 0)
            indices = (self.is_split != is_leaf) & np.repeat(listed, np.diff(self.first))
            column[indices] = self._numbers(key, counts, np.float64)
        return column

    def read_children(self, key: str) -> Array:
        child = self.read(key, np.int64)
        inside = (child < self.split_count) & (~child <= self.split_count)
        require(~self.is_split | inside, "a split leads out of its tree")
        return np.where(self.is_split, np.where(child < 0, self.split_count + ~child, child), -1)

    def _numbers(self, key: str, counts: Array, dtype: type) -> Array:
        lines = [tree.get(key, "").strip() for tree in self.trees]
        listed = [line.count(" ") + 1 if line else 0 for line in lines]
        require(np.array_equal(listed, counts), f"{key} has the wrong length")
        return _numbers(" ".join(lines), dtype)


def build_trees(
    trees: Sequence[Section], score_count: int, inputs: Sequence[Input], dense: bool
) -> tuple[tuple[Step, ...], tuple[Tree, ...]]:
    """The steps and the trees; `dense` unless the rows come as a sparse matrix."""
    nodes, steps = _Nodes(trees), StepList(len(inputs))
    numbers = _numeric_features(steps, inputs)
    left, right = nodes.read_children("left_child"), nodes.read_children("right_child")
    # LightGBM numbers a split after its parent, so nodes keep the indices that linear leaves use.
    require(~nodes.is_split | (np.minimum(left, right) > nodes.index), "a tree holds a cycle")
    values = nodes.read_both("value")
    gain = np.where(nodes.is_split, nodes.read("split_gain", np.float64), np.nan)
    built = binary_trees(
        np.diff(nodes.first),
        [index % score_count for index in range(len(trees))],
        left=left,
        right=right,
        values=np.where(nodes.is_split & ~np.isfinite(values), 0.0, values),
        # Leaves keep LightGBM's numbers, and the splits are numbered after them.
        ids=nodes.index + np.where(nodes.is_split, nodes.split_count + 1, -nodes.split_count),
        statistics=Statistics(rows=nodes.read_both("count"), criterion="Gain", statistic=gain),
        **_tests(nodes, steps, numbers, dense),
    )
    require(sum(tree.node_count for tree in built) == len(left), "a node has no parent")
    for index, linear in _linear_leaves(trees, steps, numbers, dense).items():
        built[index] = structs.replace(built[index], linear=linear)
    return tuple(steps.steps), tuple(built)


def _tests(nodes: _Nodes, steps: StepList, numbers: Array, dense: bool) -> dict[str, Any]:
    """What each split asks, as arguments of `binary_trees`."""
    slots, decision = nodes.read("split_feature", np.int64), nodes.read("decision_type", np.int64)
    require((slots >= 0) & (slots < len(numbers)), "a split's feature is unknown")
    require((decision >= 0) & (decision >> 2 <= _NAN), "a split's type is unknown")
    by_category, missing_type = decision & _CATEGORICAL > 0, decision >> 2
    by_zeros = ~by_category & (missing_type == _ZEROS)
    codes = derive(steps, numbers, slots[by_category], Truncate)
    nonzero = derive(steps, numbers, slots[by_zeros], replacing(-ZERO, ZERO, np.nan))

    thresholds = nodes.read("threshold", np.float64)
    default_left = np.where(missing_type == _NOTHING, thresholds >= 0, decision & _DEFAULT_LEFT > 0)
    sets: dict[int, Array] = {}
    for index in np.unique(nodes.tree[by_category]).tolist():
        start, end = nodes.first[index : index + 2].tolist()
        own = start + np.flatnonzero(by_category[start:end])
        members = _category_sets(nodes.trees[index], thresholds[own])
        sets.update(zip(own.tolist(), members, strict=True))
    feature = np.select([by_category, by_zeros], [codes[slots], nonzero[slots]], numbers[slots])
    return {
        "feature": feature,
        "cut": _around_zero(thresholds) if dense else thresholds,
        "missing_left": default_left & ~by_category,
        "left_sets": sets,
    }


def _numbers(text: str, dtype: type) -> Array:
    return np.array(text.split(), dtype)


def _numeric_features(steps: StepList, inputs: Sequence[Input]) -> Array:
    """The slots. An ordered category is compared as its code, and is missing if it is unseen."""
    ordinal = np.flatnonzero([column.kind == "ordinal" for column in inputs])
    unseen = np.array([len(inputs[index].categories) for index in ordinal.tolist()])
    return derive(steps, np.arange(len(inputs)), ordinal, replacing(unseen, unseen, np.nan))


def _around_zero(thresholds: Array) -> Array:
    """Move thresholds out of the band that a dense row's values are flushed to zero in."""
    edge = np.where(thresholds < 0, just_below(-ZERO), ZERO)
    return np.where(np.abs(thresholds) <= ZERO, edge, thresholds)


def _category_sets(tree: Section, numbers: Array) -> list[Array]:
    """The members of the bit sets with these numbers, which must be all of the tree's."""
    first, words = _numbers(tree["cat_boundaries"], np.int64), tree["cat_threshold"].split()
    require_offsets(first, len(numbers), words, "cat_boundaries")
    require(np.array_equal(np.sort(numbers), np.arange(len(numbers))), "a category set is unknown")
    bits = np.unpackbits(np.array(words, "<u4").view(np.uint8), bitorder="little")
    ends = (32 * first).tolist()
    return [bits[ends[k] : ends[k + 1]].nonzero()[0] for k in map(int, numbers)]


def _linear_leaves(
    trees: Sequence[Section], steps: StepList, numbers: Array, dense: bool
) -> dict[int, Linear]:
    """The leaves of each linear tree, by its index."""
    slots = {
        index: _numbers(tree["leaf_features"], np.int64)
        for index, tree in enumerate(trees)
        if tree.get("is_linear", "0") != "0"
    }
    used = np.concatenate([np.zeros(0, np.int64), *slots.values()])
    require((used >= 0) & (used < len(numbers)), "a linear leaf's feature is unknown")
    features = derive(steps, numbers, used, replacing(-ZERO, ZERO, 0.0)) if dense else numbers
    linears = {}
    for index, terms in slots.items():
        tree = trees[index]
        at_splits = np.zeros(int(tree["num_leaves"]) - 1, np.int64)
        constants = np.append(at_splits, _numbers(tree["leaf_const"], np.float64))
        first = offsets(np.append(at_splits, _numbers(tree["num_features"], np.int64)))
        coefficients = _numbers(tree["leaf_coeff"], np.float64)
        require(len(constants) == 2 * len(at_splits) + 1, "leaf_const has the wrong length")
        require(len(coefficients) == len(terms), "leaf_coeff has the wrong length")
        require_offsets(first, len(constants), terms, "num_features")
        linears[index] = Linear(constants, first, features[terms], coefficients)
    return linears
