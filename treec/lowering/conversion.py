"""From the type that C stores to the numbers that the user's table held.

A table holds 8.3252, and a `float` holds 8.32520008. Many cuts lie exactly on a table's values, so
that difference changes answers, and so does scaling in float32 what was scaled in float64. A stored
value therefore *stands for* a table's value. The map never falls, so it folds into the cuts.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from treec.ir import Array
from treec.ir.floats import just_below, round_down
from treec.lowering.preimage import last_rounding_below

# C can find the shortest decimal in this range, where the powers of ten that it needs are exact.
COMPUTED_RANGE = np.array([1e-13, 1e22], np.float32)


@dataclass(frozen=True, eq=False)
class Conversion:
    """A plain cast, except that from float32 to float64 a value becomes its shortest decimal."""

    stored: np.dtype
    arithmetic: np.dtype  # the float type of the table, which the model's steps compute in
    binary_slots: frozenset[int] = frozenset()  # these held float32 values, which are only widened
    computed_slots: frozenset[int] = frozenset()  # the C computes with these, so it converts them
    known: Mapping[int, Array] = field(default_factory=dict)  # by slot: the table's values, sorted

    @property
    def finds_decimals(self) -> bool:
        return bool(self.stored == np.float32 and self.arithmetic == np.float64)

    @property
    def is_exact(self) -> bool:
        """Whether every stored value stands for itself."""
        return np.can_cast(self.stored, self.arithmetic) and not self.finds_decimals

    def rows(self, rows: Array) -> Array:
        """The rows of a table that rows of the stored type stand for."""
        slots = np.broadcast_to(np.arange(rows.shape[1]), rows.shape)
        return self.values(slots, rows)

    @np.errstate(over="ignore")
    def values(self, slots: Array, stored: Array) -> Array:
        """What each stored value stands for in its slot."""
        if not self.finds_decimals:
            return stored.astype(self.arithmetic)
        stored = stored.astype(np.float32)
        is_beyond = (np.abs(stored) < COMPUTED_RANGE[0]) | (np.abs(stored) >= COMPUTED_RANGE[1])
        is_widened = np.isin(slots, list(self.binary_slots))
        is_widened |= is_beyond & np.isin(slots, list(self.computed_slots))
        values = np.where(is_widened, stored, shortest_decimals(stored))
        for slot, known in self.known.items():
            own = slots == slot
            index = np.searchsorted(known.astype(np.float32), stored[own])
            nearest = known[np.minimum(index, len(known) - 1)]
            values[own] = np.where(nearest.astype(np.float32) == stored[own], nearest, values[own])
        return values

    @np.errstate(over="ignore")
    def carry_back(self, slots: Array, cuts: Array) -> Array:
        """The largest stored value that stands for no more than each cut."""
        if self.finds_decimals:
            nearest = cuts.astype(np.float32)
            is_within = self.values(slots, nearest) <= cuts
            return np.where(is_within, nearest, just_below(nearest, np.float32)) + 0.0
        return round_down(cuts if self.is_exact else last_rounding_below(cuts), self.stored)


@np.errstate(over="ignore")
def one_for_each_float(values: Array) -> Array:
    """Sorted, with only the first of any values that round to one float32."""
    return values[np.unique(values.astype(np.float32), return_index=True)[1]]


@np.errstate(over="ignore")
def shortest_decimals(values: Array) -> Array:
    """The float64 of what each float32 prints as: the shortest decimal that rounds to it."""
    distinct, index = np.unique(values.ravel().view(np.uint32), return_inverse=True)
    singles = distinct.view(np.float32)
    with np.printoptions(legacy=False):
        decimals = singles.astype(str).astype(np.float64)
    # Rounding twice, through float64, takes one float32 to its neighbour.
    decimals = np.where(decimals.astype(np.float32) == singles, decimals, singles)
    return decimals[index].reshape(values.shape)
