"""The sets of rows that pass each distinct test in the tree tops; a block computes them once.

A row *passes* a test if it goes right. A column's cuts are split into lists of up to 254 *bin
edges*, so that a value's rank in a list, or "missing", fits a byte. A *cut test* compares that
rank. A range of categories is the exclusive or (xor) of the cut tests at its two ends, and a
category test is the xor of its ranges. The sets that an xor combines are its *terms*.
"""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treec.codegen.common.arrays import CArray, bulk_table, table
from treec.codegen.host.batch.statistics import Test
from treec.ir import Array
from treec.ir.arrays import offsets
from treec.ir.floats import round_down
from treec.lowering import Graph
from treec.lowering.graph import NO_SET

NO_ROWS, ALL_ROWS, FIRST_TEST = 0, 1, 2  # numbers of sets; cut tests, table tests and xors follow
MAX_BIN_EDGES = 254
_MISSING_PASSES = 17 * 16  # adds 17 to a rank's high hex digit: see `high_from` in sets.c.j2
_SPARE_CUTS = 256  # padding: vector code reads past a short search tree, and gcc warns below this


class BinEdges(NamedTuple):
    column: int
    levels: int  # of its search tree
    first_cut: int
    test_count: int
    rounds_down: int  # 1 if no cut rises when it is rounded to float32


@dataclass(frozen=True)
class Sets:
    count: int
    bin_edges: tuple[BinEdges, ...]
    cuts: CArray  # for each BinEdges, a search tree in breadth-first order from index 1
    rounded_cuts: CArray | None  # if they are doubles: as floats, for vector code
    floored_cuts: CArray  # the same, rounded down
    tests: CArray  # per cut test: its rank, plus _MISSING_PASSES if missing values pass
    first_table_test: int  # the number of cut tests; those of `statistics` follow
    test_features: CArray  # per cut test or table test, for single rows: its place in the row
    test_cuts: CArray
    term_counts: CArray | None  # per xor: how many of `terms` it has
    terms: CArray  # four times the number of an earlier set


def plan_sets(
    graph: Graph, nodes: Array, real: np.dtype, table_tests: Sequence[Test]
) -> tuple[Sets, Array]:
    """The plan, and for each of these nodes the number of its set. None has a table test."""
    # A cut test's code is twice its cut's index among all, plus one if missing values pass. The
    # infinite cut that ends each column stands for the test of a missing value.
    all_cuts, first_cut = graph.padded_cuts()
    column, passes = graph.column[nodes], graph.missing_right[nodes]
    codes = 2 * (first_cut[column] + graph.rank[nodes]) + passes
    is_cut = graph.set_number[nodes] == NO_SET
    kinds = np.stack([column, graph.set_number[nodes], passes], axis=1)[~is_cut]
    kinds, kind = np.unique(kinds, axis=0, return_inverse=True)
    terms = [_terms(graph.sets[s], first_cut[c], bool(p)) for c, s, p in kinds.tolist()]
    term_codes = np.concatenate([np.zeros(0, np.int64), *terms])
    tests = np.union1d(codes[is_cut], term_codes[term_codes >= 0])

    term_sets = np.where(term_codes < 0, ALL_ROWS, FIRST_TEST + np.searchsorted(tests, term_codes))
    first_xor = FIRST_TEST + len(tests) + len(table_tests)
    pairs, xors = _share_pairs(term_sets.tolist(), list(map(len, terms)), first_xor)
    # In order of length, a CPU can predict where each one's loop ends.
    order = np.argsort(list(map(len, xors)), kind="stable")
    xors = pairs + [xors[index] for index in order]
    count = first_xor + len(xors)
    numbers = FIRST_TEST + np.searchsorted(tests, codes)
    numbers[~is_cut] = first_xor + len(pairs) + np.argsort(order)[kind.ravel()]
    bin_edges, cuts, ranks = _lay_out_edges(all_cuts, first_cut, tests >> 1)
    positions = np.array([column.position for column in graph.columns], np.int64)
    features = np.repeat(positions, np.diff(first_cut))[tests >> 1].tolist()
    sets = Sets(
        count=count,
        bin_edges=bin_edges,
        cuts=bulk_table(cuts, real),
        rounded_cuts=None if real == np.float32 else bulk_table(_rounded(cuts)),
        floored_cuts=bulk_table(round_down(cuts, np.float32), np.float32),
        tests=bulk_table(ranks + _MISSING_PASSES * (tests & 1), np.uint16),
        first_table_test=len(tests),
        test_features=bulk_table([*features, *(test.position for test in table_tests)] or [0]),
        test_cuts=bulk_table([*all_cuts[tests >> 1], *(test.cut for test in table_tests)], real),
        term_counts=table(list(map(len, xors))) if xors else None,
        terms=bulk_table([4 * term for xor in xors for term in xor] or [NO_ROWS]),
    )
    return sets, numbers


