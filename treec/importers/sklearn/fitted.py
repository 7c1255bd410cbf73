"""What is inside a fitted estimator."""

from collections.abc import Sequence
from typing import Any

import sklearn
from msgspec.structs import replace
from sklearn.exceptions import NotFittedError
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from treec.errors import ModelError
from treec.importers.common import input_names, unfitted
from treec.importers.estimators import library_class
from treec.ir import Combine, Input, Label, Model, Output, Provenance, Tree
from treec.ir.conventions import SCIKIT_LEARN


def require_fitted(estimator: Any) -> None:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise unfitted(estimator) from None


def plain_model(
    estimator: Any, trees: Sequence[Tree], combine: Combine, outputs: Sequence[Output]
) -> Model:
    """The model of an estimator whose inputs are all numbers, which it compares in float64."""
    names = input_names(getattr(estimator, "feature_names_in_", None), estimator.n_features_in_)
    refuses_missing = not takes_missing(estimator)
    members = (estimator, getattr(estimator, "estimator_", None))
    is_random = any(getattr(member, "splitter", "") == "random" for member in members)
    settings: dict[str, Label] = {"splitter": "random"} if is_random else {}
    method = library_class(estimator)[1]
    return Model(
        inputs=tuple(Input(name, refuses_missing=refuses_missing) for name in names),
        trees=tuple(trees),
        combine=combine,
        outputs=tuple(outputs),
        named_inputs=hasattr(estimator, "feature_names_in_"),
        conventions=replace(SCIKIT_LEARN, cut_position="random" if is_random else "midway"),
        provenance=Provenance("scikit-learn", sklearn.__version__, method, settings),
    )


def takes_missing(estimator: Any) -> bool:
    """Whether its `predict` or `transform` accepts NaN."""
    is_constrained = getattr(estimator, "monotonic_cst", None) is not None
    is_histogram = library_class(estimator)[1].startswith("Hist")
    return bool(get_tags(estimator).input_tags.allow_nan) and (is_histogram or not is_constrained)


def only_resamples(step: Any) -> bool:
    """Whether it is a sampler of imbalanced-learn's kind, which plays no part in predicting."""
    return hasattr(step, "fit_resample") and not hasattr(step, "transform")


def members_of(wrapper: Any) -> list[Any]:
    """The fitted estimators that a search or a meta-estimator holds; a stack's final one last."""
    own = getattr(wrapper, "__dict__", {})
    members = [fold.estimator for fold in own.get("calibrated_classifiers_", ())]
    if isinstance(own.get("estimators_"), list):
        members += own["estimators_"]
    elif library_class(wrapper)[1] == "FixedThresholdClassifier" or "estimator_" in own:
        members.append(own.get("estimator_", own.get("estimator")))
    names = ("best_estimator_", "regressor_", "init_", "final_estimator_")
    return members + [own[name] for name in names if name in own and not isinstance(own[name], str)]


def unwrap(estimator: Any) -> tuple[list[Any], Any]:
    """The transformers in front of an estimator's final model, and that model."""
    front = []
    while True:
        name = library_class(estimator)[1]
        if name == "Pipeline":
            *steps, estimator = (step for _, step in estimator.steps)
            front += [step for step in steps if not only_resamples(step)]
        elif name == "FrozenEstimator":
            estimator = estimator.estimator
        elif name in ("RFE", "RFECV"):
            require_fitted(estimator)
            front.append(estimator)
            estimator = estimator.estimator_
        elif name and isinstance(estimator, BaseSearchCV):
            require_fitted(estimator)
            if not hasattr(estimator, "best_estimator_"):
                raise ModelError(f"the {name} kept no best estimator; fit it with refit=True")
            estimator = estimator.best_estimator_
        else:
            return front, estimator
