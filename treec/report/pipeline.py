"""The one pipeline of `fit` and `evaluate`: clean, encode text, select, project, then a method.

`fit_pipeline` sees nothing but the rows that it is given, which is why no step can leak.
"""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from treec import importers
from treec.data.names import apart
from treec.errors import DataError, OptionError, TreecError
from treec.estimators.cleaning import TableCleaner
from treec.estimators.dirty_categories import DirtyCategoryEncoder
from treec.estimators.pca_importance import PCAImportanceSelector
from treec.estimators.varimax import VarimaxSelector
from treec.inputs.labels import Codes
from treec.ir import Array, Model
from treec.report.folds import inner_folds
from treec.report.methods import make_estimator, method_named, search_grid, takes_weights
from treec.report.metrics import Predictions
from treec.report.recipe import OWN_METHODS, Recipe
from treec.report.table import Table, Target, kind_of

MOST_ONE_HOT = 100  # columns for one nominal column; its rarest categories share the last

Steps = list[tuple[str, Any]]
Progress = Callable[[float], None]


@dataclass(frozen=True)
class Fitted:
    """treec's own learners are fitted on labels, and other methods on class numbers."""

    method: str
    pipeline: Pipeline
    target: Target
    searched: dict[str, Any]  # the settings that a search chose

    @property
    def selector(self) -> Any:
        return self.pipeline.named_steps.get("select")

    @property
    def text_encoder(self) -> DirtyCategoryEncoder | None:
        step = self.pipeline.named_steps.get("text")
        return None if step is None else step.named_transformers_["groups"]

    def predict(self, inputs: pd.DataFrame) -> Predictions:
        with _library_errors(self.method):
            for _, step in self.pipeline.steps[:-1]:
                inputs = step.transform(inputs)
            model = self.pipeline[-1]
            if not self.target.labels:
                return Predictions(model.predict(inputs).astype(np.float64))
            shares = np.zeros((len(inputs), len(self.target.labels)))
            shares[:, self._class_numbers(model.classes_)] = model.predict_proba(inputs)
            shares[np.isnan(shares).any(1)] = 1 / shares.shape[1]  # naive Bayes, on constants
            return Predictions(self._class_numbers(model.predict(inputs)), shares)

    def _class_numbers(self, classes: Any) -> Array:
        if self.method not in OWN_METHODS:
            return np.unique(self.target.values).take(classes)
        return Codes(self.target.labels).of(np.asarray(classes)).astype(np.intp)

    def to_ir(self) -> Model:
        model = importers.load(self.pipeline)
        if labels := model.outputs[0].labels:
            labels = tuple(self.target.labels[number] for number in self._class_numbers(labels))
        output = msgspec.structs.replace(model.outputs[0], name=self.target.name, labels=labels)
        source = self.pipeline[-1].to_ir() if self.method in OWN_METHODS else model
        provenance = msgspec.structs.replace(source.provenance, notes=model.provenance.notes)
        return msgspec.structs.replace(model, outputs=(output,), provenance=provenance)


def fit_pipeline(
    table: Table, method: str, recipe: Recipe, progress: Progress | None = None
) -> Fitted:
    with _library_errors(method):
        inputs, head = table.inputs, []
        for name, step in _preparation(table, recipe):
            inputs = step.fit_transform(inputs)
            head.append((name, step))
        if recipe.select:
            judge = recipe.select_with or method
            selector = _selector(inputs, judge, table.target, recipe)
            inputs = selector.fit_transform(inputs, _outcomes(table.target, judge))
            head.append(("select", selector))
        tail, searched = _fit_method(replace(table, inputs=inputs), method, recipe, progress)
    return Fitted(method, Pipeline(head + tail.steps), table.target, searched)


def _preparation(table: Table, recipe: Recipe) -> Iterator[tuple[str, Any]]:
    texts = [name for name, kind in table.kinds.items() if kind == "text"]
    if recipe.cleaning:
        plain = {"impute": False, "max_missing": 1.0}
        yield "clean", TableCleaner(**{**plain, **recipe.cleaning}, untouched=texts)
    if texts:
        others = set(table.inputs) - set(texts)
        step = ColumnTransformer(
            [("groups", DirtyCategoryEncoder(**recipe.spelling), texts)],
            remainder="passthrough",
            verbose_feature_names_out=lambda by, name: (
                apart(name, others) if by == "groups" else name
            ),
        )
        yield "text", step.set_output(transform="pandas")


