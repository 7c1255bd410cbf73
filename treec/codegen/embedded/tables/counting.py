"""The quick way to a class: integer sums, an early exit, and the replay only for close calls."""

from dataclasses import dataclass, replace

import numpy as np

from treec.codegen.common.context import Context
from treec.codegen.embedded.fixed_point import (
    Estimate,
    can_estimate,
    estimate,
    quickest_first,
    round_leaves,
    still_to_come,
    takes_turns,
)
from treec.codegen.embedded.storage import Stored, store
from treec.codegen.embedded.tables.leaves import Coded, Digits, Reader, as_digits
from treec.codegen.embedded.tables.scoring import Scoring
from treec.codegen.embedded.tables.walker import Walker, Wishes, plan_walker
from treec.ir import Array
from treec.lowering.diagram import reduce_graph

MIN_TREES_TO_EXIT = 4


@dataclass(frozen=True)
class Reach:
    """For each tree, how far its sum can still move, in steps of `1 << shift`.

    That is either way after the tree, for a margin; for one of several sums, upwards from it on.
    """

    steps: Stored
    shift: int


@dataclass(frozen=True)
class Counting:
    walker: Walker  # perhaps with its roots in another order
    reader: Reader
    estimate: Estimate
    starts: Stored | None  # of several sums, unless all are 0
    amounts: Stored | None  # beside the table of values, for numbered leaves
    majority: int | None
    reach: Reach | None


def plan_counting(
    context: Context, scoring: Scoring, coded: Coded, wishes: Wishes
) -> Counting | None:
    if not can_estimate(context) or scoring.walker is None:
        return None
    bound = estimate(context, coded.rounding or round_leaves(context))
    if bound is None:
        return None
    walker, reader, options = scoring.walker, scoring.reader, context.options
    if isinstance(reader, Digits) and not options.replay:
        short = as_digits(context, exact=False)
        assert short
        diagram = reduce_graph(context.graph, short.codes, wishes.keys.takes_missing)
        walker, reader = plan_walker("class", diagram, short.tokens, wishes), short.reader
    has_starts = len(bound.starts) > 1 and bound.starts.any()
    exits = options.early_exit and context.graph.tree_count >= MIN_TREES_TO_EXIT
    if exits and bound.majority is not None and walker.roots:
        order = quickest_first(context, bound, walker.steps)
        walker = replace(walker, roots=store("quickest_roots", walker.roots.values[order]))
    return Counting(
        walker=walker,
        reader=reader,
        estimate=bound,
        starts=store("starts", bound.starts) if has_starts else None,
        amounts=_amounts(scoring, coded, bound),
        majority=bound.majority if exits else None,
        reach=_reach(context, bound) if exits else None,
    )


def _amounts(scoring: Scoring, coded: Coded, bound: Estimate) -> Stored | None:
    if not (rows := scoring.rows):
        return None
    places = coded.codes[:, None] * rows.width + np.arange(rows.width)
    amounts = np.zeros(len(rows.values.values), np.int64)
    amounts[rows.places.values[places] if rows.places else places] = bound.amounts
    return store("amounts", amounts)


def _reach(context: Context, bound: Estimate) -> Reach | None:
    up, down = bound.highest[:, 0], -bound.lowest[:, 0]
    if context.model.outputs[0].is_binary_margin:
        return _in_steps(np.maximum(still_to_come(up), still_to_come(down)) + bound.slack)
    if not takes_turns(context):
        return None
    count, reach = context.model.score_count, np.zeros_like(up)
    for score in range(count):
        reach[score::count] = np.maximum(still_to_come(up[score::count]) + up[score::count], 0)
    return _in_steps(reach + bound.slack)


def _in_steps(reach: Array) -> Reach:
    shift = 0
    while (steps := -(-reach >> shift)).max() > 255:
        shift += 1
    return Reach(store("reach", steps), shift)
