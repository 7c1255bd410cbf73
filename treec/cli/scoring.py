"""The columns that `treec predict` writes, from a Model or, where it pays, from its Predictor."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from treec.api import Model, compile
from treec.cli.common import note
from treec.errors import TreecError
from treec.inputs.answers import prediction_names, probability_names, score_names
from treec.inputs.notes import TableNotes
from treec.inputs.tables import Table
from treec.ir import Array, Output
from treec.reference.answers import Answers
from treec.runtime.answering import BaseModel

# Rough costs in seconds. They only choose between two ways to the same answers.
_WALK_PER_ROW_AND_TREE = 2e-7
_COMPILE, _COMPILE_PER_NODE = 0.7, 1e-5
_MOST_CELLS = 1 << 22  # of rows or of output, at a time


class Scorer:
    def __init__(
        self, model: Model, *, proba: bool, raw: bool, leaf: bool, threads: int | None
    ) -> None:
        self._form = form = model.to_ir()
        if proba:
            form.require_probabilities()
        self._loaded = model
        self._model: BaseModel = model
        self._proba, self._raw, self._leaf, self._threads = proba, raw, leaf, threads
        trees = len(form.trees)
        self.names = prediction_names(form)
        if proba:
            self.names += probability_names(form)
        if raw:
            self.names += score_names(form)
        if leaf:
            self.names += ["leaf"] if trees == 1 else [f"leaf_{tree}" for tree in range(trees)]
        self._row_count = 0
        self._may_compile = trees > 1  # one tree is walked as fast as its table is read
        self.notes = TableNotes()

    def score(self, table: Table, done: float) -> Iterator[tuple[int, list[pa.Array]]]:
        """The columns for each run of rows, with where it starts. `done` is the share read."""
        self._row_count += table.shape[0]
        if self._may_compile and self._pays(self._row_count / done):
            self._compile(table)
        step = max(1, _MOST_CELLS // max(len(self.names), self._form.slot_count))
        for start in range(0, table.shape[0], step):
            part = table.slice(slice(start, start + step))
            answers = self._model.answers(part, self._leaf, self.notes)
            if part.shape[0] == self._row_count and done == 1:  # refuse before any output
                self.notes.report()
            yield start, self._columns(answers)

    def _pays(self, row_count: float) -> bool:
        walking = row_count * len(self._form.trees) * _WALK_PER_ROW_AND_TREE
        return walking > _COMPILE + _COMPILE_PER_NODE * self._form.node_count

    def _compile(self, table: Table) -> None:
        self._may_compile = False
        try:
            self._model = compile(self._loaded.for_table(table), threads=self._threads)
        except TreecError as error:
            note(f"scoring in Python, which is slower but gives the same answers, as {error}")

    def _columns(self, answers: Answers) -> list[pa.Array]:
        assert answers.predictions is not None
        pairs = zip(self._form.outputs, answers.predictions.T, strict=True)
        columns = [_labels(output, x) if output.labels else _floats(x) for output, x in pairs]
        for wanted, table in ((self._proba, answers.probabilities), (self._raw, answers.scores)):
            if wanted and table is not None:
                columns += map(_floats, table.T)
        if answers.leaves is not None:
            columns += [pa.array(ids, mask=ids < 0) for ids in answers.leaves.T]
        return columns


def _floats(values: Array) -> pa.Array:
    return pa.array(values, mask=np.isnan(values))


def _labels(output: Output, numbers: Array) -> pa.Array:
    is_uniform = len({type(label) for label in output.labels}) == 1
    labels = pa.array(output.labels if is_uniform else [str(label) for label in output.labels])
    return pa.DictionaryArray.from_arrays(pa.array(numbers, mask=numbers < 0), labels)
