"""Steps that compute with several columns, each operation in the order and type of its library."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from treec.errors import UnsupportedError
from treec.importers.common import replacing
from treec.importers.estimators import describe_class
from treec.importers.sklearn.builder import StepBuilder
from treec.importers.sklearn.columns import Columns, TracedColumn
from treec.importers.sklearn.probing import Probe, require_dense
from treec.importers.tabulation import FLOAT_TYPES
from treec.ir import Array
from treec.ir.steps import (
    Arithmetic,
    Calculate,
    Calculation,
    Cast,
    Function,
    Impute,
    Lookup,
    Step,
)
from treec.reference.steps import apply_step

_RELATIONS: dict[str, Calculation] = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "truediv": "divide",
}
_SUMMARIES = ("sum", "mean", "prod", "min", "max", "var", "std", "median")
_NUMPY_NAMES = {getattr(np, name): name for name in _SUMMARIES}
_NUMPY_LANES = 8  # along a row, numpy adds in this many partial sums
_TRIED_ROWS = 48


def polynomial(builder: StepBuilder, step: Any, columns: Columns, sparse: bool) -> Columns:
    """PolynomialFeatures, which makes x * y * z as x * (y * z)."""
    require_dense(step, sparse)
    operands = builder.operands(columns)

    @cache
    def product(first: int, *rest: int) -> TracedColumn:
        x = operands[first]
        return _calculate(builder, "multiply", x, product(*rest)) if rest else x

    factors = (np.repeat(np.arange(len(operands)), powers).tolist() for powers in step.powers_)
    return [product(*own) if own else _table(builder, operands[0], 1, 1) for own in factors]


def relative_features(builder: StepBuilder, step: Any, columns: Columns, sparse: bool) -> Columns:
    """feature-engine's RelativeFeatures."""
    table = dict(zip(step.feature_names_in_, columns, strict=True))
    _note_refused_gaps(builder, step, [table[name] for name in (*step.variables, *step.reference)])
    for function in step.func:
        if function not in _RELATIONS:
            raise _unsupported_function(step, function, list(_RELATIONS))
        for reference in step.reference:
            for name in step.variables:
                a, b = builder.operands([table[name], table[reference]])
                result = _calculate(builder, _RELATIONS[function], a, b)
                if _RELATIONS[function] == "divide" and step.fill_value is not None:
                    [filled] = builder.apply([b], replacing(0, 0, step.fill_value))
                    result = _calculate(builder, "choose", b, result, filled)
                table[f"{name}_{function}_{reference}"] = result
    dropped = [*step.variables, *step.reference] if step.drop_original else []
    return [column for name, column in table.items() if name not in dropped]


def math_features(builder: StepBuilder, step: Any, columns: Columns, sparse: bool) -> Columns:
    """feature-engine's MathFeatures.

    pandas's order of addition, and a variance's divisor, depend on its version and on how the
    function was given. So the step is tried on some rows, and the variant that matches is taken.
    """
    table = dict(zip(step.feature_names_in_, columns, strict=True))
    read = [table[name] for name in step.variables]
    _note_refused_gaps(builder, step, read)
    functions = step.func if isinstance(step.func, list) else [step.func]
    names: list[Any] = [_NUMPY_NAMES.get(function, function) for function in functions]
    if strange := [name for name in names if name not in _SUMMARIES]:
        raise _unsupported_function(step, getattr(strange[0], "__name__", strange[0]), _SUMMARIES)
    has_gaps = step.missing_values != "raise"
    if has_gaps and "median" in names:
        raise _unsupported_function(step, "median with missing_values='ignore'", _SUMMARIES[:-1])
    probe, rng = Probe(step, step.feature_names_in_, step.variables), np.random.default_rng(0)
    rows = rng.lognormal(0, 2, (len(read), _TRIED_ROWS)) - 1
    rows[rng.random(rows.shape) < has_gaps * np.linspace(-1, 1, _TRIED_ROWS)] = np.nan
    tried = [list(rows.astype(dtype)) for dtype in FLOAT_TYPES]
    answers = [probe.ask(cells) for cells in tried]
    outputs, operands = list(step.get_feature_names_out()), builder.operands(read)
    variants = [(has_gaps, in_lanes, ddof) for in_lanes in (False, True) for ddof in (1, 0)]
    for index, name in enumerate(names, len(outputs) - len(names)):
        formulas = (partial(_summary, name, *variant) for variant in variants)
        trials = [(cells, own[index]) for cells, own in zip(tried, answers, strict=True)]
        formula = next((f for f in formulas if all(_gives(f, *trial) for trial in trials)), None)
        if formula is None:
            raise probe.refusal(f"computes its {name} in a way that treec does not reproduce")
        table[outputs[index]] = formula(builder, operands)
    return [table[name] for name in outputs]


