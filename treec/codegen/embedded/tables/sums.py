"""An ensemble's `predict`: a loop over the trees that adds fixed-point sums, and may exit early."""

from dataclasses import dataclass, replace

import numpy as np

from treec.codegen.common.arrays import CArray
from treec.codegen.common.context import Context
from treec.codegen.embedded.fixed_point import FixedPoint, plan_fixed_point, quickest_first
from treec.codegen.embedded.leaves import Counts, Digits, as_digits
from treec.codegen.embedded.scores import LeafTable, Scoring
from treec.codegen.embedded.storage import store
from treec.codegen.embedded.traversal import Traversal, is_round_robin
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
    starts: CArray | None  # of several sums, unless all are 0
    quantized: str  # value `k` of the leaf
    majority: int | None  # the loop exits once a sum is above this
    # How far the sum can still move: either way after `tree` for a margin, and upwards from
    # `tree` on for one of several sums.
    reach: str | None
    arrays: list[CArray]  # all that only `predict` reads


def plan_table_sums(context: Context, scoring: Scoring, options: WalkerOptions) -> TableSums | None:
    """None where fixed-point sums cannot decide the class."""
    prefix, leaves, walker = context.names.prefix, scoring.leaves, scoring.walker
    fixed_point = plan_fixed_point(context, leaves.quantization)
    if fixed_point is None or walker is None:
        return None
    # Without the fallback, `predict` has records of its own, which lack the exact digits.
    is_short = isinstance(leaves.format, Digits) and not context.options.replay
    if is_short and (short := as_digits(context, exact=False)):
        diagram = reduce_graph(context.graph, short.codes, options.keys.takes_missing)
        leaves, walker = short, plan_walker("class", diagram, short.records, options)

    has_starts = len(fixed_point.starts) > 1 and fixed_point.starts.any()
    starts = store(prefix, "starts", fixed_point.starts) if has_starts else None
    arrays = [starts] if starts else []
    if isinstance(leaves.format, Digits):
        quantized = leaves.format.quantized(walker)
    elif isinstance(leaves.format, Counts):
        quantized = str(leaves.format.one)
    else:
        assert scoring.table
        arrays.append(_quantized_table(prefix, scoring.table, leaves.codes, fixed_point))
        quantized = scoring.table.value("k", arrays[-1])

    exits = context.options.early_exit and context.graph.tree_count >= _MIN_TREES_TO_EXIT
    majority, reach = fixed_point.majority if exits else None, None
    if exits and (per_tree := _reach(context, fixed_point)) is not None:
        steps, shift = _in_bytes(per_tree)
        arrays.append(store(prefix, "reach", steps))
        reach = f"(int32_t){arrays[-1].at('tree')} << {shift}"
    if leaves.lists:
        arrays.append(leaves.lists.units)
    if majority is not None and walker.roots:
        order = quickest_first(context, fixed_point, walker.steps)
        arrays.append(store(prefix, "quickest_roots", walker.roots.values[order]))
        walker = replace(walker, roots=arrays[-1])
    traversal = leaves.traversal(walker)
    return TableSums(fixed_point, walker, traversal, starts, quantized, majority, reach, arrays)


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
    if not is_round_robin(context):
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
