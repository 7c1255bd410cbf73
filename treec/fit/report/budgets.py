"""What a compact model takes of its budget, and what other budgets would give."""

import math
import textwrap
from typing import Any

import pandas as pd

from treec.fit.training.pipeline import FittedPipeline
from treec.wording import number

_HEADINGS = {
    "max_flash": "Budget",
    "max_instructions": "Time limit",
    "flash": "Flash",
    "accuracy": "Accuracy",
    "rmse": "RMSE",
    "shape": "Shape",
}
CURVE_CAPTION = (
    "The best model under each budget, on validation rows. Its flash is estimated, and it was "
    "fitted without those rows and not yet rounded, so the figures are for comparing budgets."
)


def describe_cost(fitted: FittedPipeline) -> str:
    """As in "On cortex-m0, predict takes 2,040 of 2,048 bytes of flash"."""
    budget, cost = fitted.budget, fitted.cost
    assert budget and cost

    def part(taken: float, limit: int | None) -> str:
        return f"{math.ceil(taken):,} of {limit:,}" if limit else f"{math.ceil(taken):,}"

    verb = "is estimated to take at most" if budget.missing_tool else "takes"
    text = f"{part(cost.flash, budget.max_flash)} bytes of flash"
    if budget.max_instructions:
        text += f" and {part(cost.instructions, budget.max_instructions)} {budget.chip.unit}"
        text += "" if budget.missing_tool else " at worst, by a proven bound"
    function = "predict_window, with its features," if budget.features else "predict"
    inputs = "" if budget.features else f" with {budget.input_type} inputs"
    return f"On {budget.chip.name}{inputs}, {function} {verb} {text}."


def curve_cells(curve: pd.DataFrame) -> list[list[str]]:
    """The curve as a table of text, headings first."""

    def spelled(name: str, value: Any) -> str:
        if name == "accuracy":
            return f"{value:.4f}"
        return value if name == "shape" else number(value) if name == "rmse" else f"{value:,}"

    rows = [[spelled(*cell) for cell in row.items()] for row in curve.to_dict("records")]
    return [[_HEADINGS[name] for name in curve], *rows]


def describe_budgets(fitted: FittedPipeline) -> list[str]:
    """The lines that end the summary of a compact model."""
    lines, curve = [textwrap.fill(describe_cost(fitted), 100)], fitted.pipeline[-1].curve_
    if len(curve):
        cells = curve_cells(curve)
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines += ["", textwrap.fill(CURVE_CAPTION, 100), ""]
        lines += ["  ".join(["", *map(str.rjust, row[:-1], widths), row[-1]]) for row in cells]
    return lines


def budgets_as_dict(fitted: FittedPipeline) -> dict[str, Any]:
    budget, cost = fitted.budget, fitted.cost
    assert budget and cost
    return {
        "cpu": budget.chip.name,
        "flash": math.ceil(cost.flash),
        "instructions": budget.max_instructions and math.ceil(cost.instructions),
        "measured": budget.missing_tool is None,
        "budgets": fitted.pipeline[-1].curve_.to_dict("records"),
    }
