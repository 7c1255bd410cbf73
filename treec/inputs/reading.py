"""Keeping in a fitted model how its file's cells were read, so that every way in reads them so."""

from typing import TYPE_CHECKING, TypeVar

import numpy as np
from msgspec.structs import replace

from treec.data.missing import PANDAS_MISSING
from treec.data.reading import Reading, readings_of
from treec.data.text import number_in
from treec.ir import Input, Model, Output
from treec.ir.build import with_first_step
from treec.ir.steps import Impute, Replace

if TYPE_CHECKING:
    import pandas as pd

Column = TypeVar("Column", Input, Output)


def with_reading(model: Model, frame: "pd.DataFrame") -> Model:
    """The model, which was fitted on columns of the frame that `read_table` gave, whole.

    A number that stands for a missing value becomes a step, so that C and SQL follow it too.
    """
    readings = readings_of(frame)
    inputs = [_described(column, readings.get(column.name, Reading())) for column in model.inputs]
    ranges: list[tuple[int, float, float]] = []
    gaps: dict[int, int] = {}
    for slot, column in zip(model.first_slots, inputs, strict=True):
        if not (column.categories or column.encoder):
            found = _missing_ranges(readings.get(column.name, Reading()))
            ranges += [(slot, low, high) for low, high in found]
        # pandas reads a label such as "None" as NaN. If no cell was empty, NaN can only mean that.
        lost = [code for code, label in enumerate(column.categories) if label in PANDAS_MISSING]
        if len(lost) == 1 and not frame[column.name].isna().any():
            gaps[slot] = lost[0]
    outputs = [_titled(output, readings.get(output.name, Reading())) for output in model.outputs]
    model = replace(model, inputs=tuple(inputs), outputs=tuple(outputs))
    if gaps:
        model = with_first_step(model, Impute(np.array([*gaps]), np.array([*gaps.values()])))
    while ranges:  # a step takes one range of each slot
        chosen = {slot: (slot, low, high) for slot, low, high in ranges}.values()
        slots, lows, highs = map(np.array, zip(*chosen, strict=True))
        model = with_first_step(model, Replace(slots, lows, highs, np.full(len(slots), np.nan)))
        ranges = sorted(set(ranges) - set(chosen))
    return model


def _described(column: Input, reading: Reading) -> Input:
    column = replace(column, trimmed=True, missing_texts=reading.missing_texts, labelled_gap=None)
    return _titled(column, reading)


def _titled(column: Column, reading: Reading) -> Column:
    """With an SPSS file's variable label, and the code of each label or the label of each code."""
    labels = column.categories if isinstance(column, Input) else column.labels
    has_codes = all(label in reading.codes for label in labels)
    codes = tuple(reading.codes[str(label)] for label in labels) if has_codes else ()
    is_quantity = column.kind == "number" if isinstance(column, Input) else not labels
    return replace(
        column,
        codes=codes,
        title="" if reading.title == column.name else reading.title,
        value_titles=() if is_quantity else reading.value_titles,
    )


@np.errstate(over="ignore")
def _missing_ranges(reading: Reading) -> list[tuple[float, float]]:
    """A single number also stands for its nearest float32."""
    ranges = list(reading.missing_ranges)
    for number in map(number_in, reading.missing_texts):
        if number is not None and not any(low <= number <= high for low, high in ranges):
            pair = float(number), float(np.float32(number))
            ranges += [(min(pair), max(pair))] if np.isfinite(pair).all() else []
    return ranges
