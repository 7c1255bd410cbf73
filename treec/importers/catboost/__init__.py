"""CatBoost: its JSON, and fitted objects and .cbm files, which the library exports to JSON."""

import inspect
import re
from typing import Any

import msgspec
import numpy as np

from treec.importers.catboost.export import export_cbm, export_estimator
from treec.importers.catboost.features import FeatureBuilder
from treec.importers.catboost.outputs import class_params, loss_name, outputs
from treec.importers.catboost.schema import ModelInfo, ModelJson
from treec.importers.catboost.tables import binary_tables, json_tables
from treec.importers.catboost.trees import nested_tree, symmetric_tree
from treec.importers.common import fill_inner_values, no_trees, refusing_damage, unfitted
from treec.ir import Combine, Model, Provenance
from treec.ir.conventions import CATBOOST
from treec.ir.guards import MAX_TREES, require, require_limit

CBM_MAGIC = b"CBM1"


def read(data: bytes) -> Model:
    """A model from the bytes of a .json or .cbm file."""
    return _model(export_cbm(data), data) if data.startswith(CBM_MAGIC) else _model(data, None)


def convert(estimator: Any) -> Model:
    """A model from a fitted CatBoost, CatBoostClassifier, CatBoostRegressor or CatBoostRanker."""
    if not estimator.is_fitted():
        raise unfitted(estimator)
    text, binary = export_estimator(estimator, "json"), export_estimator(estimator, "cbm")
    return _model(text, binary, _prediction_type(estimator))


def _prediction_type(estimator: Any) -> str:
    """What the object's `predict` gives by default, which its class decides as well as its loss."""
    default = inspect.signature(estimator.predict).parameters.get("prediction_type")
    if default is None:  # CatBoostRanker
        return "RawFormulaVal"
    return str(default.default or estimator._get_default_prediction_type())


@refusing_damage("the CatBoost model")
def _model(text: bytes, binary: bytes | None, prediction_type: str | None = None) -> Model:
    document = msgspec.json.decode(text, type=ModelJson)
    require_limit(len(document.oblivious_trees) + len(document.trees), MAX_TREES, "trees")
    tables = binary_tables(binary) if binary else json_tables(document)
    columns = FeatureBuilder(document.features_info, tables)
    trees = [symmetric_tree(tree, columns) for tree in document.oblivious_trees]
    trees += [nested_tree(root, columns) for root in document.trees]
    if not trees:
        raise no_trees()
    widths = {tree.width for tree in trees}
    require(len(widths) == 1, "its trees' leaves differ in length")
    (width,) = widths
    fill_inner_values(trees)
    scale, bias = document.scale_and_bias
    base = np.broadcast_to(bias or 0.0, width)
    return Model(
        inputs=columns.inputs,
        steps=tuple(columns.steps.steps),
        trees=tuple(trees),
        combine=Combine(tuple(base.tolist()), base_last=True, scale=scale),
        outputs=outputs(document.model_info, width, prediction_type),
        value_type="float32",
        integers_as="float32",
        named_inputs=columns.named,
        conventions=CATBOOST,
        provenance=_provenance(document.model_info),
    )


def _provenance(info: ModelInfo) -> Provenance:
    version = re.search(r"Branch: tags/v([\d.]+)", info.catboost_version_info)
    notes, classes = [], class_params(info)
    declared = max(classes.classes_count, len(classes.class_names)) if classes else 0
    if classes and declared > len(classes.class_to_label) > 0:
        notes.append("classes that training never saw are left out of the scores and probabilities")
    return Provenance("CatBoost", version[1] if version else "", loss_name(info), {}, tuple(notes))
