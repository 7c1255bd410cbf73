"""What `treec.compile` returns: a model's C behind the methods that users know."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np

import treec
from treec import ir
from treec.codegen.answer_kinds import KIND_NUMBERS, AnswerKind
from treec.errors import OptionError, ToolError, UnsupportedError, warn
from treec.files import PathLike
from treec.inputs.notes import TableNotes
from treec.inputs.rows import Encoded
from treec.inputs.single_row import RowLayout, RowPlan
from treec.inputs.tables import Table, TableLike, one_row
from treec.reference.answers import Answers
from treec.reference.contributions import explained_part
from treec.runtime.answering import BaseModel, Convert
from treec.runtime.builds import find_contributions, find_library
from treec.runtime.builtins import NO_BUILTINS, Builtins
from treec.runtime.chunks import ChunkRunner
from treec.runtime.contributions import ContributionLibrary
from treec.runtime.cpu import choose_set, core_count, system_name
from treec.runtime.library import Library, Outputs
from treec.runtime.model import Model
from treec.runtime.saved import Build, read_predictor, write_predictor

_FLOAT_TYPES = (np.dtype(np.float32), np.dtype(np.float64))


class Predictor(BaseModel):
    """A compiled model. Any number of threads may call it at once, and so may a forked process.

    A large batch is shared among `threads`, by default one for each core; the answers are the same
    for any number. `instructions` names an instruction set, in place of this CPU's best.
    """

    def __init__(
        self,
        model: ir.Model,
        backend: str = "auto",
        threads: int | None = None,
        strict: bool = True,
        instructions: str | None = None,
        saved: Build | None = None,
    ) -> None:
        if threads is not None and not (isinstance(threads, int | np.integer) and threads > 0):
            raise OptionError(f"threads must be a positive whole number or None, not {threads!r}")
        super().__init__(model, strict)
        self.backend, self.threads = backend, threads
        self._saved = None if saved is None or saved.misfit() else saved
        self.instructions = choose_set(self._saved.instructions if self._saved else instructions)
        self._chunk_runner = ChunkRunner(model, int(threads or core_count()))
        self._explaining_runner = ChunkRunner(model, int(threads or core_count()), explains=True)
        self._explainers: dict[tuple[np.dtype, bool], ContributionLibrary | None] = {}
        self._libraries: dict[np.dtype, Library] = {}
        # By float type, what may take an array as it is: nothing, if its numbers need checking.
        self._for_arrays: dict[np.dtype, Builtins] = {}
        self._for_rows: tuple[Builtins, RowPlan | None] = NO_BUILTINS, None  # like the last ones
        self._refuses_gaps = self._encoder.refuses_gaps
        first_library = self.library(np.dtype(model.value_type))
        self._shapes = first_library.signature.answers
        self._encoder.encode_texts = first_library.encode_texts
        self._is_classifier = model.is_classifier
        self._label_or_none = (*model.outputs[0].labels, None)

    def predict_one(self, row: Any) -> Any:
        """The label or value for one row: a sequence, or a mapping by column name."""
        if not self._has_one_output:
            return self.predict(one_row(row))[0]
        if type(row) is np.ndarray:
            builtins = self._for_arrays.get(row.dtype, NO_BUILTINS)
            answer = builtins.predict_one(row, self._refuses_gaps)
        else:
            builtins, plan = self._for_rows
            answer = builtins.predict_one(row, plan)
            if answer is None and (other := self._other_way(self._encoder.layout(row), plan)):
                self._for_rows = other
                answer = other[0].predict_one(row, other[1])
        if answer is None:
            answer = self._answer(one_row(row), "predictions").item()
        return self._label_or_none[answer] if self._is_classifier else answer

    def save(self, path: PathLike, instructions: str | None = None) -> None:
        """Write the model and its machine code, for `Predictor.load` on this kind of machine.

        `instructions` names an older set for it to use: "avx2", or "plain" for any CPU.
        """
        chosen, build = instructions or self.instructions, self._saved
        if not build or build.instructions != chosen:
            libraries = {
                dtype.name: find_library(self._ir, self.backend, dtype, chosen).read_bytes()
                for dtype in _FLOAT_TYPES
            }
            build = Build(treec.__version__, system_name(), chosen, self.backend, libraries)
        write_predictor(path, self._ir, build)

    @classmethod
    def load(cls, path: PathLike, threads: int | None = None, *, strict: bool = True) -> Self:
        """Load what `save` wrote. It runs the file's code, as pickle does, and needs no compiler.

        Code that was built for another kind of machine is built again, if there is a compiler.
        """
        model, build = read_predictor(path)
        for note in model.provenance.notes:
            warn(note)
        try:
            return cls(model, build.backend, threads, strict, saved=build)
        except ToolError:
            if misfit := build.misfit():
                raise UnsupportedError(f"{path} was built for {misfit}") from None
            raise

    def not_strict(self) -> Self:
        """The same code, answering every cell as the C does."""
        arguments = self.backend, self.threads, False, self.instructions, self._saved
        return type(self)(self._ir, *arguments)

    def library(self, dtype: np.dtype) -> Library:
        """The C for rows of this float type, which is built on first use."""
        if dtype not in self._libraries:
            if self._saved:
                path = self._saved.install(dtype.name)
            else:
                path = find_library(self._ir, self.backend, dtype, self.instructions)
            library = self._libraries.setdefault(dtype, Library(path))
            if self._encoder.takes_any_numbers:
                self._for_arrays[dtype] = library.builtins
        return self._libraries[dtype]

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy builds itself for the CPU that it lands on, unless its saved code runs there."""
        return type(self), (self._ir, self.backend, self.threads, self.strict, None, self._saved)

    def __repr__(self) -> str:
        return f"{super().__repr__().removesuffix('>')}; {self.instructions}>"

    def _other_way(
        self, layout: RowLayout | None, tried: RowPlan | None
    ) -> tuple[Builtins, RowPlan] | None:
        """The functions for rows of this layout and their plan, unless that has been tried."""
        if not layout or layout.plan is tried:
            return None
        predictor = self._variant_for(layout.model)
        if not isinstance(predictor, Predictor):
            return None
        return predictor.library(layout.dtype).builtins, layout.plan

    def _new_variant(self, ir_model: ir.Model) -> BaseModel:
        try:
            return Predictor(ir_model, self.backend, self.threads, self.strict, self.instructions)
        except ToolError as error:
            warn(f"a table of these column types is scored in Python, which is slower, as {error}")
            return Model(ir_model, strict=self.strict)

    def _answer(self, X: TableLike, kind: AnswerKind, convert: Convert | None = None) -> ir.Array:
        # Short cuts for small tables, whose way through a Table would take longer than the trees.
        found, table_type = None, type(X)
        if table_type is np.ndarray:
            if X.ndim and len(X) < self._chunk_runner.whole_rows:
                builtins = self._for_arrays.get(X.dtype, NO_BUILTINS)
                found = builtins.answer(X, KIND_NUMBERS[kind], self._refuses_gaps)
        elif table_type is list and X:
            builtins, plan = self._for_rows
            found = builtins.answer(X, KIND_NUMBERS[kind], plan)
            if found is None and (other := self._other_way(self._encoder.layout(X[0]), plan)):
                self._for_rows = other
                found = other[0].answer(X, KIND_NUMBERS[kind], other[1])
        elif table_type.__name__ == "DataFrame" and hasattr(X, "iloc") and len(X) == 1:
            layout, cells = self._encoder.frame_layout(X)
            if way := self._other_way(layout, None):
                found = way[0].answer([cells], KIND_NUMBERS[kind], way[1])
        if found is None:
            return super()._answer(X, kind, convert)
        return convert(found) if convert else found

    def _answer_table(
        self, table: Table, notes: TableNotes, kind: AnswerKind, convert: Convert | None
    ) -> ir.Array:
        count = table.shape[0]
        if count < self._chunk_runner.whole_rows:
            return super()._answer_table(table, notes, kind, convert)
        no_rows = convert(self._empty(0, kind)) if convert else self._empty(0, kind)
        out = np.empty((count, *no_rows.shape[1:]), no_rows.dtype)

        def work(rows: slice) -> None:
            encoded = self._encoder.encode(table.slice(rows), notes)
            answer = self._variant_for(encoded.model)._answer_encoded
            if convert:
                out[rows] = convert(answer(encoded, kind))
            else:
                answer(encoded, kind, out[rows])

        self._chunk_runner.run(count, work)
        return out

    def _answer_encoded(
        self, encoded: Encoded, kind: AnswerKind, out: ir.Array | None = None
    ) -> ir.Array:
        slots = encoded.slots
        count = len(slots[0] if isinstance(slots, list) else slots)
        out = self._empty(count, kind) if out is None else out
        if isinstance(slots, list) and count > 1:
            self.library(slots[0].dtype).all_columns(slots, {kind: out})
        else:
            rows = encoded.rows
            self.library(rows.dtype).all_rows(rows, {kind: out})
        return out

    def _answer_rows(self, rows: ir.Array, leaves: bool) -> Answers:
        """The link is numpy's, so that these answers equal a Model's to the last bit."""
        outputs: Outputs = {"scores": self._empty(len(rows), "scores")}
        if leaves:
            outputs["leaves"] = self._empty(len(rows), "leaves")
        if self._ir.names_classes:
            outputs["predictions"] = self._empty(len(rows), "predictions")
        library = self.library(rows.dtype)

        def work(part: slice) -> None:
            library.all_rows(rows[part], {kind: out[part] for kind, out in outputs.items()})

        self._chunk_runner.run(len(rows), work)
        nodes = outputs["leaves"].astype(np.int32) if leaves else None
        found = self._conclude(outputs["scores"], nodes)
        return replace(found, predictions=outputs.get("predictions", found.predictions))

    def _in_chunks(self, count: int, work: Callable[[slice], None]) -> None:
        if count < self._explaining_runner.whole_rows:
            work(slice(0, count))
        else:
            self._explaining_runner.run(count, work)

    def _contribute(self, rows: ir.Array, background: ir.Array | None, out: ir.Array) -> None:
        dtype, has_background = key = rows.dtype, background is not None
        if key not in self._explainers:
            try:
                model = explained_part(self._ir)
                path = find_contributions(model, has_background, dtype, self.instructions)
                self._explainers[key] = ContributionLibrary(path, dtype)
            except ToolError as error:  # a saved predictor may have no compiler
                warn(f"contributions are computed in Python, which is far slower, as {error}")
                self._explainers[key] = None
        if library := self._explainers[key]:
            library.run(rows, background, out)
        else:
            super()._contribute(rows, background, out)

    def _empty(self, count: int, kind: AnswerKind) -> ir.Array:
        width, dtype = self._shapes[kind]
        return np.empty((count, width), dtype)
