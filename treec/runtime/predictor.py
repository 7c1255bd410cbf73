"""What `treec.compile` returns: a model's C behind the methods that users know."""

from typing import Any

import numpy as np

from treec.codegen.options import Options
from treec.codegen.sources import generate
from treec.errors import OptionError
from treec.ir import Array, Model
from treec.reference.answers import (
    demand_probabilities,
    shape_predictions,
    shape_probabilities,
    shape_scores,
)
from treec.reference.rows import Encoder
from treec.runtime.chunks import Splitter
from treec.runtime.cpu import INSTRUCTION_SETS, choose_set, core_count
from treec.runtime.host import build_for_host
from treec.runtime.library import KINDS, Library, signature_of


class Predictor:
    def __init__(self, model: Model, backend: str = "auto", threads: int | None = None) -> None:
        if threads is not None and not (isinstance(threads, int | np.integer) and threads > 0):
            raise OptionError(f"threads must be a positive whole number or None, not {threads!r}")
        self.model, self.backend, self.threads = model, backend, threads
        self.instructions = choose_set(None)
        self._encoder = Encoder(model)
        self._libraries: dict[np.dtype, Library] = {}
        self._answers = self._library(np.dtype(model.value_type)).signature.answers
        self._splitter = Splitter(threads or core_count(), model.slot_count, 100)

    def predict(self, X: Any) -> Array:
        return shape_predictions(self.model, self._answer(X, "predictions"))

    def predict_proba(self, X: Any) -> Any:
        demand_probabilities(self.model)
        return shape_probabilities(self.model, self._answer(X, "probabilities"))

    def predict_raw(self, X: Any) -> Array:
        return shape_scores(self._answer(X, "scores"))

    def predict_leaf(self, X: Any) -> Array:
        return self._answer(X, "leaves").astype(np.int32)

    def predict_one(self, row: Any) -> Any:
        return self.predict(self._encoder.row(row)[None])[0]

    def _library(self, dtype: np.dtype) -> Library:
        if dtype not in self._libraries:
            input_type = "float" if dtype == np.float32 else "double"
            options = Options(backend=self.backend, optimize="speed", input_type=input_type)
            sources = generate(self.model, options)
            path = build_for_host(sources, INSTRUCTION_SETS[self.instructions].flags)
            self._libraries[dtype] = Library(path, signature_of(sources))
        return self._libraries[dtype]

    def _answer(self, X: Any, kind: str) -> Array:
        rows = self._encoder.rows(X)
        library = self._library(rows.dtype)
        width, dtype = self._answers[kind]
        out = np.empty((len(rows), width), dtype)
        run = library.batch if library.signature.has_batch else library.each_row
        run(rows, [out if k == kind else None for k in KINDS])
        return out
