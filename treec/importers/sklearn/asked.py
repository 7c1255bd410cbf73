"""The steps that treec asks, and the little that it must know of each class in order to ask.

For labels, that is which ones the step knows. For numbers, it is the *knots* between which the
step's result only rises, only falls or stays level, and which numbers it raises an error for.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from treec.importers.common import unfitted
from treec.importers.estimators import library_class
from treec.importers.sklearn import arithmetic
from treec.importers.sklearn.builder import StepBuilder
from treec.importers.sklearn.columns import Columns
from treec.importers.sklearn.label_steps import trace_labels
from treec.importers.sklearn.number_steps import trace_numbers
from treec.importers.sklearn.probing import Probe, require_dense
from treec.ir import Array

PACKAGES = ("category_encoders", "feature_engine")

Describer = Callable[[StepBuilder, Any, Columns, bool], Columns]


@dataclass(frozen=True)
class _Labels:
    """Describes a step of labels. `known` takes the step and a column's name."""

    known: Callable[[Any, Any], Iterable[object]] = lambda step, name: ()

    def __call__(self, builder: StepBuilder, step: Any, columns: Columns, sparse: bool) -> Columns:
        read = _columns_read(step)
        labels = [self.known(step, name) for name in read]
        return trace_labels(builder, Probe(step, fitted_columns(step), read), columns, labels)


@dataclass(frozen=True)
class _Numbers:
    """Describes a step of numbers. Its functions take the step and a column's name or position."""

    knots: Callable[[Any, Any], Any] = lambda step, name: ()
    domain: Callable[[Any, Any, Array], Any] = lambda step, name, x: True

    def __call__(self, builder: StepBuilder, step: Any, columns: Columns, sparse: bool) -> Columns:
        require_dense(step, sparse)
        by_position = library_class(step)[0] == "sklearn"  # its steps read every column
        names = range(len(columns)) if by_position else fitted_columns(step)
        read = names if by_position else _columns_read(step)
        probe = Probe(step, names, read)
        if by_position and getattr(step, "validate", True):  # it makes one array of them
            columns = builder.operands(columns)
        else:
            columns = [
                builder.operands([column], keeps_type=True)[0] if at in probe.read else column
                for at, column in enumerate(columns)
            ]
        knots = [np.array(self.knots(step, name), np.float64) for name in read]

        def domain(index: int, x: Array) -> Array:
            return np.broadcast_to(self.domain(step, read[index], x), x.shape)

        return trace_numbers(builder, probe, columns, knots, domain)


def _encoder_labels(step: Any, name: Any) -> list[object]:
    """Most of category_encoders' classes first number the labels, with an OrdinalEncoder."""
    step = _inner_encoder(step)
    mapping = (getattr(step, "ordinal_encoder", None) or step).mapping
    if isinstance(mapping, list):
        mapping = {entry["col"]: entry["mapping"] for entry in mapping}
    lumped = getattr(step, "min_group_lumping_", {}).get(name, ())
    return [*getattr(mapping[name], "index", mapping[name]), *lumped]


def _inner_encoder(step: Any) -> Any:
    """The first encoder inside one of category_encoders' wrappers; otherwise the step itself."""
    inner = getattr(step, "encoder_list", None) or [*getattr(step, "feature_encoders", {}).values()]
    return inner[0] if inner else getattr(step, "feature_encoder", step)


def _tree_knots(step: Any, name: Any) -> Any:
    found = step.binner_dict_[name]
    if step.bin_output != "prediction":
        return found
    tree = found.best_estimator_.tree_
    return tree.threshold[tree.feature >= 0]


def _log_constant(step: Any, name: Any) -> Any:
    return step.C_[name] if isinstance(step.C_, dict) else step.C_


def _within_bins(step: Any, name: Any, x: Array) -> Any:
    edges, x = step.binner_dict_[name], x.astype(np.float64)
    return (step.errors != "raise") | ((x >= edges[0]) & (x <= edges[-1]))


_ENCODER = _Labels(lambda step, name: step.encoder_dict_[name])
_POSITIVE = _Numbers(domain=lambda step, name, x: x > 0)
_BINS = _Numbers(lambda step, name: step.binner_dict_[name])

