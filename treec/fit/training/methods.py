"""Each method's estimator, the settings that it takes, and the grid that a search tries."""

import difflib
import importlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.validation import has_fit_parameter

from treec.errors import OptionError, import_optional, option
from treec.fit.training.config import PipelineConfig
from treec.fit.training.dataset import Dataset


@dataclass(frozen=True)
class Method:
    """Where a method's estimator is, and how treec sets it up."""

    title: str
    module: str
    classifier: str
    regressor: str | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    renamed: Mapping[str, str] = field(default_factory=dict)  # our name for a setting -> its own
    takes_missing: bool = True


_TREES = {"trees": "n_estimators"}
_CHAID = ("treec.fit.trees.estimators.chaid", "CHAIDClassifier", "CHAIDRegressor")
_CHAID_GRID = {"max_depth": (2, 3, 5, 10), "alpha_split": (0.01, 0.05)}
_STUMP = {
    name: f"estimator__{name}" for name in ("max_depth", "min_samples_split", "min_samples_leaf")
}

METHOD_TABLE = {
    "cart": Method(
        "CART", "treec.fit.trees.estimators.cart", "CARTClassifier", "CARTRegressor",
        defaults={"prune": "cv", "enough_held_out": 50_000},
        grid={"min_samples_leaf": (3, 7, 15, 30)},
    ),
    "chaid": Method("CHAID", *_CHAID, grid=_CHAID_GRID),
    "exhaustive-chaid": Method("Exhaustive CHAID", *_CHAID, {"exhaustive": True}, _CHAID_GRID),
    "c45": Method(
        "C4.5", "treec.fit.trees.estimators.c45", "C45Classifier",
        grid={"confidence": (0.1, 0.25, 0.5), "min_samples_leaf": (2, 7, 15)},
        renamed={"trees": "trials"},
    ),
    "compact": Method(
        "Compact", "treec.fit.trees.estimators.compact", "CompactClassifier", "CompactRegressor",
        defaults={"larger_budgets": False},
    ),
    "forest": Method(
        "Random forest", "sklearn.ensemble", "RandomForestClassifier", "RandomForestRegressor",
        grid={"trees": (20, 50, 90), "min_samples_split": (2, 10)},
        renamed=_TREES,
    ),
    "adaboost": Method(
        "AdaBoost", "sklearn.ensemble", "AdaBoostClassifier", "AdaBoostRegressor",
        grid={"trees": (25, 50, 100), "learning_rate": (0.3, 1.0)},
        renamed=_TREES | _STUMP,
        takes_missing=False,
    ),
    "xgboost": Method(
        "XGBoost", "xgboost", "XGBClassifier", "XGBRegressor",
        defaults={"learning_rate": 0.1, "n_estimators": 100, "max_depth": 4},
        grid={"trees": (33, 66, 132), "max_depth": (2, 4), "min_child_weight": (1, 5)},
        renamed=_TREES,
    ),
    "lightgbm": Method(
        "LightGBM", "lightgbm", "LGBMClassifier", "LGBMRegressor",
        defaults={"verbose": -1, "deterministic": True, "force_row_wise": True},
        grid={"trees": (33, 66, 132), "num_leaves": (4, 15, 31)},
        renamed=_TREES | {"min_samples_leaf": "min_child_samples"},
    ),
    "knn": Method(
        "k nearest neighbours", "sklearn.neighbors", "KNeighborsClassifier", "KNeighborsRegressor",
        grid={"n_neighbors": (3, 5, 7, 9)},
        takes_missing=False,
    ),
    "lda": Method(
        "Linear discriminant", "sklearn.discriminant_analysis", "LinearDiscriminantAnalysis",
        takes_missing=False,
    ),
    "naive-bayes": Method("Naive Bayes", "sklearn.naive_bayes", "GaussianNB", takes_missing=False),
}  # fmt: skip

_SPSS_SIZES = {"min_samples_split": 100, "min_samples_leaf": 50}
# For each preset, the settings of each method that it covers.
_PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "spss": {
        "chaid": {**_SPSS_SIZES, "max_depth": 3},
        "exhaustive-chaid": {**_SPSS_SIZES, "max_depth": 3},
        "cart": {**_SPSS_SIZES, "max_depth": 5, "min_impurity_decrease": 0.0001, "prune": None},
    }
}


