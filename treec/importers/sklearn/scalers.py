"""Steps that compute with numbers: scalers, with their exact rounding, and projections.

Here and in `encoders`, a function takes a fitted step and its input columns, and gives its outputs.
"""

import functools
from itertools import groupby
from typing import Any, get_args

import numpy as np
from sklearn.preprocessing import StandardScaler

from treec.importers.common import replacing
from treec.importers.sklearn.builder import StepBuilder
from treec.importers.sklearn.columns import Columns, TracedColumn
from treec.ir import Array
from treec.ir.steps import Affine, Arithmetic, Function, FunctionName, Operation


def standard(builder: StepBuilder, scaler: Any, columns: Columns, sparse: bool) -> Columns:
    columns, wide = builder.operands(columns), not _standard_scaler_rounds_constants()
    if scaler.with_mean:
        columns = compute(builder, columns, "add", -scaler.mean_, wide)
    return _divide(builder, columns, scaler.scale_, sparse, wide) if scaler.with_std else columns


def robust(builder: StepBuilder, scaler: Any, columns: Columns, sparse: bool) -> Columns:
    columns = builder.operands(columns)
    if scaler.with_centering and not sparse:
        columns = compute(builder, columns, "add", -scaler.center_)
    return _divide(builder, columns, scaler.scale_, sparse) if scaler.with_scaling else columns


def max_abs(builder: StepBuilder, scaler: Any, columns: Columns, sparse: bool) -> Columns:
    columns = _divide(builder, builder.operands(columns), scaler.scale_, sparse)
    return _clip(builder, columns, -1, 1) if getattr(scaler, "clip", False) else columns


def min_max(builder: StepBuilder, scaler: Any, columns: Columns, sparse: bool) -> Columns:
    columns = compute(builder, builder.operands(columns), "multiply", scaler.scale_)
    columns = compute(builder, columns, "add", scaler.min_)
    return _clip(builder, columns, *scaler.feature_range) if scaler.clip else columns


def function_name(transformer: Any) -> FunctionName | None:
    """The numpy function that a FunctionTransformer applies, if it folds into thresholds."""
    found = [name for name in get_args(FunctionName) if transformer.func is getattr(np, name)]
    return found[0] if found and not transformer.kw_args else None


def function(builder: StepBuilder, transformer: Any, columns: Columns, sparse: bool) -> Columns:
    name = function_name(transformer)
    assert name
    if transformer.validate:
        operands = builder.operands(columns, keeps_type=True)
    else:  # a frame's columns each keep their own type
        operands = each_in_its_type(builder, columns)
    return builder.apply(operands, lambda features: Function(features, name))


def each_in_its_type(builder: StepBuilder, columns: Columns) -> list[TracedColumn]:
    """The operands of a numpy function, which is applied to the table as it is."""
    runs = groupby(columns, lambda column: (column.precision, column.like))
    return [column for _, run in runs for column in builder.operands(list(run), keeps_type=True)]


def principal_components(builder: StepBuilder, pca: Any, columns: Columns, sparse: bool) -> Columns:
    weights = pca.components_.astype(np.float64)
    if getattr(pca, "whiten", False):
        deviations = np.sqrt(pca.explained_variance_)
        weights /= np.maximum(deviations, np.finfo(deviations.dtype).eps)[:, None]
    return _project(builder, columns, weights, getattr(pca, "mean_", None))


def discriminants(builder: StepBuilder, lda: Any, columns: Columns, sparse: bool) -> Columns:
    weights = lda.scalings_[:, : lda._max_components].T.astype(np.float64)
    return _project(builder, columns, weights, lda.xbar_ if lda.solver == "svd" else None)


def compute(
    builder: StepBuilder,
    columns: Columns,
    operation: Operation,
    constants: Array,
    wide: bool = True,
) -> Columns:
    """One operation on each column. A column that was empty in training has NaN constants."""
    empty = np.isnan(constants)
    operands = np.where(empty, 1, constants)
    columns = builder.apply(columns, lambda f: Arithmetic(f, operation, operands, wide))
    for index in np.flatnonzero(empty):
        [columns[index]] = builder.apply([columns[index]], replacing(-np.inf, np.inf, np.nan))
    return columns


def _divide(
    builder: StepBuilder, columns: Columns, scales: Array, sparse: bool, wide: bool = True
) -> Columns:
    if sparse:
        return compute(builder, columns, "multiply", 1 / scales)
    return compute(builder, columns, "divide", scales, wide)


def _clip(builder: StepBuilder, columns: Columns, low: float, high: float) -> Columns:
    columns = builder.apply(columns, replacing(-np.inf, low, low))
    return builder.apply(columns, replacing(high, np.inf, high))


def _project(
    builder: StepBuilder, columns: Columns, weights: Array, centre: Array | None
) -> Columns:
    builder.computes_with_numbers = True
    features = np.array([builder.number(column).feature for column in columns])
    offsets = np.zeros(len(weights)) if centre is None else -(weights * centre).sum(axis=1)
    made = builder.steps.add(Affine(features, weights, offsets))
    return [TracedColumn(feature, "float64", False) for feature in made.tolist()]


@functools.cache
def _standard_scaler_rounds_constants() -> bool:
    """Newer releases round the mean and the scale to the data's float type before using them."""
    scaler = StandardScaler(with_std=False).set_output(transform="default").fit([[1 + 2**-30]])
    return bool(scaler.transform(np.ones((1, 1), np.float32))[0, 0] == 0)
