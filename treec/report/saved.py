"""Scoring a model that exists already, on a table of new rows."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from treec import ir
from treec.data.names import listing
from treec.errors import DataError, OptionError, UnsupportedError
from treec.inputs import tables
from treec.inputs.frames import as_frame
from treec.inputs.labels import Codes
from treec.report.evaluation import Result
from treec.report.metrics import Predictions
from treec.report.recipe import Recipe, Request
from treec.report.study import Study
from treec.runtime.model import Model
from treec.report.table import Table
from treec.report.target import Target
from treec.report.weighting import usable_rows


def score_saved(
    loaded: Model,
    title: str,
    cells: tables.Table,
    also: list[ir.Input],
    request: Request,
    tell: Callable[[str, str], None],
) -> Study:
    """`cells` has the model's inputs in order, and `also`: the target, then any weights."""
    model = loaded.to_ir()
    frame = as_frame([*model.inputs, *also], cells, model)
    if len(model.outputs) > 1:
        raise UnsupportedError("the model predicts several targets; `treec predict` gives them all")
    if len(twice := frame.columns[frame.columns.duplicated()]):
        raise OptionError(f"{twice[0]!r} has two roles, of input, target and weight; keep one")
    target_name, *weight = frame.columns[len(model.inputs) :]
    frame, notes = usable_rows(frame, target_name, weight[0] if weight else None)
    weights = frame[weight[0]].to_numpy(np.float64) if weight else None
    target = _target(model, frame[target_name]).with_positive(request.roles.positive)
    inputs = frame.iloc[:, : len(model.inputs)]
    table = Table(inputs, target, weights)
    predictions = predict(loaded, inputs)
    declined = predictions.values < 0 if target.labels else np.isnan(predictions.values)
    if declined.any():
        fate = "count as errors" if target.labels else "are given the mean"
        notes.append(f"the model gives no prediction for {declined.sum():,} rows, which {fate}")
        if not target.labels:
            predictions.values[declined] = target.values.mean()
    result = Result(title, title, table, [np.arange(len(inputs))], [predictions])
    if request.report:
        result.add_losses(partial(predict, loaded), result.rows[0])
    study = Study(request.data, table, Recipe(), tell, "every row of this table", [result])
    study.models[title] = model
    study.note(notes)
    return study


def predict(model: Model, inputs: pd.DataFrame) -> Predictions:
    answers = model.answers(inputs)
    assert answers.predictions is not None
    shares = answers.probabilities
    if shares is not None:
        shares = np.where(np.isnan(shares), 1 / shares.shape[1], shares)
    return Predictions(answers.predictions[:, 0], shares)


def _target(model: ir.Model, column: pd.Series) -> Target:
    name, labels = str(column.name), model.outputs[0].labels
    if not labels:
        if not np.isfinite(column).all():
            raise DataError(f"{name!r} must hold finite numbers for a regression; mend its cells")
        return Target(name, column.to_numpy(np.float64))
    numbers = Codes(labels).of(column).astype(np.intp)
    if len(unknown := column[numbers == len(labels)].unique()):
        raise DataError(
            f"{name!r} holds {listing(unknown.tolist())}, and the model's classes are "
            f"{listing(labels)}; give the column the model's labels"
        )
    return Target(name, numbers, labels)
