"""The conditions that rules may test, chosen so that each takes few bits to store.

The C compares *keys*, integers that sort as the values do, and stores a cut without the low bits
that are zero in every cut's key. So all cuts are put on one grid of keys, as coarse as will serve.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treec.fit.trees.compact.kernels import Ranges
from treec.fit.trees.training_set import TrainingSet
from treec.ir import Array, Test
from treec.ir.arrays import offsets, run_indices
from treec.ir.floats import from_order_keys, order_keys
from treec.lowering.conversion import shortest_decimals

MOST_CUTS = 253  # of a column of numbers, whose bins must fit a byte
_BINADE = 1 << 23  # the keys of floats differ by this from a number to its double
_MOST_CATEGORIES = 250  # that can be tested in one column; the commonest are taken
# The widths of a condition, in bits. A short one is stored in each rule, and others in a table.
_INLINE_BITS, _TABLE_BITS = range(1, 14), range(16, 97, 8)
_ENOUGH_CUTS, _ENOUGH_FRACTION = 16, 0.4  # a grid must leave each column so many, or such a part


class _Column(NamedTuple):
    """A column's bins, and its conditions as ranges of them. The last bin holds missing values."""

    bin_of_rank: Array
    low: Array
    high: Array
    value: Array  # a cut, or a category
    is_match: Array


@dataclass(frozen=True)
class Conditions:
    """Each holds above a cut, with or without missing values, or for one category."""

    bins: Array  # rows x columns
    ranges: Ranges
    value: Array
    is_match: Array
    takes_missing: Array
    bits: int  # of one condition

    def __len__(self) -> int:
        return len(self.value)

    @property
    def are_inline(self) -> bool:
        return self.bits in _INLINE_BITS

    def test(self, condition: int, holds: int, fails: int) -> Test:
        """The condition as a test that leads to one of these two nodes."""
        is_match = bool(self.is_match[condition])
        routes = (holds, fails) if is_match else (fails, holds)
        missing = holds if self.takes_missing[condition] else fails
        column = int(self.ranges.column[condition])
        return Test(column, [self.value[condition]], routes, missing, is_match)


def make_conditions(data: TrainingSet, dtype: np.dtype, most_cuts: int) -> Conditions:
    """`dtype` is the type of the C's inputs."""
    levels = [part[:-1] for part in np.split(data.ranked.levels, data.ranked.first_level[1:-1])]
    keys, wanted = [_keys(values, dtype) for values in levels], []
    for own, codes, is_nominal in zip(keys, data.ranked.codes, data.nominal, strict=True):
        sizes = np.bincount(codes, data.weight, len(own) + 1)[:-1]
        if is_nominal:
            wanted.append(own[np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CATEGORIES])])
        else:
            wanted.append(_round_cuts(own, _quantiles(sizes, most_cuts), dtype))
    flag_bits = int(data.nominal.any()) + int(dtype.kind == "f" and data.has_missing.any())
    bits, shift = _grid(keys, wanted, data.nominal, (len(keys) - 1).bit_length() + flag_bits)
    columns = [
        _categories(levels[c], np.flatnonzero(np.isin(keys[c], wanted[c])), data.has_missing[c])
        if data.nominal[c]
        else _cuts(keys[c], _on_grid(keys[c], wanted[c], shift), dtype, data.has_missing[c])
        for c in range(len(keys))
    ]
    bins = np.stack(
        [c.bin_of_rank[codes] for c, codes in zip(columns, data.ranked.codes, strict=True)], axis=1
    )
    _, low, high, value, is_match = map(np.concatenate, zip(*columns, strict=True))
    first = offsets([len(column.low) for column in columns])
    owner = run_indices(first)
    ranges = Ranges(first, owner, low.astype(np.uint32), high.astype(np.uint32))
    missing_bin = np.array([column.bin_of_rank[-1] for column in columns])
    return Conditions(
        bins.astype(np.uint8), ranges, value, is_match, high > missing_bin[owner], bits
    )


@np.errstate(over="ignore")
def _keys(values: Array, dtype: np.dtype) -> Array:
    """Floats are compared at 32 bits, which is also enough for the cuts of doubles."""
    return order_keys(values.astype(np.float32)) if dtype.kind == "f" else values.astype(np.int64)


