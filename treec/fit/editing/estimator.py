"""The estimator that grew a model's tree, from the settings that the model records."""

import ast
from collections.abc import Mapping
from typing import Any

from treec import ir
from treec.errors import OptionError, UnsupportedError
from treec.fit.evaluation.edits import EDITED
from treec.fit.trees.estimators.base import TreeEstimator
from treec.fit.trees.estimators.c45 import C45Classifier
from treec.fit.trees.estimators.cart import CARTClassifier, CARTRegressor
from treec.fit.trees.estimators.chaid import CHAIDClassifier, CHAIDRegressor
from treec.fit.trees.parameters import check_parameters
from treec.fit.trees.to_ir import CLASS_ORDER

_CLASSIFIERS: dict[str, type[TreeEstimator]] = {
    "CHAID": CHAIDClassifier,
    "Exhaustive CHAID": CHAIDClassifier,
    "CART": CARTClassifier,
    "C4.5": C45Classifier,
}
_REGRESSORS = {"CHAID": CHAIDRegressor, "Exhaustive CHAID": CHAIDRegressor, "CART": CARTRegressor}
_UNUSED = ("nominal", "ordinal", "cv", "random_state")  # editing needs no kinds and no folds
# An edit may change these. The others would change the meaning of the nodes that it keeps.
_ADJUSTABLE = (
    *("max_depth", "min_samples_split", "min_samples_leaf", "cp", "expect_missing"),
    *("alpha_merge", "alpha_split", "alpha_resplit", "bonferroni", "intervals", "exhaustive"),
    *("min_impurity_decrease", "max_surrogates", "group_categories", "confidence"),
)


def estimator_of(model: ir.Model, changes: Mapping[str, Any]) -> TreeEstimator:
    """An unfitted estimator with the model's settings, and then these changes."""
    source = model.provenance
    method = source.method.removeprefix(EDITED)
    kind = (_CLASSIFIERS if model.is_classifier else _REGRESSORS).get(method)
    if source.library != "treec" or kind is None or len(model.trees) != 1:
        origin = method if source.library == "treec" else f"{source.library} {method}".strip()
        raise UnsupportedError(
            f"only a single tree that treec grew can be edited, and this is {origin or 'another'}; "
            "fit one with the method chaid, exhaustive-chaid, cart or c45"
        )
    estimator = kind()
    names = [name for name in estimator.get_params() if name not in _UNUSED]
    recorded = {name: source.settings.get(name) for name in names}
    estimator.set_params(**{name: _read_back(name, value) for name, value in recorded.items()})
    _require_class_order(model, estimator)
    adjustable = [name for name in _ADJUSTABLE if name in names]
    if refused := [name for name in changes if name not in adjustable]:
        raise OptionError(
            f"an edit of a {method} tree cannot set {refused[0]!r}; "
            f"choose from {', '.join(adjustable)}"
        )
    check_parameters(estimator.set_params(**changes))
    return estimator


def _read_back(name: str, value: ir.Label | None) -> object:
    if name not in ("costs", "priors") or value in (None, "equal"):
        return value
    try:
        return ast.literal_eval(str(value))
    except (ValueError, TypeError, SyntaxError):
        raise UnsupportedError(f"the model's {name} cannot be read back; fit it again") from None


def _require_class_order(model: ir.Model, estimator: TreeEstimator) -> None:
    """An older file shows an ordinal target only by the name of its statistic."""
    statistics, settings = model.trees[0].statistics, model.provenance.settings
    if statistics is None:
        raise UnsupportedError("the model has no counts for its nodes; fit it again")
    is_pearson = getattr(estimator, "statistic", "") == "pearson"
    if is_pearson and statistics.criterion == "Likelihood ratio" and CLASS_ORDER not in settings:
        raise UnsupportedError("the model does not record the order of its classes; fit it again")
