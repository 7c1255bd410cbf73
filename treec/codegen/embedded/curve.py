"""A rising function of a fixed-point sum, such as the sigmoid, as a table to interpolate in.

Both the function and its interpolation only rise. So between two sums, each lies between its own
values at those two, and comparing them on a fine grid bounds the error at every sum.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from treec.codegen.common.arrays import CArray
from treec.codegen.embedded.storage import store
from treec.ir import Array

PROBABILITY_SHIFT = 15  # a product of two such numbers fits 32 bits
ONE = 1 << PROBABILITY_SHIFT
_GRID_CELLS = 1 << 16
_MOST_SEGMENTS = 256

Rising = Callable[[Array], Array]  # from sums to values, which ONE stands for 1 in


@dataclass(frozen=True)
class Curve:
    """Its points are `2 ** step_bits` apart. It is level below `first` and above `last`."""

    first: int
    last: int
    step_bits: int
    points: CArray

    @property
    def fraction_bits(self) -> int:
        """How many bits of the distance from a point are used."""
        return min(self.step_bits, PROBABILITY_SHIFT)

    def at(self, sums: Array) -> Array:
        """What the C gives."""
        bits, points = self.fraction_bits, self.points.values.astype(np.int64)
        offsets = (np.clip(sums, self.first, self.last) - self.first) >> (self.step_bits - bits)
        segments, fractions = np.divmod(offsets, 1 << bits)
        rises = np.diff(points)[segments] * fractions
        return np.asarray(points[segments] + ((rises + (1 << bits) // 2) >> bits))

    def errors(self, function: Rising, low: int, high: int, doubt: float) -> tuple[Array, Array]:
        """For each cell of a grid from `low` to `high`: the greatest error, and the least value.

        The true sum may differ from the C's by up to `doubt`.
        """
        starts = np.union1d(_grid(self.first, self.last), [low])
        ends = np.append(starts[1:] - 1, high)
        least, most = function(starts - doubt), function(ends + doubt)
        return np.maximum(self.at(ends) - least, most - self.at(starts)), least


def plan_curve(prefix: str, function: Rising, low: int, high: int, tolerance: float) -> Curve:
    """The fewest points that follow the function, for sums from `low` to `high`."""
    grid = _grid(low, high)
    values = np.clip(function(grid), 0, ONE)
    first = int(grid[values <= values[0] + 1][-1])
    last = max(first, int(grid[values >= values[-1] - 1][0]))
    for step_bits in range((last - first).bit_length(), -1, -1):
        count = ((last - first) >> step_bits) + 2
        points = np.rint(function(first + (np.arange(count) << step_bits)))
        points = np.maximum.accumulate(np.clip(points, 0, 2 * ONE)).astype(np.int64)
        curve = Curve(first, last, step_bits, store(prefix, "curve_points", points))
        if count > _MOST_SEGMENTS // 2 or curve.errors(function, low, high, 0)[0].max() < tolerance:
            break
    within = _grid(first, last)  # no probability may come out above 1
    return replace(curve, last=int(within[curve.at(within) <= ONE].max(initial=first)))


def _grid(low: int, high: int) -> Array:
    return np.unique(np.rint(np.linspace(low, high, _GRID_CELLS + 1)).astype(np.int64))
