"""An XGBoost model's columns, with the category names that versions from 3.1 on store."""

from itertools import pairwise
from typing import Any

import numpy as np

from treec.importers.common import as_labels, input_names
from treec.ir import Input, Label
from treec.ir.arrays import demand, demand_offsets


def read_inputs(learner: dict[str, Any], forest: dict[str, Any]) -> tuple[Input, ...]:
    count = int(learner["learner_model_param"]["num_feature"])
    names = input_names(learner.get("feature_names") or None, count)
    types = learner.get("feature_types") or ["float"] * count
    encodings = forest.get("cats", {}).get("enc") or [None] * count
    demand(len(types) == len(encodings) == count, "its columns and their types differ in number")
    return tuple(
        Input(name, "nominal", _categories(encoding) if encoding else ())
        if kind == "c"
        else Input(name, whole=kind in ("int", "i") or None)
        for name, kind, encoding in zip(names, types, encodings, strict=True)
    )


def notes_on_codes(inputs: tuple[Input, ...]) -> list[str]:
    coded = [column.name for column in inputs if column.kind == "nominal" and not column.categories]
    if not coded:
        return []
    return [f"The model keeps no usable category names for {', '.join(coded)}: give their codes."]


def _categories(encoding: dict[str, Any]) -> tuple[Label, ...]:
    if "offsets" not in encoding:
        return as_labels(encoding["values"])
    first = np.asarray(encoding["offsets"], np.int64)
    text = np.asarray(encoding["values"], np.int64).astype(np.uint8).tobytes()
    if not len(first):
        return ()
    demand_offsets(first, len(first) - 1, text, "the table of category names")
    if not text.isascii():
        return ()  # XGBoost counts characters and keeps that many bytes, which garbles the names
    return tuple(text[start:end].decode() for start, end in pairwise(first))
