"""C for the output steps, as straight-line functions of one row's raw scores.

c/common/output_steps.c.j2 prints them for every back end. `host.batch.output_steps` has the same
steps for many rows, and `embedded.output_steps` has the arithmetic for chips.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from treec.codegen.common.arrays import CArray
from treec.codegen.common.context import Context
from treec.codegen.common.floats import Floats
from treec.codegen.common.names import comment
from treec.ir import Model
from treec.ir.output_steps import Bucket, Constant, Entry, Median, Operation, OutputSteps
from treec.ir.steps import Feedback
from treec.reference import output_steps as reference

_SIGNS = {"add": "+", "subtract": "-", "divide": "/"}


@dataclass(frozen=True)
class StepArithmetic:
    """Builds C expressions on float64 values, with C's own operators."""

    floats: Floats  # of 64 bits, and with a prefix of the steps' own
    sums: Floats  # the format of the raw scores
    score_type: str  # the C's
    zero: str = ""  # a negative zero that the compiler cannot see; by default, the global one

    constants: ClassVar[object] = reference
    infinity: ClassVar = math.inf
    nan: ClassVar = math.nan
    log2_e: ClassVar = 1 / math.log(2)
    sqrt_half_bits: ClassVar = f"{int(np.sqrt(0.5).view(np.uint64)):#x}u"

    @property
    def with_local_zero(self) -> "StepArithmetic":
        return replace(self, zero="zero")

    def literal(self, value: float) -> str:
        text = self.floats.literal(value)
        return f"({text})" if text.startswith("-") else text

    def greater(self, a: str, b: str) -> str:
        return f"({self.floats.apply('greater', a, b)})"

    def apply(self, operation: str, *operands: str) -> str:
        """Each operand must be a name, a call or in brackets."""
        prefix, zero = self.floats.prefix, self.zero or f"{self.floats.prefix}__negative_zero"
        match operation:
            case "choose":
                a, b, then, otherwise = operands
                return f"{self.greater(a, b)} ? {then} : {otherwise}"
            case "multiply":
                return f"{operands[0]} * {operands[1]} + {zero}"
            case "float32":
                return f"(double)(float){operands[0]}"
            case "exp" | "log":
                return f"{prefix}__{operation}({operands[0]}, {zero})"
        return f" {_SIGNS[operation]} ".join(operands)

    def from_score(self, score: str) -> str:
        return score if self.score_type == "double" else f"(double){score}"

    def to_score(self, value: str) -> str:
        return value if self.score_type == "double" else f"(float){value}"

    def to_double(self, value: str) -> str:
        return value


class Function(NamedTuple):
    """The statements that compute some values from `scores`, and then the C for each of those."""

    statements: list[str]
    results: list[str]


class Search(NamedTuple):
    """The function that finds a `Bucket`, by halving.

    The first test leaves `reach` buckets, a power of two, from the first or from `start` on.
    """

    function: str
    cuts: CArray
    reach: int
    start: int

    @property
    def halves(self) -> list[int]:
        return [self.reach >> level for level in range(1, self.reach.bit_length())]


@dataclass(frozen=True)
class StepsPlan:
    arithmetic: StepArithmetic
    description: str
    operations: frozenset[str]  # the names of those that are used, and perhaps "median"
    tables: dict[int, CArray]  # by the value whose step has it
    searches: dict[int, Search]
    reads_scores: bool  # false only where every answer is a constant
    float32_scores: CArray | None  # a flag for each score, where some are added in float32
    decide: Function | None  # the classes, unless a cutoff decides
    link: Function | None  # the probabilities, or a regressor's predictions
    feeds: dict[str, Function]  # by name: what each `Feedback` step gives later trees

    @property
    def arrays(self) -> list[CArray]:
        return [*self.tables.values(), *filter(None, [self.float32_scores])]


def feed_function(model: Model, step: Feedback, prefix: str) -> str:
    return f"{prefix}__feed_{model.feedback.index(step) + 1}"


