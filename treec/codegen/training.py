"""What a library's thresholds give away about training values that its model does not record.

These libraries cut at a training value, or midway between two. So whole numbers give only cuts at
multiples of a half, and no cut lies outside the range of the values.
"""

import numpy as np

from treec.errors import OptionError
from treec.ir import Model
from treec.lowering.analysis.column_cuts import cuts_by_column

_ROUNDING = 1e-3, 1e-5  # absolute, and relative to the cut and to what a scaler subtracts


def require_whole_cuts(model: Model, dtype: np.dtype) -> None:
    """Refuse an integer type if the model's cuts show that it cannot hold the training values."""
    source = model.conventions
    if dtype.kind == "f" or source.records_ranges or source.cut_position == "unknown":
        return
    slots, limits = model.slots, np.iinfo(dtype)
    for column in filter(lambda column: column.is_linear, cuts_by_column(model)):
        name, (cuts, size) = slots[column.slot].name, column.in_own_units()
        is_off = np.abs(cuts - np.round(2 * cuts) / 2) > _ROUNDING[0] + _ROUNDING[1] * size
        # Most of them: a few may lie beside a value that an imputer filled in.
        if is_off.mean() > 0.5 and source.cut_position != "random":
            raise OptionError(
                f"{dtype} cannot hold the fractions that {name!r} had in training (it is split at "
                f"{cuts[is_off][0]:g}); use --input-type float, or fit on the raw integer readings"
            )
        # XGBoost parts missing values from the rest by a cut beyond all of them.
        inner = cuts[1:-1] if source.cuts_at_values else cuts
        if len(beyond := inner[(inner < limits.min - 0.25) | (inner > limits.max + 0.25)]):
            raise OptionError(
                f"{dtype} cannot hold {name!r}, which is split at {beyond[0]:g}; "
                "use a wider --input-type"
            )
