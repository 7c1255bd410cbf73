"""Guessing the training values beside a column's cuts, and which arithmetic turns them into those.

Most columns hold whole numbers or short decimals, which lie on a grid. A cut is at a point of the
grid or midway between two, and only the arithmetic that made it gives it again to the last bit.
"""

from typing import NamedTuple

import numpy as np

from treec.ir import Array
from treec.ir.floats import just_below, round_down
from treec.lowering.analysis.column_cuts import ColumnCuts
from treec.lowering.conversion import shortest_decimals

MOST_OF_THE_CUTS = 0.9  # the rest may lie beside a value that an imputer filled in
_DENOMINATORS = sorted({10**power for power in range(7)} | {2**power for power in range(17)})
_ROUNDING = 2.0**-21  # bounds the relative error of a few float32 operations
_SHORT_ERROR = 0.05  # of the last digit, at most, when a cut is taken for a short decimal
_NO_ACCIDENT = 1e-9  # a chance so small rules out that cuts fell on a grid by luck


class ValueGrid(NamedTuple):
    """The multiples of 1 / denominator."""

    denominator: int
    is_on_grid: Array  # per cut: whether it is a multiple, or midway between two
    sums: Array  # for each such cut, of the two numerators
    is_certain: bool  # whether too many cuts fit it for that to be chance

    @property
    def is_binary(self) -> bool:
        """Whether the values are binary fractions, such as 3 / 16, and not short decimals."""
        return self.is_certain and self.denominator > 2 and self.denominator.bit_count() == 1


class Matches(NamedTuple):
    """For each cut on the grid, whether each kind of arithmetic gives that cut to the last bit."""

    column: ColumnCuts
    decimal: Array  # float64 arithmetic on the shortest decimals
    widened: Array  # float64 arithmetic on float32 values
    single: Array  # float32 arithmetic

    @property
    def double(self) -> Array:
        return self.widened if self.widened.sum() > self.decimal.sum() else self.decimal


def find_grid(column: ColumnCuts) -> ValueGrid:
    """The coarsest grid that fits most of the cuts that are precise enough to tell."""
    cuts, size = column.in_own_units()
    for denominator in _DENOMINATORS:
        sums, error = 2 * denominator * cuts, 2 * denominator * _ROUNDING * size
        is_clear = error < 0.25
        is_on_grid = is_clear & (np.abs(sums - np.round(sums)) <= error)
        if is_on_grid.sum() >= MOST_OF_THE_CUTS * is_clear.sum():
            is_certain = bool(np.prod(2 * error[is_on_grid]) < _NO_ACCIDENT)
            return ValueGrid(denominator, is_on_grid, np.round(sums[is_on_grid]), is_certain)
    return ValueGrid(1, np.zeros(len(cuts), bool), np.zeros(0), is_certain=False)


def has_short_cuts(column: ColumnCuts) -> bool:
    """Whether most cuts are at or midway between short decimals, even if too few fix a grid."""
    cuts, size = column.in_own_units()
    scale = 2 * 10 ** np.floor(np.log10(_SHORT_ERROR / (2 * _ROUNDING * size)))
    is_short = np.abs(scale * cuts - np.round(scale * cuts)) <= scale * _ROUNDING * size
    return bool(3 * is_short.sum() >= 2 * len(cuts))


def match_cuts(column: ColumnCuts, grid: ValueGrid) -> Matches:
    """Make each cut again from the grid values beside it, in each kind of arithmetic."""
    cuts, low, high = column.cuts[grid.is_on_grid], np.floor(grid.sums / 2), np.ceil(grid.sums / 2)
    # A cut at a point of the grid is at a training value, or in the gap that one would fill.
    gap = low == high
    pairs = (np.array([[low, high], [low - gap, high + gap]]) / grid.denominator).astype(np.float32)
    matches = []
    for values in (shortest_decimals(pairs), pairs.astype(np.float64), pairs):
        middle = column.transform(values).astype(np.float64).mean(axis=1)
        if column.is_compared_in_float64:
            is_match = is_near(middle, cuts)
        elif column.at_values:
            is_match = just_below(middle.astype(np.float32), np.float32) == cuts
        else:
            is_match = round_down(middle, np.float32) == cuts
        matches.append(np.asarray(is_match.any(axis=0)))
    return Matches(column, *matches)


def is_near(values: Array, cuts: Array) -> Array:
    """Whether they are equal but for the last bits of a float64, which LightGBM raises by one."""
    return np.asarray(np.abs(values - cuts) <= 2 * np.abs(np.spacing(cuts)))
