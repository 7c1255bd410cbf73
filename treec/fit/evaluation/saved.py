"""Scoring a model that exists already, on a table of new rows."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from treec import ir
from treec.data import TableOptions
from treec.data.names import find_columns
from treec.errors import OptionError, UnsupportedError, option
from treec.fit.evaluation.edits import is_edited, was_edited_on
from treec.fit.evaluation.experiment import Experiment, StageProgress
from treec.fit.evaluation.held_out import MethodScores
from treec.fit.training.config import ExperimentConfig, Roles
from treec.fit.training.dataset import Dataset, with_row_roles
from treec.fit.training.metrics import Predictions, predictions_from
from treec.fit.training.options import FrameOrPath
from treec.fit.training.reading import has_column, is_path, pandas_or_path, table_name
from treec.fit.training.recordings import scoring_windows
from treec.fit.training.target import known_target
from treec.fit.training.weighting import usable_rows
from treec.inputs.files import read_inputs
from treec.inputs.frames import as_frame
from treec.inputs.notes import TableNotes
from treec.inputs.positions import find_inputs
from treec.inputs.recordings import CLASS, FILE
from treec.inputs.tables import as_table
from treec.inputs.windows import keep_window
from treec.ir.window import Window
from treec.runtime.model import Model


@dataclass(kw_only=True)
class _SavedExperiment(Experiment):
    loaded: Model

    def prepare_report(self, progress: StageProgress) -> None:
        [result] = self.results
        if not result.fold_importances:
            result.add_importances(partial(_predict, self.loaded, TableNotes()), result.rows[0])


def score_saved(
    loaded: Model, title: str, source: FrameOrPath, config: ExperimentConfig
) -> Experiment:
    model = loaded.to_ir()
    if len(model.outputs) > 1:
        raise UnsupportedError("the model predicts several targets; `treec predict` gives them all")
    table = read_for_model(model, source, config)
    target = table.target
    predictions, notes = _predict(loaded, None, table.inputs), list(table.notes)
    declined = predictions.values < 0 if target.labels else np.isnan(predictions.values)
    if declined.any():
        fate = "count as errors" if target.labels else "are given the mean"
        notes.append(f"the model gives no prediction for {declined.sum():,} rows, which {fate}")
        if not target.labels:
            predictions.values[declined] = np.average(table.target.values, weights=table.weights)
    result = MethodScores(title, title, table, [np.arange(len(table.inputs))], [predictions])
    experiment = _SavedExperiment(table_name(source), table, loaded=loaded)
    experiment.scheme, experiment.results = "every row of this table", [result]
    if was_edited_on(model, table):
        experiment.scheme = "the rows that the tree was edited on, which are not held out"
        notes.append("the tree was edited on these very rows, so score it on others too")
    elif is_edited(model):
        notes.append("the tree was edited by hand; no row that guided the edits is a fair test")
    experiment.models[title] = model
    experiment.note(notes)
    experiment.note_rare_outcome()
    return experiment


def read_for_model(
    model: ir.Model, source: FrameOrPath, config: ExperimentConfig, needs_weights: bool = False
) -> Dataset:
    """A table's inputs, target and weights, read as the model's training table was.

    With `needs_weights`, a model that was fitted with weights must be given some.
    """
    source = pandas_or_path(source)
    if model.window:
        source, config = _as_windows(model, model.window, source, config)
    roles, notes = _roles(model, source, config)
    if needs_weights and not roles.weight and _was_weighted(model):
        raise OptionError(
            f"the tree was fitted with weights; name their column with {option('weight')}"
        )
    frame = _read(model, source, config.reading, roles)
    frame, left_out = usable_rows(frame, roles.target, roles.weight)
    target = known_target(frame[roles.target], model.outputs[0].labels)
    table = Dataset(frame.iloc[:, : len(model.inputs)], target, notes=notes + left_out)
    if model.window:
        keep_window(table.inputs, model.window)
    return with_row_roles(table, frame, roles)


def _as_windows(
    model: ir.Model, window: Window, source: FrameOrPath, config: ExperimentConfig
) -> tuple[pd.DataFrame, ExperimentConfig]:
    """A table with a row for each window of the recordings, and the options for reading that."""
    roles = replace(config.roles, target=config.roles.target or model.outputs[0].name or CLASS)
    table = scoring_windows(window, source, config.reading, roles, model.is_classifier)
    names = (model.provenance.settings.get("group_by"), FILE, *window.recording)
    group_by = roles.group_by or next((str(name) for name in names if name in table), None)
    roles = replace(roles, group_by=group_by, independent=not group_by)
    return table, replace(config, roles=roles, reading=TableOptions())


def _was_weighted(model: ir.Model) -> bool:
    statistics = model.trees[0].statistics
    return statistics is not None and statistics.unweighted_rows is not None


def _roles(
    model: ir.Model, source: FrameOrPath, config: ExperimentConfig
) -> tuple[Roles, list[str]]:
    """The user's choices, and for the rest, the columns that training used, if they are here."""
    roles, settings, notes = config.roles, model.provenance.settings, []
    if not (target := roles.target or model.outputs[0].name):
        raise OptionError(f"the model does not name its target; add {option('target')}")
    roles = replace(roles, target=target, text=[c.name for c in model.inputs if c.encoder])
    weight, group_by = (str(settings.get(role, "")) for role in ("weight", "group_by"))
    is_present = partial(has_column, source, config.reading)
    if weight and not roles.weight:
        if is_present(weight):
            roles = replace(roles, weight=weight)
        else:
            notes.append(
                f"the model was fitted with the weights {weight!r}, and these metrics have none; "
                f"{option('weight')} names a column of them"
            )
    is_as_fitted = roles.weight == weight if weight else "weight_type" in settings
    if roles.weight and is_as_fitted and not roles.weight_type:
        is_counts = settings.get("weight_type") == "frequency"
        roles = replace(roles, weight_type="frequency" if is_counts else "sampling")
    if group_by and not (roles.group_by or roles.independent) and is_present(group_by):
        roles = replace(roles, group_by=group_by)
    return roles, notes


def _read(
    model: ir.Model, source: FrameOrPath, options: TableOptions, roles: Roles
) -> pd.DataFrame:
    """The model's inputs in order, then the target, and any weights and groups."""
    also = [ir.Input(roles.target, categories=model.outputs[0].labels)]
    if roles.weight:
        also.append(ir.Input(roles.weight))
    if roles.group_by and roles.group_by not in (column.name for column in model.inputs):
        also.append(ir.Input(roles.group_by, "nominal", ("",)))  # labels, and none of them known
    if is_path(source):
        cells = read_inputs(model, source, options, also)
    elif options != TableOptions():
        raise OptionError(
            "a model takes a frame as it is; leave out the options for reading a file"
        )
    else:
        extra = [find_columns([c.name], list(map(str, source.columns)))[0] for c in also]
        rest = [i for i in range(source.shape[1]) if model.named_inputs or i not in extra]
        found = find_inputs(model, source.columns[rest].tolist())
        cells = as_table(source.iloc[:, [rest[index] for index in found] + extra])
    frame = as_frame([*model.inputs, *also], cells, model)
    if len(twice := frame.columns[frame.columns.duplicated()]):
        raise OptionError(f"{twice[0]!r} has two roles, of input, target and weight; keep one")
    return frame


def _predict(model: Model, notes: TableNotes | None, inputs: pd.DataFrame) -> Predictions:
    """Unseen labels are reported, unless `notes` is there to gather them."""
    labels = model.to_ir().outputs[0].labels
    return predictions_from(model.answers(inputs, notes=notes), labels, labels)
