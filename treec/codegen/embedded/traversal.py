"""How a function goes through the trees and finds each one's leaf, whether by tables or by code."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treec.codegen.common.arrays import CArray
from treec.codegen.common.context import Context
from treec.codegen.common.literals import plus
from treec.codegen.embedded.storage import store


class Buffer(NamedTuple):
    """A local array, which `function(row, name)` fills before the first tree."""

    type: str
    name: str
    length: int
    function: str


class Declaration(NamedTuple):
    """`const type name = value;`"""

    type: str
    name: str
    value: str


@dataclass(frozen=True)
class Traversal:
    """The declarations say which leaf the row reaches in tree number `tree`.

    They give `at`, the address of the leaf's record, or `leaf`, its number, or both.
    """

    buffer: Buffer | None
    declarations: list[Declaration]


@dataclass(frozen=True)
class Addend:
    """What a tree's leaf adds to which score, as C. With a `count`, it does so for each `k`.

    `score` may name the first score that the tree adds to. The loop over the trees counts that
    in a round robin, and otherwise reads it from `first_scores`.
    """

    score: str
    value: str
    count: str | None = None
    is_round_robin: bool = False
    first_scores: CArray | None = None
    widths: CArray | None = None  # per tree, unless all are alike


def plan_addend(context: Context, value: str) -> Addend:
    """`value` is the C for a leaf's value `k`."""
    graph, prefix, in_turn = context.graph, context.names.prefix, is_round_robin(context)
    first, width = "score" if graph.first_score.any() else None, graph.leaves.values.shape[1]
    firsts = store(prefix, "tree_scores", graph.first_score) if first and not in_turn else None
    if width == 1 and not context.model.blends:
        return Addend(plus(first), value, None, in_turn, firsts)
    widths = store(prefix, "tree_widths", graph.widths) if np.ptp(graph.widths) else None
    count = f"({counter_type(context)}){widths.at('tree')}" if widths else str(width)
    return Addend(plus(first, "k"), value, count, in_turn, firsts, widths)


def counter_type(context: Context) -> str:
    """Counts trees and scores. `int` is the fastest type everywhere, but may have only 16 bits."""
    most = context.graph.tree_count + 2 * context.model.score_count
    return "int" if most < 1 << 15 else "int32_t"


def is_round_robin(context: Context) -> bool:
    """Whether tree t adds one value to score `t % scores`, as in multiclass boosting."""
    graph, scores = context.graph, context.model.score_count
    in_turn = np.array_equal(graph.first_score, np.arange(graph.tree_count) % scores)
    return in_turn and graph.widths.max() == 1 and 1 < scores <= graph.tree_count
