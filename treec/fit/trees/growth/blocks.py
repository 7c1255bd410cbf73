"""Blocks of columns. A block is cross-tabulated in one pass, and searched in one call."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from treec.fit.trees.growth.splits import Candidates
from treec.fit.trees.kernels.crosstabs import SQUARES
from treec.fit.trees.training_set import TrainingSet
from treec.ir import Array
from treec.ir.arrays import joined_ranges, offsets

_MAX_SUMS = 8_000_000  # in one block's crosstabs, which bounds their memory
_MAX_KEYS = 4096  # a block with more outgrows the processor's cache


class ColumnBlock(NamedTuple):
    """Columns that are all nominal or all ordered, stored row by row."""

    columns: Array
    nominal: bool
    keys: Array  # rows x columns: each cell's code, plus its column's first key
    first_key: Array  # per column, and the end; a column's last key is for a missing value


class SplitSearch:
    """Each column's best split at each node. `scores` is indexed by node, then by column."""

    def __init__(
        self, blocks: list[ColumnBlock], search: Callable[[ColumnBlock], tuple[Array, Candidates]]
    ) -> None:
        """`search` returns a score and a candidate for each of a block's crosstabs."""
        scores, self._candidates = zip(*map(search, blocks), strict=True)
        widths = np.array([len(block.columns) for block in blocks])
        nodes = len(scores[0]) // widths[0]
        # Crosstabs run by block, then by node, then by column.
        order = np.concatenate([block.columns for block in blocks]).argsort()
        before, width = offsets(widths)[:-1].repeat(widths)[order], widths.repeat(widths)[order]
        self._table = before * (nodes - 1) + order + np.arange(nodes)[:, None] * width
        self.scores = np.concatenate(scores)[self._table]

    def pick(self, node: Array, column: Array) -> Candidates:
        """The candidate for each pair of a node and a column."""
        first, code, branch = zip(*self._candidates, strict=True)
        counts, table = np.concatenate([f[1:] - f[:-1] for f in first]), self._table[node, column]
        entries = joined_ranges(offsets(counts)[table], counts[table])
        code, branch = np.concatenate(code)[entries], np.concatenate(branch)[entries]
        return Candidates(offsets(counts[table]), code, branch)


def make_blocks(
    data: TrainingSet, codes: Sequence[Array] | Array, missing_code: Sequence[int]
) -> list[ColumnBlock]:
    """Divide the columns into blocks. `codes` are the training set's own, or a learner's bins."""
    widest = _MAX_SUMS // (len(data.weight) * (data.target.class_count or SQUARES + 1))
    groups: list[list[int]] = []
    key_count = 0
    for column in np.lexsort((np.array(missing_code), data.nominal)).tolist():
        key_count += missing_code[column] + 1
        same_kind = groups and data.nominal[groups[-1][0]] == data.nominal[column]
        if not same_kind or len(groups[-1]) >= widest or key_count > _MAX_KEYS:
            groups.append([])
            key_count = missing_code[column] + 1
        groups[-1].append(column)
    blocks = []
    for group in groups:
        first_key = offsets([missing_code[column] + 1 for column in group])
        keys = np.empty((len(data.weight), len(group)), np.uint32)
        for index, column in enumerate(group):
            np.add(codes[column], int(first_key[index]), out=keys[:, index])
        blocks.append(ColumnBlock(np.array(group), bool(data.nominal[group[0]]), keys, first_key))
    return blocks
