"""The order in which a block takes the trees, and the tables of their tops."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treec.codegen.common.arrays import CArray, bulk_table
from treec.codegen.host.batch.sets import ALL_ROWS, NO_ROWS
from treec.codegen.host.batch.tree_tops import TreeTop
from treec.codegen.host.batch.walker import record_indices
from treec.ir import Array
from treec.lowering import Graph

ANY_SHAPE, SYMMETRIC, COMPLETE = range(3)
RUN_TREES = 8  # the most trees in a `Run`
_LEAF_GROUP = 8  # the kernel takes top leaves in groups of this many
_SET_SCALE = 4  # see `set_at` in tree_tops.c.j2
_SPARE_LEAVES = 64  # a vector look-up may read this many values, whatever the tree's size


class Slice(NamedTuple):
    """One tree's place in the tables; the C calls it a `top`."""

    tree: int
    first_leaf: int  # its leftmost leaf; or, if the top is not whole, an index in `top_leaves`
    first_branch: int  # an index in `branch_sets` and `branch_parents`
    leaf_count: int
    shape: int


class Run(NamedTuple):
    """Trees that are added in one pass over a block's sums."""

    tree_count: int
    score: int
    most_leaves: int
    walks: int  # 1 for a single tree whose top is not whole


@dataclass(frozen=True)
class Trees:
    slices: tuple[Slice, ...]
    runs: tuple[Run, ...]
    branch_sets: CArray  # each right branch's set; for a symmetric tree, one set per level
    branch_parents: CArray
    complete_depth: int  # of the tops whose shape is COMPLETE; 0 if there are none
    leaf_bits: int  # in the number of a top leaf
    top_leaves: CArray | None  # for tops that are not whole: the walker's record at each top leaf


class Numbering(NamedTuple):
    """The C's order of the leaves, in which those of a whole top run from left to right."""

    order: Array
    numbers: Array  # per leaf of the graph
    first_leaf: list[int]  # per tree


def number_leaves(graph: Graph, tops: list[TreeTop]) -> Numbering:
    order, first_leaf = list[int](), []
    for tree, top in enumerate(tops):
        first_leaf.append(len(order))
        whole = (~reference for reference in top.top_leaves)
        order += whole if top.is_whole else range(*graph.first_leaf[tree : tree + 2])
    numbers = np.zeros(len(graph.leaves), np.int64)
    numbers[order] = np.arange(len(order))
    spare = [0] * _SPARE_LEAVES if graph.leaves.values.shape[1] == 1 else []
    return Numbering(np.array(order + spare), numbers, first_leaf)


def plan_trees(graph: Graph, tops: list[TreeTop], numbering: Numbering, sets: Array) -> Trees:
    """`sets` has the set of each node of each top."""
    order = list(range(graph.tree_count))
    if graph.leaves.values.shape[1] == 1:  # only the order within each score matters
        order = np.argsort(graph.first_score, kind="stable").tolist()
    set_stream = iter(sets.tolist())
    own_sets = [list(itertools.islice(set_stream, len(top.nodes))) for top in tops]
    shapes = [_shape(own, top.parents) for own, top in zip(own_sets, tops, strict=True)]
    sizes = [len(t.top_leaves) for t, shape in zip(tops, shapes, strict=True) if shape == COMPLETE]
    complete_leaves = max(sizes, default=1)
    slices, branch_sets, branch_parents, top_leaves = [], list[int](), list[int](), list[int]()
    for tree in order:
        top = tops[tree]
        shape = shapes[tree]
        if shape == COMPLETE and len(top.top_leaves) < complete_leaves:
            shape = ANY_SHAPE
        right_branches, parents = _right_branches(own_sets[tree], top.parents, shape == SYMMETRIC)
        first_leaf = numbering.first_leaf[tree] if top.is_whole else len(top_leaves)
        slices.append(Slice(tree, first_leaf, len(branch_sets), len(top.top_leaves), shape))
        branch_sets += right_branches
        branch_parents += parents
        top_leaves += [] if top.is_whole else top.top_leaves
    spare = [0] * _LEAF_GROUP  # padding, or gcc warns of a loop that symmetric trees never run
    return Trees(
        slices=tuple(slices),
        runs=_runs(graph, tops, slices),
        branch_sets=bulk_table(_SET_SCALE * np.array(branch_sets + spare)),
        branch_parents=bulk_table(_SET_SCALE * np.array(branch_parents + spare)),
        complete_depth=complete_leaves.bit_length() - 1,
        leaf_bits=max(1, (max(entry.leaf_count for entry in slices) - 1).bit_length()),
        top_leaves=bulk_table(record_indices(graph)[top_leaves]) if top_leaves else None,
    )


def _shape(sets: list[int], parents: list[int]) -> int:
    """A symmetric top is a complete one with a single test on each level."""
    numbers = range(1, len(sets) + 1)
    if len(sets) & (len(sets) + 1) or parents != [number & (number - 1) for number in numbers]:
        return ANY_SHAPE
    return SYMMETRIC if sets == [sets[(number & -number) - 1] for number in numbers] else COMPLETE


def _right_branches(
    sets: list[int], parents: list[int], is_symmetric: bool
) -> tuple[list[int], list[int]]:
    """A top's entries in `branch_sets` and `branch_parents`."""
    if is_symmetric:
        levels = [sets[(1 << bit) - 1] for bit in range(len(sets).bit_length())]
        return levels, [0] * len(levels)
    spare = -(1 + len(sets)) % _LEAF_GROUP
    return [ALL_ROWS, *sets] + [NO_ROWS] * spare, [0, *parents] + [0] * spare


def _runs(graph: Graph, tops: list[TreeTop], slices: list[Slice]) -> tuple[Run, ...]:
    runs = []
    for (score, is_whole), alike in itertools.groupby(
        slices, lambda entry: (int(graph.first_score[entry.tree]), tops[entry.tree].is_whole)
    ):
        while run := [s.leaf_count for s in itertools.islice(alike, RUN_TREES if is_whole else 1)]:
            runs.append(Run(len(run), score, max(run), int(not is_whole)))
    return tuple(runs)
