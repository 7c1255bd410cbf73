"""HistGradientBoosting, which compares in float64 and has category sets."""

from typing import Any, Literal

import numpy as np
from msgspec.structs import replace

from treec.importers.common import fill_inner_values
from treec.importers.sklearn.boosting import loss_output
from treec.importers.sklearn.columns import are_numbers
from treec.importers.sklearn.encoders import holds_none, known_labels
from treec.importers.sklearn.fitted import plain_model
from treec.ir import Array, Combine, Input, Model, Statistics, Tree
from treec.ir.arrays import offsets, run_indices
from treec.ir.binary import binary_trees
from treec.ir.guards import require


def convert_histogram_boosting(booster: Any) -> Model:
    combine = Combine(tuple(booster._baseline_prediction.ravel().tolist()))
    model = plain_model(booster, [], combine, [loss_output(booster, cutoff=0.0)])
    inputs = list(model.inputs)
    slots = np.arange(len(inputs))
    ranked: list[Array] = []  # for each categorical column, the slot's value at each rank
    if booster._preprocessor is not None:
        slots = np.argsort(~booster.is_categorical_, kind="stable")  # its trees see these first
        encoder = booster._preprocessor.named_transformers_["encoder"]
        for slot, categories in zip(slots, encoder.categories_, strict=False):
            labels, has_none = known_labels(categories), holds_none(categories)
            named = () if are_numbers(labels) else labels
            # None is a category to it, ranked after the labels; NaN goes with the unseen ones.
            gap: Literal["NaN"] | None = "NaN" if has_none and named else None
            numbers = () if named else tuple(map(float, labels))
            inputs[slot] = Input(
                inputs[slot].name, "nominal", named, known_numbers=numbers, labelled_gap=gap
            )
            values = [*(range(len(labels)) if named else labels), *([np.nan] if has_none else [])]
            ranked.append(np.array(values, np.float64))
    trees = _convert_trees(booster._predictors, slots, ranked)
    fill_inner_values(trees)
    return replace(model, inputs=tuple(inputs), trees=tuple(trees))


def _convert_trees(stages: list[list[Any]], slots: Array, ranked: list[Array]) -> list[Tree]:
    predictors = [predictor for stage in stages for predictor in stage]
    sizes = [len(predictor.nodes) for predictor in predictors]
    nodes, tree = np.concatenate([p.nodes for p in predictors]), run_indices(offsets(sizes))
    is_split, columns = nodes["is_leaf"] == 0, nodes["feature_idx"]
    require(columns >= 0, "a split's feature is unknown")
    by_category = is_split & (nodes["is_categorical"] != 0)
    missing_left = nodes["missing_go_to_left"] != 0
    # An unseen category goes with the missing ones, so the set lists the other side, put left.
    swapped = by_category & missing_left
    missing_left &= ~by_category
    sets = {}
    for node in np.flatnonzero(by_category).tolist():
        words = predictors[tree[node]].raw_left_cat_bitsets[nodes["bitset_idx"][node]].astype("<u4")
        values = ranked[columns[node]]
        goes_left = np.unpackbits(words.view(np.uint8), count=len(values), bitorder="little")
        members = values[goes_left != swapped[node]]
        sets[node], missing_left[node] = members[~np.isnan(members)], np.isnan(members).any()
    left, right = nodes["left"].astype(np.int64), nodes["right"].astype(np.int64)
    gain = np.where(is_split, nodes["gain"], np.nan)
    return binary_trees(
        sizes,
        [score for stage in stages for score in range(len(stage))],
        left=np.where(is_split, np.where(swapped, right, left), -1),
        right=np.where(swapped, left, right),
        feature=slots[columns],
        cut=nodes["num_threshold"],
        missing_left=missing_left,
        values=nodes["value"],
        left_sets=sets,
        statistics=Statistics(rows=nodes["count"], criterion="Gain", statistic=gain),
    )