def _default_estimator(name: str, classifies: bool, seed: int) -> BaseEstimator:
    method = METHOD_TABLE[name]
    if method.module in ("xgboost", "lightgbm"):
        import_optional(method.module, method.module, f"the method {name}")
    if (kind := method.classifier if classifies else method.regressor) is None:
        raise OptionError(
            f"{name} predicts classes, and the target is a quantity; choose another method, "
            f"or pass {option('task', 'classify')}"
        )
    estimator = getattr(importlib.import_module(method.module), kind)(**method.defaults)
    if name == "adaboost":  # the library's default tree, spelled out so that limits can reach it
        tree, depth = (DecisionTreeClassifier, 1) if classifies else (DecisionTreeRegressor, 3)
        estimator.set_params(estimator=tree(max_depth=depth))
    if "random_state" in estimator.get_params(deep=False):
        estimator.set_params(random_state=seed)
    return estimator


def _applicable(name: str, estimator: BaseEstimator, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that a method has, under its own names."""
    known, renamed = estimator.get_params(), METHOD_TABLE[name].renamed
    return {renamed.get(k, k): v for k, v in settings.items() if renamed.get(k, k) in known}


def _settings(name: str, config: PipelineConfig) -> dict[str, Any]:
    """The user's settings, on top of any preset's."""
    preset = _PRESETS[config.preset].get(name, {}) if config.preset else {}
    return {**preset, **config.settings}


def make_estimator(name: str, classifies: bool, config: PipelineConfig) -> BaseEstimator:
    estimator = _default_estimator(name, classifies, config.seed)
    return estimator.set_params(**_applicable(name, estimator, _settings(name, config)))


def search_grid(name: str, classifies: bool, config: PipelineConfig) -> dict[str, Sequence[Any]]:
    """The usual grid without the settings that the user fixed, and then the user's own grid."""
    estimator = make_estimator(name, classifies, config)
    usual = _applicable(name, estimator, METHOD_TABLE[name].grid if config.search else {})
    fixed = _applicable(name, estimator, _settings(name, config))
    open_settings = {setting: values for setting, values in usual.items() if setting not in fixed}
    return open_settings | _applicable(name, estimator, config.grid)


def _check_preset(names: Sequence[str], preset: str) -> list[str]:
    given, covered = option("preset", preset), _PRESETS[preset]
    lacking = [name for name in names if name not in covered]
    if len(lacking) == len(names):
        raise OptionError(f"{given} is for {', '.join(covered)}; choose one, or leave it out")
    return [f"{given} does not apply to {', '.join(lacking)}"] if lacking else []


def check_methods(names: Sequence[str], table: Dataset, config: PipelineConfig) -> list[str]:
    """Refuse a setting that none of the methods has, and return notes of those that some lack."""
    estimators = {n: _default_estimator(n, bool(table.target.labels), 0) for n in names}
    if config.has_budget and "compact" not in names:
        remedy = f"leave out {option('method')}, or give the budget to emit"
        raise OptionError(f"only the method compact is fitted to a budget; {remedy}")
    notes = _check_preset(names, config.preset) if config.preset else []
    for setting in [*config.settings, *config.grid]:
        lacking = [n for n, e in estimators.items() if not _applicable(n, e, {setting: None})]
        if len(lacking) == len(estimators):
            known = [name for estimator in estimators.values() for name in estimator.get_params()]
            near = difflib.get_close_matches(setting, known, 1, 0.75)
            remedy = f"did you mean {near[0]!r}?" if near else "leave it out, or change the method"
            raise OptionError(f"there is no setting {setting!r} for {', '.join(lacking)}; {remedy}")
        if lacking:
            notes.append(f"the setting {setting} does not apply to {', '.join(lacking)}")
    unweighted = [n for n, e in estimators.items() if not has_fit_parameter(e, "sample_weight")]
    if table.weights is not None and unweighted:
        notes.append(f"weights do not apply to fitting {', '.join(unweighted)}, only to scoring")
    return notes
