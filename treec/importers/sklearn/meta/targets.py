"""Several targets, a transformed target, and wrappers that matter only in fitting."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from treec.errors import UnsupportedError
from treec.importers.composite import Response, Value, values
from treec.importers.estimators import describe_class, library_class
from treec.importers.sklearn.meta.tracing import MemberTracer, Table, response_values

_TINY = float(np.spacing(1.0))
_QUANTILE_MARGIN = 1e-7  # QuantileTransformer takes a normal tail this small as the very end
_NORMAL_LIMIT, _NORMAL_TERMS = 5.5, 80  # beyond that tail; and enough of the series within it


def refitted(tracer: MemberTracer, wrapper: Any, table: Table, name: str) -> list[Response]:
    return tracer.respond(wrapper.estimator_, tracer.as_array(table), name)


def per_target(tracer: MemberTracer, wrapper: Any, table: Table, name: str) -> list[Response]:
    return [tracer.one(m, table, name, f"target_{i}") for i, m in enumerate(wrapper.estimators_)]


def chain(tracer: MemberTracer, wrapper: Any, table: Table, name: str) -> list[Response]:
    """Each member reads the columns, and the answers of the members before it."""
    method, responses = getattr(wrapper, "chain_method_", "predict"), {}
    table = tracer.as_array(table, "float64")
    for target, member in zip(wrapper.order_, wrapper.estimators_, strict=True):
        responses[target] = tracer.one(member, table, name, f"target_{target}")
        answers = [value.widened() for value in response_values(member, responses[target], method)]
        table = Table([*table.columns, *answers], table.sparse)
    tracer.say(f"a chain of {len(responses)} models, each of which reads the earlier ones' answers")
    return [responses[target] for target in sorted(responses)]


def transformed_target(
    tracer: MemberTracer, wrapper: Any, table: Table, name: str
) -> list[Response]:
    responses = tracer.respond(wrapper.regressor_, table, name)
    return [
        Response(_untransformed(tracer, wrapper.transformer_, response.prediction, column))
        for column, response in enumerate(responses)
    ]


def _power(x: Value, exponent: float) -> Value:
    return values.exp(values.log(x) * exponent)


# The functions that may undo a target's transformation, by name, in numpy or scipy.special.
_INVERSES: dict[str, Callable[[Value], Value]] = {
    "exp": values.exp,
    "expm1": lambda x: values.exp(x) - 1,
    "exp2": lambda x: values.exp(x * math.log(2)),
    "exp10": lambda x: values.exp(x * math.log(10)),
    "expit": values.sigmoid,
    "log": values.log,
    "log1p": lambda x: values.log(x + 1),
    "negative": lambda x: -x,
    "reciprocal": lambda x: 1 / x,
    "sinh": lambda x: (values.exp(x) - values.exp(-x)) / 2,
    "sqrt": lambda x: _power(x, 0.5),
    "square": lambda x: x * x,
}


def _untransformed(tracer: MemberTracer, step: Any, x: Value, column: int) -> Value:
    """One column of a transformer's `inverse_transform`."""
    kind = library_class(step)[1]
    if kind == "Pipeline":
        for _, part in reversed(step.steps):
            x = _untransformed(tracer, part, x, column)
        return x
    if kind == "FunctionTransformer" and step.inverse_func is None:
        return x
    if kind == "FunctionTransformer":
        function = step.inverse_func
        if (
            isinstance(function, np.ufunc)
            and function.__name__ in _INVERSES
            and not step.inv_kw_args
        ):
            tracer.say(function.__name__)
            return _INVERSES[function.__name__](x.widened()).rounded(x.is_float32)
        raise UnsupportedError(
            f"the inverse_func {getattr(function, '__name__', 'given')} of scikit-learn's "
            "TransformedTargetRegressor is not supported; "
            f"use numpy's or scipy's {', '.join(_INVERSES)}"
        )
    if kind not in _TRANSFORMERS:
        raise UnsupportedError(
            f"{describe_class(step)} is not supported as a target's transformer; "
            f"use a function, or {', '.join(_TRANSFORMERS)}"
        )
    tracer.say(f"the inverse of {kind}")
    return _TRANSFORMERS[kind](step, x, column).rounded(x.is_float32)


def _standard(scaler: Any, x: Value, column: int) -> Value:
    x = x * float(scaler.scale_[column]) if scaler.with_std else x
    return x + float(scaler.mean_[column]) if scaler.with_mean else x


def _robust(scaler: Any, x: Value, column: int) -> Value:
    x = (x * scaler.scale_[column]).rounded(x.is_float32) if scaler.with_scaling else x
    return x + scaler.center_[column] if scaler.with_centering else x


def _min_max(scaler: Any, x: Value, column: int) -> Value:
    return (x - scaler.min_[column]).rounded(x.is_float32) / scaler.scale_[column]


def _box_cox(x: Value, power: float) -> Value:
    return values.exp(x) if abs(power) < _TINY else _power(x * power + 1, 1 / power)


def _power_transform(step: Any, x: Value, column: int) -> Value:
    x = (_standard(step._scaler, x, column) if step.standardize else x).widened()
    power = float(step.lambdas_[column])
    if step.method == "box-cox":
        return _box_cox(x, power)
    return values.choose(0, x, 1 - _box_cox(-x, 2 - power), _box_cox(x, power) - 1)


def _quantiles(step: Any, x: Value, column: int) -> Value:
    quantiles = step.quantiles_[:, column].astype(np.float64)
    if step.output_distribution == "uniform":
        return values.interpolate(x, step.references_, quantiles)
    rank = _normal_distribution(x.widened())
    found = values.interpolate(rank, step.references_, quantiles)
    found = values.choose(rank + _QUANTILE_MARGIN, 1, quantiles[-1], found)
    return values.choose(_QUANTILE_MARGIN, rank, quantiles[0], found)


def _normal_distribution(x: Value) -> Value:
    """1/2 + density(x) (x + x³/3 + x⁵/(3·5) + ...), a series whose terms all have one sign."""
    x = values.minimum(values.maximum(x, -_NORMAL_LIMIT), _NORMAL_LIMIT)
    square, series = x * x, x.recorder.constant(1)
    for odd in range(2 * _NORMAL_TERMS + 1, 1, -2):
        series = series * square / odd + 1
    return values.exp(square / -2) / math.sqrt(2 * math.pi) * x * series + 0.5


_TRANSFORMERS: dict[str, Callable[[Any, Value, int], Value]] = {
    "StandardScaler": _standard,
    "RobustScaler": _robust,
    "MinMaxScaler": _min_max,
    "MaxAbsScaler": lambda scaler, x, column: x * scaler.scale_[column],
    "PowerTransformer": _power_transform,
    "QuantileTransformer": _quantiles,
}
