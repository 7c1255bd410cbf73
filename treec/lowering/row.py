"""The row that walkers see: the input slots, then any features that must be computed."""

from typing import Any, NamedTuple

import numpy as np

from treec.ir import Array, Model
from treec.reference.scores import read_features
from treec.reference.steps import Features


class Row(NamedTuple):
    features: Array  # the model's feature at each position, ascending
    slot_count: int
    dtype: np.dtype  # holds every one of them exactly

    @property
    def computed(self) -> list[int]:
        return list(self.features[self.slot_count :].tolist())

    def positions(self, features: Any) -> Array:
        return np.asarray(np.searchsorted(self.features, features))


def lay_out_row(folded: Model, input_type: np.dtype, arithmetic: np.dtype | None = None) -> Row:
    """`arithmetic` is the type that the slots are converted to, if the fold had a `Conversion`."""
    slot_count = folded.slot_count
    features = np.union1d(np.arange(slot_count), read_features(folded))
    typed = Features(folded, np.empty((0, slot_count), arithmetic or input_type))
    types = {typed[feature].dtype for feature in features[slot_count:].tolist()}
    return Row(features, slot_count, np.result_type(input_type, *types))


def with_sources(model: Model, features: Any) -> list[int]:
    """These features and all that they are computed from, ascending."""
    origins, found, pending = model.origins(), set(), [int(feature) for feature in features]
    while pending:
        feature = pending.pop()
        if feature not in found:
            found.add(feature)
            if origin := origins[feature]:
                pending += origin[0].sources(origin[1])
    return sorted(found)
