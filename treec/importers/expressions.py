"""Steps from arithmetic on single columns, for sources that describe their preprocessing so."""

import math
import sys
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from treec.importers.one_column import as_functions
from treec.importers.tabulation import Curve, Functions
from treec.ir import Array, FloatType, StepList, Tree, steps
from treec.ir.build import renumber_tree
from treec.ir.guards import require_limit
from treec.ir.steps import Step
from treec.reference.steps import apply_step

MAX_STEPS = 500_000  # a step with a table or many sources counts as several
_CURVE_COST = 100  # steps, since it must yet be tabulated
_LONGEST_CURVE, _MOST_STEPS_TRIED = 600, 50_000  # steps that `as_curve` studies: at once, in all


@dataclass(frozen=True, slots=True)
class Feature:
    """An operand that depends on the row. Any other operand is a constant."""

    number: int
    type: FloatType | None = None  # None for a slot, which has the caller's type


Operand = Feature | float


class _PendingStep(NamedTuple):
    """A step that is made only if something reads it."""

    kind: type[Step]
    sources: list[int]
    fields: dict[str, Any]


class ExpressionBuilder:
    """Makes a one-output step for each distinct operation, and computes constants at once.

    Feature numbers are provisional until `finish`, which drops the steps that no tree needs, and
    merges those of one kind into one step with several outputs.
    """

    def __init__(self, slot_count: int) -> None:
        self._slot_count = slot_count
        self._pending: list[_PendingStep] = []
        self._cost = self._steps_tried = 0
        self._constants: set[int] = set()  # features that read slot 0, but do not depend on it
        self._numbers: dict[tuple[Any, ...], int] = {}

    def cast(self, x: Operand, to: FloatType) -> Operand:
        if not isinstance(x, Feature):
            return float(np.float32(x)) if to == "float32" else x
        return x if x.type == to else self._apply(steps.Cast, [x], to, to=to)

    def truncate(self, x: Operand) -> Operand:
        return self._apply(steps.Truncate, [x], _type(x))

    def function(self, name: str, x: Operand) -> Operand:
        return self._apply(steps.Function, [x], _type(x), name=name)

    def impute(self, x: Operand, value: float) -> Operand:
        return self._apply(steps.Impute, [x], _type(x), values=[value])

    def replace(self, x: Operand, low: float, high: float, value: float) -> Operand:
        return self._apply(steps.Replace, [x], _type(x), lows=[low], highs=[high], values=[value])

    def bound(self, x: Operand, low: float, high: float, clips: bool = True) -> Operand:
        """A value beyond the bounds becomes the nearer bound if `clips`, and otherwise NaN."""
        for limit, outwards in ((low, -math.inf), (high, math.inf)):
            if limit != outwards:
                ends = sorted((math.nextafter(limit, outwards), outwards))
                x = self.replace(x, ends[0], ends[1], limit if clips else math.nan)
        return x

    def bin(self, x: Operand, cuts: Sequence[float], values: Sequence[float]) -> Operand:
        """`values` has one for each bucket, then one for NaN."""
        return self._apply(steps.Lookup, [x], "float64", cuts=cuts, values=values, match=False)

    def look_up(
        self, x: Operand, table: Mapping[float, float], other: float, missing: float
    ) -> Operand:
        keys = sorted(table)
        values = [*(table[key] for key in keys), other, missing]
        return self._apply(steps.Lookup, [x], "float64", cuts=keys, values=values, match=True)

    def is_missing(self, x: Operand) -> Operand:
        return self.bin(x, [], [0.0, 1.0])

    def arithmetic(self, symbol: str, a: Operand, b: Operand, to: FloatType) -> Operand:
        """`a + b`, `a - b`, `a * b` or `a / b`, with the operands and the result of one type."""
        a, b = self.cast(a, to), self.cast(b, to)
        if symbol in "-/" and isinstance(a, Feature) and a == b:
            return self.cast(self._with_itself(symbol, a), to)
        if symbol == "-":
            symbol = "+"
            b = self.arithmetic("*", b, -1.0, to) if isinstance(b, Feature) else -b
        if symbol != "/" and not isinstance(a, Feature):
            a, b = b, a
        operation = {"+": "add", "*": "multiply", "/": "divide"}[symbol]
        if not isinstance(b, Feature) and math.isfinite(b) and (b or symbol == "+"):
            made = self._apply(steps.Arithmetic, [a], to, operation=operation, operands=[b])
            return self.cast(made, to)
        # Rounding float32 arithmetic through float64 changes nothing.
        return self.cast(self._apply(steps.Calculate, [a, b], "float64", operation=operation), to)

    def _with_itself(self, symbol: str, x: Feature) -> Operand:
        """`x - x` or `x / x`, which converters write for a tensor of zeros or of ones."""
        cuts, nan = [-math.inf, -math.ulp(0), 0.0, sys.float_info.max], math.nan
        return self.bin(x, cuts, [nan, *([0, 0, 0] if symbol == "-" else [1, nan, 1]), nan, nan])

    def curve(self, x: Operand, functions: Functions) -> Operand:
        """A function that a library computes. The model then needs `with_curves_tabulated`."""
        [dtype] = functions.types
        self._cost += _CURVE_COST
        if not isinstance(x, Feature):
            return float(functions.evaluate({0: np.array([x], dtype)})[0][0])
        blank = {"cuts": [], "values": [0.0, 0.0], "match": False}
        return self._apply(Curve, [x], "float64", **blank, functions=functions, output=0)

    def as_curve(self, x: Operand) -> Operand:
        """The same value. If it reads one column several times, it becomes a `curve` if it can."""
        if not isinstance(x, Feature) or self._steps_tried > _MOST_STEPS_TRIED:
            return x
        behind = sorted(self._with_sources([x.number], self._constants))
        slots = [number for number in behind if number < self._slot_count]
        made = {n: self._pending[n - self._slot_count] for n in behind[len(slots) :]}
        self._steps_tried += len(made)
        combines = any(step.kind is steps.Calculate for step in made.values())
        if len(slots) != 1 or len(made) > _LONGEST_CURVE or not combines:
            return x
        start = Feature(slots[0])
        readers = [n for n in made if start.number in made[n].sources and n not in self._constants]
        if len(readers) == 1 and made[readers[0]].kind is steps.Cast:
            start = Feature(readers[0], made.pop(readers[0]).fields["to"])
        local = {number: index for index, number in enumerate(made, 1)}
        program = [
            kind(np.array([local.get(source, 0) for source in sources]), **fields)
            for kind, sources, fields in made.values()
        ]
        dtype = start.type or "float64"
        functions = as_functions(program, np.dtype(dtype))
        return self.curve(self.cast(start, dtype), functions) if functions else x

    def weighted_sum(self, xs: list[Operand], weights: list[float]) -> Operand:
        return self._apply(steps.Affine, xs, "float64", weights=[weights], offsets=[0.0])

    def compare(self, symbol: str, a: Operand, b: Operand, missing: float) -> Operand:
        """1 where `a < b`, `a <= b`, `a > b`, `a >= b`, `a == b` or `a != b`, and else 0."""
        if isinstance(b, Feature) and not isinstance(a, Feature):
            return self.compare(symbol.translate(str.maketrans("<>", "><")), b, a, missing)
        if isinstance(b, Feature):
            a, b = self.arithmetic("-", a, b, "float64"), 0.0
        if math.isnan(b):
            return missing
        equal = symbol in ("<=", ">=", "==")
        below, above = (symbol[0] in (sign, "!") for sign in "<>")
        if b == -math.inf:
            return self.bin(a, [b], [equal, above, missing])
        return self.bin(a, [math.nextafter(b, -math.inf), b], [below, equal, above, missing])

    def choose(self, condition: Operand, then: Operand, otherwise: Operand) -> Operand:
        """`then if condition else otherwise`, but NaN where the condition is NaN."""
        if not (isinstance(then, Feature) or isinstance(otherwise, Feature)):
            return self.look_up(condition, {0.0: otherwise}, then, math.nan)
        if not isinstance(then, Feature) and condition == self.is_missing(otherwise):
            return self.impute(self.cast(otherwise, "float64"), then)
        operands = [condition, then, otherwise]
        return self._apply(steps.Calculate, operands, "float64", operation="choose")

    def feature(self, x: Operand) -> Feature:
        """An operand as something that a tree or a step can read, even if it is a constant."""
        if isinstance(x, Feature):
            return x
        made = self.bin(Feature(0), [], [x, x])
        assert isinstance(made, Feature)
        self._constants.add(made.number)
        return made

    def slots_behind(self, x: Feature) -> list[int]:
        """The slots that x is computed from."""
        return sorted(n for n in self._with_sources([x.number]) if n < self._slot_count)

    def finish(self, trees: Sequence[Tree]) -> tuple[tuple[Step, ...], tuple[Tree, ...]]:
        """The steps that these trees need, and the trees with the features' final numbers."""
        final = np.arange(self._slot_count + len(self._pending))
        made = StepList(self._slot_count)
        for numbers in self._batches({f for tree in trees for f in tree.features_read.tolist()}):
            pending = [self._pending[number - self._slot_count] for number in numbers]
            final[numbers] = made.add(_merged(pending, final))
        return tuple(made.steps), tuple(renumber_tree(tree, final) for tree in trees)

    def _apply(
        self, kind: type[Step], operands: list[Operand], result: FloatType | None, /, **fields: Any
    ) -> Operand:
        settings = repr(fields)
        # The cost is roughly in units of the time that one plain step takes to build.
        self._cost += 1 + len(operands) // 10 + len(settings) // 100
        require_limit(self._cost, MAX_STEPS, "operations on its columns")
        if not any(isinstance(operand, Feature) for operand in operands):
            self._cost += 5
            columns = [np.array([operand], np.float64) for operand in operands]
            return float(apply_step(kind(np.arange(len(columns)), **fields), 0, columns, 1)[0])
        sources = [self.feature(operand).number for operand in operands]
        fresh = self._slot_count + len(self._pending)
        number = self._numbers.setdefault((kind, settings, *sources), fresh)
        if number == fresh:
            self._pending.append(_PendingStep(kind, sources, fields))
        return Feature(number, result)

    def _with_sources(self, numbers: Iterable[int], ends: Container[int] = ()) -> set[int]:
        """These features and their sources, but not the sources of the `ends`."""
        found, pending = set(), list(numbers)
        while pending:
            if (number := pending.pop()) not in found:
                found.add(number)
                if number >= self._slot_count and number not in ends:
                    pending += self._pending[number - self._slot_count].sources
        return found

    def _batches(self, read: set[int]) -> list[list[int]]:
        """The steps behind these features, in groups that can be one step, sources first."""
        wanted = self._with_sources(read)
        depths = [0] * self._slot_count
        batches: dict[tuple[Any, ...], list[int]] = defaultdict(list)
        for number, (kind, sources, fields) in enumerate(self._pending, self._slot_count):
            depths.append(1 + max(depths[source] for source in sources))
            if number in wanted:
                settings = [value for value in fields.values() if isinstance(value, str)]
                can_merge = issubclass(kind, steps.UnaryStep) and not issubclass(kind, steps.Lookup)
                group = (kind, *settings) if can_merge else number
                batches[depths[-1], group].append(number)
        return [batches[key] for key in sorted(batches, key=lambda key: key[0])]


def _type(x: Operand) -> FloatType | None:
    return x.type if isinstance(x, Feature) else None


def _merged(pending: list[_PendingStep], final: Array) -> Step:
    kind, _, fields = pending[0]
    lists = [name for name, value in fields.items() if isinstance(value, list)]
    joined = {name: [item for step in pending for item in step.fields[name]] for name in lists}
    settings: dict[str, Any] = {**fields, **joined}
    return kind(final[[source for step in pending for source in step.sources]], **settings)
