"""A request carried out: the table read, and each method scored and fitted."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from treec.data import read_table
from treec.data.names import find_columns
from treec.errors import OptionError, require
from treec.ir import Label, Model
from treec.report.evaluation import Result, evaluate, part
from treec.report.folds import make_folds, small_class_notes
from treec.report.giveaways import giveaway_warnings
from treec.report.methods import check_methods
from treec.report.pipeline import Fitted, Progress, fit_pipeline
from treec.report.recipe import TREE_METHODS, Recipe, Request, Splitting
from treec.report.table import Table, Target, prepare


@dataclass
class Study:
    """Everything that a summary or a page shows."""

    source: str
    table: Table
    recipe: Recipe
    tell: Callable[[str, str], None]  # hears each note or warning as it arises
    scheme: str = ""  # how the test rows were chosen
    results: list[Result] = field(default_factory=list)
    fitted: dict[str, Fitted] = field(default_factory=dict)  # on all rows, by method
    models: dict[str, Model] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def note(self, texts: Sequence[str]) -> None:
        for text in texts:
            if text not in self.notes:
                self.notes.append(text)
                self.tell("note", text)

    def check(self, methods: Sequence[str], report: bool) -> None:
        """Refuse, before any fitting, what cannot be done; and warn of what should not be."""
        if report:
            require("matplotlib", "plot", "a report")
        self.note(check_methods(methods, self.table, self.recipe))
        self.warnings = giveaway_warnings(self.table)
        for text in self.warnings:
            self.tell("warning", text)

    def fit(self, method: str, progress: Progress) -> None:
        """Fit a method on all the rows."""
        self.fitted[method] = fit_pipeline(self.table, method, self.recipe, progress)
        if method in TREE_METHODS:
            self.models[method] = self.fitted[method].to_ir()
            self.note(self.models[method].provenance.notes)

    def score(
        self, methods: Sequence[str], splitting: Splitting, progress: Progress, importances: bool
    ) -> None:
        """Score every method on the same folds."""
        folds = make_folds(self.table.target, splitting)
        self.note(small_class_notes(self.table.target, splitting))
        self.scheme = str(splitting)
        for number, method in enumerate(methods):
            share = part(progress, number, len(methods))
            self.results.append(
                evaluate(self.table, method, self.recipe, folds, share, importances)
            )


def open_study(request: Request, tell: Callable[[str, str], None]) -> Study:
    roles = request.roles
    if not roles.target:
        raise OptionError("say which column to predict, with --target COLUMN")
    labelled = [*roles.nominal, *roles.ordinal]
    used = {roles.target, roles.weight, *labelled, *roles.text, *roles.keep}
    if both := used & set(request.drop):
        raise OptionError(f"the column {both.pop()!r} is both used and dropped; choose one")
    frame = read_table(
        request.data, request.table, nominal=labelled, text=roles.text, drop=request.drop
    )
    table = prepare(frame, roles)
    settings = dict(request.recipe.settings)
    if request.costs:
        settings["costs"] = _costs(request.costs, table.target)
    if isinstance(first := settings.get("first_split"), str) and not roles.text:
        settings["first_split"] = table.inputs.columns[find_columns([first], list(table.inputs))[0]]
    study = Study(request.data, table, replace(request.recipe, settings=settings), tell)
    study.note(table.notes)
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
