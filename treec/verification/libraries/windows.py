"""A pipeline that starts with WindowFeatures as a reference."""

from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline

from treec.importers.common import ImportOptions
from treec.importers.sklearn.fitted import unwrap
from treec.importers.sklearn.transformers import passes_through
from treec.importers.windows import feature_positions
from treec.ir import Array, Model
from treec.reference import Answers
from treec.verification.libraries.wrappers import WrapperAdapter, open_inner


class WindowAdapter(WrapperAdapter):
    """Gives windows to the user's own pipeline, and rows of features to the rest of it."""

    def __init__(self, pipeline: Any, model: Model, options: ImportOptions) -> None:
        super().__init__(pipeline, model, options)
        front, final = unwrap(pipeline)
        self._features, *others = (step for step in front if not passes_through(step))
        self._rest = open_inner(make_pipeline(*others, final) if others else final, options)
        self.name, self.exact = self._rest.name, self._rest.exact
        window = self._features.to_window()
        names = [window.feature_names[p] for p in feature_positions(self._rest.model, window)]
        self._positions = [names.index(column.name) for column in model.inputs]

    def _predict_within(self, table: Any, leaves: bool) -> Answers:
        return self._rest.predict(self._features.transform(table), leaves)

    def accepts(self, rows: Array) -> Array:
        return self._rest.accepts(self._widened(rows))

    def answer(self, rows: Array) -> Answers:
        return self._rest.answer(self._widened(rows))

    def _widened(self, rows: Array) -> Array:
        """With zeros for the features that no tree reads, which the model has dropped."""
        widened = np.zeros((len(rows), self._rest.model.slot_count), rows.dtype)
        widened[:, self._positions] = rows
        return widened
