"""A pipeline's transformers: how columns are routed, and which function describes each step."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils._set_output import _get_output_config

from treec.errors import UnsupportedError
from treec.importers.common import ColumnSteps, replacing
from treec.importers.estimators import describe_class, library_class
from treec.importers.sklearn import asked, encoders, scalers
from treec.importers.sklearn.builder import StepBuilder
from treec.importers.sklearn.columns import Columns, TracedColumn, common_precision
from treec.importers.sklearn.fitted import only_resamples, require_fitted, takes_missing
from treec.ir import Input
from treec.ir.build import renumber_step
from treec.ir.guards import require


class TracedTable(NamedTuple):
    """What one step hands to the next."""

    columns: Columns
    sparse: bool = False

    def take(self, indices: Iterable[int]) -> "TracedTable":
        return TracedTable([self.columns[index] for index in indices], self.sparse)


class _StepKind(NamedTuple):
    describe: asked.Describer
    gives_sparse: Callable[[Any, bool], bool] = lambda step, sparse: sparse


_STEPS = {
    "StandardScaler": _StepKind(scalers.standard),
    "RobustScaler": _StepKind(scalers.robust),
    "MaxAbsScaler": _StepKind(scalers.max_abs),
    "MinMaxScaler": _StepKind(scalers.min_max),
    "PCA": _StepKind(scalers.principal_components, lambda *_: False),
    "TruncatedSVD": _StepKind(scalers.principal_components, lambda *_: False),
    "LinearDiscriminantAnalysis": _StepKind(scalers.discriminants),
    "FunctionTransformer": _StepKind(scalers.function),
    "SimpleImputer": _StepKind(encoders.impute),
    "MissingIndicator": _StepKind(
        encoders.indicate, lambda step, sparse: sparse if step.sparse == "auto" else step.sparse
    ),
    "OneHotEncoder": _StepKind(encoders.one_hot, lambda step, _: step.sparse_output),
    "OrdinalEncoder": _StepKind(encoders.numbered),
    "TargetEncoder": _StepKind(encoders.numbered),
}
_ONE_COLUMN = "use an encoder that gives each label of one column its own numbers"
_KEEP_ROWS = "it drops rows when it predicts, so apply it to the training table alone"
_SIMPLE_IMPUTER = "use SimpleImputer, or a model that takes missing values"
# By a step's class, or else by its package.
_REMEDIES = {
    **dict.fromkeys(("KNNImputer", "IterativeImputer", "RandomSampleImputer"), _SIMPLE_IMPUTER),
    **dict.fromkeys(("OutlierTrimmer", "DropMissingData"), _KEEP_ROWS),
    **dict.fromkeys(("HashingEncoder", "MultiHotEncoder", "StringSimilarityEncoder"), _ONE_COLUMN),
    "category_encoders": f"{_ONE_COLUMN}, without composite_cols or a function as handle_unknown",
    "FunctionTransformer": "use one of the numpy functions that docs/models.md lists or, for "
    "arithmetic between columns, feature-engine's RelativeFeatures or MathFeatures",
    "WindowFeatures": "it must be the first step of the outermost Pipeline",
    "MatchVariables": "set match_dtypes=False",
    "skrub": "use OneHotEncoder or TargetEncoder for labels, and treec's DirtyCategoryEncoder for "
    "free text",
}
_USUAL_REMEDY = "apply it before the pipeline, or use a step that docs/models.md lists"


def passes_through(step: Any) -> bool:
    """Whether a step is a placeholder, which leaves its columns as they are."""
    return step is None or (isinstance(step, str) and step == "passthrough")


class Tracer:
    """Follows columns through fitted transformers."""

    def __init__(self, builder: StepBuilder, tracks_absence: bool) -> None:
        """`tracks_absence` if the final model tells a sparse matrix's absent entries from zero."""
        self._builder, self._tracks_absence = builder, tracks_absence

    def through(self, step: Any, table: TracedTable) -> TracedTable:
        """The table that a fitted step makes of this one."""
        table = self._through(step, table)
        if hasattr(step, "_sklearn_output_config") and _output_frame(step) == "polars":
            return TracedTable([replace(column, frame="polars") for column in table.columns])
        return table

    def _through(self, step: Any, table: TracedTable) -> TracedTable:
        name = "" if passes_through(step) else library_class(step)[1]
        if passes_through(step) or (name == "FunctionTransformer" and step.func is None):
            return table
        if name == "FrozenEstimator":
            return self.through(step.estimator, table)
        if name == "Pipeline":
            for _, part in step.steps:
                table = table if only_resamples(part) else self.through(part, table)
            return table
        if library_class(step, asked.PACKAGES)[0]:
            return self._through_other_package(step, table)
        kind = _kind(step, name)
        is_router = name in ("ColumnTransformer", "FeatureUnion")
        describes_itself = hasattr(step, "column_steps")
        if not (is_router or describes_itself or kind or _only_selects(step)):
            raise _unsupported_step(step)
        require_fitted(step)
        if is_router:
            return self._side_by_side(step, table)
        width = getattr(step, "n_features_in_", len(table.columns))
        require(width == len(table.columns), "its steps were not fitted together")
        if describes_itself:
            parts = [self._follow(own, table.columns[own.position]) for own in step.column_steps()]
            return TracedTable([column for part in parts for column in part])
        if _refuses_missing(step):
            for column in table.columns:
                self._builder.refuse_missing(column)
        if not kind:
            return self._select(step, table)
        columns = kind.describe(self._builder, step, table.columns, table.sparse)
        return self._table(columns, kind.gives_sparse(step, table.sparse))

    def _through_other_package(self, step: Any, table: TracedTable) -> TracedTable:
        """These steps take a data frame, and change some of its columns."""
        describe = asked.describer(step)
        if not (describe or library_class(step, asked.PACKAGES)[1] == "SklearnTransformerWrapper"):
            raise _unsupported_step(step)
        names = asked.fitted_columns(step)
        require(len(names) == len(table.columns), "its steps were not fitted together")
        if describe:
            return TracedTable(describe(self._builder, step, table.columns, table.sparse))
        columns = dict(zip(names, table.columns, strict=True))
        if not hasattr(step, "features_to_drop_"):
            inner, read = step.transformer_, [columns[name] for name in step.variables_]
            adds = library_class(inner)[1] in ("OneHotEncoder", "PolynomialFeatures")
            made = inner.get_feature_names_out(step.variables_) if adds else step.variables_
            columns.update(zip(made, self.through(inner, TracedTable(read)).columns, strict=True))
        return TracedTable([columns[name] for name in step.get_feature_names_out()])

    def _side_by_side(self, router: Any, table: TracedTable) -> TracedTable:
        parts, weights = [], router.transformer_weights or {}
        is_union = hasattr(router, "transformer_list")
        for name, step, *_ in router.transformer_list if is_union else router.transformers_:
            every = range(len(table.columns))
            indices = every if is_union else router._transformer_to_input_indices[name]
            if len(indices) and not (isinstance(step, str) and step == "drop"):
                part = self.through(step, table.take(indices))
                parts.append(self._weigh(part, weights[name]) if name in weights else part)
        sparse = any(part.sparse for part in parts) if is_union else router.sparse_output_
        columns = [column for part in parts for column in part.columns]
        return self._table(self._promote(router, columns), sparse)

    def _weigh(self, table: TracedTable, weight: float) -> TracedTable:
        columns = scalers.each_in_its_type(self._builder, table.columns)
        weights = np.full(len(columns), weight)
        wide = isinstance(weight, np.float64)
        weighted = scalers.compute(self._builder, columns, "multiply", weights, wide)
        return TracedTable(weighted, table.sparse)

    def _select(self, selector: Any, table: TracedTable) -> TracedTable:
        columns = table.columns
        if type(selector).__module__.startswith("sklearn."):  # these take numbers only
            columns = [self._builder.number(column) for column in columns]
        promoted = TracedTable(self._promote(selector, columns), table.sparse)
        return promoted.take(selector.get_support(indices=True))

    def _promote(self, step: Any, columns: Columns) -> Columns:
        """A step's output is one array of one type, unless it is a data frame."""
        if _output_frame(step):
            return columns
        precision, like = common_precision(columns), self._builder.common_like(columns)
        return [replace(column, precision=precision, like=like, frame=None) for column in columns]

    def _follow(self, described: ColumnSteps, column: TracedColumn) -> list[TracedColumn]:
        builder, labels = self._builder, described.categories
        if described.encoder:
            return builder.text(column, described.encoder)
        if labels:
            column = builder.codes(column, Input("", "nominal", labels))
        elif described.steps:
            [column] = builder.operands([replace(builder.number(column), precision="float64")])
        for step in described.steps:
            [feature] = builder.steps.add(renumber_step(step, np.array([column.feature])))
            column = replace(column, feature=int(feature))
        return [column]

    def _table(self, columns: Columns, sparse: bool) -> TracedTable:
        """Where a matrix first becomes sparse, its zeros are left out."""
        if not (sparse and self._tracks_absence):
            return TracedTable([replace(column, sparse_feature=None) for column in columns], sparse)
        columns = [self._builder.number(column) for column in columns]
        fresh = [index for index, column in enumerate(columns) if column.sparse_feature is None]
        if fresh:
            dense = [columns[index] for index in fresh]
            self._builder.computes_with_numbers |= any(map(self._builder.is_raw, dense))
            masked = self._builder.apply(dense, replacing(0, 0, np.nan))
            for index, twin in zip(fresh, masked, strict=True):
                columns[index] = replace(columns[index], sparse_feature=twin.feature)
        return TracedTable(columns, True)


