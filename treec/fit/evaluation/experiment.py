"""A request carried out: the table read, and each method scored and fitted."""

import math
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from treec.data.names import find_columns
from treec.errors import OptionError, import_optional
from treec.fit.evaluation.held_out import Result, evaluate, part
from treec.fit.evaluation.leakage import giveaway_warnings
from treec.fit.evaluation.test_file import prepare_test
from treec.fit.training.config import (
    OWN_METHODS,
    TREE_METHODS,
    ExperimentConfig,
    PipelineConfig,
    Splitting,
)
from treec.fit.training.folds import describe_folds, make_folds, small_class_notes
from treec.fit.training.methods import check_methods, method_named
from treec.fit.training.pipeline import Fitted, Progress, fit_pipeline
from treec.fit.training.reading import read_test, read_training
from treec.fit.training.table import Dataset, prepare, with_exact_names
from treec.fit.training.target import Target
from treec.inputs.reading import with_reading
from treec.ir import Label, Model


@dataclass
class Experiment:
    """Everything that a summary or a page shows."""

    source: str
    table: Dataset
    recipe: PipelineConfig
    tell: Callable[[str, str], None]  # hears each note or warning as it arises
    scheme: str = ""  # how the test rows were chosen
    results: list[Result] = field(default_factory=list)
    fitted: dict[str, Fitted] = field(default_factory=dict)  # on all rows, by method
    models: dict[str, Model] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    test: Dataset | None = None  # the rows to score on, if the user keeps some apart
    frame: pd.DataFrame | None = None  # the training table as it was read

    def note(self, texts: Sequence[str]) -> None:
        for text in texts:
            if text not in self.notes:
                self.notes.append(text)
                self.tell("note", text)

    def check(self, methods: Sequence[str], report: bool) -> None:
        """Refuse, before any fitting, what cannot be done; and warn of what should not be."""
        if report:
            import_optional("matplotlib", "plot", "a report")
        self.note(check_methods(methods, self.table, self.recipe))
        self.warnings = giveaway_warnings(self.table)
        for text in self.warnings:
            self.tell("warning", text)

    def fit(self, method: str, progress: Progress) -> None:
        """Fit a method on all the rows, unless that is done."""
        if method in self.fitted:
            return
        self.fitted[method] = fit_pipeline(self.table, method, self.recipe, progress)
        if method in TREE_METHODS:
            model = _with_roles(self.fitted[method].to_ir(), self.table)
            self.models[method] = model if self.frame is None else with_reading(model, self.frame)
            self.note(self.models[method].provenance.notes)

    def score(
        self, methods: Sequence[str], splitting: Splitting, progress: Progress, importances: bool
    ) -> None:
        """Score every method on the same folds."""
        if self.test:
            self._score_on(self.test, methods, progress, importances)
        else:
            self._cross_validate(methods, splitting, progress, importances)
        self.note(rare_outcome_notes(self.results))

    def _cross_validate(
        self, methods: Sequence[str], splitting: Splitting, progress: Progress, importances: bool
    ) -> None:
        table = self.table
        folds = make_folds(table.target, splitting, table.groups, table.times)
        self.note(small_class_notes(table.target, splitting))
        self.scheme = describe_folds(table, splitting, folds)
        for number, method in enumerate(methods):
            share = part(progress, number, len(methods))
            self.results.append(evaluate(table, method, self.recipe, folds, share, importances))

    def _score_on(
        self, test: Dataset, methods: Sequence[str], progress: Progress, importances: bool
    ) -> None:
        rows = np.arange(len(test.inputs))
        for number, method in enumerate(methods):
            self.fit(method, part(progress, number, len(methods)))
            result = Result(method, method_named(method).title, test)
            result.add(rows, self.fitted[method])
            if importances:
                result.add_losses(self.fitted[method].predict_in_pipeline, rows)
            self.results.append(result)


def _with_roles(model: Model, table: Dataset) -> Model:
    """The model, with the columns that weighted and grouped its rows, for scoring it later."""
    settings = dict(model.provenance.settings)
    if table.weighting:
        settings |= {"weight": table.weighting.column, "weight_type": table.weighting.type}
    if table.groups and table.groups.columns:
        settings["group_by"] = table.groups.columns[-1]
    provenance = msgspec.structs.replace(model.provenance, settings=settings)
    return msgspec.structs.replace(model, provenance=provenance)


def rare_outcome_notes(results: Sequence[Result]) -> list[str]:
    """Advice where a method gains its accuracy by seldom naming a rare class."""
    table = results[0].table
    if not table.has_rare_outcome:
        return []
    sizes, labels = table.class_sizes, table.target.labels
    rare = int(np.where(sizes > 0, sizes, np.inf).argmin())
    tables = {result.method: result.confusion()[rare] for result in results}
    missing = [method for method, called in tables.items() if 2 * called[rare] < called.sum()]
    if not missing:
        return []
    option = shlex.quote(f"{labels[rare]}={sizes.max() / sizes[rare]:.0f}")
    return [
        f"only {sizes[rare] / sizes.sum():.1%} of the rows have {table.target.phrase(rare)}, and "
        f"most are missed by {', '.join(missing)}; go by AUC and lift, not accuracy. To find "
        f"more, price a miss with --costs {option} (for {', '.join(OWN_METHODS)})"
    ]


def open_study(request: ExperimentConfig, tell: Callable[[str, str], None]) -> Experiment:
    roles = request.roles
    if not roles.target:
        raise OptionError("say which column to predict, with --target COLUMN")
    if roles.weight_type and not roles.weight:
        raise OptionError("--weight-type needs a column of weights; add --weight")
    frame = read_training(request.data, request.table, roles)
    roles = with_exact_names(roles, list(frame.columns))
    table = prepare(frame, roles)
    settings = dict(request.recipe.settings)
    if request.costs:
        settings["costs"] = _costs(request.costs, table.target)
    if isinstance(first := settings.get("first_split"), str) and not roles.text:
        settings["first_split"] = table.inputs.columns[find_columns([first], list(table.inputs))[0]]
    study = Experiment(
        request.data, table, replace(request.recipe, settings=settings), tell, frame=frame
    )
    study.note(table.notes)
    if request.test:
        rows = read_test(request.test, request.table, roles, frame, table)
        study.test = prepare_test(rows, table, frame, roles)
        study.scheme = f"the rows of {Path(request.test).name}"
        study.note(study.test.notes)
    return study


def _costs(texts: Sequence[str], target: Target) -> dict[tuple[Label, Label], float]:
    costs = {}
    for text in texts:
        names, _, amount = text.rpartition("=")
        try:
            cost = float(amount)
        except ValueError:
            cost = math.nan
        if not (names and 0 <= cost < math.inf):
            raise OptionError(f"cannot read the cost {text!r}; write it as in malignant:benign=5")
        whole = ":" not in names or names in target.labels
        actual, *predicted = map(target.find, [names] if whole else names.split(":", 1))
        for number in predicted or set(range(len(target.labels))) - {actual}:
            costs[target.labels[actual], target.labels[number]] = cost
    return costs
