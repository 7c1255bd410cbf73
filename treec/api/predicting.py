"""Scoring a table file a chunk at a time, so that it may be larger than memory."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa

from treec.api.loading import load
from treec.data import TableOptions
from treec.data.writer import table_writer
from treec.errors import TreecError, warn
from treec.files import PathLike, refuse_overwriting
from treec.inputs.answers import prediction_names, probability_names, score_names
from treec.inputs.files import Chunk, open_inputs
from treec.inputs.notes import TableNotes
from treec.inputs.tables import Table
from treec.ir import Array, Output
from treec.keywords import with_checked_keywords
from treec.reference.answers import Answers
from treec.runtime.answering import BaseModel
from treec.runtime.model import Model
from treec.wording import plural

# Rough costs in seconds. They only choose between two ways to the same answers.
_WALK_PER_ROW_AND_TREE = 2e-7
_COMPILE, _COMPILE_PER_NODE = 0.7, 1e-5
_MOST_CELLS = 1 << 22  # of rows or of output, at a time


@with_checked_keywords
def predict_file(
    source: object,
    data: PathLike,
    output: PathLike | None = None,
    *,
    proba: bool = False,
    raw: bool = False,
    leaf: bool = False,
    keep: Sequence[str] = (),
    strict: bool = True,
    escape_formulas: bool = True,
    threads: int | None = None,
    table_options: TableOptions | None = None,
    progress: Callable[[float], object] | None = None,
) -> None:
    """Score the table file `data`, and write CSV, TSV or Parquet to `output` or standard output.

    `proba`, `raw` and `leaf` add the probabilities, the raw scores and each tree's leaf. `keep`
    names columns to copy in front. With `escape_formulas`, text that a spreadsheet would run gets
    an apostrophe. `progress` is called with the fraction of the file that is done.
    """
    model, path = load(source, strict=strict), None if output is None else Path(output)
    refuse_overwriting(path, *(p for p in (data, model.source) if isinstance(p, str | os.PathLike)))
    scorer, empty_rows = _Scorer(model, proba=proba, raw=raw, leaf=leaf, threads=threads), 0
    keep = [keep] if isinstance(keep, str) else list(dict.fromkeys(keep))
    with (
        open_inputs(model.to_ir(), data, table_options or TableOptions(), keep) as (kept, chunks),
        table_writer(path, scorer.header(kept), escape_formulas) as write,
        ThreadPoolExecutor(1) as reader,
    ):
        for chunk in chunks if threads == 1 else _read_ahead(chunks, reader):
            for start, columns in scorer.score(chunk.table, chunk.done):
                write([*(cells.slice(start, len(columns[0])) for cells in chunk.kept), *columns])
            empty_rows += chunk.empty_rows
            if progress:
                progress(chunk.done)
        scorer.notes.report()
    if empty_rows:
        warn(
            f"scored {plural(empty_rows, 'row')} with no value in any of the model's columns, "
            "so that the output lines up with the input"
        )


def _read_ahead(chunks: Iterator[Chunk], reader: Executor) -> Iterator[Chunk]:
    """Read the next chunk while this one is scored and written."""
    coming = reader.submit(next, chunks, None)
    while (chunk := coming.result()) is not None:
        coming = reader.submit(next, chunks, None)
        yield chunk


class _Scorer:
    """The columns of answers, from a Model or, once the file is long enough, its Predictor."""

    def __init__(
        self, model: Model, *, proba: bool, raw: bool, leaf: bool, threads: int | None
    ) -> None:
        self._ir = ir_model = model.to_ir()
        if proba:
            ir_model.require_probabilities()
        self._loaded = model
        self._model: BaseModel = model
        self._proba, self._raw, self._leaf, self._threads = proba, raw, leaf, threads
        trees = len(ir_model.trees)
        self.names = prediction_names(ir_model)
        if proba:
            self.names += probability_names(ir_model)
        if raw:
            self.names += score_names(ir_model)
        if leaf:
            self.names += ["leaf"] if trees == 1 else [f"leaf_{tree}" for tree in range(trees)]
        self._row_count = 0
        self._may_compile = trees > 1  # one tree is walked as fast as its table is read
        self.notes = TableNotes()

    def header(self, kept: list[str]) -> list[str]:
        return [f"input_{name}" if name in self.names else name for name in kept] + self.names

    def score(self, table: Table, done: float) -> Iterator[tuple[int, list[pa.Array]]]:
        """The columns for each run of rows, with where it starts. `done` is the fraction read."""
        self._row_count += table.shape[0]
        if self._may_compile and self._pays(self._row_count / done):
            self._compile(table)
        step = max(1, _MOST_CELLS // max(len(self.names), self._ir.slot_count))
        for start in range(0, table.shape[0], step):
            part = table.slice(slice(start, start + step))
            answers = self._model.answers(part, self._leaf, self.notes)
            if part.shape[0] == self._row_count and done == 1:  # refuse before any output
                self.notes.report()
            yield start, self._columns(answers)

    def _pays(self, row_count: float) -> bool:
        walking = row_count * len(self._ir.trees) * _WALK_PER_ROW_AND_TREE
        return walking > _COMPILE + _COMPILE_PER_NODE * self._ir.node_count

    def _compile(self, table: Table) -> None:
        from treec.api.compiling import compile  # which a short file does not wait to import

        self._may_compile = False
        try:
            self._model = compile(self._loaded.for_table(table), threads=self._threads)
        except TreecError as error:
            warn(f"scoring in Python, which is slower but gives the same answers, as {error}")

    def _columns(self, answers: Answers) -> list[pa.Array]:
        assert answers.predictions is not None
        pairs = zip(self._ir.outputs, answers.predictions.T, strict=True)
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
