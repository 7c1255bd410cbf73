"""Cross-tabulations of columns against the target. The learners search these tables, not rows.

They are what LightGBM calls histograms, but exact and sparse: a table has an entry for each
distinct value at its node.
"""

from typing import NamedTuple

import numpy as np

from treec.fit.trees.kernels import jit
from treec.fit.trees.kernels.jit import inline, kernel, signed, subroutine, unsigned
from treec.ir import Array

# The sums of a continuous target, whose values are measured from their node's mean.
WEIGHT, SUM, SQUARES = range(3)
_AHEAD = unsigned(8)  # how many rows ahead to prefetch
_FEW_WORDS = 62  # a bitset of up to this many words is quicker to scan whole than to index


class Crosstabs(NamedTuple):
    """For each node in turn, a table for each column, whose entries are in order of their codes."""

    first: Array  # per table, and the end
    known: Array  # per table: the end of its entries, not counting a last one for missing values
    code: Array  # per entry
    sums: Array  # per entry: each class's weight, or WEIGHT, SUM and SQUARES


class TargetRows(NamedTuple):
    """The rows at some nodes, with what each adds to its entries' sums."""

    first: Array  # per node, and the end
    row: Array
    weight: Array
    label: Array  # which of the sums gets the row's weight: its class, or WEIGHT
    value: Array  # of a continuous target; otherwise empty


@kernel
def cross_tabulate(
    keys: Array, first_key: Array, rows: TargetRows, by_key: Array, tables: Crosstabs
) -> None:
    """Fill `tables`. A cell's key is its code plus its column's `first_key`.

    `by_key` is zeroed scratch space, where a node's sums gather. The bitset `bits` marks the keys
    in use, so that they come out in order with no sorting, and `words` marks its nonzero words.
    """
    columns, key_count = len(first_key) - 1, first_key[-1]
    first, known, code, sums = tables
    bits, words = np.zeros(key_count // 64 + 1, np.int64), np.zeros(key_count // 4096 + 1, np.int64)
    first[0] = 0
    for node in range(len(rows.first) - 1):
        start, end, entry = rows.first[node], rows.first[node + 1], first[node * columns]
        crowded = (end - start) * columns >= key_count
        if columns == 1:  # compiled apart, without the loop across a row
            _add_rows(keys, signed(1), rows, start, end, by_key, crowded, bits, words)
        else:
            _add_rows(keys, columns, rows, start, end, by_key, crowded, bits, words)
        if len(rows.value):
            _add_values(keys, rows, start, end, by_key)
        if crowded:
            _mark_used(by_key, bits, words)
        last = _take_entries(bits, words, by_key, entry, code, sums)
        for column in range(columns):
            low, high = first_key[column], first_key[column + 1]
            while entry < last and code[unsigned(entry)] < high:
                code[unsigned(entry)] -= low
                entry += 1
            first[node * columns + column + 1] = entry
            known[node * columns + column] = entry - (code[entry - 1] == high - low - 1)


@inline
def _add_rows(
    keys: Array,
    columns: int,
    rows: TargetRows,
    start: int,
    end: int,
    by_key: Array,
    crowded: bool,
    bits: Array,
    words: Array,
) -> None:
    """Add a node's rows to `by_key`. Going across each row lets the processor overlap additions.

    A crowded node has more cells than there are keys, so its keys are marked afterwards.
    """
    for i in range(unsigned(start), unsigned(end)):
        if i + _AHEAD + _AHEAD < unsigned(len(rows.row)):
            jit.prefetch(keys, rows.row[i + _AHEAD + _AHEAD])
            if columns == 1:  # it may have too many keys for their sums to stay in the cache
                jit.prefetch(by_key, keys[rows.row[i + _AHEAD], 0])
        row, label, weight = rows.row[i], rows.label[i], rows.weight[i]
        if crowded:
            for column in range(unsigned(columns)):
                by_key[keys[row, column], label] += weight
        else:
            for column in range(unsigned(columns)):
                key = keys[row, column]
                by_key[key, label] += weight
                bits[unsigned(key >> 6)] |= 1 << signed(key & 63)
                if len(bits) > _FEW_WORDS:
                    words[unsigned(key >> 12)] |= 1 << signed(key >> 6 & 63)
    if len(bits) <= _FEW_WORDS:
        words[0] = (1 << len(bits)) - 1


@inline
def _add_values(keys: Array, rows: TargetRows, start: int, end: int, by_key: Array) -> None:
    for i in range(unsigned(start), unsigned(end)):
        row, value, weight = rows.row[i], rows.value[i], rows.weight[i]
        for column in range(unsigned(keys.shape[1])):
            by_key[keys[row, column], SUM] += weight * value
            by_key[keys[row, column], SQUARES] += weight * value * value


@inline
def _mark_used(by_key: Array, bits: Array, words: Array) -> None:
    for word in range(len(bits)):
        block, members = by_key[64 * word : 64 * word + 64], 0
        for k in range(unsigned(block.shape[1])):
            for key in range(unsigned(len(block))):
                members |= signed(block[key, k] != 0) << signed(key)
        bits[word] = members
        words[word >> 6] |= 1 << (word & 63)


@inline
def _take_entries(
    bits: Array, words: Array, by_key: Array, entry: int, code: Array, sums: Array
) -> int:
    """Move each marked key's sums to the next entry, and leave the scratch space zeroed."""
    for block in range(unsigned(len(words))):
        marks, words[block] = words[block], 0
        while marks:
            word = 64 * signed(block) + jit.lowest_bit(marks)
            marks &= marks - 1
            members, bits[unsigned(word)] = bits[unsigned(word)], 0
            while members:
                key, index = unsigned(64 * word + jit.lowest_bit(members)), unsigned(entry)
                members &= members - 1
                code[index], entry = key, entry + 1
                for k in range(unsigned(sums.shape[1])):
                    sums[index, k], by_key[key, k] = by_key[key, k], 0.0
    return entry


@kernel
def add_up(first_row: Array, first_bin: Array, bins: Array, weight: Array, sums: Array) -> None:
    """Add each row's weight to one of its node's bins, unless its bin is negative.

    Rows alternate between the two lines of `sums`, so that an addition need not wait for the last.
    """
    for node in range(len(first_row) - 1):
        start = first_bin[node]
        for i in range(unsigned(first_row[node]), unsigned(first_row[node + 1])):
            if bins[i] >= 0:
                sums[i & unsigned(1), unsigned(start + bins[i])] += weight[i]


@subroutine
def sum_entries(entries: Array, total: Array) -> None:
    for k in range(unsigned(len(total))):
        added = 0.0
        for entry in range(unsigned(len(entries))):
            added += entries[entry, k]
        total[k] = added
