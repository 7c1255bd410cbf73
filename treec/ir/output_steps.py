"""Output steps make the answers from the raw scores, where one link is not enough.

Calibration, voting, stacking and a transformed target are all written this way. A model's *values*
are its raw scores, and then one for each output step. Every value is a float64, and every operation
rounds once; float32 arithmetic is an operation followed by "float32".
"""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from treec.ir.arrays import Floats, Record
from treec.ir.guards import require, require_limit, require_shape

MAX_OUTPUT_STEPS = 200_000

OperationName = Literal[
    "add",
    "subtract",
    "multiply",
    "divide",
    "choose",  # of a, b, c and d: c if a > b, and otherwise d
    "float32",  # round to that type
    "exp",  # this and "log" are treec's own, which give the same bits on every machine
    "log",
]
OPERAND_COUNTS: dict[OperationName, int] = {
    **dict.fromkeys(("add", "subtract", "multiply", "divide"), 2),
    **dict.fromkeys(("float32", "exp", "log"), 1),
    "choose": 4,
}


class BaseOutputStep(Record, frozen=True, tag_field="step", tag=str.lower):
    """Makes one value from earlier ones, its `sources`."""

    sources: tuple[int, ...]


class Constant(BaseOutputStep, frozen=True):
    """A number. It has no sources."""

    value: float


class Operation(BaseOutputStep, frozen=True):
    name: OperationName


class Bucket(BaseOutputStep, frozen=True):
    """How many of the sorted cuts are below its source; 0 for NaN. It is an index, or a class."""

    cuts: Floats


class Entry(BaseOutputStep, frozen=True):
    """The table's entry for a `Bucket`."""

    table: Floats


class Median(BaseOutputStep, frozen=True):
    """The weighted median of its sources, as `Combine` defines it."""

    weights: Floats


OutputStep = Constant | Operation | Bucket | Entry | Median


class OutputSteps(Record, frozen=True, kw_only=True):
    """The steps, and which values are the answers. Answers are rounded to the scores' type.

    They take the place of the outputs' links. A classifier of one score may have no `predictions`:
    its steps rise with the score, so its output's cutoff gives the class.
    """

    steps: tuple[OutputStep, ...]
    predictions: tuple[int, ...]  # for each output; a class is a `Bucket`
    probabilities: tuple[int, ...]  # for each class of each output, if the model has them
    score_names: tuple[str, ...]  # for people to read, as is the description
    description: str  # what the steps do, as in "isotonic calibration, then a threshold of 0.3"

    def step(self, value: int) -> OutputStep | None:
        """The step that makes a value; None for a raw score."""
        index = value - len(self.score_names)
        return self.steps[index] if index >= 0 else None

    def with_sources(self, values: Iterable[int]) -> list[int]:
        """These values and all that they are computed from, in ascending order."""
        found, pending = set(), list(values)
        while pending:
            if (value := pending.pop()) not in found:
                found.add(value)
                if step := self.step(value):
                    pending += step.sources
        return sorted(found)

    def are_numbers(self, values: Iterable[int], below: int | None = None) -> bool:
        """Whether these values exist, and none is a `Bucket`."""
        end = len(self.score_names) + len(self.steps) if below is None else below
        return all(0 <= v < end and not isinstance(self.step(v), Bucket) for v in values)

    def is_bucket(self, value: int, count: int) -> bool:
        """Whether this value exists, and is one of `count` buckets."""
        step = self.step(value) if value < len(self.score_names) + len(self.steps) else None
        return isinstance(step, Bucket) and len(step.cuts) + 1 == count

    def check(self) -> None:
        """Refuse steps that do not fit each other."""
        require_limit(len(self.steps), MAX_OUTPUT_STEPS, "steps after its trees")
        for value, step in enumerate(self.steps, len(self.score_names)):
            require(len(step.sources) == _source_count(step), "an output step is misshapen")
            if isinstance(step, Entry):
                [index] = step.sources
                fits = index < value and self.is_bucket(index, len(step.table))
            else:
                fits = self.are_numbers(step.sources, below=value)
            require(fits, "an output step's source is unknown")


def _source_count(step: OutputStep) -> int:
    """How many sources a step must have. It checks the step's constants too."""
    match step:
        case Constant():
            _require_numbers(np.array([step.value]))
            return 0
        case Operation():
            return OPERAND_COUNTS[step.name]
        case Bucket():
            _require_numbers(step.cuts)
            require(step.cuts[1:] >= step.cuts[:-1], "an output step's cuts are out of order")
        case Entry():
            _require_numbers(step.table)
        case Median():
            _require_numbers(step.weights)
            return len(step.weights)
    return 1


def _require_numbers(constants: Floats) -> None:
    require_shape(constants, (max(constants.size, 1),), "an output step's table")
    require(np.isfinite(constants), "an output step's constant is not finite")