def plan_output_steps(
    context: Context, arithmetic: StepArithmetic, decides: bool = True
) -> StepsPlan | None:
    """Only what the header's functions call. Without `decides`, the classes are found elsewhere."""
    model, api = context.model, context.interface
    if not (after := model.output_steps):
        return None
    writer = StepWriter(after, arithmetic)
    origins = model.origins()
    read = {origin[0] for f in model.with_sources(context.row.computed) if (origin := origins[f])}
    feeds = {
        feed_function(model, step, api.name): writer.function(step.values)
        for step in model.feedback
        if step in read
    }
    decides &= model.is_classifier and model.steps_decide and "predictions" in api.functions
    decide = writer.function(after.predictions) if decides else None
    linked = after.probabilities if model.is_classifier else after.predictions
    link = writer.function(linked) if api.is_linked else None
    flags = [model.combine.adds_in_float32(score) for score in range(model.score_count)]
    is_mixed = bool(model.combine.float32_scores)
    return StepsPlan(
        arithmetic=arithmetic,
        description=comment(after.description),
        operations=frozenset(writer.operations | ({"float32"} if is_mixed else set())),
        tables=writer.tables,
        searches=writer.searches,
        reads_scores=writer.reads_scores,
        float32_scores=arithmetic.sums.table("float32_scores", flags, np.uint8)
        if is_mixed
        else None,
        decide=decide,
        link=link,
        feeds=feeds,
    )


class StepWriter:
    """Writes steps as statements. Value n is the local `vn`, or else a literal."""

    def __init__(self, after: OutputSteps, arithmetic: StepArithmetic) -> None:
        self._after, self._arithmetic, self._floats = after, arithmetic, arithmetic.floats
        self.operations: set[str] = set()
        self.reads_scores = False
        self.tables: dict[int, CArray] = {}
        self.searches: dict[int, Search] = {}

    def function(self, wanted: Sequence[int]) -> Function:
        needed = self._after.with_sources(wanted)
        statements = [line for value in needed for line in self._statements(value)]
        if needed[0] < len(self._after.score_names):
            self.reads_scores = True
        else:
            statements.append("(void)scores;")
        return Function(statements, list(map(self._operand, wanted)))

    def _operand(self, value: int) -> str:
        step = self._after.step(value)
        return self._arithmetic.literal(step.value) if isinstance(step, Constant) else f"v{value}"

    def _statements(self, value: int) -> list[str]:
        step, declaration = self._after.step(value), f"const {self._floats.type} v{value} ="
        sources = list(map(self._operand, step.sources)) if step else []
        match step:
            case None:
                score, name = f"scores[{value}]", comment(self._after.score_names[value])
                remark = f" /* {name} */" if name else ""
                return [f"{declaration} {self._arithmetic.from_score(score)};{remark}"]
            case Constant():
                return []
            case Operation():
                self.operations.add(step.name)
                return [f"{declaration} {self._arithmetic.apply(step.name, *sources)};"]
            case Bucket():
                return [f"const int32_t v{value} = {self._bucket(value, step, *sources)};"]
            case Entry():
                table = self.tables.setdefault(
                    value, self._arithmetic.sums.table(f"table_{value}", step.table)
                )
                return [f"{declaration} {table.at(*sources)};"]
            case Median():
                self.operations.add("median")
                *sorting, median = median_statements(self._arithmetic, value, step, sources)
                return [*sorting, f"{declaration} {median};"]

    def _bucket(self, value: int, step: Bucket, x: str) -> str:
        if len(step.cuts) == 1:
            return f"{self._arithmetic.greater(x, self._arithmetic.literal(step.cuts[0]))} ? 1 : 0"
        cuts = self.tables.setdefault(
            value, self._arithmetic.sums.table(f"cuts_{value}", step.cuts)
        )
        reach = 1 << (len(step.cuts).bit_length() - 1)
        function = f"{self._floats.prefix}__bucket_{value}"
        self.searches[value] = Search(function, cuts, reach, len(step.cuts) + 1 - reach)
        return f"{function}({x})"


def median_statements(
    arithmetic: StepArithmetic, value: int, step: Median, sources: Sequence[str]
) -> list[str]:
    """The statements that sort the sources, and then the expression for their median."""
    floats, arrays = arithmetic.floats, f"sorted{value}, weights{value}"
    pairs = enumerate(zip(sources, map(arithmetic.literal, step.weights), strict=True))
    return [
        *(f"{floats.type} {array}[{len(sources)}];" for array in arrays.split(", ")),
        *(f"{floats.prefix}__insert({arrays}, {i}, {x}, {weight});" for i, (x, weight) in pairs),
        f"{floats.prefix}__median({arrays}, {len(sources)})",
    ]
