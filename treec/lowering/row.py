"""The pass that lays out a row for the C: the input slots, then the features it must compute."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from treec.ir import Array, Model
from treec.reference.steps import Features


class Row(NamedTuple):
    """Which features the trees read from a row, and in which type."""

    features: Array  # the model's feature at each position, ascending
    slot_count: int
    dtype: np.dtype  # holds every one of them exactly

    @property
    def computed(self) -> list[int]:
        return list(self.features[self.slot_count :].tolist())

    def positions(self, features: ArrayLike) -> Array:
        return np.asarray(np.searchsorted(self.features, features))


def lay_out_row(folded: Model, input_type: np.dtype, arithmetic: np.dtype | None = None) -> Row:
    """`arithmetic` is the type that the slots are converted to, if the fold had a `Conversion`."""
    slot_count = folded.slot_count
    features = np.union1d(np.arange(slot_count), folded.tree_features())
    typed = Features(folded, np.empty((0, slot_count), arithmetic or input_type))
    types = {typed[feature].dtype for feature in features[slot_count:].tolist()}
    return Row(features, slot_count, np.result_type(input_type, *types))
