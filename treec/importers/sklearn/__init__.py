"""Fitted scikit-learn estimators."""

from collections.abc import Callable
from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from treec.importers.common import Options, unfitted
from treec.importers.live import library_class, unsupported_model
from treec.importers.sklearn import trees
from treec.ir import Model

_CONVERTERS: dict[str, Callable[[Any], Model]] = {
    **dict.fromkeys(trees.TREES, trees.convert_forest),
    "RandomForestClassifier": trees.convert_forest,
    "RandomForestRegressor": trees.convert_forest,
    "ExtraTreesClassifier": trees.convert_forest,
    "ExtraTreesRegressor": trees.convert_forest,
    "BaggingClassifier": trees.convert_bagging,
    "BaggingRegressor": trees.convert_bagging,
}


def convert(estimator: Any, options: Options) -> Model:
    name = library_class(estimator)[1]
    if name not in _CONVERTERS:
        raise unsupported_model(estimator)
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise unfitted(estimator) from None
    return _CONVERTERS[name](estimator)