def _kind(step: Any, name: str) -> _StepKind | None:
    """How to describe one of scikit-learn's steps that changes its columns."""
    if describe := asked.describer(step):
        return _StepKind(describe, lambda step, _: getattr(step, "encode", "") == "onehot")
    if name == "FunctionTransformer" and not scalers.function_name(step):
        return None
    return _STEPS.get(name)


def _output_frame(step: Any) -> str | None:
    """The library whose data frames `set_output` has told the step to give."""
    library: str = _get_output_config("transform", step)["dense"]
    return None if library == "default" else library


def _refuses_missing(step: Any) -> bool:
    if isinstance(step, SelectorMixin) and _output_frame(step):  # it hands a frame on unread
        return False
    return getattr(step, "validate", True) and not takes_missing(step)


def _only_selects(step: Any) -> bool:
    """Whether it is a selector whose `transform` is scikit-learn's, or treec's."""
    modules = [cls.__module__ for cls in type(step).__mro__ if "transform" in vars(cls)]
    return isinstance(step, SelectorMixin) and modules[0].startswith(("sklearn.", "treec."))


def _unsupported_step(step: Any) -> UnsupportedError:
    function = getattr(getattr(step, "func", None), "__name__", "")
    name, package = type(step).__name__, type(step).__module__.partition(".")[0]
    named = describe_class(step).replace(name, f"{name}({function})" if function else name, 1)
    remedy = _REMEDIES.get(name, _REMEDIES.get(package, _USUAL_REMEDY))
    return UnsupportedError(f"the pipeline step {named} is not supported; {remedy}")
