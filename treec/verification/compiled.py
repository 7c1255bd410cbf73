"""Checking what `treec.compile` runs, through the methods that users call."""

from typing import TYPE_CHECKING, Any

import numpy as np

from treec.ir import Model
from treec.reference import Answers, answer
from treec.verification.checking import all_witnesses, chunks
from treec.verification.compare import tolerance
from treec.verification.libraries.shapes import as_table, class_numbers, side_by_side
from treec.verification.result import Comparison
from treec.verification.tally import Tally

if TYPE_CHECKING:
    from treec.runtime.predictor import Predictor

COMPILED = "treec.compile"


def check_predictor(predictor: "Predictor", everything: bool) -> list[Comparison]:
    """Compare with the reference on witness rows. A predictor has a build for each float type."""
    model = predictor.to_ir()
    comparisons: list[Comparison] = []
    for dtype in map(np.dtype, ("float32", "float64")):
        rows = all_witnesses(model, dtype, dtype, everything=everything).rows
        tally = Tally(model, rows, data_rows=0)
        for places in chunks(model, len(rows)):
            actual = predictor_answers(predictor, model, rows[places], leaves=True)
            expected = answer(model, rows[places], leaves=True)
            tally.add(f"{COMPILED}, {dtype}", places, actual, expected, tolerance(model))
        comparisons += tally.comparisons.values()
    return comparisons


def predictor_answers(
    predictor: "Predictor", model: Model, table: Any, leaves: bool = False
) -> Answers:
    predicted = predictor.predict(table)
    count = len(predicted)
    return Answers(
        class_numbers(model, predicted) if model.is_classifier else as_table(predicted, count),
        as_table(predictor.predict_raw(table), count),
        side_by_side(predictor.predict_proba(table)) if model.has_probabilities else None,
        predictor.predict_leaf(table) if leaves else None,
    )
