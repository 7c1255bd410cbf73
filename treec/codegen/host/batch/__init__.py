"""The `batch` back end: a bit-sliced kernel for blocks of rows, and a path for one row.

A block is 512 rows, in one or two parts. A set of a part's rows has a bit for each. The C
1. ranks the columns that the trees test, and finds the set of rows that pass each test (`sets`);
   tests on category statistics are looked up instead (`statistics`);
2. combines those sets into the leaf that each row reaches in a tree's top (`tree_tops`);
3. where a tree is larger than its top of 256 leaves, walks on from there (`walker`);
4. looks up the leaves' values and adds them, tree after tree (`trees`);
5. takes any output steps, for a group of rows at a time (`output_steps`).

One row goes by `quickscorer` where the trees are small and many, and otherwise by the walker or,
in symmetric trees, by the blocks' own tables. A model of one shallow tree needs no blocks where its
rows are adjacent (`single_tree`). All of it is driven by tables, so the code does not grow with
the model.
"""

from dataclasses import dataclass

import numpy as np

from treec.codegen.common.arrays import CArray, table
from treec.codegen.common.computed_features import Derivation, plan_derivation
from treec.codegen.common.context import Context, Plan
from treec.codegen.common.literals import c_type
from treec.codegen.host.batch.output_steps import GroupSteps, plan_group_steps
from treec.codegen.host.batch.quickscorer import RANK_COST, QuickScorer, plan_quickscorer
from treec.codegen.host.batch.sets import FIRST_TEST, Sets, plan_sets
from treec.codegen.host.batch.single_tree import SingleTree, plan_single_tree
from treec.codegen.host.batch.statistics import Statistics, plan_statistics
from treec.codegen.host.batch.tree_tops import MAX_TOP_LEAVES, TreeTop, find_tops
from treec.codegen.host.batch.trees import (
    COMPLETE,
    RUN_TREES,
    SYMMETRIC,
    Trees,
    number_leaves,
    plan_trees,
)
from treec.codegen.host.batch.walker import Walker, plan_walker
from treec.codegen.host.combiner import HostCombiner, plan_host_combiner
from treec.ir import Array
from treec.lowering import Graph

BLOCK_ROWS = 512
_LEAST_PREFETCHED = 17  # features; a CPU itself prefetches shorter rows well
_TREE_NS, _BIN_EDGES_NS = 12, 80  # a small block's rough time for each tree, and each `BinEdges`


@dataclass(frozen=True)
class Block:
    rows: int
    run_trees: int  # the most trees in a `Run`
    real_type: str  # holds every value and cut exactly
    key_type: str  # the unsigned integer of that size
    positions: CArray  # per column (a feature that is tested): its index in the row
    prefetches: bool  # whether to prefetch whole rows, as they are long and much of them is read
    least_rows: int  # the fewest rows worth a block; fewer are quicker one by one
    keeps_leaves: bool  # if so, the combiner takes each row's leaves; if not, the block adds them
    workspace_size: int


@dataclass(frozen=True, kw_only=True)
class BatchPlan(Plan):
    """`quickscorer` or `walker` takes single rows; if both are None, the trees are symmetric."""

    combiner: HostCombiner
    block: Block
    derivation: Derivation
    statistics: Statistics | None
    sets: Sets
    trees: Trees
    quickscorer: QuickScorer | None
    walker: Walker | None
    single_tree: SingleTree | None
    group_steps: GroupSteps | None


