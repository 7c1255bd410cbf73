"""The walker, which takes one row through every tree, or a block's rows below a tree's top.

It compares *keys*: integers in the order of the values. A column has up to three: one that puts a
missing value lowest, one that puts it highest, and its rank for category tests. So no step jumps.

Each root and each child has a *record*, and a node's two children are neighbours. A record holds a
*bound* (the cut, as a key), which key to test, and the index of the left child. A leaf's record
tests key 0, which is always 0, and leads to itself; its bound is the leaf's number.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treec.codegen.common.arrays import CArray, bulk_table, table
from treec.ir import Array
from treec.ir.arrays import offsets
from treec.lowering import Graph
from treec.lowering.graph import NO_SET

_MISSING_LEFT, _MISSING_RIGHT, _RANK = range(3)  # kinds of key, in the order of a row of keys
_MOST_ABREAST = 10  # more would not stay in x86's registers
_LEAST_VECTOR_KEYS = 64  # fewer values would be read as a vector too soon after they are stored


class RankKey(NamedTuple):
    column: int
    first_cut: int
    cut_count: int


@dataclass(frozen=True)
class Walker:
    key_features: CArray  # the place in the row of each key that is not a rank
    vector_keys: int  # how many of those are made by vector code
    first_right_key: int
    first_rank_key: int
    key_count: int
    rank_keys: tuple[RankKey, ...]
    rank_cuts: CArray
    members: CArray  # per category test, a bit for each rank and one for a missing value
    records: CArray  # 32-bit words; compilers are slow to read structs, and some wider integers
    record_words: int
    # The width of a key's number, packed under the left child's index; None if each has a word.
    key_bits: int | None
    trees_abreast: int  # how many trees one row starts on at once
    first_steps: int  # and the steps that it takes in each before it looks for a leaf


def _references(graph: Graph) -> Array:
    """The node or leaf of each record."""
    return np.append(graph.roots, np.stack([graph.left, graph.right], axis=1))


def record_indices(graph: Graph) -> Array:
    """A record's index for each of the graph's references."""
    references = _references(graph)
    indices = np.zeros(graph.node_count + len(graph.leaves), np.int64)
    indices[references] = np.arange(len(references))
    return indices


def plan_walker(graph: Graph, leaf_numbers: Array, real: np.dtype) -> Walker:
    """`leaf_numbers` has the C's number for each of the graph's leaves."""
    has_set = graph.set_number != NO_SET
    kind = np.where(has_set, _RANK, graph.missing_right)
    column_count = max(1, len(graph.columns))
    keys, key = np.unique(kind * column_count + graph.column, return_inverse=True)
    key_kind, key_column = np.divmod(keys, column_count)
    ranked = key_column[key_kind == _RANK].tolist()
    cuts = [graph.columns[column].cuts for column in ranked]
    features = [graph.columns[column].position for column in key_column[key_kind != _RANK].tolist()]

    bound = ordered_keys(graph.thresholds().astype(real))
    members, bound[has_set] = _members(graph, has_set)
    records, key_bits = _records(graph, bound, key + 1, leaf_numbers)
    return Walker(
        key_features=table([0, *features]),
        vector_keys=len(features) // 16 * 16 if len(features) >= _LEAST_VECTOR_KEYS else 0,
        first_right_key=1 + int((key_kind == _MISSING_LEFT).sum()),
        first_rank_key=1 + len(keys) - len(ranked),
        key_count=1 + len(keys),
        rank_keys=tuple(map(RankKey, ranked, offsets(list(map(len, cuts))), map(len, cuts))),
        rank_cuts=table(np.concatenate([[], *cuts]), real),
        members=bulk_table(members),
        records=bulk_table(np.pad(records, [(0, _MOST_ABREAST), (0, 0)]), np.uint32),
        record_words=records.shape[1],
        key_bits=key_bits,
        trees_abreast=-(-graph.tree_count // -(-graph.tree_count // _MOST_ABREAST)),
        first_steps=(graph.node_count // graph.tree_count).bit_length(),  # as if it were balanced
    )


def _records(graph: Graph, bound: Array, key: Array, leaves: Array) -> tuple[Array, int | None]:
    references = _references(graph)
    bounds = np.append(bound, leaves[::-1].astype(bound.dtype))[references]
    keys = np.append(key, np.zeros_like(leaves))[references]
    children = np.where(
        references < 0, np.arange(len(references)), graph.tree_count + 2 * references
    )
    words = [bounds & 0xFFFFFFFF, bounds >> 32] if bounds.itemsize == 8 else [bounds]
    key_bits = max(8, int(keys.max()).bit_length())
    if key_bits + len(references).bit_length() <= 32:
        return np.array([*words, children << key_bits | keys], np.uint32).T, key_bits
    return np.array([*words, keys, children], np.uint32).T, None


def ordered_keys(values: Array) -> Array:
    """Unsigned integers in the order of these floats; both zeros give the same."""
    magnitude = np.abs(values).view(f"u{values.itemsize}")
    zero = magnitude.dtype.type(1 << (8 * values.itemsize - 1))
    return np.where(values < 0, zero - magnitude, zero + magnitude)


def _members(graph: Graph, has_set: Array) -> tuple[Array, Array]:
    """The bits of all category tests, and where those of each node with a set start."""
    codes = 2 * graph.set_number[has_set] + graph.missing_right[has_set]
    distinct, which = np.unique(codes, return_inverse=True)
    masks = [np.append(graph.sets[code >> 1], bool(code & 1)) for code in distinct.tolist()]
    bits = np.concatenate([np.zeros(0, bool), *masks])
    return np.packbits(bits, bitorder="little"), offsets(list(map(len, masks)))[which]
