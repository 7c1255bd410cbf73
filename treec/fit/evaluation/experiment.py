"""An experiment: a table, and the methods that are fitted on it and scored on held-out rows."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from treec.data import TableOptions
from treec.data.names import find_columns
from treec.errors import OptionError, option, warn
from treec.fit.evaluation import LeakageWarning
from treec.fit.evaluation.held_out import MethodScores, cross_validate
from treec.fit.evaluation.leakage import leakage_warnings
from treec.fit.evaluation.test_table import read_test
from treec.fit.folds import Splitting, make_folds
from treec.fit.training.config import ExperimentConfig, PipelineConfig
from treec.fit.training.dataset import Dataset, prepare, with_exact_names
from treec.fit.training.methods import METHOD_TABLE, check_methods
from treec.fit.training.options import SINGLE_TREE_METHODS, TREE_METHODS, Assignment, FrameOrPath
from treec.fit.training.pipeline import FittedPipeline, fit_pipeline
from treec.fit.training.reading import is_path, read_training, table_name
from treec.fit.training.recordings import scoring_windows, training_windows
from treec.fit.trees.growth.builder import sub_progress
from treec.importers.windows import with_window
from treec.inputs.reading import with_reading
from treec.inputs.windows import keep_window
from treec.ir import Model
from treec.wording import quoted_list

StageProgress = Callable[[str, float], object]  # is told a stage, and how much of it is done


def ignore_progress(stage: str, done: float) -> None:
    pass


@dataclass
class Experiment:
    """Everything that a summary or a report shows."""

    source: str  # the table's name
    table: Dataset
    config: PipelineConfig = field(default_factory=PipelineConfig)
    splitting: Splitting = field(default_factory=Splitting)
    methods: Sequence[str] = ()
    frame: pd.DataFrame | None = None  # the training table as it was read
    test: Dataset | None = None  # the rows to score on, if the user keeps some apart
    scheme: str = ""  # how the test rows were chosen, in words
    results: list[MethodScores] = field(default_factory=list)
    fitted: dict[str, FittedPipeline] = field(default_factory=dict)  # on all rows, by method
    models: dict[str, Model] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # of target leakage
    has_importances: bool = False

    def note(self, texts: Iterable[str]) -> None:
        for text in texts:
            if text not in self.notes:
                self.notes.append(text)
                warn(text)

    def choose(self, methods: Sequence[str]) -> None:
        """Take these methods, once their settings are checked, and warn of target leakage."""
        self.methods = list(dict.fromkeys(methods))
        self.note(check_methods(self.methods, self.table, self.config))
        self.warnings = [] if self.table.window else leakage_warnings(self.table)
        for text in self.warnings:
            warnings.warn(text, LeakageWarning, stacklevel=4)  # the line that called treec

    def fit(self, progress: StageProgress) -> None:
        """Fit each method on all the rows, unless that is done."""
        # Only this fit's curve of budgets is shown, so only it goes past the budget.
        config = replace(self.config, settings={"larger_budgets": True, **self.config.settings})
        for number, method in enumerate(self.methods):
            if method in self.fitted:
                continue
            advance = sub_progress(partial(progress, "Fitting"), number, len(self.methods))
            self.fitted[method] = fit_pipeline(self.table, method, config, advance)
            if method in TREE_METHODS:
                model = _with_roles(self.fitted[method].to_ir(), self.table)
                if window := self.table.window:
                    self.models[method] = with_window(model, window)
                else:
                    self.models[method] = with_reading(model, self.frame)
                self.note(model.provenance.notes)
            advance(1)

    def score(self, progress: StageProgress, importances: bool) -> None:
        """Score every method on the same test rows, and if asked, its permutation importances."""
        if self.test:
            self.fit(progress)
            self.results = [self._score_on(self.test, name, importances) for name in self.methods]
        else:
            self.results = self._cross_validate(progress, importances)
        self.has_importances = importances
        self.note_rare_outcome()

    def prepare_report(self, progress: StageProgress) -> None:
        """Do the further work that only a report needs."""
        if not self.has_importances:
            self.score(progress, importances=True)
        self.fit(progress)

    def first_trial(self, method: str) -> tuple[Model, Dataset]:
        """The model that a method fits without the first test set, and that test set."""
        table = self.table
        train, test = make_folds(table.target.values, self.splitting, table.groups, table.times)[0]
        fitted = fit_pipeline(table.take(train), method, self.config)
        return with_reading(fitted.to_ir(), self.frame), table.take(test)

    def _score_on(self, test: Dataset, method: str, importances: bool) -> MethodScores:
        rows = np.arange(len(test.inputs))
        result = MethodScores(method, METHOD_TABLE[method].title, test)
        result.add(rows, self.fitted[method])
        if importances:
            result.add_importances(self.fitted[method].predict_in_pipeline, rows)
        return result

    def _cross_validate(self, progress: StageProgress, importances: bool) -> list[MethodScores]:
        table, results = self.table, []
        folds = make_folds(table.target.values, self.splitting, table.groups, table.times)
        self.note(small_class_notes(table, self.splitting))
        self.scheme = _describe_folds(table, self.splitting, len(folds))
        stage = partial(progress, "Scoring on held-out rows")
        for number, method in enumerate(self.methods):
            advance = sub_progress(stage, number, len(self.methods))
            results.append(cross_validate(table, method, self.config, folds, advance, importances))
        return results

    def note_rare_outcome(self) -> None:
        """Give advice where a method gains its accuracy by seldom naming a rare class."""
        table = self.results[0].table
        if not table.has_rare_outcome:
            return
        sizes = table.class_sizes
        rare = int(np.where(sizes > 0, sizes, np.inf).argmin())
        answers = {result.method: result.confusion()[rare] for result in self.results}
        if missing := [name for name, counts in answers.items() if counts[rare] < counts.sum() / 2]:
            cost = Assignment({table.target.labels[rare]: round(sizes.max() / sizes[rare])})
            advice = (
                f"only {sizes[rare] / sizes.sum():.1%} of the rows have "
                f"{table.target.phrase(rare)}, and most are missed by {', '.join(missing)}; go by "
                "AUC and lift, not accuracy. To find more, price a miss with "
                f"{option('costs', cost)} (for {', '.join(SINGLE_TREE_METHODS)})"
            )
            self.note([advice])


def open_experiment(table: FrameOrPath, config: ExperimentConfig) -> Experiment:
    """Read the table, and any test table, and resolve the options that name their contents."""
    roles, notes, window = config.roles, list[str](), None
    if not config.windowing and is_path(table) and Path(table).is_dir():
        raise OptionError(f"{table} is a folder; if it holds recordings, add {option('window')}")
    if not (roles.target or config.windowing):
        raise OptionError(f"say which column to predict, with {option('target')}")
    if roles.weight_type and not roles.weight:
        raise OptionError(f"{option('weight_type')} needs weights; add {option('weight')}")
    if config.windowing:
        window, frame, roles = training_windows(table, config, notes.append)
    else:
        frame = read_training(table, config.reading, roles)
    roles = with_exact_names(roles, list(frame.columns))
    dataset, settings = prepare(frame, roles), dict(config.pipeline.settings)
    if window:
        keep_window(dataset.inputs, window)
    if config.costs:
        settings["costs"] = dataset.target.error_costs(config.costs)
    if isinstance(first := settings.get("first_split"), str) and not roles.text:
        names = list(dataset.inputs)
        settings["first_split"] = names[find_columns([first], names)[0]]
    pipeline = replace(config.pipeline, settings=settings)
    experiment = Experiment(table_name(table), dataset, pipeline, config.splitting, frame=frame)
    experiment.note([*notes, *dataset.notes])
    if config.test is not None:
        test, reading = config.test, config.reading
        if window:
            test = scoring_windows(window, test, reading, roles, bool(dataset.target.labels))
            reading = TableOptions()
        experiment.test = read_test(test, reading, roles, frame, dataset)
        experiment.scheme = f"the rows of {table_name(config.test)}"
        experiment.note(experiment.test.notes)
    return experiment


def _with_roles(model: Model, table: Dataset) -> Model:
    """The model, with the columns that weighted and grouped its rows, for scoring it later."""
    settings = dict(model.provenance.settings)
    if table.weighting:
        settings |= {"weight": table.weighting.column, "weight_type": table.weighting.type}
    if table.groups and table.groups.columns:
        settings["group_by"] = table.groups.columns[-1]
    provenance = msgspec.structs.replace(model.provenance, settings=settings)
    return msgspec.structs.replace(model, provenance=provenance)


def _describe_folds(table: Dataset, splitting: Splitting, count: int) -> str:
    if table.times and splitting.holdout:
        scheme = f"the last {100 * splitting.holdout:g}% of the rows by {table.times.column!r}"
    elif table.times:
        periods = "the last period" if count == 1 else f"each of {count} periods"
        scheme = f"predicting {periods} of {table.times.column!r} from those before"
    else:
        scheme = str(replace(splitting, folds=count // splitting.repeats))
    return f"{scheme}, with {table.groups} together" if table.groups else scheme


def small_class_notes(table: Dataset, splitting: Splitting) -> list[str]:
    enough = 1 / splitting.holdout if splitting.holdout else splitting.folds
    labels, values = table.target.labels, table.target.values
    counts = zip(labels, np.bincount(values), strict=True) if labels else ()
    if not (small := quoted_list(label for label, count in counts if count < enough)):
        return []
    return [f"too few rows are {small} for each test set to hold one, so metrics are rough"]
