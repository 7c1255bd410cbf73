"""An ensemble as a loop over its trees that adds fixed-point sums, and may exit early."""

from dataclasses import dataclass, replace

import numpy as np

from treec.codegen.common.arrays import CArray
from treec.codegen.common.context import Context
from treec.codegen.embedded.fixed_point import FixedPoint, quickest_first
from treec.codegen.embedded.leaves import Counts, Digits, as_digits, as_values
from treec.codegen.embedded.scores import LeafTable, Scoring
from treec.codegen.embedded.storage import store
from treec.codegen.embedded.traversal import Addend, Traversal, is_round_robin, plan_addend
from treec.codegen.embedded.walker import TableWalker, WalkerOptions, plan_walker
from treec.ir import Array
from treec.lowering.diagram import reduce_graph

_MIN_TREES_TO_EXIT = 4  # fewer cannot repay the checks


@dataclass(frozen=True)
class TableSums:
    """The loop's tables, and the C that reads them."""

    fixed_point: FixedPoint
    walker: TableWalker  # perhaps with its roots in another order
    traversal: Traversal
    addend: Addend
    arrays: list[CArray]  # all that it reads, apart from the walker's
    starts: CArray | None = None  # of several sums, unless all are 0
    counts: Counts | None = None  # where some leaves have lists of class counts
    majority: int | None = None  # the loop exits once a sum is above this
    # How far the sum can still move: either way after `tree` for a margin, and upwards from
    # `tree` on for one of several sums.
    reach: str | None = None


def plan_own_sums(
    context: Context, stem: str, fixed_point: FixedPoint, options: WalkerOptions
) -> TableSums:
    """One sum, from a walker of its own. Each tree's least value goes into the start."""
    least = fixed_point.lowest[:, 0]
    leaves = as_values(fixed_point.leaves[:, 0] - least.repeat(np.diff(context.graph.first_leaf)))
    diagram = reduce_graph(context.graph, leaves.codes, options.keys.takes_missing)
    walker = plan_walker(context, stem, diagram, leaves.records, options)
    fixed_point = replace(fixed_point, starts=fixed_point.starts + least.sum())
    return TableSums(
        fixed_point, walker, leaves.traversal(walker), Addend("0", "(int32_t)leaf"), []
    )


def plan_table_sums(
    context: Context, fixed_point: FixedPoint, scoring: Scoring, options: WalkerOptions, exits: bool
) -> TableSums:
    """Sums of the leaves that the exact scores use too."""
    prefix, leaves, walker = context.names.prefix, scoring.leaves, scoring.walker
    assert walker
    # Without the fallback, `predict` has records of its own, which lack the exact digits.
    is_short = isinstance(leaves.format, Digits) and not context.options.replay
    if is_short and (short := as_digits(context, exact=False)):
        diagram = reduce_graph(context.graph, short.codes, options.keys.takes_missing)
        leaves, walker = short, plan_walker(context, "class", diagram, short.records, options)

    has_starts = len(fixed_point.starts) > 1 and fixed_point.starts.any()
    starts = store(prefix, "starts", fixed_point.starts) if has_starts else None
    arrays = [starts] if starts else []
    if isinstance(leaves.format, Digits):
        addend = plan_addend(context, leaves.format.quantized(walker))
    elif isinstance(leaves.format, Counts):
        addend = Addend("pure", str(leaves.format.one))
    else:
        assert scoring.table
        arrays.append(_quantized_table(prefix, scoring.table, leaves.codes, fixed_point))
        addend = plan_addend(context, f"(int32_t){scoring.table.value('k', arrays[-1])}")
        arrays += [scoring.table.indexes] if scoring.table.indexes else []

    exits = exits and context.graph.tree_count >= _MIN_TREES_TO_EXIT
    majority, reach = fixed_point.majority if exits else None, None
    if exits and (per_tree := _reach(context, fixed_point)) is not None:
        steps, shift = _in_bytes(per_tree)
        arrays.append(store(prefix, "reach", steps))
        reach = f"(int32_t){arrays[-1].at('tree')} * {1 << shift}"
    if majority is not None and walker.roots:
        order = quickest_first(context, fixed_point, walker.steps)
        walker = replace(walker, roots=store(prefix, "quickest_roots", walker.roots.values[order]))
    counts = leaves.format if isinstance(leaves.format, Counts) and leaves.lists else None
    traversal = leaves.traversal(walker)
    return TableSums(
        fixed_point, walker, traversal, addend, arrays, starts, counts, majority, reach
    )


def _quantized_table(prefix: str, table: LeafTable, codes: Array, sums: FixedPoint) -> CArray:
    """The quantized counterpart of each of the table's values."""
    cells = codes[:, None] * table.width + np.arange(table.width)
    quantized = np.zeros(len(table.values.values), np.int64)
    quantized[table.indexes.values[cells] if table.indexes else cells] = sums.leaves
    return store(prefix, "quantized_values", quantized)


def _reach(context: Context, fixed_point: FixedPoint) -> Array | None:
    trees, scores = np.arange(context.graph.tree_count), context.model.score_count
    if context.model.outputs[0].is_binary_margin:
        above, below = fixed_point.margin_limits(trees)
        return np.maximum(above, -below)
    if not is_round_robin(context) or len(trees) < 2 * scores:
        return None
    reach = np.zeros_like(trees)
    for score in range(scores):
        reach[score::scores] = fixed_point.most_gain(trees[score::scores])
    return reach


def _in_bytes(values: Array) -> tuple[Array, int]:
    """The values, rounded up to at most 255 steps of `1 << shift`, and the shift."""
    shift = 0
    while (steps := -(-values >> shift)).max() > 255:
        shift += 1
    return steps, shift
