"""The order in which a block takes the trees, and the tables of their crowns."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treec.codegen.common.arrays import CArray, bulk_table
from treec.codegen.host.batch.crowns import Crown
from treec.codegen.host.batch.sets import ALL_ROWS, NO_ROWS
from treec.codegen.host.batch.walker import find_places
from treec.ir import Array
from treec.lowering import Graph

RUN_TREES = 8
_EXIT_GROUP = 8  # the kernel takes exits in groups of this many
_SPARE_LEAVES = 64  # a vector look-up may read this many values, whatever the tree's size


class Slice(NamedTuple):
    """One tree, as a block sees it."""

    tree: int
    first_leaf: int  # the leaf at exit 0; for a crown that is not whole, its first in `exits`
    first_turn: int
    exit_count: int
    is_symmetric: int


class Run(NamedTuple):
    """Trees that are added in one pass over a block's sums."""

    tree_count: int
    score: int
    most_exits: int
    walks: int  # 1 for a lone tree whose crown is not whole


@dataclass(frozen=True)
class Trees:
    slices: tuple[Slice, ...]
    runs: tuple[Run, ...]
    turn_sets: CArray  # per exit; for a symmetric tree, per bit of an exit's number
    turn_owners: CArray
    exits: CArray | None  # where the crowns that are not whole lead


class Numbering(NamedTuple):
    """The C's order of the leaves, in which a whole crown's follow the order of its exits."""

    order: Array
    numbers: Array  # per leaf of the graph
    first_leaf: list[int]  # per tree


def number_leaves(graph: Graph, crowns: list[Crown]) -> Numbering:
    order, first_leaf = list[int](), []
    for tree, crown in enumerate(crowns):
        first_leaf.append(len(order))
        whole = (~reference for reference in crown.exits)
        order += whole if crown.is_whole else range(*graph.first_leaf[tree : tree + 2])
    numbers = np.zeros(len(graph.leaves), np.int64)
    numbers[order] = np.arange(len(order))
    spare = [0] * _SPARE_LEAVES * (graph.leaves.values.shape[1] == 1)
    return Numbering(np.array(order + spare), numbers, first_leaf)


def plan_trees(graph: Graph, crowns: list[Crown], numbering: Numbering, sets: Array) -> Trees:
    """`sets` has the set of each node of each crown."""
    order = list(range(graph.tree_count))
    if graph.leaves.values.shape[1] == 1:  # only the order within each score matters
        order = np.argsort(graph.first_score, kind="stable").tolist()
    set_stream = iter(sets.tolist())
    own_sets = [list(itertools.islice(set_stream, len(crown.nodes))) for crown in crowns]
    slices, turn_sets, turn_owners, exits = [], list[int](), list[int](), list[int]()
    for tree in order:
        crown = crowns[tree]
        is_symmetric = _is_symmetric(own_sets[tree], crown.owners)
        turns, owners = _turns(own_sets[tree], crown.owners, is_symmetric)
        first_leaf = numbering.first_leaf[tree] if crown.is_whole else len(exits)
        slices.append(Slice(tree, first_leaf, len(turn_sets), len(crown.exits), int(is_symmetric)))
        turn_sets += turns
        turn_owners += owners
        exits += [] if crown.is_whole else crown.exits
    spare = [0] * _EXIT_GROUP  # or gcc warns of a loop that symmetric trees never reach
    return Trees(
        slices=tuple(slices),
        runs=_runs(graph, crowns, slices),
        turn_sets=bulk_table(turn_sets + spare),
        turn_owners=bulk_table(turn_owners + spare, np.uint8),
        exits=bulk_table(find_places(graph)[exits]) if exits else None,
    )


def _is_symmetric(sets: list[int], owners: list[int]) -> bool:
    """Whether the crown is a complete tree with one test on each level."""
    return len(sets) & (len(sets) + 1) == 0 and all(
        owner == number & (number - 1) and own == sets[(number & -number) - 1]
        for number, (own, owner) in enumerate(zip(sets, owners, strict=True), 1)
    )


def _turns(sets: list[int], owners: list[int], is_symmetric: bool) -> tuple[list[int], list[int]]:
    """A crown's entries in the tables."""
    if is_symmetric:
        levels = [sets[(1 << bit) - 1] for bit in range(len(sets).bit_length())]
        return levels, [0] * len(levels)
    spare = -(1 + len(sets)) % _EXIT_GROUP
    return [ALL_ROWS, *sets] + [NO_ROWS] * spare, [0, *owners] + [0] * spare


def _runs(graph: Graph, crowns: list[Crown], slices: list[Slice]) -> tuple[Run, ...]:
    runs = []
    for (score, is_whole), alike in itertools.groupby(
        slices, lambda entry: (int(graph.first_score[entry.tree]), crowns[entry.tree].is_whole)
    ):
        while run := [s.exit_count for s in itertools.islice(alike, RUN_TREES if is_whole else 1)]:
            runs.append(Run(len(run), score, max(run), int(not is_whole)))
    return tuple(runs)
