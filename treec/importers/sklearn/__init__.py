"""Fitted scikit-learn estimators and pipelines."""

from collections.abc import Callable
from typing import Any

from treec.importers.common import ImportOptions
from treec.importers.estimators import library_class, unsupported_model
from treec.importers.sklearn import boosting, histogram, linear, meta, pipelines, trees
from treec.importers.sklearn.fitted import require_fitted, unwrap
from treec.ir import Model

_CONVERTERS: dict[str, Callable[[Any], Model]] = {
    **dict.fromkeys(trees.TREES, trees.convert_forest),
    "AdaBoostClassifier": boosting.convert_adaboost_classifier,
    "AdaBoostRegressor": boosting.convert_adaboost_regressor,
    "BaggingClassifier": trees.convert_bagging,
    "BaggingRegressor": trees.convert_bagging,
    "ExtraTreesClassifier": trees.convert_forest,
    "ExtraTreesRegressor": trees.convert_forest,
    "GradientBoostingClassifier": boosting.convert_gradient_boosting,
    "GradientBoostingRegressor": boosting.convert_gradient_boosting,
    "HistGradientBoostingClassifier": histogram.convert_histogram_boosting,
    "HistGradientBoostingRegressor": histogram.convert_histogram_boosting,
    "IsolationForest": boosting.convert_isolation_forest,
    "LinearDiscriminantAnalysis": linear.convert_discriminant,
    "RandomForestClassifier": trees.convert_forest,
    "RandomForestRegressor": trees.convert_forest,
}


def convert(estimator: Any, options: ImportOptions) -> Model:
    """The IR of an estimator, with any pipeline or search around it."""
    front, final = unwrap(estimator)
    if meta.wrapper_of(final) and not any(hasattr(step, "to_window") for step in front):
        return meta.convert_wrapper(estimator, options)
    if final is not estimator:
        return pipelines.convert_pipeline(front, final, options)
    name = library_class(estimator)[1]
    if name not in _CONVERTERS:
        raise unsupported_model(estimator)
    require_fitted(estimator)
    return _CONVERTERS[name](estimator)
