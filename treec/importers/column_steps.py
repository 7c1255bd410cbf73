"""How a transformer of treec's own tells the pipeline importer what it does.

It has a method `column_steps()`, which lists a Recipe for each column that it keeps, in order.
"""

from typing import NamedTuple

from treec.ir import Label
from treec.ir.steps import UnaryStep
from treec.ir.text import TextEncoder


class ColumnSteps(NamedTuple):
    """With only a `position`, the column passes through untouched."""

    position: int  # among the transformer's input columns
    categories: tuple[Label, ...] = ()  # read the column as codes of these, and hand on labels
    encoder: TextEncoder | None = None  # read it as text, and hand on the encoder's slots
    steps: tuple[UnaryStep, ...] = ()  # applied in turn, in float64; each is written for feature 0
