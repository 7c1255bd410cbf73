"""An XGBoost model's columns, with the category names that versions from 3.1 on store."""

from itertools import pairwise

import numpy as np

from treec.errors import UnsupportedError
from treec.importers.common import as_labels, input_names
from treec.importers.xgboost.objectives import Version
from treec.importers.xgboost.trees import JsonObject
from treec.ir import Input
from treec.ir.guards import require, require_offsets
from treec.ir.model import LOST_CHARACTER

# Whole-number categories are written as signed, whatever their type.
_INTEGER_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), start=9))
_KEEPS_UTF8 = (3, 4)  # older versions count a name's characters, and keep only that many bytes


def read_inputs(learner: JsonObject, forest: JsonObject, version: Version) -> tuple[Input, ...]:
    count = int(learner["learner_model_param"]["num_feature"])
    names = input_names(learner.get("feature_names") or None, count)
    types = learner.get("feature_types") or ["float"] * count
    encodings = forest.get("cats", {}).get("enc") or [None] * count
    require(len(types) == len(encodings) == count, "its columns and their types differ in number")
    return tuple(
        _nominal(name, encoding, version)
        if kind == "c"
        else Input(name, whole=kind in ("int", "i") or None)
        for name, kind, encoding in zip(names, types, encodings, strict=True)
    )


def notes_on_codes(inputs: tuple[Input, ...]) -> list[str]:
    """A note that names the categorical columns whose labels are unknown, if there are any."""
    coded = [column.name for column in inputs if column.kind == "nominal" and not column.categories]
    if not coded:
        return []
    names = ", ".join(coded)
    return [f"The model keeps no whole category names for {names}: C and SQL take their codes."]


def _nominal(name: str, encoding: JsonObject | None, version: Version) -> Input:
    """XGBoost raises an error for a label that is not among the names that it stores."""
    if not encoding or not len(encoding["offsets" if "offsets" in encoding else "values"]):
        return Input(name, "nominal")
    values = np.asarray(encoding["values"], np.int64)
    if "offsets" not in encoding:
        labels = as_labels(values.astype(_INTEGER_TYPES[encoding["type"]]))
        return Input(name, "nominal", labels, refuses_unseen=True)
    first, text = np.asarray(encoding["offsets"], np.int64), values.astype(np.uint8).tobytes()
    require_offsets(first, len(first) - 1, text, "the table of category names")
    pieces = [text[start:end] for start, end in pairwise(first)]
    try:
        readings = [tuple(piece.decode() for piece in pieces)]
    except UnicodeDecodeError:  # garbled, even if a later version saved it again
        readings = []
    if readings and (version >= _KEEPS_UTF8 or text.isascii()):
        return Input(name, "nominal", readings[0], refuses_unseen=bool(readings[0]))
    if len(set(pieces)) < len(pieces):
        raise UnsupportedError(
            f"XGBoost garbled the category names of {name!r} so that it confuses them itself; "
            "fit the model again with XGBoost 3.4 or later, or with names in ASCII"
        )
    characters = text.decode(errors="ignore").ljust(len(text), LOST_CHARACTER)
    readings.append(tuple(characters[start:end] for start, end in pairwise(first)))
    return Input(name, "nominal", garbled_names=tuple(readings))
