"""The one pipeline of `fit` and `evaluate`: clean, encode text, select, project, then a method.

`fit_pipeline` sees nothing but the rows that it is given, which is why no step can leak.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.model_selection import ParameterGrid, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from treec import importers
from treec.costs.budget import BudgetError
from treec.errors import DataError, ToolError, TreecError, UnsupportedError
from treec.fit.folds import Fold
from treec.fit.preprocessing.free_text.encoder import DirtyCategoryEncoder
from treec.fit.preprocessing.selectors import PCAImportanceSelector, VarimaxSelector
from treec.fit.training.config import PipelineConfig
from treec.fit.training.dataset import Dataset
from treec.fit.training.methods import search_grid
from treec.fit.training.metrics import Predictions, predictions_from, score
from treec.fit.training.options import OWN_METHODS, TREE_METHODS
from treec.fit.training.steps import method_steps, preparation
from treec.fit.training.target import TargetColumn
from treec.fit.trees.compact.budget import ChipBudget, Cost
from treec.fit.trees.growth.builder import Progress
from treec.fit.trees.parameters import check_parameters
from treec.inputs.labels import LabelMatcher
from treec.inputs.notes import TableNotes
from treec.ir import Array, Model
from treec.runtime import model as runtime

_MOST_REFITS = 4


@dataclass(frozen=True)
class FittedPipeline:
    """A fitted pipeline. treec's own learners take labels, and other methods class numbers."""

    method: str
    pipeline: Pipeline
    target: TargetColumn
    searched: dict[str, Any]  # the settings that a search chose
    cost: Cost | None = None  # on the chip, if it was fitted to a budget

    @property
    def budget(self) -> ChipBudget | None:
        return getattr(self.pipeline[-1], "budget_", None)

    @property
    def selector(self) -> PCAImportanceSelector | VarimaxSelector | None:
        return self.pipeline.named_steps.get("select")

    @property
    def text_encoder(self) -> DirtyCategoryEncoder | None:
        step = self.pipeline.named_steps.get("text")
        return None if step is None else step.named_transformers_["groups"]

    def predict(self, inputs: pd.DataFrame) -> Predictions:
        """Predict through the model that would be saved, if the method can be saved."""
        if self.method not in TREE_METHODS:
            return self.predict_in_pipeline(inputs)
        try:
            model = self.to_ir()
        except UnsupportedError:  # `evaluate` may try settings that have no C
            return self.predict_in_pipeline(inputs)
        # Unseen labels are to be expected in a fold, so their notes are discarded.
        answers = runtime.Model(model, strict=False).answers(inputs, notes=TableNotes())
        return predictions_from(answers, model.outputs[0].labels, self.target.labels)

    def predict_in_pipeline(self, inputs: pd.DataFrame) -> Predictions:
        """Predict the same without converting the model, for searches and importances."""
        with _library_errors(self.method):
            for _, step in self.pipeline.steps[:-1]:
                inputs = step.transform(inputs)
            model = self.pipeline[-1]
            if not self.target.labels:
                return Predictions(model.predict(inputs).astype(np.float64))
            probabilities = np.zeros((len(inputs), len(self.target.labels)))
            probabilities[:, self._class_numbers(model.classes_)] = model.predict_proba(inputs)
            undefined = np.isnan(probabilities).any(1)  # from naive Bayes, on constant columns
            probabilities[undefined] = 1 / probabilities.shape[1]
            return Predictions(self._class_numbers(model.predict(inputs)), probabilities)

    def _class_numbers(self, classes: ArrayLike) -> Array:
        if self.method not in OWN_METHODS:
            return np.unique(self.target.values).take(np.asarray(classes))
        return LabelMatcher(self.target.labels).of(np.asarray(classes)).astype(np.intp)

    def to_ir(self) -> Model:
        """The whole pipeline as one model, with the target's name and labels."""
        model = importers.load(self.pipeline)
        if labels := model.outputs[0].labels:
            labels = tuple(self.target.labels[number] for number in self._class_numbers(labels))
        output = msgspec.structs.replace(model.outputs[0], name=self.target.name, labels=labels)
        source = self.pipeline[-1].to_ir() if self.method in OWN_METHODS else model
        provenance = msgspec.structs.replace(source.provenance, notes=model.provenance.notes)
        return msgspec.structs.replace(model, outputs=(output,), provenance=provenance)


def fit_pipeline(
    table: Dataset, method: str, config: PipelineConfig, progress: Progress | None = None
) -> FittedPipeline:
    fitted = _fit_steps(table, method, config, progress)
    if (budget := fitted.budget) is None:
        return fitted
    if len(fitted.pipeline) == 1:
        return replace(fitted, cost=fitted.pipeline[-1].cost_)
    # The steps before a compact model have costs too, so it must make do with less.
    if budget.missing_tool:
        raise ToolError(
            f"the cost of preparing the columns cannot be estimated, and {budget.missing_tool}"
        )
    with suppress(BudgetError):  # too little is left for any model
        for _ in range(_MOST_REFITS):
            own = fitted.pipeline[-1].cost_
            whole = budget.linked_cost(fitted.to_ir(), own)
            if budget.share(whole) <= 1:
                fitted.pipeline[-1].budget_ = budget
                return replace(fitted, cost=whole)
            less = config.with_settings(budget.left_for(own, whole))
            fitted = _fit_steps(table, method, less, progress)
    raise BudgetError(
        f"with the steps that prepare its columns, the model takes {whole.flash:,.0f} bytes, and "
        "does not fit; raise the budget, or leave out the options for cleaning and projection"
    )