def _summary(
    name: str, has_gaps: bool, in_lanes: bool, ddof: int, builder: StepBuilder, columns: Columns
) -> TracedColumn:
    """One of pandas's summaries of a row, which pass over missing values."""

    def filled(terms: Columns, value: float) -> Columns:
        values = np.full(len(terms), value)
        return builder.apply(terms, lambda f: Impute(f, values)) if has_gaps else terms

    def total(terms: Columns) -> TracedColumn:
        return _total(partial(_calculate, builder, "add"), list(filled(terms, 0)), in_lanes)

    def per_value(x: TracedColumn, less: int = 0) -> TracedColumn:
        """x over the count of values, less some."""
        if not has_gaps:
            return _with_constant(builder, x, "divide", len(columns) - less)
        flags = [_table(builder, column, 1, 0) for column in columns]
        count = reduce(partial(_calculate, builder, "add"), flags)
        if less:
            count = _with_constant(builder, count, "add", -less)
            [count] = builder.apply([count], replacing(-np.inf, 0, np.nan))
        return _calculate(builder, "divide", x, count)

    match name:
        case "sum" | "mean":
            return total(columns) if name == "sum" else per_value(total(columns))
        case "prod":
            return reduce(partial(_calculate, builder, "multiply"), filled(columns, 1))
        case "min" | "max":
            return reduce(partial(_calculate, builder, name), columns)
        case "median":
            return _median(builder, list(columns))
    wide = builder.apply(columns, lambda features: Cast(features, "float64"))
    mean = per_value(total(wide))
    deviations = [_calculate(builder, "subtract", mean, column) for column in wide]
    variance = per_value(total([_calculate(builder, "multiply", d, d) for d in deviations]), ddof)
    variance = _calculate(builder, "add", _table(builder, columns[0], 0, 0), variance)  # rounds it
    return (
        variance if name == "var" else builder.apply([variance], partial(Function, name="sqrt"))[0]
    )


def _total(
    add: Callable[[TracedColumn, TracedColumn], TracedColumn],
    terms: list[TracedColumn],
    in_lanes: bool,
) -> TracedColumn:
    whole = len(terms) - len(terms) % _NUMPY_LANES if in_lanes else 0
    sums = [reduce(add, terms[lane:whole:_NUMPY_LANES]) for lane in range(min(whole, _NUMPY_LANES))]
    while len(sums) > 1:
        sums = list(map(add, sums[::2], sums[1::2]))
    return reduce(add, [*sums, *terms[whole:]])


def _median(builder: StepBuilder, columns: list[TracedColumn]) -> TracedColumn:
    """Each pass moves the largest of the rest to its place, until the middle is reached."""
    low, high = (len(columns) - 1) // 2, len(columns) // 2
    for end in range(len(columns) - 1, low - 1, -1):
        for at in range(end):
            pair = columns[at : at + 2]
            columns[at : at + 2] = (
                _calculate(builder, "min", *pair),
                _calculate(builder, "max", *pair),
            )
    if low == high:
        return columns[low]
    return _with_constant(
        builder, _calculate(builder, "add", *columns[low : high + 1]), "divide", 2
    )


def _gives(
    formula: Callable[[StepBuilder, Columns], TracedColumn], cells: list[Array], expected: Array
) -> bool:
    builder, features = StepBuilder([""] * len(cells)), list(cells)
    result = formula(builder, builder.raw_columns())
    for step in builder.steps.steps:
        for output in range(step.width):
            sources = [features[source] for source in step.sources(output)]
            features.append(apply_step(step, output, sources, len(expected)))
    return np.array_equal(features[result.feature], expected, equal_nan=True)


def _calculate(
    builder: StepBuilder, operation: Calculation, *operands: TracedColumn
) -> TracedColumn:
    """The result has the type of the first operand."""
    features = np.array([operand.feature for operand in operands])
    return _result(builder, operands[0], Calculate(features, operation, keep_type=True))


def _with_constant(
    builder: StepBuilder, x: TracedColumn, operation: Any, number: int
) -> TracedColumn:
    return _result(builder, x, Arithmetic(np.array([x.feature]), operation, np.array([number])))


def _table(builder: StepBuilder, x: TracedColumn, present: float, missing: float) -> TracedColumn:
    """One number where x is present and another where it is missing, in the type of x."""
    values = np.array([present, missing])
    return _result(builder, x, Lookup(np.array([x.feature]), np.zeros(0), values, False, True))


def _result(builder: StepBuilder, like: TracedColumn, step: Step) -> TracedColumn:
    return replace(like, feature=int(builder.steps.add(step)[0]))


def _note_refused_gaps(builder: StepBuilder, step: Any, read: Columns) -> None:
    for column in read if step.missing_values == "raise" else ():
        builder.refuse_missing(column)


def _unsupported_function(step: Any, function: object, others: Sequence[str]) -> UnsupportedError:
    return UnsupportedError(
        f"the pipeline step {describe_class(step)} is not supported with {function}; "
        f"use {', '.join(others[:-1])} or {others[-1]}, or apply it before the pipeline"
    )
