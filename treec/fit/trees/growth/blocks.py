"""Columns in batches, each tallied in one pass over the rows and searched in one call."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from treec.fit.trees.growth.splits import Candidates
from treec.fit.trees.training_set import TrainingSet
from treec.ir import Array
from treec.ir.arrays import joined_ranges, offsets

_MOST_SUMS = 8_000_000  # that one batch's tables may come to
_MOST_KEYS = 4096  # a batch with more outgrows the processor's cache


class ColumnBlock(NamedTuple):
    columns: Array
    nominal: bool
    keys: Array  # rows x columns: each cell's code, plus its column's first key
    first_key: Array  # per column, and the end; a column's last key is for a missing value


class SplitSearch:
    """The best that a search finds for each column at each node."""

    def __init__(
        self,
        blocks: Sequence[ColumnBlock],
        search: Callable[[ColumnBlock], tuple[Array, Candidates]],
    ):
        """`search` gives figures and a proposal for each of a batch's tables."""
        scores, self._candidates = zip(*map(search, blocks), strict=True)
        widths = np.array([len(block.columns) for block in blocks])
        nodes = len(scores[0]) // widths[0]
        # Tables run by batch, then by node, then by column.
        order = np.concatenate([block.columns for block in blocks]).argsort()
        before, width = offsets(widths)[:-1].repeat(widths)[order], widths.repeat(widths)[order]
        self._table = before * (nodes - 1) + order + np.arange(nodes)[:, None] * width
        self.scores = np.concatenate(scores)[self._table]

    def pick(self, node: Array, column: Array) -> Candidates:
        first, code, branch = zip(*self._candidates, strict=True)
        counts, table = np.concatenate([f[1:] - f[:-1] for f in first]), self._table[node, column]
        entries = joined_ranges(offsets(counts)[table], counts[table])
        code, branch = np.concatenate(code)[entries], np.concatenate(branch)[entries]
        return Candidates(offsets(counts[table]), code, branch)


def make_blocks(
    data: TrainingSet, codes: Sequence[Array] | Array, missing_code: Sequence[int]
) -> list[ColumnBlock]:
    """From each column's codes, which are the sample's own unless a learner has binned them."""
    widest = _MOST_SUMS // (len(data.weight) * (data.target.class_count or 3))
    groups: list[list[int]] = []
    key_count = 0
    for column in np.lexsort((np.array(missing_code), data.nominal)).tolist():
        key_count += missing_code[column] + 1
        alike = groups and data.nominal[groups[-1][0]] == data.nominal[column]
        if not alike or len(groups[-1]) >= widest or key_count > _MOST_KEYS:
            groups.append([])
            key_count = missing_code[column] + 1
        groups[-1].append(column)
    blocks = []
    for group in groups:
        first_key = offsets([missing_code[column] + 1 for column in group])
        keys = np.empty((len(data.weight), len(group)), np.uint32)
        for place, column in enumerate(group):
            np.add(codes[column], int(first_key[place]), out=keys[:, place])
        blocks.append(ColumnBlock(np.array(group), bool(data.nominal[group[0]]), keys, first_key))
    return blocks
