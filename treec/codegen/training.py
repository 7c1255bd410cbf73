"""What a library's thresholds give away about training values that its model does not record.

These libraries cut at a training value, or midway between two. So whole numbers give only cuts at
multiples of a half, and no cut lies outside the range of the values.
"""

from collections.abc import Iterator

import numpy as np

from treec.errors import OptionError
from treec.ir import Array, Model
from treec.ir.steps import Arithmetic, Cast, Replace

_CUTS_BY_VALUES = ("scikit-learn", "XGBoost", "LightGBM", "CatBoost")
_SENTINEL = 1e30  # a cut this large only parts missing values from the rest
_ROUNDING = 1e-3, 1e-5  # absolute, and relative to the cut and to what a scaler subtracts


def demand_whole_cuts(model: Model, dtype: np.dtype) -> None:
    """Refuse an integer type if the model's cuts show that it cannot hold the training values."""
    source = model.provenance
    if dtype.kind == "f" or source.library not in _CUTS_BY_VALUES:
        return
    slots, limits = model.slots, np.iinfo(dtype)
    for slot, cuts, slack in _cuts_by_slot(model):
        name, is_off = slots[slot].name, np.abs(cuts - np.round(2 * cuts) / 2) > slack
        # Most of them: a few may lie beside a value that an imputer filled in.
        if is_off.mean() > 0.5 and source.settings.get("splitter") != "random":
            raise OptionError(
                f"{dtype} cannot hold the fractions that {name!r} had in training (it is split at "
                f"{cuts[is_off][0]:g}); use --input-type float, or fit on the raw integer readings"
            )
        # XGBoost parts missing values from the rest by a cut beyond all of them.
        inner = cuts[1:-1] if "XGBoost" in source.library + source.method else cuts
        if len(beyond := inner[(inner < limits.min - 0.25) | (inner > limits.max + 0.25)]):
            raise OptionError(
                f"{dtype} cannot hold {name!r}, which is split at {beyond[0]:g}; "
                "use a wider --input-type"
            )


def _cuts_by_slot(model: Model) -> Iterator[tuple[int, Array, Array]]:
    """Each tested slot's distinct cuts in its own units, and how far rounding may move each."""
    cuts = np.concatenate([tree.cuts for tree in model.trees])
    features = np.concatenate(
        [np.repeat(np.where(t.match, -1, t.feature), np.diff(t.first_cut)) for t in model.trees]
    )
    kept = (features >= 0) & (np.abs(cuts) < _SENTINEL)
    order = np.argsort(features[kept], kind="stable")
    tested, starts = np.unique(features[kept][order], return_index=True)
    origins, slots = model.origins(), model.slots
    for feature, own in zip(tested.tolist(), np.split(cuts[kept][order], starts[1:]), strict=False):
        size = np.abs(own)
        while (origin := origins[feature]) and isinstance(origin[0], Cast | Replace | Arithmetic):
            step, output = origin
            if isinstance(step, Arithmetic):
                own, size = _undo(step.operation, step.operands[output], own, size)
            feature = int(step.features[output])
        if not origins[feature] and slots[feature].input.kind == "number":
            distinct, first = np.unique(own, return_index=True)
            yield feature, distinct, _ROUNDING[0] + _ROUNDING[1] * size[first]


def _undo(operation: str, operand: float, cuts: Array, size: Array) -> tuple[Array, Array]:
    if operation == "add":
        return cuts - operand, size + abs(operand)
    factor = operand if operation == "divide" else 1 / operand
    return cuts * factor, size * abs(factor)