def _selector(inputs: pd.DataFrame, judge: str, target: Target, recipe: Recipe) -> Any:
    if recipe.select == "varimax":
        return VarimaxSelector(recipe.variance)
    # A forced first split would fail on every subset without its column.
    settings = {k: v for k, v in recipe.settings.items() if k != "first_split"}
    plain = Recipe(settings={} if recipe.select_with else settings, seed=recipe.seed)
    estimator = Pipeline(_method_steps(inputs, judge, target, plain))
    selector = PCAImportanceSelector(estimator, cv=inner_folds(target, recipe.seed))
    return selector.set_params(variance=recipe.variance) if recipe.variance else selector


def _fit_method(
    table: Table, method: str, recipe: Recipe, progress: Progress | None
) -> tuple[Pipeline, dict[str, Any]]:
    pipeline = Pipeline(_method_steps(table.inputs, method, table.target, recipe))
    arguments: dict[str, Any] = {}
    if table.weights is not None and takes_weights(pipeline[-1]):
        arguments["model__sample_weight"] = table.weights
    outcomes, searched = _outcomes(table.target, method), {}
    if grid := search_grid(method, pipeline[-1], recipe):
        search = GridSearchCV(
            pipeline,
            {f"model__{setting}": list(values) for setting, values in grid.items()},
            cv=inner_folds(table.target, recipe.seed),
            refit=False,
            error_score="raise",
        )
        best = search.fit(table.inputs, outcomes, **arguments).best_params_
        searched = {setting.rpartition("__")[2]: value for setting, value in best.items()}
        pipeline.set_params(**best)
    if method in OWN_METHODS:
        arguments["model__progress"] = progress
    return pipeline.fit(table.inputs, outcomes, **arguments), searched


def _outcomes(target: Target, method: str) -> Any:
    if method in OWN_METHODS or not target.labels:
        return target.as_series()
    return np.unique(target.values, return_inverse=True)[1]  # XGBoost allows no gaps


def _method_steps(inputs: pd.DataFrame, method: str, target: Target, recipe: Recipe) -> Steps:
    """The steps after selection. They take any subset of these columns."""
    steps: Steps = []
    if recipe.project or method not in OWN_METHODS:
        steps.append(("encode", _category_encoder(inputs)))
    if recipe.project or not method_named(method).takes_missing:
        steps.append(("impute", SimpleImputer(keep_empty_features=True)))
    if recipe.project == "lda":
        if not target.labels:
            raise OptionError("an LDA projection needs classes, and the target is a quantity")
        steps.append(("project", LinearDiscriminantAnalysis()))
    elif recipe.project or method == "knn":
        steps.append(("scale", StandardScaler()))
    if recipe.project == "pca":
        share = 0.95 if recipe.select or not recipe.variance else recipe.variance
        steps.append(("project", PCA(share if share < 1 else None, svd_solver="full")))
    return [*steps, ("model", make_estimator(method, bool(target.labels), recipe))]


def _category_encoder(inputs: pd.DataFrame) -> ColumnTransformer:
    """Numbers for methods that take nothing else: a rank for a level, a column for a category."""
    one_hot = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=MOST_ONE_HOT, sparse_output=False
    )
    parts = [("nominal", one_hot, _nominal_columns)]
    for name, column in inputs.items():
        if kind_of(column) == "ordinal":
            ranks = OrdinalEncoder(
                categories=[column.cat.categories.tolist()],
                handle_unknown="use_encoded_value",
                unknown_value=np.nan,
            )
            if_present = make_column_selector(rf"^{re.escape(name)}\Z")
            parts.append((f"ordinal {len(parts)}", ranks, if_present))
    return ColumnTransformer(parts, remainder="passthrough")


def _nominal_columns(inputs: pd.DataFrame) -> list[str]:
    return [name for name, column in inputs.items() if kind_of(column) == "nominal"]


@contextmanager
def _library_errors(method: str) -> Iterator[None]:
    """Libraries warn at length and fail with tracebacks; users get one line, if it matters."""
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    except (TreecError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:300].rstrip(".")
        raise DataError(f"{method} failed: {cause}; check its settings and the table") from error
