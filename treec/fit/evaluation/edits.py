"""What a model records of being edited by hand, so that its rows never pass for held-out ones."""

import hashlib

import numpy as np
import pandas as pd
from msgspec.structs import replace

from treec.fit.training.dataset import Dataset
from treec.fit.trees.weights import row_keys
from treec.ir import Model

EDITED = "Edited "  # goes before the method's name
_EDITS, _TABLES = "edits", "edited_on"  # settings: the edits in words, and each table's digest


def with_edits(model: Model, edits: str, table: Dataset) -> Model:
    """The model, with a record of these edits after any earlier ones."""
    source, settings = model.provenance, dict(model.provenance.settings)
    settings[_EDITS] = f"{settings[_EDITS]}; then {edits}" if is_edited(model) else edits
    digests = [*str(settings.get(_TABLES, "")).split(), _digest(table)]
    settings[_TABLES] = " ".join(dict.fromkeys(digests))
    if table.weighting:
        settings |= {"weight": table.weighting.column, "weight_type": table.weighting.type}
    method = EDITED + source.method.removeprefix(EDITED)
    return replace(model, provenance=replace(source, method=method, settings=settings))


def is_edited(model: Model) -> bool:
    return model.provenance.library == "treec" and _EDITS in model.provenance.settings


def was_edited_on(model: Model, table: Dataset) -> bool:
    return is_edited(model) and _digest(table) in str(model.provenance.settings[_TABLES]).split()


def _digest(table: Dataset) -> str:
    """The same for the same distinct rows, whatever their order, weights and types of number."""
    cells = table.cells()
    numbers = [name for name in cells if pd.api.types.is_numeric_dtype(cells[name])]
    keys = row_keys(cells.astype(dict.fromkeys(numbers, np.float64)))
    return hashlib.sha256(np.unique(keys).tobytes()).hexdigest()[:16]
