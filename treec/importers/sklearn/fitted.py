"""What is inside a fitted estimator."""

from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from treec.errors import ModelError
from treec.importers.common import input_names, unfitted
from treec.importers.estimators import library_class
from treec.ir import Input


def require_fitted(estimator: Any) -> None:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise unfitted(estimator) from None


def numeric_inputs(estimator: Any) -> tuple[Input, ...]:
    """The inputs of an estimator that keeps scikit-learn's conventions."""
    names = input_names(getattr(estimator, "feature_names_in_", None), estimator.n_features_in_)
    refuses_missing = not takes_missing(estimator)
    return tuple(Input(name, refuses_missing=refuses_missing) for name in names)


def takes_missing(estimator: Any) -> bool:
    """Whether its `predict` or `transform` accepts NaN."""
    is_constrained = getattr(estimator, "monotonic_cst", None) is not None
    is_histogram = library_class(estimator)[1].startswith("Hist")
    return bool(get_tags(estimator).input_tags.allow_nan) and (is_histogram or not is_constrained)


def unwrap(estimator: Any) -> tuple[list[Any], Any]:
    """The transformers in front of an estimator's final model, and that model."""
    front = []
    while True:
        name = library_class(estimator)[1]
        if name == "Pipeline":
            *steps, estimator = (step for _, step in estimator.steps)
            front += steps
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
