"""XGBoost models, read from the library's own JSON or UBJSON without the library."""

import json
import sys
from typing import Any

import numpy as np

from treec.errors import UnsupportedError, option
from treec.importers import common
from treec.importers.common import ImportOptions, as_labels, one_line, refusing_damage
from treec.importers.xgboost import objectives, ubjson
from treec.importers.xgboost.inputs import notes_on_codes, read_inputs
from treec.importers.xgboost.objectives import Caller, Version
from treec.importers.xgboost.trees import JsonObject, build_trees, node_values, saw_missing_values
from treec.ir import Array, Combine, Label, Model, Provenance, StepList
from treec.ir.conventions import XGBOOST
from treec.ir.guards import MAX_SCORES, require

# XGBoost adds keys when it changes what a model means, so an unknown one is refused.
_FOREST_KEYS = {
    *("cats", "gbtree_model_param", "iteration_indptr", "tree_info", "trees", "weight_drop"),
}
_TREE_KEYS = {
    *("base_weights", "categories", "categories_nodes", "categories_segments", "categories_sizes"),
    *("default_left", "id", "leaf_child_counts", "leaf_weights", "left_children", "loss_changes"),
    *("parents", "right_children", "split_conditions", "split_indices", "split_type"),
    *("sum_hessian", "tree_param"),
}


def read(data: bytes, options: ImportOptions) -> Model:
    with refusing_damage("the XGBoost file"):
        is_binary = data[:1] == b"{" and data[1:2] in b"iUIlL#"
        document = ubjson.loads(data) if is_binary else json.loads(data)
        wrapper = json.loads(document["learner"].get("attributes", {}).get("scikit_learn", "{}"))
        kind = str(wrapper.get("_estimator_type") or wrapper.get("type", "")).lower()
        caller = Caller(
            classifies="classifier" in kind if kind else None,
            labels=as_labels(wrapper.get("_le", wrapper).get("classes_", ())),
            missing=wrapper.get("missing"),
        )
        return _build(document, caller, options)


def convert(source: Any, options: ImportOptions) -> Model:
    """A fitted Booster or scikit-learn wrapper, as its own `predict` treats it."""
    if hasattr(source, "save_raw"):
        booster, caller = source, Caller(stops_at_best=False)
    elif hasattr(source, "_Booster"):
        booster, classifies = source.get_booster(), hasattr(source, "predict_proba")
        if source.objective == "multi:softprob" and not classifies:
            raise common.multiclass_regressor(source, source.objective, "get_booster()")
        missing = np.nan if source.missing is None else source.missing
        caller = Caller(classifies, missing=missing, is_wrapper=True)
    elif hasattr(source, "get_booster"):
        raise common.unfitted(source)
    else:
        raise UnsupportedError(f"{type(source).__name__} is not a model; give a fitted Booster")
    _require_ubjson()
    try:
        saved = booster.save_raw("ubj")
    except ValueError:
        raise common.unfitted(source) from None
    return _build(ubjson.loads(bytes(saved)), caller, options)


def _require_ubjson() -> None:
    """A fitted object is read through UBJSON, which came with XGBoost 1.6."""
    installed = sys.modules["xgboost"].__version__
    if tuple(map(int, installed.split(".")[:2])) < (1, 6):
        raise UnsupportedError(
            f"treec reads XGBoost objects from version 1.6 on, and {installed} is installed; "
            'save the model with save_model("model.json"), and give that file'
        )


