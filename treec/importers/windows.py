"""Putting window features in front of a model that was fitted on them."""

import numpy as np
from msgspec.structs import replace

from treec.data.names import match_columns
from treec.errors import UnsupportedError
from treec.ir import Model
from treec.ir.build import renumber_step, renumber_tree
from treec.ir.guards import require
from treec.ir.window import Window


def feature_positions(model: Model, window: Window) -> list[int]:
    """Which of the window's features each input of a model that was fitted on them holds."""
    positions: list[int | None] = list(range(len(window.features)))
    if model.named_inputs:
        positions = match_columns([column.name for column in model.inputs], window.feature_names)
    found = [position for position in positions if position is not None]
    require(len(found) == len(model.inputs), "its steps were not fitted together")
    return found


def with_window(model: Model, window: Window) -> Model:
    """The model behind the window. Its inputs are only the features that its trees depend on."""
    if any(column.categories or column.encoder for column in model.inputs):
        raise UnsupportedError("the model takes a window feature for a category; keep it a number")
    positions, names = feature_positions(model, window), window.feature_names
    kept = sorted(model.used_inputs()) or [0]
    # No tree depends on what a step makes of a dropped input, so it may read any other.
    numbers = np.zeros(model.slot_count, int)
    numbers[kept] = np.arange(len(kept))
    numbers = np.append(numbers, len(kept) + np.arange(sum(step.width for step in model.steps)))
    inputs = (
        replace(model.inputs[index], name=names[positions[index]], refuses_missing=False)
        for index in kept
    )
    return replace(
        model,
        window=replace(window, features=tuple(window.features[positions[i]] for i in kept)),
        inputs=tuple(inputs),
        named_inputs=True,
        steps=tuple(renumber_step(step, numbers) for step in model.steps),
        trees=tuple(renumber_tree(tree, numbers) for tree in model.trees),
    )
