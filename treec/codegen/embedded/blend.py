"""Blending: at a fork, a row with a missing value takes both branches, each with a weight.

A fork's record looks like a numbered leaf's, and is followed by the distance to each branch.
"""

from dataclasses import dataclass

import numpy as np

from treec.codegen.common.arrays import CArray
from treec.codegen.common.context import Context
from treec.codegen.embedded.leaves import Numbered
from treec.codegen.embedded.scores import Scoring
from treec.codegen.embedded.soft_float import SoftFloats
from treec.codegen.embedded.traversal import Declaration, Traversal
from treec.codegen.embedded.walker.layout import BitField


@dataclass(frozen=True)
class Blend:
    """NAME__blend, which fills `values` with a tree's weighted values."""

    call: str
    traversal: Traversal  # its `leaf` is the row's first fork, if it meets one
    leaf_count: int  # the numbers from here up are forks
    weights: CArray  # two for each fork
    depth: int  # the most branches that can be waiting at once
    vote_weights: CArray | None  # per tree, where each votes for its largest value
    number: str  # this, `left` and `right` read the record at `at`
    left: str
    right: str
    record_size: int  # of a fork, in bytes


def plan_blend(context: Context, scoring: Scoring, floats: SoftFloats) -> Blend:
    graph, combine, walker = context.graph, context.model.combine, scoring.walker
    assert walker and isinstance(scoring.leaves.format, Numbered)
    number, distance_bits = scoring.leaves.format.number, 8 * walker.distance_size
    call = f"{floats.prefix}__blend({walker.root}, {walker.input}, values)"
    vote_weights = floats.table("tree_weights", combine.weights, floats.dtype)
    return Blend(
        call=call,
        traversal=Traversal(walker.buffer, [Declaration("uint32_t", "leaf", call)]),
        leaf_count=len(graph.leaves),
        weights=floats.table("fork_weights", graph.fork_weights[::-1].copy(), np.float64),
        depth=max(1, scoring.diagram.most_forks_open()),
        vote_weights=vote_weights if combine.method == "vote" else None,
        number=walker.read_record(number),
        left=BitField(number.width, distance_bits).read(floats.prefix),
        right=BitField(number.width + distance_bits, distance_bits).read(floats.prefix),
        record_size=(number.width + 2 * distance_bits) // 8,
    )