def _build(document: JsonObject, caller: Caller, options: ImportOptions) -> Model:
    version, learner = _version(document), document["learner"]
    booster, objective = learner["gradient_booster"], learner["objective"]["name"]
    forest = _forest(booster)
    inputs, base = read_inputs(learner, forest, version), _base(learner, objective, version)
    notes = notes_on_codes(inputs)

    total = count = len(forest["trees"])
    if caller.stops_at_best and not options.all_rounds:
        count = _trees_to_best_round(learner.get("attributes", {}), forest, len(base))
    if count < total and not caller.is_wrapper:
        notes.append(
            f"using the {count} trees up to the best round, of {total}; "
            f"{option('all_rounds', True)} uses them all"
        )
    trees, first_scores = forest["trees"][:count], list(map(int, forest["tree_info"][:count]))
    require(all(0 <= score < len(base) for score in first_scores), "a tree has no score")
    values = [node_values(tree) for tree in trees]
    weights = booster.get("weight_drop", forest.get("weight_drop"))
    if weights is not None:
        require(len(weights) == total, "trees and weights differ")
        # Before 3.3, the wrapper's path adds the base to each leaf and takes it off again.
        through_base = caller.is_wrapper and version < (3, 3)
        shifts = base[first_scores] if through_base else np.zeros(count, np.float32)
        scales = np.asarray(weights, np.float32)[:count]
        values = [(b + v - b) * w for v, b, w in zip(values, shifts, scales, strict=True)]

    missing = caller.missing if options.missing is None else options.missing
    is_assumed, missing = missing is None, np.nan if missing is None else float(missing)
    steps = StepList(len(inputs))
    built = build_trees(trees, first_scores, values, steps, missing)
    if is_assumed and saw_missing_values(trees):
        keyword = option("missing", flag="missing-value")
        notes.append(
            "the model seems to have been trained with missing values, but does not record their "
            f"mark, so NaN is assumed; name it with {keyword} (nan, -999, or 0 if sparse)"
        )
    release = ".".join(map(str, version))
    method = f"{'gbtree' if weights is None else 'dart'} {objective}"
    settings: dict[str, Label] = {"missing": str(missing)}
    return Model(
        inputs=inputs,
        steps=tuple(steps.steps),
        trees=built,
        combine=Combine(tuple(base.tolist()), "float32", base_last=version < (1, 3)),
        outputs=objectives.outputs(objective, version, len(base), caller),
        value_type="float32",
        integers_as="float32",
        named_inputs=bool(learner.get("feature_names")),
        conventions=XGBOOST,
        provenance=Provenance("XGBoost", release, method, settings, tuple(notes)),
    )


def _version(document: JsonObject) -> Version:
    major, minor, patch = map(int, document["version"])
    if not 1 <= major <= 3:
        raise UnsupportedError(
            f"the model was saved by XGBoost {major}.{minor}.{patch}, and treec reads versions "
            "1 to 3; upgrade treec, or save the model with one of those"
        )
    return major, minor, patch


def _forest(booster: JsonObject) -> JsonObject:
    if booster["name"] not in ("gbtree", "dart"):
        raise UnsupportedError(
            f"the XGBoost booster {one_line(booster['name'])} is not supported; use gbtree or dart"
        )
    forest: JsonObject = booster.get("gbtree", booster)["model"]
    trees = forest["trees"]
    if unknown := (forest.keys() - _FOREST_KEYS).union(*(t.keys() - _TREE_KEYS for t in trees)):
        raise UnsupportedError(
            f"the XGBoost model holds {one_line(min(unknown))}, which this treec does not know; "
            "upgrade treec, or save the model with XGBoost 3.4 or older"
        )
    count = int(forest["gbtree_model_param"]["num_trees"])
    require(count == len(trees) == len(forest["tree_info"]), "its tree count is false")
    if not count:
        raise common.no_trees()
    require([tree["id"] for tree in trees] == list(range(count)), "trees are out of order")
    return forest


def _base(learner: JsonObject, objective: str, version: Version) -> Array:
    """Each score's float32 starting value."""
    parameters = learner["learner_model_param"]
    count = max(int(parameters["num_class"]), int(parameters.get("num_target", 1)))
    require(0 < count <= MAX_SCORES, f"it claims {count:,} scores")
    scores = np.array(list(map(float, parameters["base_score"].strip("[]").split(","))), np.float32)
    require(len(scores) in (1, count), "base_score has the wrong length")
    objectives.require_independent_scores(objective, count)
    return np.broadcast_to(objectives.base_margins(scores, objective, version), count)


def _trees_to_best_round(attributes: JsonObject, forest: JsonObject, score_count: int) -> int:
    total = len(forest["trees"])
    if "best_iteration" not in attributes:
        return total
    rounds = int(attributes["best_iteration"]) + 1
    require(rounds > 0, "best_iteration is negative")
    if "iteration_indptr" in forest:
        ends = forest["iteration_indptr"]
        count = int(ends[min(rounds, len(ends) - 1)])
    elif "num_parallel_tree" in forest["gbtree_model_param"]:
        count = rounds * score_count * int(forest["gbtree_model_param"]["num_parallel_tree"])
    elif score_count > 1:
        count = rounds * score_count * list(forest["tree_info"]).index(1)
    else:
        count = int(attributes.get("best_ntree_limit", rounds))
    require(count > 0, "its best round has no trees")
    return min(count, total)
