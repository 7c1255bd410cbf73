"""How a transformer of treec's own tells the pipeline importer what it does.

It has a method `column_steps()`, which lists a ColumnSteps for each column that it keeps.
"""

from typing import NamedTuple

from treec.ir import Label
from treec.ir.steps import UnaryStep
from treec.ir.text import TextEncoder


class ColumnSteps(NamedTuple):
    """What happens to one column. With only a `position`, it passes through untouched."""

    position: int  # among the transformer's input columns
    categories: tuple[Label, ...] = ()  # read the column as codes of these, and hand on labels
    encoder: TextEncoder | None = None  # read it as text, and hand on the encoder's slots
    steps: tuple[UnaryStep, ...] = ()  # applied in turn, in float64; each is written for feature 0
