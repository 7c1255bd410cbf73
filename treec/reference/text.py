"""The slots that a text input fills."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from treec.ir import Array
from treec.ir.text import TextEncoder, TextGroups, TextHash
from treec.reference.labels import is_missing
from treec.reference.text_groups import encode_groups
from treec.reference.text_hash import hash_slots


def encode_text(encoder: TextEncoder, cells: Iterable[Any]) -> Array:
    """A float64 table with a line for each cell, and a column for each of the encoder's slots."""
    texts = [cell_text(cell) for cell in cells]
    match encoder:
        case TextHash():
            return hash_slots(texts)
        case TextGroups():
            return encode_groups(encoder, texts)


def cell_text(cell: Any) -> str:
    """A missing cell is empty text, and a whole number has no point, whatever its type."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        return cell.decode(errors="surrogateescape")
    if is_missing(cell):
        return ""
    return str(int(cell) if isinstance(cell, float | np.floating) and cell.is_integer() else cell)
