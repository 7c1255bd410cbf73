"""Numbers such as -999 that a model takes as missing.

Folded into the splits, such a code would show as a hole in every range. People read it more easily
as part of "or missing", with one note to say so.
"""

from collections import defaultdict

import numpy as np
from msgspec.structs import replace

from treec.ir import Model
from treec.ir.steps import Cast, Replace, Step

_ROUNDING = 2.0**-23  # A code may be matched as a narrow band that holds its float32 copy too.


def without_missing_codes(model: Model) -> tuple[Model, dict[int, list[float]]]:
    """The model with the codes left as plain numbers, and each slot's codes."""
    slots = {slot: slot for slot in range(model.slot_count)}  # by the features that still equal one
    for slot, (_, column) in enumerate(model.slots):
        if column.categories or column.encoder:
            del slots[slot]
    codes: dict[int, list[float]] = defaultdict(list)
    steps: list[Step] = []
    first = model.slot_count
    for step in model.steps:
        is_code = np.zeros(step.width, bool)
        if isinstance(step, Replace):
            is_narrow = np.isclose(step.lows, step.highs, rtol=_ROUNDING, atol=0)
            is_code = is_narrow & np.isnan(step.values) & np.isin(step.features, [*slots])
            for feature, low, high in zip(
                step.features[is_code], step.lows[is_code], step.highs[is_code], strict=True
            ):
                codes[slots[feature]].append(min(float(low), float(high), key=_digits))
            lows, highs, values = (
                np.where(is_code, 0.0, x) for x in (step.lows, step.highs, step.values)
            )
            step = replace(step, lows=lows, highs=highs, values=values)  # 0 now replaces 0.
        if isinstance(step, Cast | Replace):
            for output, feature in enumerate(step.features.tolist()):
                if feature in slots and (isinstance(step, Cast) or is_code[output]):
                    slots[first + output] = slots[feature]
        steps.append(step)
        first += step.width
    return replace(model, steps=tuple(steps)), codes


def _digits(number: float) -> int:
    return len(repr(number))
