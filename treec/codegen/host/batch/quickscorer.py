"""QuickScorer bitvectors, which take one row through many small trees faster than walking does.

A test that sends a row right rules out the leaves to the node's left, and the row takes the first
leaf that remains. What a column rules out depends only on the value's rank, so it is tabulated: a
bitvector of leaves for each tree. A *group* of trees' bitvectors lie together, as a *line*. The
work is then one vector operation for each column and group, and none of them waits for another.
"""

from dataclasses import dataclass

import numpy as np

from treec.codegen.common.arrays import CArray, bulk_table, table
from treec.codegen.host.batch.sets import search_tree
from treec.codegen.host.batch.tree_tops import TreeTop
from treec.codegen.host.batch.walker import ordered_keys
from treec.ir import Array
from treec.ir.arrays import offsets
from treec.lowering import Graph
from treec.lowering.graph import NO_SET

_GROUP_TREES = 8  # a 32-bit word of each fills one AVX2 vector
_CHOICE_GROUPS, _START_BITS = 3, 21  # a 64-bit choice holds so many groups' starts, of this width
_MAX_CELLS = 20_000_000  # words in the table of ranks x trees, before lines are shared
_MAX_C_NUMBERS = 1_500_000  # in the tables that are printed; it also keeps a start within its bits
# The cost of applying a line, by the words in a tree's bitvector, as measured on models of 10 to
# 100 columns. It outgrows the width, since a table of wider lines also misses the cache more often.
_LINE_COSTS = {1: 1, 2: 3, 4: 9}
_STEP_COST = 3  # of one step of the walker, in the same unit
RANK_COST = 12  # of ranking one value


@dataclass(frozen=True)
class QuickScorer:
    words: int  # 32-bit words in each tree's bitvector
    tree_count: int  # in whole choices
    first_ranks: CArray  # where each column's ranks start, then the total; its last means missing
    cut_keys: CArray  # a search tree for each column
    first_cuts: CArray
    levels: CArray
    choices: CArray  # per rank and three groups: where their lines start
    lines: CArray  # the top leaves that are ruled out in each tree of a group
    first_leaves: CArray


def plan_quickscorer(
    graph: Graph, tops: list[TreeTop], first_leaves: list[int], real: np.dtype
) -> QuickScorer | None:
    """None where the trees are too large, or walking them is quicker."""
    words = 1 << ((max(len(top.top_leaves) for top in tops) - 1) // 32).bit_length()
    group_count = _CHOICE_GROUPS * -(-len(tops) // (_CHOICE_GROUPS * _GROUP_TREES))
    tree_count = group_count * _GROUP_TREES
    first_ranks = offsets([len(column.cuts) + 2 for column in graph.columns])
    steps = sum(len(top.nodes).bit_length() for top in tops)
    if words not in _LINE_COSTS:
        return None
    if len(graph.columns) * (group_count * _LINE_COSTS[words] + RANK_COST) >= _STEP_COST * steps:
        return None
    if first_ranks[-1] * tree_count * words > _MAX_CELLS:
        return None
    full = _rule_out(graph, tops, first_ranks, tree_count, words)
    by_word = full.reshape(len(full), group_count, _GROUP_TREES, words).swapaxes(2, 3)
    lines, choices = _share_lines(by_word.reshape(len(full), group_count, -1))
    if lines.size + choices.size > _MAX_C_NUMBERS:
        return None
    starts = lines.shape[1] * choices.reshape(-1, _CHOICE_GROUPS)
    search_trees = [search_tree(column.cuts) for column in graph.columns]
    cut_keys = ordered_keys(np.concatenate(search_trees).astype(real))
    return QuickScorer(
        words=words,
        tree_count=tree_count,
        first_ranks=table(first_ranks),
        cut_keys=table(cut_keys, cut_keys.dtype),
        first_cuts=table(offsets(list(map(len, search_trees)))[:-1]),
        levels=table([len(column.cuts).bit_length() for column in graph.columns]),
        choices=bulk_table(starts @ (1 << _START_BITS * np.arange(_CHOICE_GROUPS)), np.uint64),
        lines=bulk_table(lines, np.uint32),
        first_leaves=table(first_leaves + [0] * (tree_count - len(tops)), np.uint32),
    )


def _rule_out(
    graph: Graph, tops: list[TreeTop], first_ranks: Array, tree_count: int, words: int
) -> Array:
    """Ranks x trees x words: a bit for each top leaf that is ruled out."""
    node, tree, number, parent = np.array(
        [
            (node, tree, number, parent)
            for tree, top in enumerate(tops)
            for number, (node, parent) in enumerate(zip(top.nodes, top.parents, strict=True), 1)
        ],
        np.int64,
    ).T
    # A node's mask has the bits from its parent's number up to its own, cut into words.
    low, high = (np.clip(bit[:, None] - 32 * np.arange(words), 0, 32) for bit in (parent, number))
    mask = ((1 << high) - (1 << low)).astype(np.uint32)
    full = np.zeros((first_ranks[-1], tree_count, words), np.uint32)
    first, missing = first_ranks[graph.column[node]], first_ranks[graph.column[node] + 1] - 1
    is_cut, passes = graph.set_number[node] == NO_SET, graph.missing_right[node]
    np.bitwise_or.at(full, ((first + graph.rank[node] + 1)[is_cut], tree[is_cut]), mask[is_cut])
    for ranks in np.split(full, first_ranks[1:-1]):
        np.bitwise_or.accumulate(ranks, out=ranks)
        ranks[-1] = 0
    np.bitwise_or.at(full, (missing[passes], tree[passes]), mask[passes])
    for i in np.flatnonzero(~is_cut).tolist():
        in_set = graph.sets[graph.set_number[node[i]]]
        full[first[i] : missing[i], tree[i]] |= in_set[:, None] * mask[i]
    return full


def _share_lines(full: Array) -> tuple[Array, Array]:
    """Store a line once where consecutive ranks repeat it; return `lines` and `choices`."""
    by_group = full.transpose(1, 0, 2)
    is_new = np.ones(by_group.shape[:2], bool)
    is_new[:, 1:] = (by_group[:, 1:] != by_group[:, :-1]).any(2)
    return by_group[is_new], (np.cumsum(is_new) - 1).reshape(is_new.shape).T
