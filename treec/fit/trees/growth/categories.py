"""What CHAID and C4.5 share in grouping categories: pooling many, and counting groupings."""

import functools

import numpy as np
from scipy.special import gammaln

from treec.fit.trees.kernels.crosstabs import SQUARES, SUM, WEIGHT, Crosstabs
from treec.ir import Array
from treec.ir.arrays import offsets, run_indices

_MAX_MERGED = 100  # merging takes cubic time, so a node with more categories pools them first
_POOLS = 64  # into about this many
_MAX_TABLE = 1024  # Stirling numbers of more categories are approximated


def pool_categories(tables: Crosstabs, continuous: bool) -> tuple[Crosstabs, Array | slice]:
    """Join alike categories where a table has too many. Also gives each entry's new index.

    Alike means a similar mean, or a similar proportion of the same commonest class.
    """
    counts = np.diff(tables.first)
    if counts.max() <= _MAX_MERGED:
        return tables, slice(None)
    table, sums = run_indices(tables.first), tables.sums
    if continuous:
        whole = np.add.reduceat(sums, tables.first[:-1])
        deviation = np.sqrt(whole[:, SQUARES] / whole[:, WEIGHT])
        score = sums[:, SUM] / sums[:, WEIGHT] / deviation[table]
        pools = (0.5 + np.arctan(score) / np.pi) * _POOLS
    else:
        steps = max(_POOLS // sums.shape[1], 1)
        lead = (sums.max(1) / sums.sum(1) - 1 / sums.shape[1]) / (1 - 1 / sums.shape[1])
        pools = sums.argmax(1) * steps + np.clip(lead * steps, 0, steps - 1)
    entry, span = np.arange(len(table)), max(_POOLS, sums.shape[1]) + 1
    known = entry < tables.known[table]
    pools = np.where(known & (counts > _MAX_MERGED)[table], pools.astype(int), span + entry)
    keys = table * (span + len(table)) + pools
    _, first_members, new_index = np.unique(keys, return_index=True, return_inverse=True)
    first = offsets(np.bincount(table[first_members]))
    added = np.stack([np.bincount(new_index, column) for column in sums.T], axis=1)
    known_end = first[1:] - ~known[tables.first[1:] - 1]
    return Crosstabs(first, known_end, tables.code[first_members], added), new_index


def log_groupings(categories: Array, groups: Array) -> Array:
    """The logarithm of the number of groupings: a Stirling number of the second kind."""
    size = min(1 << int(categories.max(initial=1)).bit_length(), _MAX_TABLE)
    exact = _stirling_table(size)[np.minimum(categories, size - 1), np.minimum(groups, size - 1)]
    if size < _MAX_TABLE:
        return exact
    # With this many categories, and few groups, hardly any assignment leaves a group empty.
    approximate = categories * np.log(np.maximum(groups, 1)) - gammaln(groups + 1)
    return np.where(categories < size, exact, approximate)


@functools.cache
def _stirling_table(size: int) -> Array:
    """Log Stirling numbers by their recurrence, since the alternating sum loses precision."""
    table, log_groups = np.full((size, size), -np.inf), np.log(np.arange(1, size))
    table[0, 0] = 0.0
    for count in range(1, size):
        table[count, 1:] = np.logaddexp(log_groups + table[count - 1, 1:], table[count - 1, :-1])
    return table
