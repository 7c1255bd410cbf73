"""Notes below a tree, on what its conditions leave out: derived features and missing codes.

A missing code is a number such as -999 that a model takes as missing. Folded into the splits, it
would show as a hole in every range. It is easier to read as part of "or missing", with a note.
"""

from collections import defaultdict

import numpy as np
from msgspec.structs import replace

from treec.explain.derived import definitions
from treec.explain.describe.phrases import NEAR_ZERO, Phraser
from treec.ir import Model
from treec.ir.steps import Cast, Replace, Step
from treec.wording import number, printable

_MOST_FORMULAS = 40  # with more, a note only names the columns that a feature is made from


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
            # Putting 0 in place of 0 changes nothing, and keeps the features' indices.
            fields = ("lows", "highs", "values")
            step = replace(step, **{x: np.where(is_code, 0.0, getattr(step, x)) for x in fields})
        steps.append(step)
        first += step.width
    return replace(model, steps=tuple(steps)), codes


def _in_words(low: float, high: float) -> str:
    """One code may be matched as a narrow range, which holds its float32 copy too."""
    ends = (number(x if abs(x) > NEAR_ZERO else 0.0, 7) for x in (low, high))
    return " to ".join(dict.fromkeys(ends))


def missing_code_notes(model: Model, codes: dict[int, list[str]], phraser: Phraser) -> list[str]:
    """Which numbers count as missing, in the columns that the tree reads."""
    read = set(model.tree_features().tolist())
    read.update(source for d in definitions(model, read) for source in d.sources)
    columns = defaultdict(list)
    for slot, own in codes.items():
        if slot in read:
            columns[" or ".join(dict.fromkeys(own))].append(phraser.name(slot))
    if len({tuple(codes.get(slot, ())) for slot in range(model.slot_count)}) == 1:
        return [f"In every column, {listed} counts as missing." for listed in columns]
    return [f"In {', '.join(names)}, {x} counts as missing." for x, names in columns.items()]


def derived_feature_notes(model: Model, phraser: Phraser) -> list[str]:
    """The formula of each derived feature that has been named or, if too long, its columns."""
    name, shown, slots = phraser.name, phraser.derived, model.slots
    needed = definitions(model, shown)
    formula_count = sum(1 + len(definition.cases) for definition in needed)
    if formula_count <= _MOST_FORMULAS and not any(slot.input.encoder for slot in slots):
        return [
            f"{name(d.feature)} = "
            + "".join(f"{x.spell(name, number)} if {phraser.say(c)}, else " for c, x in d.cases)
            + d.otherwise.spell(name, number)
            for d in needed
            if name(d.feature) not in map(name, d.sources) and phraser.needs_note(d.feature)
        ]
    notes = []
    for feature in filter(phraser.needs_note, shown):
        read = {source for d in definitions(model, [feature]) for source in d.sources}
        inputs = dict.fromkeys(slots[f].input.name for f in sorted(read) if f < len(slots))
        notes.append(f"{name(feature)} is computed from {', '.join(map(printable, inputs))}.")
    return notes


def window_notes(model: Model) -> list[str]:
    """The units of window features, where those are not the readings' own."""
    channels = model.window.channels if model.window else ()
    scaled = [printable(channel.name) + channel.scaling for channel in channels if channel.scaling]
    return [f"The features are of {', '.join(scaled)}."] if scaled else []