def _fit_steps(
    table: Dataset, method: str, config: PipelineConfig, progress: Progress | None
) -> FittedPipeline:
    with _library_errors(method):
        inputs, head = table.inputs, []
        for name, step in preparation(table, config):
            inputs = step.fit_transform(inputs)
            head.append((name, step))
        if config.select:
            selector = _selector(replace(table, inputs=inputs), method, config)
            inputs = selector.fit_transform(inputs, table.target.values)
            head.append(("select", selector))
        table = replace(table, inputs=inputs)
        searched = _search(table, method, config)
        tail = _fit_method(table, method, config.with_settings(searched), progress)
    searched = {setting.rpartition("__")[2]: value for setting, value in searched.items()}
    return FittedPipeline(method, Pipeline(head + tail.pipeline.steps), table.target, searched)


@dataclass(repr=False, eq=False)
class _Trial(BaseEstimator):
    """A method as an estimator for inner folds. A frame's index says which rows it holds, so
    that each fit and score has those rows' weights, groups and times."""

    table: Dataset
    method: str
    config: PipelineConfig

    def __sklearn_clone__(self) -> "_Trial":
        return replace(self)  # scikit-learn's own would copy the table

    def _rows(self, X: pd.DataFrame) -> Dataset:
        return replace(self.table, inputs=self.table.inputs[X.columns]).take(X.index.to_numpy())

    def fit(self, X: pd.DataFrame, y: object = None) -> "_Trial":
        self.fitted_ = _fit_method(self._rows(X), self.method, self.config)
        return self

    def score(self, X: pd.DataFrame, y: object = None) -> float:
        rows, predictions = self._rows(X), self.fitted_.predict_in_pipeline(X)
        found = score(self.table.main_metric, rows.target, predictions, rows.weights)
        return float(np.nan_to_num(found))  # if undefined, it is so for every candidate


def _selector(table: Dataset, method: str, config: PipelineConfig) -> BaseEstimator:
    if config.select == "varimax":
        return VarimaxSelector(config.variance)
    # A forced first split would fail on every subset without its column.
    settings = {k: v for k, v in config.settings.items() if k != "first_split"}
    plain = PipelineConfig(seed=config.seed)
    if not config.select_with:
        plain = replace(plain, preset=config.preset, settings=settings)
    trial = _Trial(table, config.select_with or method, plain)
    selector = PCAImportanceSelector(trial, cv=table.inner_folds(config.seed))
    return selector.set_params(variance=config.variance) if config.variance else selector


def _search(table: Dataset, method: str, config: PipelineConfig) -> dict[str, Any]:
    """The first of the best settings in the grid, by inner folds."""
    grid = search_grid(method, bool(table.target.labels), config)
    if not grid:
        return {}
    folds = table.inner_folds(config.seed)

    def mean_score(chosen: dict[str, Any]) -> float:
        trial = _Trial(table, method, config.with_settings(chosen))
        return float(cross_val_score(trial, table.inputs, cv=folds, error_score="raise").mean())

    return max(ParameterGrid({name: list(values) for name, values in grid.items()}), key=mean_score)


def _fit_method(
    table: Dataset, method: str, config: PipelineConfig, progress: Progress | None = None
) -> FittedPipeline:
    """Fit the steps that come after the selection of columns."""
    pipeline = Pipeline(method_steps(table.inputs, method, table.target, config))
    model = pipeline[-1]
    arguments: dict[str, Any] = {}
    if table.weights is not None and has_fit_parameter(model, "sample_weight"):
        arguments["model__sample_weight"] = table.weights
    if method in OWN_METHODS:
        arguments["model__progress"] = progress
        arguments["model__source_rows"] = table.weighting and table.weighting.source_rows
        model.set_params(weight_type=table.weighting and table.weighting.type)
        if getattr(model, "prune", None) and (table.groups or table.times):
            model.set_params(cv=_pruning_folds(table, model, config.seed))
        elif method == "compact" and (table.groups or table.times):
            check_parameters(model)
            model.set_params(cv=table.inner_folds(config.seed, model.cv))
    if method in OWN_METHODS or not table.target.labels:
        y = table.target.as_series()
    else:
        y = np.unique(table.target.values, return_inverse=True)[1]  # XGBoost allows no gaps
    return FittedPipeline(method, pipeline.fit(table.inputs, y, **arguments), table.target, {})


def _pruning_folds(table: Dataset, model: BaseEstimator, seed: int) -> list[Fold]:
    """The folds that a learner asks for, but with groups whole and the test rows later."""
    check_parameters(model)
    if model.prune == "holdout":
        return table.inner_folds(seed, holdout=model.validation_fraction)
    return table.inner_folds(seed, model.cv)


@contextmanager
def _library_errors(method: str) -> Iterator[None]:
    """Silence a library's warnings, and turn its exceptions into one-line errors."""
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    except (TreecError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:300].rstrip(".")
        raise DataError(f"{method} failed: {cause}; check its settings and the table") from error
