"""The order in which a block takes the trees, and the tables of their crowns."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treec.codegen.batch.crowns import Crown
from treec.codegen.batch.sets import ALL_ROWS, NO_ROWS
from treec.codegen.literals import Table, table
from treec.ir import Array
from treec.passes import Graph

RUN_TREES = 8
_EXIT_GROUP = 8  # the kernel takes exits in groups of this many
_SPARE_LEAVES = 64  # a vector look-up may read this many values, whatever the tree's size


class Slice(NamedTuple):
    """One tree, as a block sees it."""

    tree: int
    first_leaf: int  # the leaf at exit 0; for a crown that is not whole, its first in `exits`
    first_turn: int
    groups: int  # of exits; 0 in a symmetric tree
    bits: int  # in an exit's number


class Run(NamedTuple):
    """Trees that are added in one pass over a block's sums."""

    tree_count: int
    score: int
    bits: int  # the most in an exit's number
    walks: int  # 1 for a lone tree whose crown is not whole


@dataclass(frozen=True)
class Trees:
    slices: tuple[Slice, ...]
    runs: tuple[Run, ...]
    turn_sets: Table  # per exit; for a symmetric tree, per bit of an exit's number
    turn_owners: Table
    exits: Table | None  # where the crowns that are not whole lead


class Numbering(NamedTuple):
    """The C numbers leaves first, a whole crown's in the order of its exits, and then nodes."""

    leaf_order: Array
    first_leaf: list[int]  # per tree
    places: Array  # by the graph's references


def number_places(graph: Graph, crowns: list[Crown]) -> Numbering:
    order, first_leaf = list[int](), []
    for tree, crown in enumerate(crowns):
        first_leaf.append(len(order))
        whole = (~reference for reference in crown.exits)
        order += whole if crown.is_whole else range(*graph.first_leaf[tree : tree + 2])
    leaf_order = np.array(order + [0] * _SPARE_LEAVES * (graph.leaves.values.shape[1] == 1))
    places = len(leaf_order) + np.arange(graph.node_count + len(graph.leaves))
    places[~np.array(order)] = np.arange(len(order))
    return Numbering(leaf_order, first_leaf, places)


def plan_trees(graph: Graph, crowns: list[Crown], numbering: Numbering, sets: Array) -> Trees:
    """`sets` has the set of each node of each crown."""
    order = list(range(graph.tree_count))
    if graph.leaves.values.shape[1] == 1:  # only the order within each score matters
        order = np.argsort(graph.first_score, kind="stable").tolist()
    set_stream = iter(sets.tolist())
    own_sets = [list(itertools.islice(set_stream, len(crown.nodes))) for crown in crowns]
    slices, turn_sets, turn_owners, exits = [], list[int](), list[int](), list[int]()
    for tree in order:
        crown, bits = crowns[tree], len(crowns[tree].nodes).bit_length()
        turns, owners, groups = _turns(own_sets[tree], crown.owners, bits)
        first_leaf = numbering.first_leaf[tree] if crown.is_whole else len(exits)
        slices.append(Slice(tree, first_leaf, len(turn_sets), groups, bits))
        turn_sets += turns
        turn_owners += owners
        exits += [] if crown.is_whole else crown.exits
    return Trees(
        slices=tuple(slices),
        runs=_runs(graph, crowns, slices),
        turn_sets=table(turn_sets),
        turn_owners=table(turn_owners, np.uint8),
        exits=table(numbering.places[exits]) if exits else None,
    )


def _turns(sets: list[int], owners: list[int], bits: int) -> tuple[list[int], list[int], int]:
    """A crown's entries in the tables, and its count of groups."""
    is_symmetric = len(sets) == (1 << bits) - 1 and all(
        owners[exit - 1] == exit & (exit - 1) and sets[exit - 1] == sets[(exit & -exit) - 1]
        for exit in range(1, len(sets) + 1)
    )
    if is_symmetric:
        return [sets[(1 << bit) - 1] for bit in range(bits)], [0] * bits, 0
    groups = len(sets) // _EXIT_GROUP + 1
    spare = groups * _EXIT_GROUP - len(sets) - 1
    return [ALL_ROWS, *sets] + [NO_ROWS] * spare, [0, *owners] + [0] * spare, groups


def _runs(graph: Graph, crowns: list[Crown], slices: list[Slice]) -> tuple[Run, ...]:
    runs: list[Run] = []
    for entry in slices:
        run = Run(
            1, int(graph.first_score[entry.tree]), entry.bits, 1 - crowns[entry.tree].is_whole
        )
        if runs and _can_join(runs[-1], run):
            last = runs.pop()
            run = run._replace(tree_count=last.tree_count + 1, bits=max(last.bits, run.bits))
        runs.append(run)
    return tuple(runs)


def _can_join(run: Run, other: Run) -> bool:
    return run.score == other.score and run.tree_count < RUN_TREES and not run.walks + other.walks
