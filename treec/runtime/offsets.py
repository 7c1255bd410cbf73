"""Offsets that are given with the rows, as an argument of `predict`."""

from typing import Any

import numpy as np

from treec.errors import DataError
from treec.ir import Array
from treec.wording import plural


def as_offsets(given: Any, row_count: int, score_count: int) -> Array:
    """Rows x scores. One number, or one for each score, stands for every row."""
    try:
        offsets = np.asarray(given, np.float64)
        if score_count == 1 and offsets.ndim == 1:
            offsets = offsets[:, None]
        offsets = np.broadcast_to(offsets, (row_count, score_count))
    except (TypeError, ValueError):
        each = "a number" if score_count == 1 else f"{score_count} numbers"
        raise DataError(f"offset must hold {each} for each of {plural(row_count, 'row')}") from None
    if not np.isfinite(offsets).all():
        raise DataError("offset has a missing or infinite value; give 0 for a row without one")
    return offsets
