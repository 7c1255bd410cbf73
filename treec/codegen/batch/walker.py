"""The walker, which takes one row through every tree, and many rows on from a crown's exits.

It compares *keys*: integers in the order of the values. A column has one key for each way that
missing values go, and one, its rank, for category tests. So a step needs no branch.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treec.codegen.literals import Table, c_type, narrowest_type, numbers, table, table_of
from treec.ir import Array
from treec.ir.arrays import offsets
from treec.passes import Graph
from treec.passes.graph import NO_SET

_MISSING_LEFT, _MISSING_RIGHT, _RANK = range(3)  # kinds of key, in the order of a row of keys


class RankKey(NamedTuple):
    column: int
    first_cut: int
    cut_count: int


@dataclass(frozen=True)
class Walker:
    key_type: str
    key_number_type: str
    key_columns: Table  # of the keys that are not ranks
    first_right_key: int
    first_rank_key: int
    key_count: int
    rank_keys: tuple[RankKey, ...]
    rank_cuts: Table
    members: Table  # per category test, a bit for each rank and one for a missing value
    nodes: Table
    roots: Table


def plan_walker(graph: Graph, places: Array, real: np.dtype) -> Walker:
    """`places` gives the C's number for each of the graph's references."""
    has_set = graph.set_number != NO_SET
    kind = np.where(has_set, _RANK, graph.missing_right)
    column_count = max(1, len(graph.columns))
    keys, key = np.unique(kind * column_count + graph.column, return_inverse=True)
    key_kind, key_column = np.divmod(keys, column_count)
    ranked = key_column[key_kind == _RANK].tolist()
    cuts = [graph.columns[column].cuts for column in ranked]
    first_cut = offsets([len(own) for own in cuts]).tolist()

    bound = _ordered(graph.thresholds().astype(real))
    members, bound[has_set] = _members(graph, has_set)
    fields = map(numbers, (bound, key, places[graph.left], places[graph.right]))
    cells = [
        f"{{{b}, {k}, {{{left}, {right}}}}}" for b, k, left, right in zip(*fields, strict=True)
    ]
    return Walker(
        key_type=c_type(bound.dtype),
        key_number_type=c_type(narrowest_type(0, len(keys))),
        key_columns=table(key_column[key_kind != _RANK]),
        first_right_key=int((key_kind == _MISSING_LEFT).sum()),
        first_rank_key=len(keys) - len(ranked),
        key_count=max(1, len(keys)),
        rank_keys=tuple(map(RankKey, ranked, first_cut, map(len, cuts))),
        rank_cuts=table(np.concatenate([[], *cuts]), real),
        members=table(members),
        nodes=table_of("", cells or ["{0, 0, {0, 0}}"]),
        roots=table(places[graph.roots]),
    )


def _ordered(values: Array) -> Array:
    """Integers in the order of these floats; both zeros give 0."""
    magnitude = np.abs(values).view(f"i{values.itemsize}")
    return np.where(values < 0, -magnitude, magnitude)


def _members(graph: Graph, has_set: Array) -> tuple[Array, Array]:
    """The bits of all category tests, and where those of each node with a set start."""
    codes = 2 * graph.set_number[has_set] + graph.missing_right[has_set]
    distinct, which = np.unique(codes, return_inverse=True)
    masks = [np.append(graph.sets[code >> 1], bool(code & 1)) for code in distinct.tolist()]
    bits = np.concatenate([np.zeros(0, bool), *masks])
    return np.packbits(bits, bitorder="little"), offsets(list(map(len, masks)))[which]
