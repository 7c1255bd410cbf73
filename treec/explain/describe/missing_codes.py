"""Numbers such as -999 that a model takes as missing.

Folded into the splits, such a code would show as a hole in every range. People read it more easily
as part of "or missing", with one note to say so.
"""

from collections import defaultdict

import numpy as np
from msgspec.structs import replace

from treec.explain.describe.phrases import FLUSHED
from treec.ir import Model
from treec.ir.steps import Cast, Replace, Step
from treec.wording import number


def without_missing_codes(model: Model) -> tuple[Model, dict[int, list[str]]]:
    """The model with the codes left as plain numbers, and each slot's codes in words."""
    slots = {  # for each feature that is still a column of numbers, that column's slot
        slot: slot
        for slot, (_, column) in enumerate(model.slots)
        if not (column.categories or column.encoder)
    }
    codes: dict[int, list[str]] = defaultdict(list)
    steps: list[Step] = []
    first = model.slot_count
    for step in model.steps:
        if isinstance(step, Cast):
            made = enumerate(step.features.tolist(), first)
            slots |= {feature: slots[source] for feature, source in made if source in slots}
        if isinstance(step, Replace):
            is_bounded = np.isfinite(step.lows) & np.isfinite(step.highs)
            is_code = is_bounded & np.isnan(step.values) & np.isin(step.features, [*slots])
            for output in np.flatnonzero(is_code).tolist():
                slot = slots[first + output] = slots[int(step.features[output])]
                codes[slot].append(_in_words(step.lows[output], step.highs[output]))
            # Putting 0 in place of 0 changes nothing, and keeps the features' numbers.
            fields = ("lows", "highs", "values")
            step = replace(step, **{x: np.where(is_code, 0.0, getattr(step, x)) for x in fields})
        steps.append(step)
        first += step.width
    return replace(model, steps=tuple(steps)), codes


def _in_words(low: float, high: float) -> str:
    """One code may be matched as a narrow range, which holds its float32 copy too."""
    ends = (number(x if abs(x) > FLUSHED else 0.0, 7) for x in (low, high))
    return " to ".join(dict.fromkeys(ends))
