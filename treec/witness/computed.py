"""Moving a row's columns, so that a feature computed from several of them meets a given value."""

import numpy as np

from treec.ir import Array, Model
from treec.ir.floats import just_above, last_where
from treec.reference.steps import Features

_LEAST, _MOST = 1e-20, 1e20  # the sizes that a column is moved between


def meet_goals(
    model: Model, rows: Array, fixed: Array, feature: int, goals: Array, rng: np.random.Generator
) -> None:
    """In each row that has a goal, move one column to where the feature crosses that goal.

    `fixed` marks the cells to leave alone, and gains those that are moved.
    """
    slots = model.slots
    sources = [x for x in model.with_sources([feature]) if x < len(slots)]
    pending = ~np.isnan(goals)
    for slot in rng.permutation([x for x in sources if slots[x].input.kind == "number"]).tolist():
        for sign in (1.0, -1.0):
            if len(chosen := np.flatnonzero(pending & ~fixed[:, slot])):
                values = _crossings(model, rows[chosen], slot, sign, feature, goals[chosen], rng)
                met = chosen[~np.isnan(values)]
                rows[met, slot] = values[~np.isnan(values)]
                fixed[met, slot], pending[met] = True, False


def _crossings(
    model: Model,
    rows: Array,
    slot: int,
    sign: float,
    feature: int,
    goals: Array,
    rng: np.random.Generator,
) -> Array:
    """For each row, a value of this sign that gives the goal or is next to it; else NaN."""

    def measure(sizes: Array | float) -> Array:
        rows[:, slot] = sign * sizes
        return Features(model, rows)[feature]

    starts_below = measure(_LEAST) <= goals
    crosses = starts_below != (measure(_MOST) <= goals)
    if not crosses.any():
        return np.full(len(rows), np.nan)

    def is_before(sizes: Array) -> Array:
        is_below = measure(np.clip(sizes, _LEAST, _MOST)) <= goals
        return np.asarray(is_below == starts_below)

    before = last_where(is_before, len(rows), np.float64)
    after = just_above(before)
    is_after = (measure(before) != goals) & (
        (measure(after) == goals) | (rng.random(len(rows)) < 0.5)
    )
    return np.where(crosses, sign * np.where(is_after, after, before), np.nan)