def _quantiles(sizes: Array, count: int) -> Array:
    """The ranks to cut above: spread over the rows and, for the sake of tails, over the values."""
    if len(sizes) <= count + 1:
        return np.arange(len(sizes) - 1)
    mass = np.cumsum(0.75 * sizes / sizes.sum() + 0.25 / len(sizes))
    ranks = np.searchsorted(mass, np.arange(1, count + 1) / (count + 1))
    return np.unique(np.minimum(ranks, len(sizes) - 2))


def _round_cuts(keys: Array, ranks: Array, dtype: np.dtype) -> Array:
    """The key with the most trailing zeros above each rank, such as 2.5 between 2.3 and 2.7."""
    low, high = keys[ranks], keys[ranks + 1]
    if dtype.kind == "f":  # zero's key is far from all others, so 0.5 is better between 0 and 1
        low = np.where(low == 0, np.maximum(high - _BINADE, 0), low)
    zeros = np.maximum(np.frexp(((low - 1) ^ (high - 1)).astype(float))[1] - 1, 0)
    return np.where((low <= 0) & (high > 0), 0, (high - 1) >> zeros << zeros)[low < high]


def _rounded(keys: Array, shift: int) -> Array:
    return (keys + (1 << shift >> 1)) >> shift << shift


def _on_grid(keys: Array, wanted: Array, shift: int) -> Array:
    """The multiples of `1 << shift` nearest the wanted cuts, of which no two divide alike."""
    cuts = _rounded(wanted, shift)
    below, first = np.unique(np.searchsorted(keys, cuts, side="right"), return_index=True)
    return cuts[first][(below > 0) & (below < len(keys))]


def _grid(keys: list[Array], wanted: list[Array], nominal: Array, other: int) -> tuple[int, int]:
    """The narrowest condition that leaves enough cuts, and the low bits that its cuts lack.

    It has `other` bits apart from its cut.
    """
    every = np.concatenate(wanted)
    ends = np.array([every.min(), every.max()] if len(every) else [0, 0])

    def serves(own: Array, cuts: Array, is_nominal: bool, shift: int) -> bool:
        if is_nominal:
            return not (cuts % (1 << shift)).any()
        enough = max(min(len(cuts), _ENOUGH_CUTS), _ENOUGH_FRACTION * len(cuts))
        return len(_on_grid(own, cuts, shift)) >= enough

    for bits in (width for width in (*_INLINE_BITS, *_TABLE_BITS) if width >= other):
        shift = 0
        while int(np.ptp(_rounded(ends, shift))) >> shift >> bits - other:
            shift += 1
        if not shift or all(serves(*c, shift) for c in zip(keys, wanted, nominal, strict=True)):
            break
    return bits, shift


def _cuts(keys: Array, cuts: Array, dtype: np.dtype, has_missing: bool) -> _Column:
    missing = len(cuts) + 1
    bin_of_rank = np.append(np.searchsorted(cuts, keys), missing)
    values = cuts.astype(np.float64)
    if dtype.kind == "f":  # a float in C stands for its shortest decimal, which must not be above
        singles = from_order_keys(cuts, np.float32)
        values = np.maximum(singles, shortest_decimals(singles))
    low = np.arange(1, missing)
    high = np.full(len(low), missing + 1)
    if has_missing:  # each cut again, with missing values below it
        low, high, values = np.tile(low, 2), np.append(high, high - 1), np.tile(values, 2)
    return _Column(bin_of_rank, low, high, values, np.zeros(len(low), bool))


def _categories(levels: Array, tested: Array, has_missing: bool) -> _Column:
    tested = tested[:_MOST_CATEGORIES]
    bin_of_rank = np.append(np.full(len(levels), len(tested)), len(tested) + 1)
    bin_of_rank[tested] = low = np.arange(len(tested))
    if len(levels) == 2 and not has_missing:  # the second is the first, negated
        low, tested = low[:1], tested[:1]
    return _Column(bin_of_rank, low, low + 1, levels[tested], np.ones(len(low), bool))
