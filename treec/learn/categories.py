"""What CHAID and C4.5 share in grouping categories: too many of them, and the ways to do it."""

import functools

import numpy as np
from scipy.special import gammaln

from treec.ir import Array
from treec.ir.arrays import offsets, owners
from treec.learn.kernels.tally import SQUARES, SUM, WEIGHT, Tables

MOST_MERGED = 100  # merging takes cubic time, so a node with more categories pools them first
_POOLS = 64
_LARGEST_TABLE = 1024


def pool(tables: Tables, missing_code: int, continuous: bool) -> tuple[Tables, Array | slice]:
    """Tables in which crowded nodes' most alike categories are one, and each entry's place there.

    Alike means a similar mean, or a similar share of the same commonest class.
    """
    counts = np.diff(tables.first)
    if counts.max() <= MOST_MERGED:
        return tables, slice(None)
    node, sums = owners(tables.first), tables.sums
    if continuous:
        whole = np.add.reduceat(sums, tables.first[:-1])
        score = sums[:, SUM] / sums[:, WEIGHT] / np.sqrt(whole[:, SQUARES] / whole[:, WEIGHT])[node]
        pools = (0.5 + np.arctan(score) / np.pi) * _POOLS
    else:
        steps = max(_POOLS // sums.shape[1], 1)
        lead = (sums.max(1) / sums.sum(1) - 1 / sums.shape[1]) / (1 - 1 / sums.shape[1])
        pools = sums.argmax(1) * steps + np.clip(lead * steps, 0, steps - 1)
    pooled = (counts > MOST_MERGED)[node] & (tables.code != missing_code)
    span = max(_POOLS, sums.shape[1]) + 1
    keys = node * (span + missing_code + 1) + np.where(
        pooled, pools.astype(int), span + tables.code
    )
    _, leaders, place = np.unique(keys, return_index=True, return_inverse=True)
    added = np.stack([np.bincount(place, column) for column in sums.T], axis=1)
    return Tables(offsets(np.bincount(node[leaders])), tables.code[leaders], added), place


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
