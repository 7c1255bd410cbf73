"""What verification needs of a source library."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from treec.ir import Array, Model
from treec.reference import Answers
from treec.verification.libraries import shapes


class LibraryAdapter(ABC):
    """Asks a model's own library about a user's table, or about encoded rows."""

    model: Model
    name: str  # library and version
    exact = True  # whether raw scores must agree bit for bit
    knows_missing = False  # whether it records which number meant a missing value in training
    takes_offsets = False  # whether it has any notion of them
    fitted_names: Sequence[str] = ()  # its columns, where it wants some that the model never reads
    originals = shapes.NO_ORIGINALS  # its own objects for categories such as dates

    @abstractmethod
    def predict(self, table: Any, leaves: bool = False) -> Answers:
        """The library's answers for a table as it stands. It raises whatever the library does."""

    def answer(self, rows: Array) -> Answers:
        """The same for encoded rows. Classes are numbers; what the library lacks is None."""
        return self.predict(shapes.decode(self.model, rows, self.originals), leaves=True)

    def offset_scores(self, given: Any, offsets: Array, are_rows: bool) -> Array:
        """Its raw scores for a table or for encoded rows, going on from these offsets."""
        scores = np.asarray((self.answer if are_rows else self.predict)(given).scores)
        return scores + offsets.astype(scores.dtype)

    def contributions(self, rows: Array) -> Array | None:
        """Its path-dependent SHAP values, as rows x scores x (columns + 1); None if it has none."""
        return None

    def accepts(self, rows: Array) -> Array:
        """Which rows the library has an answer for."""
        return np.ones(len(rows), bool)
