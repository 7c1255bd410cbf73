"""What `treec.compile` returns: a model's C behind the methods that users know."""

from collections.abc import Callable
from typing import Any

import numpy as np

import treec
from treec import importers
from treec.codegen.sources import describe_model
from treec.errors import DataError, OptionError
from treec.files import PathLike
from treec.inputs import Encoder
from treec.ir import Array, Model
from treec.reference.answers import (
    demand_probabilities,
    label_array,
    shape_predictions,
    shape_probabilities,
    shape_scores,
)
from treec.runtime.builds import find_library
from treec.runtime.chunks import Splitter
from treec.runtime.cpu import choose_set, core_count, system_name
from treec.runtime.library import Library
from treec.runtime.saved import Build, read_predictor, write_predictor

_FLOAT_TYPES = (np.dtype(np.float32), np.dtype(np.float64))


class Predictor:
    """A compiled model. Any number of threads may call it at once, and so may a forked process.

    A large batch is shared among `threads`, by default one for each core; the answers are the same
    for any number. `instructions` names an instruction set, in place of this CPU's best. `variant`
    gives the model as its source computes it for a data frame.
    """

    def __init__(
        self,
        model: Model,
        backend: str = "auto",
        threads: int | None = None,
        variant: Callable[[Any], Model] | None = None,
        instructions: str | None = None,
        saved: Build | None = None,
    ) -> None:
        if threads is not None and not (isinstance(threads, int | np.integer) and threads > 0):
            raise OptionError(f"threads must be a positive whole number or None, not {threads!r}")
        self.model, self.backend, self.threads, self._variant = model, backend, threads, variant
        self._saved = None if saved is None or saved.misfit() else saved
        self.instructions = choose_set(self._saved.instructions if self._saved else instructions)
        self._encoder = Encoder(model)
        self._splitter = Splitter(model, int(threads or core_count()))
        self._libraries: dict[np.dtype, Library] = {}
        self._variants: dict[int, Predictor] = {}
        self._shapes = self.library(np.dtype(model.value_type)).signature.answers
        self._row_shape, self._one_row_shape = (model.slot_count,), (1, model.slot_count)
        self._is_classifier, self._has_one_output = model.is_classifier, len(model.outputs) == 1
        self._has_probabilities = model.has_probabilities
        output = model.outputs[0]
        self._label_or_none = (*output.labels, None)
        is_sure = self._has_one_output and not (model.can_decline or output.abstains)
        self._sure_labels = label_array(output.labels) if output.labels and is_sure else None

    def predict(self, X: Any) -> Array:
        if self._sure_labels is not None:
            return self._answer(X, "predictions", self._sure_labels.take)[:, 0]
        return shape_predictions(self.model, self._answer(X, "predictions"))

    def predict_proba(self, X: Any) -> Any:
        if not self._has_probabilities:
            demand_probabilities(self.model)
        shares = self._answer(X, "probabilities")
        return shares if self._has_one_output else shape_probabilities(self.model, shares)

    def predict_raw(self, X: Any) -> Array:
        return shape_scores(self._answer(X, "scores"))

    def predict_leaf(self, X: Any) -> Array:
        """Rows x trees: the node that each tree ends at, numbered as its source numbers it."""
        return self._answer(X, "leaves", lambda nodes: nodes.astype(np.int32))

    def predict_one(self, row: Any) -> Any:
        """The label or value for one row: a sequence, or a mapping by column name."""
        is_encoded = type(row) is np.ndarray and row.shape == self._row_shape
        library = self._libraries.get(row.dtype) if is_encoded else None
        if not library:
            row = self._encoder.row(row)
            library = self.library(row.dtype)
        if not self._has_one_output:
            return self.predict(row[None])[0]
        answer = library.one(row.tobytes())
        return self._label_or_none[int(answer)] if self._is_classifier else answer

    def save(self, path: PathLike, instructions: str | None = None) -> None:
        """Write the model and its machine code, for `Predictor.load` on this kind of machine.

        `instructions` names an older set for it to use: "avx2", or "plain" for any CPU.
        """
        chosen, build = instructions or self.instructions, self._saved
        if not build or build.instructions != chosen:
            libraries = {
                dtype.name: find_library(self.model, self.backend, dtype, chosen).read_bytes()
                for dtype in _FLOAT_TYPES
            }
            build = Build(treec.__version__, system_name(), chosen, self.backend, libraries)
        write_predictor(path, self.model, build)

    @classmethod
    def load(cls, path: PathLike, threads: int | None = None) -> "Predictor":
        """Load what `save` wrote; it needs no compiler. It runs the file's code, as pickle does."""
        model, build = read_predictor(path)
        return cls(model, build.backend, threads, saved=build)

    def library(self, dtype: np.dtype) -> Library:
        """The C for rows of this float type, which is built on first use."""
        if dtype not in self._libraries:
            if self._saved:
                path = self._saved.install(dtype.name)
            else:
                path = find_library(self.model, self.backend, dtype, self.instructions)
            self._libraries.setdefault(dtype, Library(path))
        return self._libraries[dtype]

    def to_ir(self) -> Model:
        return self.model

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy builds itself for the CPU that it lands on, unless its saved code runs there."""
        return type(self), (
            self.model,
            self.backend,
            self.threads,
            self._variant,
            None,
            self._saved,
        )

    def __repr__(self) -> str:
        return f"<treec.Predictor: {describe_model(self.model)}; {self.instructions}>"

    def _answer(self, X: Any, kind: str, convert: Callable[[Array], Array] | None = None) -> Array:
        if type(X) is np.ndarray and X.shape == self._one_row_shape and X.dtype in self._libraries:
            found = self._libraries[X.dtype].one_row(X, kind)
            return convert(found) if convert else found
        is_frame = type(X) is not np.ndarray and hasattr(X, "iloc") and X.ndim == 2
        if is_frame and (other := self._for_frame(X)) is not self:
            return other._answer(X, kind, convert)
        if not (is_frame or (isinstance(X, np.ndarray) and X.ndim == 2)):
            X = self._encoder.rows(X)
        if len(X) < self._splitter.whole_rows:
            found = self._answer_chunk(X, is_frame, kind)
            return convert(found) if convert else found
        width, dtype = self._shapes[kind]
        out = np.empty((len(X), width), convert(np.empty(0, dtype)).dtype if convert else dtype)

        def work(rows: slice) -> None:
            chunk = X.iloc[rows] if is_frame else X[rows]
            found = self._answer_chunk(chunk, is_frame, kind, None if convert else out[rows])
            if convert:
                out[rows] = convert(found)

        self._splitter.run(len(X), work)
        return out

    def _answer_chunk(self, X: Any, is_frame: bool, kind: str, out: Array | None = None) -> Array:
        if out is None:
            width, dtype = self._shapes[kind]
            out = np.empty((len(X), width), dtype)
        if is_frame:
            columns = self._encoder.columns(X)
            self.library(columns[0].dtype).all_columns(columns, {kind: out})
        else:
            rows = self._encoder.rows(X)
            self.library(rows.dtype).all_rows(rows, {kind: out})
        return out

    def _for_frame(self, frame: Any) -> "Predictor":
        if self._variant:
            model = self._variant(frame)
            if model is not self.model and id(model) not in self._variants:
                other = Predictor(model, self.backend, self.threads, None, self.instructions)
                self._variants[id(model)] = other
            return self._variants.get(id(model), self)
        if importers.mixed_dtypes(self.model, frame):
            raise DataError(
                "the frame mixes float32 with other types, which this pipeline would round in "
                "another way; use one type, or compile treec.load(pipeline, dtypes=X.dtypes)"
            )
        return self
