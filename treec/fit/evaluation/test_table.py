"""A table of test rows that the user keeps apart from the training rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from treec.data import TableOptions
from treec.data.names import find_columns, match_columns
from treec.errors import DataError, option
from treec.fit.training.column_types import typed_like
from treec.fit.training.config import Roles
from treec.fit.training.dataset import Dataset, with_row_roles
from treec.fit.training.options import FrameOrPath
from treec.fit.training.reading import read_frame
from treec.fit.training.target import known_target
from treec.fit.training.weighting import usable_rows
from treec.fit.trees.weights import row_keys, rows_are_distinctive
from treec.inputs.labels import LabelMatcher
from treec.ir import Array
from treec.wording import quoted_list


def read_test(
    source: FrameOrPath, options: TableOptions, roles: Roles, training: pd.DataFrame, table: Dataset
) -> Dataset:
    """The test table with the types of `table`, which was prepared from the frame `training`.

    What was text in training stays text, even where this table holds only numbers. Rows of a group
    that training has met are left out, as they would be from a fold.
    """
    kinds = table.kinds
    labelled = [name for name in training if kinds.get(name) != "number"]
    text = [name for name in labelled if pd.api.types.is_string_dtype(training[name])]
    identifiers = table.groups.columns if table.groups else ()
    needed = [*table.inputs, *filter(None, [roles.target, roles.weight, roles.order_by])]
    only = [*needed, *identifiers] if roles.use else []
    frame = read_frame(source, options, labelled, [*text, *roles.text], roles.drop, only)
    present = list(frame.columns)
    try:
        indices = dict(zip(needed, find_columns(needed, present), strict=True))
    except DataError as error:
        raise DataError(f"in the test table: {error}") from error
    found = zip(identifiers, match_columns(identifiers, present), strict=True)
    indices |= {name: index for name, index in found if index is not None}
    frame = frame.iloc[:, list(indices.values())].set_axis(list(indices), axis=1)
    frame, notes = usable_rows(frame, roles.target, roles.weight)
    identifiers = tuple(name for name in identifiers if name in indices)

    inputs = {
        name: frame[name].astype(object) if name in table.text else typed_like(frame[name], column)
        for name, column in table.inputs.items()
    }
    for name, column in table.inputs.select_dtypes("category").items():
        if unseen := int((pd.Categorical(inputs[name]).codes == len(column.cat.categories)).sum()):
            notes.append(f"{name!r} has a label that training lacks in {unseen:,} of the rows")
    target = known_target(frame[roles.target], table.target.labels)
    weight_type = table.weighting and table.weighting.type
    roles = replace(roles, group_by=None, weight_type=weight_type)
    test = with_row_roles(Dataset(pd.DataFrame(inputs), target), frame, roles, identifiers)
    test = replace(test, target=replace(table.target, values=test.target.values))

    if identifiers:
        met = np.any([_is_among(frame[name], training[name]) for name in identifiers], axis=0)
        met = met[test.weighting.source_rows] if test.weighting else met
        fault = f"share their {quoted_list(identifiers)} with training rows"
    else:
        met = _copies_training(test, table) & (not roles.independent)
        fault = "are copies of training rows"
    independent = option("independent", True)
    if met.all():
        raise DataError(f"all test rows {fault}; if they are other cases, pass {independent}")
    if met.any():
        notes.append(
            f"left out {met.sum():,} of the rows, as they {fault} ({independent} keeps them)"
        )
        test = test.take(np.flatnonzero(~met))
    if test.times and table.times and test.times.values.min() < table.times.values.max():
        notes.append(f"some rows precede training rows by {test.times.column!r}")
    return replace(test, notes=tuple(f"in the test table, {note}" for note in notes))


def _is_among(column: pd.Series, known: pd.Series) -> Array:
    labels = known.dropna().unique().tolist()
    return LabelMatcher(labels).of(column) < len(labels)


def _copies_training(test: Dataset, table: Dataset) -> Array:
    """Which test rows equal a training row, unless chance would explain that."""
    both = pd.concat([table.cells(), test.cells()])
    keys, count = row_keys(both), len(table.inputs)
    is_copy = np.isin(keys[count:], keys[:count])
    return is_copy & (is_copy.any() and rows_are_distinctive(both))
