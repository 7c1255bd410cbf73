"""An XGBoost model's columns, with the category names that versions from 3.1 on store."""

from itertools import pairwise
from typing import Any

import numpy as np

from treec.importers.common import as_labels, input_names
from treec.ir import Input, Label
from treec.ir.arrays import demand, demand_offsets

# Whole-number categories are written as signed, whatever their type.
_INTEGER_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), start=9))
_KEEPS_UTF8 = (3, 4)  # older versions count a name's characters, and keep only that many bytes


def read_inputs(
    learner: dict[str, Any], forest: dict[str, Any], version: tuple[int, ...]
) -> tuple[Input, ...]:
    count = int(learner["learner_model_param"]["num_feature"])
    names = input_names(learner.get("feature_names") or None, count)
    types = learner.get("feature_types") or ["float"] * count
    encodings = forest.get("cats", {}).get("enc") or [None] * count
    demand(len(types) == len(encodings) == count, "its columns and their types differ in number")
    return tuple(
        _nominal(name, _categories(encoding, version) if encoding else ())
        if kind == "c"
        else Input(name, whole=kind in ("int", "i") or None)
        for name, kind, encoding in zip(names, types, encodings, strict=True)
    )


def _nominal(name: str, categories: tuple[Label, ...]) -> Input:
    """XGBoost raises an error for a label that is not among the names that it stores."""
    return Input(name, "nominal", categories, refuses_unseen=bool(categories))


def notes_on_codes(inputs: tuple[Input, ...]) -> list[str]:
    coded = [column.name for column in inputs if column.kind == "nominal" and not column.categories]
    if not coded:
        return []
    return [f"The model keeps no usable category names for {', '.join(coded)}: give their codes."]


def _categories(encoding: dict[str, Any], version: tuple[int, ...]) -> tuple[Label, ...]:
    """A column's category names, or none where XGBoost has garbled them."""
    values = np.asarray(encoding["values"], np.int64)
    if "offsets" not in encoding:
        return as_labels(values.astype(_INTEGER_TYPES[encoding["type"]]))
    first, text = np.asarray(encoding["offsets"], np.int64), values.astype(np.uint8).tobytes()
    if not len(first):
        return ()
    demand_offsets(first, len(first) - 1, text, "the table of category names")
    if version < _KEEPS_UTF8 and not text.isascii():
        return ()
    try:
        return tuple(text[start:end].decode() for start, end in pairwise(first))
    except UnicodeDecodeError:  # fitted by an older version than the one that saved it
        return ()
