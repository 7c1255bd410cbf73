"""How a function goes through the trees and finds each one's leaf, whether by tables or by code."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treec.codegen.common.context import Context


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


def is_round_robin(context: Context) -> bool:
    """Whether tree t adds one value to score `t % scores`, as in multiclass boosting."""
    graph, scores = context.graph, context.model.score_count
    in_turn = np.array_equal(graph.first_score, np.arange(graph.tree_count) % scores)
    return in_turn and graph.widths.max() == 1 and 1 < scores <= graph.tree_count