# By the package, and then by the name of the class or of one that it inherits from.
_STEPS: dict[str, dict[str, Describer]] = {
    "sklearn": {
        "Binarizer": _Numbers(lambda step, index: [step.threshold]),
        "KBinsDiscretizer": _Numbers(lambda step, index: step.bin_edges_[index]),
        "PowerTransformer": _Numbers(
            domain=lambda step, _, x: (step.method != "box-cox") | (x > 0)
        ),
        "QuantileTransformer": _Numbers(lambda step, index: step.quantiles_[:, index]),
        "PolynomialFeatures": arithmetic.polynomial,
    },
    "category_encoders": dict.fromkeys(
        (
            *("BaseContrastEncoder", "BaseNEncoder", "CatBoostEncoder", "CountEncoder"),
            *("CountTargetEncoder", "GLMMEncoder", "JamesSteinEncoder", "LeaveOneOutEncoder"),
            *("MEstimateEncoder", "OneHotEncoder", "OrdinalEncoder", "QuantileEncoder"),
            *("RankHotEncoder", "TargetEncoder", "WOEEncoder"),
            *("NestedCVWrapper", "PolynomialWrapper", "SummaryEncoder"),
        ),
        _Labels(_encoder_labels),
    ),
    "feature_engine": {
        **dict.fromkeys(("CountFrequencyEncoder", "DecisionTreeEncoder", "MeanEncoder"), _ENCODER),
        **dict.fromkeys(("OneHotEncoder", "OrdinalEncoder", "WoEEncoder"), _ENCODER),
        "RareLabelEncoder": _Labels(
            lambda step, name: step.encoder_dict_[name] or [step.replace_with]
        ),
        "MatchCategories": _Labels(lambda step, name: step.category_dict_[name]),
        **dict.fromkeys(("AddMissingIndicator", "CategoricalImputer"), _Labels()),
        **dict.fromkeys(("BaseSelector", "MatchVariables"), _Labels()),
        **dict.fromkeys(("ArbitraryNumberImputer", "EndTailImputer"), _Numbers()),
        **dict.fromkeys(("MeanMedianImputer", "ArbitraryOutlierCapper", "Winsorizer"), _Numbers()),
        "ArbitraryDiscretiser": _Numbers(_BINS.knots, _within_bins),
        "BaseDiscretiser": _BINS,
        "DecisionTreeDiscretiser": _Numbers(_tree_knots),
        **dict.fromkeys(("ArcSinhTransformer", "MeanNormalizationScaler"), _Numbers()),
        **dict.fromkeys(("PowerTransformer", "YeoJohnsonTransformer"), _Numbers()),
        **dict.fromkeys(("BoxCoxTransformer", "LogTransformer"), _POSITIVE),
        "ArcsinTransformer": _Numbers(lambda *_: [1], lambda step, _, x: (x >= 0) & (x <= 1)),
        "LogCpTransformer": _Numbers(
            lambda step, name: [-_log_constant(step, name)],
            lambda step, name, x: x + _log_constant(step, name) > 0,
        ),
        "ReciprocalTransformer": _Numbers(domain=lambda step, _, x: x != 0),
        "MathFeatures": arithmetic.math_features,
        "RelativeFeatures": arithmetic.relative_features,
    },
}
# A FunctionTransformer may apply these too, each of which rises or falls on either side of zero.
_NUMPY_NAMES = ("arcsinh", "arctan", "cbrt", "log2", "negative", "sign", "square", "tanh")


def describer(step: Any) -> Describer | None:
    """The function that describes a fitted step by asking it, if its class is one of those here."""
    package, name = library_class(step, ("sklearn", *PACKAGES))
    if (package, name) == ("sklearn", "FunctionTransformer"):
        is_known = any(step.func is getattr(np, known) for known in _NUMPY_NAMES)
        return _Numbers() if is_known and not step.kw_args else None
    if package == "category_encoders":
        inner = _inner_encoder(step)
        is_joint = getattr(inner, "composite_cols", None)
        if is_joint or callable(getattr(inner, "handle_unknown", None)):
            return None
        if inner is not step and describer(inner) is None:
            return None
    if getattr(step, "match_dtypes", False):
        return None
    known = _STEPS.get(package, {})
    ancestors = (kind.__name__ for kind in type(step).__mro__)
    return next((known[ancestor] for ancestor in ancestors if ancestor in known), None)


def fitted_columns(step: Any) -> Sequence[Any]:
    """The names of the columns that a step was fitted on."""
    names = getattr(_inner_encoder(step), "feature_names_in_", None)
    if names is None:
        raise unfitted(step)
    return list(names)


def _columns_read(step: Any) -> Sequence[Any]:
    """A selector, and a step that only checks the table, change no column."""
    if hasattr(step, "features_to_drop_") or hasattr(step, "match_dtypes"):
        return []
    return list(step.variables_ if hasattr(step, "variables_") else _inner_encoder(step).cols)
