"""Scoring a model that exists already, on a table of new rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from treec import ir
from treec.data.names import match_columns
from treec.data.opening import open_table
from treec.errors import OptionError, UnsupportedError
from treec.fit.evaluation.experiment import Experiment, rare_outcome_notes
from treec.fit.evaluation.held_out import Result
from treec.fit.evaluation.metrics import Predictions, predictions_from
from treec.fit.training.config import ExperimentConfig, PipelineConfig, Roles
from treec.fit.training.table import assemble
from treec.fit.training.target import known_target
from treec.fit.training.weighting import usable_rows
from treec.inputs.files import read_inputs
from treec.inputs.frames import as_frame
from treec.inputs.notes import TableNotes
from treec.runtime.model import Model


def score_saved(
    loaded: Model, title: str, request: ExperimentConfig, tell: Callable[[str, str], None]
) -> Experiment:
    model = loaded.to_ir()
    if len(model.outputs) > 1:
        raise UnsupportedError("the model predicts several targets; `treec predict` gives them all")
    roles, notes = _roles(model, request)
    frame = _read(model, request, roles)
    frame, left_out = usable_rows(frame, roles.target, roles.weight)
    target = known_target(frame[roles.target], model.outputs[0].labels)
    inputs = frame.iloc[:, : len(model.inputs)]
    table = assemble(frame, inputs, target, roles, (), notes + left_out)

    predictions, notes = _predict(loaded, None, table.inputs), list(table.notes)
    declined = predictions.values < 0 if target.labels else np.isnan(predictions.values)
    if declined.any():
        fate = "count as errors" if target.labels else "are given the mean"
        notes.append(f"the model gives no prediction for {declined.sum():,} rows, which {fate}")
        if not target.labels:
            predictions.values[declined] = np.average(table.target.values, weights=table.weights)
    result = Result(title, title, table, [np.arange(len(table.inputs))], [predictions])
    if request.report:
        result.add_losses(partial(_predict, loaded, TableNotes()), result.rows[0])
    study = Experiment(
        request.data, table, PipelineConfig(), tell, "every row of this table", [result]
    )
    study.models[title] = model
    study.note([*notes, *rare_outcome_notes([result])])
    return study


def _roles(model: ir.Model, request: ExperimentConfig) -> tuple[Roles, list[str]]:
    """The user's choices, and for the rest, the columns that `fit` used, if this table has them."""
    roles, settings, notes = request.roles, model.provenance.settings, []
    if not (target := roles.target or model.outputs[0].name):
        raise OptionError("the model does not name its target; add --target COLUMN")
    roles = replace(roles, target=target, text=[c.name for c in model.inputs if c.encoder])
    weight, group_by = (str(settings.get(role, "")) for role in ("weight", "group_by"))
    if weight and not roles.weight:
        if _has_column(request, weight):
            roles = replace(roles, weight=weight)
        else:
            notes.append(
                f"the model was fitted with the weights {weight!r}, and these figures have none; "
                "--weight names a column of them"
            )
    if weight and roles.weight == weight and not roles.weight_type:
        is_counts = settings.get("weight_type") == "frequency"
        roles = replace(roles, weight_type="frequency" if is_counts else "sampling")
    if group_by and not (roles.group_by or roles.independent) and _has_column(request, group_by):
        roles = replace(roles, group_by=group_by)
    return roles, notes


def _has_column(request: ExperimentConfig, name: str) -> bool:
    if not Path(request.data).is_file():  # a pipe can be read only once
        return False
    with open_table(request.data, request.table) as source:
        return match_columns([name], source.names)[0] is not None


def _read(model: ir.Model, request: ExperimentConfig, roles: Roles) -> pd.DataFrame:
    """The model's inputs in order, then the target, and any weights and groups."""
    also = [ir.Input(roles.target, categories=model.outputs[0].labels)]
    if roles.weight:
        also.append(ir.Input(roles.weight))
    if roles.group_by and roles.group_by not in (column.name for column in model.inputs):
        also.append(ir.Input(roles.group_by, "nominal", ("",)))  # labels, and none of them known
    cells = read_inputs(model, request.data, request.table, also)
    frame = as_frame([*model.inputs, *also], cells, model)
    if len(twice := frame.columns[frame.columns.duplicated()]):
        raise OptionError(f"{twice[0]!r} has two roles, of input, target and weight; keep one")
    return frame


def _predict(model: Model, notes: TableNotes | None, inputs: pd.DataFrame) -> Predictions:
    """Unseen labels are reported, unless `notes` is there to gather them."""
    count = len(model.to_ir().outputs[0].labels)
    answers = model.answers(inputs, notes=notes)
    return predictions_from(answers, np.arange(count) if count else None, count)