def plan(context: Context) -> BatchPlan:
    graph = context.graph
    real = np.result_type(context.row.dtype, np.float32)
    tops = find_tops(graph)
    numbering = number_leaves(graph, tops)
    combiner = plan_host_combiner(context, graph.leaves.take(numbering.order))
    derivation = plan_derivation(context)
    statistics, sets, node_sets = _plan_tests(graph, tops, derivation, real)
    trees = plan_trees(graph, tops, numbering, node_sets)
    quickscorer = plan_quickscorer(graph, tops, numbering.first_leaf, real)
    are_symmetric = not trees.top_leaves and all(s.shape == SYMMETRIC for s in trees.slices)
    walker = None if quickscorer or are_symmetric else plan_walker(graph, numbering.numbers, real)
    keeps_leaves = any(
        (combiner.linear, combiner.median_weights, combiner.classes, combiner.tie_break)
    )
    keeps_leaves |= bool(context.model.combine.float32_scores)
    group_steps = None if combiner.classes else plan_group_steps(context.model, combiner.steps)
    is_plain = not (context.row.computed or combiner.linear or group_steps)
    slot_count = len(context.interface.slots)
    is_read_whole = _LEAST_PREFETCHED <= slot_count <= 8 * len(graph.columns)
    block = Block(
        rows=BLOCK_ROWS,
        run_trees=RUN_TREES,
        real_type=c_type(real),
        key_type=c_type(np.dtype(f"u{real.itemsize}")),
        positions=table([column.position for column in graph.columns] or [0]),
        prefetches=is_read_whole and not context.row.computed,
        least_rows=_least_rows(sets, trees, quickscorer, walker),
        keeps_leaves=keeps_leaves,
        workspace_size=_workspace_size(
            context, sets, walker if trees.top_leaves else None, keeps_leaves, real
        )
        + sum(part.size for part in (group_steps, statistics) if part),
    )
    return BatchPlan(
        template="c/host/batch/batch.c.j2",
        combiner=combiner,
        block=block,
        derivation=derivation,
        statistics=statistics,
        sets=sets,
        trees=trees,
        quickscorer=quickscorer,
        walker=walker,
        single_tree=plan_single_tree(graph, numbering.numbers, real) if is_plain else None,
        group_steps=group_steps,
        summary="bit-sliced batches",
        header_template="c/host/batch/batch.h.j2",
        flags=("-O2", "-march=native"),
    )


def _plan_tests(
    graph: Graph, tops: list[TreeTop], derivation: Derivation, real: np.dtype
) -> tuple[Statistics | None, Sets, Array]:
    """Also returns the number of the set of each node of each top."""
    nodes = np.array([node for top in tops for node in top.nodes], np.int64)
    # The walker and the earlier members of a stack read every statistic from the row.
    reads_rows = derivation.feeds or not all(top.is_whole for top in tops)
    statistics, table_tests = plan_statistics(
        graph, {} if reads_rows else derivation.statistics, derivation.locals
    )
    is_ranked = table_tests[nodes] < 0
    sets, numbers = plan_sets(graph, nodes[is_ranked], real, statistics.tests if statistics else ())
    node_sets = FIRST_TEST + sets.first_table_test + table_tests[nodes]
    node_sets[is_ranked] = numbers
    return statistics, sets, node_sets


def _least_rows(
    sets: Sets, trees: Trees, quickscorer: QuickScorer | None, walker: Walker | None
) -> int:
    """The break-even count: a block's fixed time over one row's time, in rough nanoseconds."""
    complete = sum(entry.leaf_count for entry in trees.slices if entry.shape == COMPLETE)
    block = (2 * (trees.branch_sets.length + sets.count) - complete + sets.terms.length) // 3
    block += _TREE_NS * len(trees.slices) + _BIN_EDGES_NS * len(sets.bin_edges)
    if quickscorer:
        lines = quickscorer.tree_count // 8 * quickscorer.words
        row = quickscorer.levels.length * (lines + RANK_COST) // 4 + len(trees.slices) // 5
    elif walker:
        row = len(sets.bin_edges) + sum(s.leaf_count.bit_length() for s in trees.slices)
    else:
        row = (trees.branch_sets.length + sets.count) // 3
    return min(2 + block // (row + 10), BLOCK_ROWS // 2)


def _workspace_size(
    context: Context, sets: Sets, walker: Walker | None, keeps_leaves: bool, real: np.dtype
) -> int:
    """At least the size of the C's `workspace`, with room to align it. The C checks this."""
    api, columns = context.interface, 4 + len(context.row.features) * bool(context.row.computed)
    row = RUN_TREES + 8  # bytes per row: `top_leaves`, and 4 each for `indices` and `reached`
    row += 4 * api.tree_count if keeps_leaves else 8 * api.score_count
    row += real.itemsize * (walker.key_count if walker else 0) + len(sets.bin_edges) + 1
    # In 64-byte lines: `sets`, `right_branches`, `columns`, `derived`, and padding.
    lines = sets.count + MAX_TOP_LEAVES + real.itemsize * columns + 2 * api.score_count + 2
    return BLOCK_ROWS * row + 64 * lines + 8 * len(api.slots)
