"""Finding the codes of labels whose names XGBoost stored in part. See `Input.garbled_names`."""

import numpy as np

from treec.errors import DataError
from treec.inputs.columns import Dictionary
from treec.ir import Array, Input
from treec.ir.model import LOST_CHARACTER
from treec.wording import quoted_list


def recovered_codes(column: Input, cells: Dictionary) -> Array:
    """The code of each distinct cell, if one reading of the names fits all the labels."""
    labels = [cell for cell in cells.values if isinstance(cell, str)]
    fitting = [codes for names in column.garbled_names if (codes := _match(labels, names, cells))]
    if not fitting or fitting[0] != fitting[-1]:
        raise DataError(
            f"XGBoost before 3.4 garbles category names beyond ASCII, and what it kept of "
            f"{column.name!r} does not identify {quoted_list(labels, 3)}; give the column the "
            "categories that it had in training, or their codes"
        )
    return np.array([fitting[0].get(cell, np.nan) for cell in cells.values])


def _match(labels: list[str], names: tuple[str, ...], cells: Dictionary) -> dict[str, int] | None:
    is_training_list = len(labels) == len(names) and all(map(_fits, labels, names))
    if cells.is_categorical and is_training_list:
        return {label: code for code, label in enumerate(labels)}
    whole = {name: code for code, name in enumerate(names)}
    cut_off = [code for code, name in enumerate(names) if name.endswith(LOST_CHARACTER)]
    codes = {}
    for label in labels:
        found = [whole[label]] if label in whole else [c for c in cut_off if _fits(label, names[c])]
        if len(found) != 1:
            return None
        codes[label] = found[0]
    return codes if len(set(codes.values())) == len(codes) else None


def _fits(label: str, name: str) -> bool:
    return len(label) == len(name) and label.startswith(name.rstrip(LOST_CHARACTER))
