"""PMML's built-in functions, of fields."""

import math
from functools import partial, reduce

from treec.importers.expressions import ExpressionBuilder, Feature, Operand
from treec.importers.pmml.document import unsupported
from treec.importers.pmml.values import NUMERIC_TYPES, Value, convert

_COMPARISONS = {
    "equal": "==",
    "notEqual": "!=",
    "lessThan": "<",
    "lessOrEqual": "<=",
    "greaterThan": ">",
    "greaterOrEqual": ">=",
}
_FUNCTIONS = {name: name for name in ("abs", "ceil", "floor", "rint", "sqrt", "exp", "expm1")}
_FUNCTIONS |= {"ln": "log", "ln1p": "log1p", "log10": "log10"}
_WHOLE_OF_WHOLE = ("abs", "ceil", "floor", "rint")


def apply(builder: ExpressionBuilder, function: str, arguments: list[Value]) -> Value:
    """The value of an Apply element."""
    function = function.removeprefix("x-")
    if function == "if":
        return _choose(builder, *arguments)
    if (truth := _logic(builder, function, arguments)) is not None:
        return Value(truth, "boolean")
    if any(argument.vocabulary for argument in arguments):
        raise unsupported(f"function {function!r} of text")
    return _mathematics(builder, function, arguments)


def _logic(builder: ExpressionBuilder, function: str, arguments: list[Value]) -> Operand | None:
    x = arguments[0].operand
    match function:
        case "isMissing":
            return builder.is_missing(x)
        case "isNotMissing":
            return builder.bin(x, [], [1.0, 0.0])
        case "not":
            return builder.choose(x, 0.0, 1.0)
        case "and" | "or":
            symbol = "*" if function == "and" else "+"
            join = partial(builder.arithmetic, symbol, to="float64")
            return builder.choose(reduce(join, [a.operand for a in arguments]), 1.0, 0.0)
        case "isIn" | "isNotIn":
            inside = float(function == "isIn")
            members = [_alike(builder, member, arguments[0]) for member in arguments[1:]]
            constants = [member for member in members if not isinstance(member, Feature)]
            if len(constants) == len(members):
                return builder.look_up(x, dict.fromkeys(constants, inside), 1 - inside, math.nan)
        case _ if function in _COMPARISONS:
            left, right = arguments
            pattern = left if isinstance(left.operand, Feature) else right
            if not pattern.vocabulary or function in ("equal", "notEqual"):
                a, b = (_alike(builder, argument, pattern) for argument in arguments)
                return builder.compare(_COMPARISONS[function], a, b, math.nan)
    return None


def _mathematics(builder: ExpressionBuilder, function: str, arguments: list[Value]) -> Value:
    data_type, operands = _common_type(arguments), [argument.operand for argument in arguments]
    wide = builder.cast(operands[0], "float64")
    match function, operands:
        case "+" | "-" | "*" | "/", [a, b]:
            result = builder.arithmetic(function, a, b, "float64")
            if function == "/" and data_type == "integer":
                result = builder.truncate(result)
        case "sum" | "product" | "min" | "max", _:
            result = reduce(partial(_aggregate, builder, function), operands)
        case "pow", [_, float(exponent)] if exponent in (1, 2, 3, 4):
            result = reduce(partial(builder.arithmetic, "*", to="float64"), [wide] * int(exponent))
        case "threshold", [a, b]:
            result = builder.compare(">", a, b, math.nan)
        case "round", [_]:
            result = builder.function("floor", builder.arithmetic("+", wide, 0.5, "float64"))
        case _, [_] if function in _FUNCTIONS:
            result = builder.function(_FUNCTIONS[function], wide)
            if data_type == "integer" and function not in _WHOLE_OF_WHOLE:
                data_type = "double"
        case _:
            raise unsupported(f"function {function!r}")
    return convert(builder, Value(result), data_type)


def _common_type(values: list[Value]) -> str:
    return max("integer", *(value.data_type for value in values), key=NUMERIC_TYPES.index)


def _aggregate(builder: ExpressionBuilder, function: str, a: Operand, b: Operand) -> Operand:
    """Two operands of sum, product, min or max, which all skip a missing value."""
    if not isinstance(a, Feature):
        a, b = b, a
    if function in ("min", "max") and not isinstance(b, Feature):
        low, high = (-math.inf, b) if function == "min" else (b, math.inf)
        return builder.impute(builder.bound(builder.cast(a, "float64"), low, high), b)
    if function in ("min", "max"):
        both = builder.choose(builder.compare("<" if function == "min" else ">", a, b, 0), a, b)
    else:
        both = builder.arithmetic("+" if function == "sum" else "*", a, b, "float64")
    without_b = builder.choose(builder.is_missing(b), a, both)
    return builder.choose(builder.is_missing(a), b, without_b)


def _choose(
    builder: ExpressionBuilder, condition: Value, then: Value, otherwise: Value | None = None
) -> Value:
    otherwise = otherwise or then.holding(math.nan)
    branches = [then, otherwise]
    texts = [branch for branch in branches if branch.vocabulary]
    texts.sort(key=lambda text: not isinstance(text.operand, Feature))
    pattern = texts[0] if texts else Value(math.nan, _common_type(branches))
    a, b = (_alike(builder, branch, pattern) for branch in branches)
    return pattern.holding(builder.choose(condition.operand, a, b))


def _alike(builder: ExpressionBuilder, value: Value, pattern: Value) -> Operand:
    """A value in the terms of another: its vocabulary, or its precision."""
    x, own = value.operand, value.vocabulary
    if not isinstance(x, Feature) and not math.isnan(x):
        return pattern.parse(own.texts[int(x)] if own else f"{x:.17g}")
    if own is pattern.vocabulary or not isinstance(x, Feature):
        return x
    if own is None or not own.texts:
        raise unsupported("mixing of free text with other fields")
    codes = {float(code): pattern.parse(text) for code, text in enumerate(own.texts)}
    return builder.look_up(x, codes, math.nan, math.nan)
