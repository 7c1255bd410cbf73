"""What CHAID and C4.5 share in grouping categories: too many of them, and the ways to do it."""

import functools

import numpy as np
from scipy.special import gammaln

from treec.fit.trees.kernels.crosstabs import SQUARES, SUM, WEIGHT, Crosstabs
from treec.ir import Array
from treec.ir.arrays import offsets, run_indices

MOST_MERGED = 100  # merging takes cubic time, so a node with more categories pools them first
_POOLS = 64
_LARGEST_TABLE = 1024


def pool(tables: Crosstabs, continuous: bool) -> tuple[Crosstabs, Array | slice]:
    """Tables whose most alike categories are joined if they are many, and each entry's place.

    Alike means a similar mean, or a similar share of the same commonest class.
    """
    counts = np.diff(tables.first)
    if counts.max() <= MOST_MERGED:
        return tables, slice(None)
    table, sums = run_indices(tables.first), tables.sums
    if continuous:
        whole = np.add.reduceat(sums, tables.first[:-1])
        score = (
            sums[:, SUM] / sums[:, WEIGHT] / np.sqrt(whole[:, SQUARES] / whole[:, WEIGHT])[table]
        )
        pools = (0.5 + np.arctan(score) / np.pi) * _POOLS
    else:
        steps = max(_POOLS // sums.shape[1], 1)
        lead = (sums.max(1) / sums.sum(1) - 1 / sums.shape[1]) / (1 - 1 / sums.shape[1])
        pools = sums.argmax(1) * steps + np.clip(lead * steps, 0, steps - 1)
    entry, span = np.arange(len(table)), max(_POOLS, sums.shape[1]) + 1
    known = entry < tables.known[table]
    pools = np.where(known & (counts > MOST_MERGED)[table], pools.astype(int), span + entry)
    keys = table * (span + len(table)) + pools
    _, leaders, place = np.unique(keys, return_index=True, return_inverse=True)
    first = offsets(np.bincount(table[leaders]))
    added = np.stack([np.bincount(place, column) for column in sums.T], axis=1)
    return Crosstabs(
        first, first[1:] - ~known[tables.first[1:] - 1], tables.code[leaders], added
    ), place


def log_groupings(categories: Array, groups: Array) -> Array:
    """The logarithm of the ways to put categories into groups: Stirling's second kind."""
    size = min(1 << int(categories.max(initial=1)).bit_length(), _LARGEST_TABLE)
    exact = _stirling_table(size)[np.minimum(categories, size - 1), np.minimum(groups, size - 1)]
    if size < _LARGEST_TABLE:
        return exact
    # With this many categories, and few groups, hardly any way leaves a group empty.
    plenty = categories * np.log(np.maximum(groups, 1)) - gammaln(groups + 1)
    return np.where(categories < size, exact, plenty)


@functools.cache
def _stirling_table(size: int) -> Array:
    """By the recurrence, since the alternating sum loses its digits."""
    table, log_groups = np.full((size, size), -np.inf), np.log(np.arange(1, size))
    table[0, 0] = 0.0
    for count in range(1, size):
        table[count, 1:] = np.logaddexp(log_groups + table[count - 1, 1:], table[count - 1, :-1])
    return table
