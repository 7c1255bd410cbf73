"""Columns in batches, each tallied in one pass over the rows and searched in one call."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from treec.fit.trees.growth.splits import Proposals
from treec.fit.trees.sample import Sample
from treec.ir import Array
from treec.ir.arrays import joined_ranges, offsets

_MOST_SUMS = 8_000_000  # that one batch's tables may come to
_MOST_KEYS = 4096  # a batch with more outgrows the processor's cache


class Batch(NamedTuple):
    columns: Array
    nominal: bool
    keys: Array  # rows x columns: each cell's code, plus its column's first key
    first_key: Array  # per column, and the end; a column's last key is for a missing value


class Survey:
    """The best that a search finds for each column at each node."""

    def __init__(
        self, batches: Sequence[Batch], search: Callable[[Batch], tuple[Array, Proposals]]
    ):
        """`search` gives figures and a proposal for each of a batch's tables."""
        figures, self._proposals = zip(*map(search, batches), strict=True)
        widths = np.array([len(batch.columns) for batch in batches])
        nodes = len(figures[0]) // widths[0]
        # Tables run by batch, then by node, then by column.
        order = np.concatenate([batch.columns for batch in batches]).argsort()
        before, width = offsets(widths)[:-1].repeat(widths)[order], widths.repeat(widths)[order]
        self._table = before * (nodes - 1) + order + np.arange(nodes)[:, None] * width
        self.figures = np.concatenate(figures)[self._table]

    def pick(self, node: Array, column: Array) -> Proposals:
        first, code, branch = zip(*self._proposals, strict=True)
        counts, table = np.concatenate([f[1:] - f[:-1] for f in first]), self._table[node, column]
        entries = joined_ranges(offsets(counts)[table], counts[table])
        code, branch = np.concatenate(code)[entries], np.concatenate(branch)[entries]
        return Proposals(offsets(counts[table]), code, branch)


def make_batches(
    sample: Sample, codes: Sequence[Array] | Array, missing_code: Sequence[int]
) -> list[Batch]:
    """From each column's codes, which are the sample's own unless a learner has binned them."""
    widest = _MOST_SUMS // (len(sample.weight) * (sample.target.class_count or 3))
    groups: list[list[int]] = []
    key_count = 0
    for column in np.lexsort((np.array(missing_code), sample.nominal)).tolist():
        key_count += missing_code[column] + 1
        alike = groups and sample.nominal[groups[-1][0]] == sample.nominal[column]
        if not alike or len(groups[-1]) >= widest or key_count > _MOST_KEYS:
            groups.append([])
            key_count = missing_code[column] + 1
        groups[-1].append(column)
    batches = []
    for group in groups:
        first_key = offsets([missing_code[column] + 1 for column in group])
        keys = np.empty((len(sample.weight), len(group)), np.uint32)
        for place, column in enumerate(group):
            np.add(codes[column], int(first_key[place]), out=keys[:, place])
        batches.append(Batch(np.array(group), bool(sample.nominal[group[0]]), keys, first_key))
    return batches
