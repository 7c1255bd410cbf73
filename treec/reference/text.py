"""The slots that a text input fills."""

from collections.abc import Iterable

import numpy as np

from treec.ir import Array
from treec.ir.text import TextEncoder, TextGroups, TextHash
from treec.reference.text_groups import encode_groups
from treec.reference.text_hash import hash_slots


def encode_text(encoder: TextEncoder, cells: Iterable[object]) -> Array:
    """A float64 table with a row for each cell, and a column for each of the encoder's slots."""
    match encoder:
        case TextHash():
            return _hashed(encoder, list(cells))
        case TextGroups():
            return encode_groups(encoder, [cell_text(cell) for cell in cells])


def _hashed(encoder: TextHash, cells: list[object]) -> Array:
    """CatBoost takes a truth value for 1 or 0."""
    slots = hash_slots(cell_text(int(c) if isinstance(c, bool | np.bool_) else c) for c in cells)
    for old, new in encoder.swaps:
        if old is None:
            slots[np.array(list(map(is_missing, cells)), bool)] = hash_slots([new])
        else:
            slots[(slots == hash_slots([old])).all(axis=1)] = hash_slots([new])
    return slots


def cell_text(cell: object) -> str:
    """A missing cell is empty text, and a whole number has no point, whatever its type."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        return cell.decode(errors="surrogateescape")
    if is_missing(cell):
        return ""
    return str(int(cell) if isinstance(cell, float | np.floating) and cell.is_integer() else cell)


def is_missing(cell: object) -> bool:
    """None, NaN, or one of pandas's two markers."""
    if isinstance(cell, float | np.floating):
        return bool(cell != cell)
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return bool(np.isnat(cell))
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")
