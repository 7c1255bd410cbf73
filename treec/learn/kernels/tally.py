"""One column's contingency table at each node. Every learner searches these, and never rows."""

from typing import NamedTuple

import numpy as np

from treec.ir import Array
from treec.learn.kernels.jit import kernel, lowest_bit, part

# The sums of a continuous target, whose values are measured from their node's mean.
WEIGHT, SUM, SQUARES = range(3)


class Tables(NamedTuple):
    """An entry for each code that a node holds, in order; so a missing value's comes last."""

    first: Array  # per node, and the end
    code: Array  # per entry
    sums: Array  # per entry: each class's weight, or WEIGHT, SUM and SQUARES


@kernel
def tally(
    codes: Array,
    code_count: int,
    first_row: Array,
    row: Array,
    weight: Array,
    label: Array,
    value: Array,
    width: int,
) -> tuple[Array, Array, Array]:
    """The fields of `Tables`. `value` is empty for classes; otherwise every label is WEIGHT."""
    nodes, capacity = len(first_row) - 1, 0
    for node in range(nodes):
        capacity += min(first_row[node + 1] - first_row[node], code_count)
    first, code = np.zeros(nodes + 1, np.int64), np.empty(capacity, np.int64)
    sums = np.zeros((capacity, width), np.float64)
    entry_of = np.empty(code_count, np.uint32)
    bits, words = (
        np.zeros(code_count // 64 + 1, np.int64),
        np.zeros(code_count // 4096 + 1, np.int64),
    )
    for node in range(nodes):
        start, end = np.uint64(first_row[node]), np.uint64(first_row[node + 1])
        for i in range(start, end):
            found = np.uint32(codes[row[i]])
            bits[np.uint32(found >> 6)] |= 1 << (found & 63)
            if code_count > 4096:
                words[np.uint32(found >> 12)] |= 1 << (found >> 6 & 63)
        if code_count <= 4096:
            words[0] = -1 if len(bits) > 63 else (1 << len(bits)) - 1
        first[node + 1] = _number_entries(bits, words, first[node], code, entry_of)
        for i in range(start, end):
            entry = entry_of[codes[row[i]]]
            sums[entry, label[i]] += weight[i]
            if len(value):
                sums[entry, SUM] += weight[i] * value[i]
                sums[entry, SQUARES] += weight[i] * value[i] * value[i]
    return first, code[: first[nodes]], sums[: first[nodes]]


@part
def _number_entries(bits: Array, words: Array, entry: int, code: Array, entry_of: Array) -> int:
    """Give each code in the set `bits` the next entry, and empty the set: a sort with no compares.

    `words` marks the words of `bits` that may hold a code.
    """
    for block in range(len(words)):
        marks, words[block] = words[block], 0
        while marks:
            word = 64 * block + lowest_bit(marks)
            marks &= marks - 1
            members, bits[word] = bits[word], 0
            while members:
                found = 64 * word + lowest_bit(members)
                members &= members - 1
                code[np.uint64(entry)], entry_of[np.uint64(found)] = found, entry
                entry += 1
    return entry


@part
def add_known(tables: Tables, node: int, missing: int, total: Array) -> int:
    """Sum a node's entries but the missing value's into `total`, and give their end."""
    first, code, sums = tables
    end = first[node + 1] - (code[first[node + 1] - 1] == missing)
    for k in range(len(total)):
        known = 0.0
        for entry in range(first[node], end):
            known += sums[entry, k]
        total[k] = known
    return end
