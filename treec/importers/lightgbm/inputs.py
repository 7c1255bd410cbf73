"""A LightGBM model's columns, and which of them the stored category lists belong to."""

import math
from typing import Literal

import numpy as np

from treec.errors import UnsupportedError
from treec.importers.common import input_names
from treec.importers.lightgbm.text import ModelText
from treec.inputs.labels import as_label
from treec.ir import Input
from treec.ir.guards import require

_MAX_PAIRINGS = 5_000_000  # of a category list with a column, beyond which none is tried


def read_inputs(document: ModelText) -> tuple[tuple[Input, ...], bool]:
    """The inputs, and whether their names are the user's."""
    header = document.header
    count = int(header["max_feature_idx"]) + 1
    names = input_names(header["feature_names"].split(" "), count)
    named = names != [f"Column_{index}" for index in range(count)]
    infos = header["feature_infos"].split(" ")
    require(len(infos) == count, "its columns and their ranges differ in number")
    lists = dict(zip(_list_columns(document, infos), document.category_lists, strict=True))
    inputs = []
    for index, (name, info) in enumerate(zip(names, infos, strict=True)):
        kind: Literal["number", "ordinal", "nominal"] = "nominal" if _is_set(info) else "number"
        if index in lists:
            # The file is JSON, in which a category that was a tuple has become a list.
            labels = (tuple(c) if isinstance(c, list) else c for c in lists[index])
            kind = "ordinal" if info.startswith("[") else "nominal"
            inputs.append(Input(name, kind, tuple(map(as_label, labels))))
        else:
            inputs.append(Input(name, kind, seen=_range(info)))
    return tuple(inputs), named


def _is_set(info: str) -> bool:
    """A column is described as `none`, as a range `[low:high]` or as a set of codes `a:b:c`."""
    return info != "none" and not info.startswith("[")


def _range(info: str) -> tuple[float, float] | None:
    if not info.startswith("["):
        return None
    low, high = map(float, info.strip("[]").split(":"))
    return (low, high) if math.isfinite(low) and math.isfinite(high) else None


def _list_columns(document: ModelText, infos: list[str]) -> list[int]:
    """The column of each category list. The file keeps only their order."""
    sizes = [len(labels) for labels in document.category_lists]
    if not sizes:
        return []
    require(len(sizes) <= len(infos), "it has more category lists than columns")
    declared = set(document.declared_categorical.split(","))
    is_categorical = [_is_set(info) or str(index) in declared for index, info in enumerate(infos)]
    tops = [_top_code(info) for info in infos]
    columns = [index for index, flag in enumerate(is_categorical) if flag]
    if len(columns) == len(sizes) and all(tops[o] < n for o, n in zip(columns, sizes, strict=True)):
        return columns
    if len(sizes) * len(infos) <= _MAX_PAIRINGS:
        # A list fits a column whose codes are within it: better if the column is known to be
        # categorical, and if its top code is the last label. The best pairing must be unique.
        top, size = np.array(tops), np.array(sizes)[:, None]
        fits = np.where(top < size, 2.0 * np.array(is_categorical) + (top == size - 1), -np.inf)
        earliest = _best_increasing(fits)
        latest = [len(infos) - 1 - index for index in _best_increasing(fits[::-1, ::-1])][::-1]
        pairs = zip(earliest, latest, strict=True)
        if earliest and all(a == b or infos[a] == infos[b] == "none" for a, b in pairs):
            return earliest
    raise UnsupportedError(
        "the LightGBM model does not show which columns its pandas categories belong to; "
        "fit it with categorical_feature naming exactly the columns of type category"
    )


def _top_code(info: str) -> float:
    """The highest value that a column held in training; infinity if it cannot have held codes."""
    values = [] if info == "none" else list(map(float, info.strip("[]").split(":")))
    are_codes = _is_set(info) or all(value >= 0 and value.is_integer() for value in values)
    return max(values, default=-1) if are_codes else math.inf


def _best_increasing(fits: np.ndarray) -> list[int]:
    """Ascending columns, one for each row, with the best total fit. The earliest wins a tie."""
    totals = [fits[0]]
    for row in fits[1:]:
        totals.append(row + np.append(-np.inf, np.maximum.accumulate(totals[-1])[:-1]))
    if totals[-1].max() == -np.inf:
        return []
    chosen = [fits.shape[1]]
    for total in reversed(totals):
        chosen.append(int(total[: chosen[-1]].argmax()))
    return chosen[:0:-1]
