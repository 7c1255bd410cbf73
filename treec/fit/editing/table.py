"""The user's table, read as the fit read it, as a training set with the model's own columns."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd

from treec import ir
from treec.errors import DataError, UnsupportedError
from treec.fit.training.dataset import Dataset
from treec.fit.trees.to_ir import CLASS_ORDER
from treec.fit.trees.training_set import TrainingSet, make_training_set
from treec.inputs.labels import LabelMatcher
from treec.ir.steps import Impute, Replace
from treec.reference.steps import Features
from treec.wording import quoted_list


def column_features(model: ir.Model) -> ir.Array:
    """The feature that the tree sees for each input, after the steps for missing values."""
    features = list(range(len(model.inputs)))
    is_plain = not any(column.encoder for column in model.inputs)
    for feature, origin in enumerate(model.origins()):
        if origin is None:
            continue
        step, output = origin
        source = step.sources(output)[0]
        is_plain = is_plain and isinstance(step, Impute | Replace) and source in features
        if is_plain:
            features[features.index(source)] = feature
    if not (is_plain and np.isin(model.trees[0].feature, features).all()):
        raise UnsupportedError(
            "the tree splits on cleaned or computed columns (imputed, binned, projected or free "
            "text), so it cannot be edited; fit it on the table's own columns"
        )
    return np.array(features)


def training_set(model: ir.Model, table: Dataset) -> TrainingSet:
    inputs, target, weighting = model.inputs, table.target, table.weighting
    slots = [_slot(column, table.inputs.iloc[:, index]) for index, column in enumerate(inputs)]
    features = Features(model, np.stack(slots, axis=1))
    seen = zip(inputs, column_features(model).tolist(), strict=True)
    frame = pd.DataFrame({column.name: _typed(column, features[f]) for column, f in seen})
    if absent := [x for n, x in enumerate(target.labels) if not table.class_sizes[n]]:
        raise DataError(
            f"no row has the class {quoted_list(absent)}; give the table that the tree was "
            "fitted on"
        )
    data = make_training_set(
        frame,
        pd.Series(target.values),
        table.weights,
        classify=model.is_classifier,
        nominal=[column.name for column in inputs if column.kind == "nominal"],
        ordinal=[column.name for column in inputs if column.kind == "ordinal"],
        weight_type=weighting.type if weighting else "frequency",
        source_rows=weighting.source_rows if weighting else None,
    )
    encoded = data.target
    if model.is_classifier:
        listed = model.provenance.settings.get(CLASS_ORDER)
        order = np.array(json.loads(str(listed))) if listed else None
        encoded = replace(encoded, classes=np.array(target.labels, object), order=order)
    return replace(data, inputs=inputs, target=encoded)


def _slot(column: ir.Input, cells: pd.Series) -> ir.Array:
    if not column.categories:
        return cells.to_numpy(np.float64, na_value=np.nan)
    codes = LabelMatcher(column.categories).of(cells)
    if len(unseen := cells[codes == len(column.categories)].unique()):
        raise DataError(
            f"{column.name!r} holds {quoted_list(unseen.tolist())}, which the tree was not fitted "
            "on; leave out those rows, or fit it again"
        )
    return codes


def _typed(column: ir.Input, values: ir.Array) -> ir.Array | pd.Categorical:
    """Every category keeps its code, even if this table lacks it."""
    if not column.categories:
        return values
    codes = np.nan_to_num(values, nan=-1).astype(np.intp)
    return pd.Categorical.from_codes(codes, np.arange(len(column.categories)))
