"""Where a cut lies between two training values.

A chip compares float32 copies of its inputs, and the copy of 0.1 is above 0.1. So each cut is
raised to its own copy where that is higher: a value and its copy then take the same side.
"""

import numpy as np

from treec.fit.trees.kernels.routing import RankedTable
from treec.ir import Array
from treec.ir.arrays import count_below


def at_lower_value(ranked: RankedTable, low: Array, high: Array) -> Array:
    """CHAID cuts at the top of the lower bin."""
    return _raised_for_float32(ranked.levels[low], ranked.levels[low + 1])


def at_value_below_middle(ranked: RankedTable, low: Array, high: Array) -> Array:
    """C4.5 cuts at the column's largest training value that is not above the middle."""
    above = np.nextafter(_middle(ranked.levels[low], ranked.levels[high]), np.inf)
    return at_lower_value(ranked, low + count_below(ranked.levels, low + 1, high, above), high)


def at_middle(ranked: RankedTable, low: Array, high: Array) -> Array:
    """CART cuts halfway between the values on either side."""
    below, above = ranked.levels[low], ranked.levels[high]
    cuts = _raised_for_float32(_middle(below, above), above)
    return np.where(cuts < float32_copy(above), cuts, _raised_for_float32(below, above))


def at_given_values(cuts: Array, levels: Array) -> Array:
    """An analyst's own cuts, in a column with these distinct values."""
    above = np.append(levels, np.inf)[np.searchsorted(levels, cuts, side="right")]
    return _raised_for_float32(cuts, above)


@np.errstate(over="ignore")
def float32_copy(values: Array) -> Array:
    return values.astype(np.float32).astype(np.float64)


def _raised_for_float32(cuts: Array, above: Array) -> Array:
    raised = np.maximum(cuts, float32_copy(cuts))
    return np.where(raised < above, raised, cuts) + 0.0  # adding zero turns -0.0 into 0.0


@np.errstate(all="ignore")
def _middle(below: Array, above: Array) -> Array:
    """Halfway, to 14 digits, so that 0.1 and 0.2 give 0.15; `below` if no float lies between."""
    middle = below / 2 + above / 2
    scale = 10.0 ** np.minimum(13 - np.floor(np.log10(np.abs(middle))), 22)  # 1e22 is exact
    short = np.rint(middle * scale) / scale
    middle = np.where((below < short) & (short < above), short, middle)
    return np.where((below < middle) & (middle < above), middle, below)