@np.errstate(over="ignore")
def _rounded(cuts: Array) -> Array:
    return cuts.astype(np.float32)


def _terms(mask: Array, first_cut: int, passes_missing: bool) -> Array:
    """The codes of the cut tests whose exclusive or is this category test; -1 is all rows."""
    edges = 2 * (first_cut + np.flatnonzero(mask[1:] != mask[:-1]))
    is_missing = 2 * (first_cut + len(mask) - 1) + 1
    others = [-1] * int(mask[0]) + [is_missing] * int(mask[0] != passes_missing)
    return np.append(edges, others).astype(np.int64)


def _share_pairs(
    terms: list[int], counts: list[int], first_number: int
) -> tuple[list[list[int]], list[list[int]]]:
    """The pairs of terms that are used more than three times, and then each test's terms."""
    runs = [terms[start:end] for start, end in itertools.pairwise(offsets(counts).tolist())]
    paired = [[tuple(run[i : i + 2]) for i in range(0, len(run), 2)] for run in runs]
    uses = Counter(pair for pairs in paired for pair in pairs if len(pair) == 2)
    shared = [list(pair) for pair, count in uses.items() if count > 3]
    names = {tuple(pair): [number] for number, pair in enumerate(shared, first_number)}
    rest = [[term for pair in pairs for term in names.get(pair, pair)] for pairs in paired]
    return shared, rest


def _lay_out_edges(
    cuts: Array, first_cut: Array, indices: Array
) -> tuple[tuple[BinEdges, ...], Array, Array]:
    """For tests at these sorted cut indices: the `BinEdges`, their cuts, and each test's rank."""
    bin_edges, trees, ranks, size = [], [], np.zeros(len(indices), np.int64), 0
    distinct = np.unique(indices)
    bounds = np.searchsorted(distinct, first_cut).tolist()
    for index in range(len(first_cut) - 1):
        for start in range(bounds[index], bounds[index + 1], MAX_BIN_EDGES):
            own = distinct[start : min(start + MAX_BIN_EDGES, bounds[index + 1])]
            low, high = np.searchsorted(indices, [own[0], own[-1] + 1]).tolist()
            ranks[low:high] = np.searchsorted(own, indices[low:high])
            trees.append(search_tree(cuts[own]))
            rounds_down = int((_rounded(trees[-1]) <= trees[-1]).all())
            bin_edges.append(BinEdges(index, len(own).bit_length(), size, high - low, rounds_down))
            size += len(trees[-1])
    return tuple(bin_edges), np.concatenate([*trees, np.zeros(_SPARE_CUTS)]), ranks


def search_tree(cuts: Array) -> Array:
    """Sorted cuts in breadth-first order from index 1, filled out with infinities."""
    size = 1 << len(cuts).bit_length()
    padded = np.concatenate([[0], cuts, np.full(size - 1 - len(cuts), np.inf)])
    steps = [size >> level for level in range(len(cuts).bit_length())]
    return np.concatenate([[0], *(padded[step // 2 :: step] for step in steps)])
