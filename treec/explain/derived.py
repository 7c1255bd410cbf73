"""Features that steps compute, and linear leaves, as cases and formulas for any language."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from treec.ir import Model, Tree, steps
from treec.lowering.conditions import AllOf, Condition, Range, Within
from treec.reference.steps import Features
from treec.wording import printable

FEEDBACK = "answer"  # the function that stands for an earlier member's answer
_SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}


class Formula(NamedTuple):
    """Arithmetic, written alike in every language. It is missing if any of its features is."""

    pattern: str  # with {} for each operand
    operands: tuple[int | float, ...]  # an int is a feature, and a float a constant
    function: str = ""  # applied to it all
    to_float32: bool = False  # whether the result is then rounded to that type

    @property
    def features(self) -> list[int]:
        return [operand for operand in self.operands if isinstance(operand, int)]

    def spell(
        self,
        name: Callable[[int], str],
        constant: Callable[[float], str],
        function: Callable[[str], str] = str,
    ) -> str:
        spelled = (name(x) if isinstance(x, int) else constant(x) for x in self.operands)
        pattern = f"{function(self.function)}({self.pattern})" if self.function else self.pattern
        return pattern.format(*spelled)


Cases = list[tuple[Condition, Formula]]


class Definition(NamedTuple):
    """The formula of the first case that holds. A constant NaN is a missing value."""

    feature: int
    sources: list[int]
    cases: Cases
    otherwise: Formula


def linear_leaf(tree: Tree, node: int) -> Formula | None:
    """A node's formula, if it has one. Where that is missing, the node's plain value stands."""
    if not (linear := tree.linear):
        return None
    terms = slice(*linear.first_term[node : node + 2])
    return _sum(linear.constant[node], linear.coefficient[terms], linear.feature[terms].tolist())


def definitions(
    model: Model, features: Iterable[int], input_type: DTypeLike | None = None
) -> list[Definition]:
    """Those that the features need, each after the ones that it reads.

    With an `input_type`, they also say where a value is rounded to float32.
    """
    origins, found = model.origins(), {}
    typed = (
        None if input_type is None else Features(model, np.empty((0, model.slot_count), input_type))
    )
    pending = list(features)
    while pending:
        feature = pending.pop()
        if feature not in found and (origin := origins[feature]):
            (step, output), sources = origin, origin[0].sources(origin[1])
            if typed is not None and isinstance(step, steps.Lookup):
                step = step.for_type(typed[sources[0]].dtype)
            cases, otherwise = _define(step, output, sources)
            if typed is not None and typed[feature].dtype == np.float32:
                cases = [(test, _in_float32(formula, step, typed)) for test, formula in cases]
                otherwise = _in_float32(otherwise, step, typed)
            found[feature] = Definition(feature, sources, cases, otherwise)
            pending += sources
    return [found[feature] for feature in sorted(found)]


@np.errstate(over="ignore")
def _in_float32(formula: Formula, step: steps.Step, typed: Features) -> Formula:
    """The formula as a step computes it whose result is float32."""
    if not (isinstance(step, steps.Arithmetic) and step.wide):
        operands = (x if isinstance(x, int) else float(np.float32(x)) for x in formula.operands)
        formula = formula._replace(operands=tuple(operands))
    function = "" if formula.function == "float32" else formula.function
    is_narrow = all(typed[x].dtype == np.float32 for x in formula.features)
    is_copy = is_narrow and len(formula.operands) == 1 and not function
    return formula._replace(function=function, to_float32=not is_copy)


def _constant(value: float) -> Formula:
    return Formula("{}", (float(value),))


def _sum(start: float, weights: Iterable[float], features: Sequence[int]) -> Formula:
    pattern, operands = "{}", [float(start)]
    for weight, feature in zip(weights, features, strict=True):
        pattern += " - {} * {}" if weight < 0 else " + {} * {}"
        operands += [abs(float(weight)), feature]
    return Formula(pattern, tuple(operands))


def _define(step: steps.Step, output: int, sources: list[int]) -> tuple[Cases, Formula]:
    match step:
        case steps.Affine():
            return [], _sum(step.offsets[output], step.weights[output], sources)
        case steps.Calculate():
            return _calculation(step.operation, *sources)
        case steps.HashLookup():
            return [], Formula(", ".join(["{}"] * len(sources)), tuple(sources), "statistic")
        case steps.Feedback():
            name = printable(step.names[output]).replace("{", "{{").replace("}", "}}")
            return [], Formula(name, (), FEEDBACK)
    return _unary(step, output, sources[0])


def _unary(step: steps.UnaryStep, output: int, x: int) -> tuple[Cases, Formula]:
    same = Formula("{}", (x,))
    match step:
        case steps.Cast():
            return [], same._replace(function="float32" if step.to == "float32" else "")
        case steps.Truncate():
            return [], same._replace(function="trunc")
        case steps.Function():
            return _outside_domain(step.name, x), same._replace(function=step.name)
        case steps.Arithmetic():
            return [], _operation(step.operation, x, float(step.operands[output]))
        case steps.Impute():
            return [(Within(x, (), True), _constant(step.values[output]))], same
        case steps.Replace():
            inside = _closed(x, step.lows[output], step.highs[output])
            return [(inside, _constant(step.values[output]))], same
        case steps.OneHot():
            return [(_closed(x, output, output), _constant(1))], _constant(0)
        case steps.Lookup():
            tests = [_closed(x, cut if step.match else -math.inf, cut) for cut in step.cuts]
            results = map(_constant, np.delete(step.values, -2))
            cases = zip([*tests, Within(x, (), True)], results, strict=True)
            return list(cases), _constant(step.values[-2])


def _operation(operation: str, first: int, second: int | float) -> Formula:
    if operation == "add" and isinstance(second, float) and second < 0:
        return Formula("{} - {}", (first, -second))
    as_float = "1.0 * " * (operation == "divide" and isinstance(second, int))  # SQL's 1 / 2 is 0
    return Formula(f"{as_float}{{}} {_SIGNS[operation]} {{}}", (first, second))


def _calculation(operation: str, x: int, *others: int) -> tuple[Cases, Formula]:
    if operation == "choose":
        if_not_zero, if_zero = (Formula("{}", (other,)) for other in others)
        return [(Within(x, (), True), _constant(math.nan)), (_zero(x), if_zero)], if_not_zero
    if operation in ("min", "max"):
        pairs = [(x, others[0]), (others[0], x)]
        gaps: Cases = [(Within(a, (), True), Formula("{}", (b,))) for a, b in pairs]
        return gaps, Formula("{}, {}", pairs[0], operation)
    cases: Cases = []
    if operation == "divide":  # neither language divides by zero
        by_zero, positive = _zero(others[0]), Within(x, (Range(0.0, None),), False)
        cases.append((AllOf((by_zero, positive)), _constant(math.inf)))
        cases.append((AllOf((by_zero, _negative(x))), _constant(-math.inf)))
        cases.append((by_zero, _constant(math.nan)))
    return cases, _operation(operation, x, others[0])


def _outside_domain(function: str, x: int) -> Cases:
    """numpy's answers where both languages would raise an error."""
    cases: Cases = []
    if function in ("sqrt", "log", "log10"):
        cases.append((_negative(x), _constant(math.nan)))
    if function in ("log", "log10"):
        cases.append((_zero(x), _constant(-math.inf)))
    return cases


def _zero(feature: int) -> Within:
    return _closed(feature, 0.0, 0.0)


def _negative(feature: int) -> Within:
    return _closed(feature, -math.inf, math.nextafter(0.0, -1.0))


def _closed(feature: int, low: float, high: float) -> Within:
    above = None if low == -math.inf else math.nextafter(low, -math.inf)
    return Within(feature, (Range(above, None if high == math.inf else float(high)),), False)
