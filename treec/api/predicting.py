"""Scoring a table file a chunk at a time, so that it may be larger than memory."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa

from treec.api.explanation_columns import ExplanationColumns
from treec.api.loading import load
from treec.data import TableOptions
from treec.data.names import unique_name
from treec.data.table import Variable
from treec.data.writer import SPSS, labelled_format, table_writer
from treec.errors import TreecError, warn
from treec.files import PathLike, refuse_overwriting
from treec.inputs.answer_variables import LEAF, SCORE, prediction_variable, probability_variables
from treec.inputs.answers import leaf_names, prediction_names, probability_names, score_names
from treec.inputs.files import Chunk, open_inputs, read_inputs
from treec.inputs.kept import Keeping, Kept
from treec.inputs.notes import TableNotes
from treec.inputs.tables import Table
from treec.inputs.windows import with_recording
from treec.ir import Array, Label
from treec.keywords import with_checked_keywords
from treec.reference.answers import Answers
from treec.runtime.answering import BaseModel
from treec.runtime.model import Model
from treec.wording import plural

# Rough costs in seconds. They only choose between two ways to the same answers.
_WALK_PER_ROW_AND_TREE = 2e-7
_EXPLAIN_PER_NODE, _EXPLAIN_PER_ROW_AND_NODE = 6e-5, 2e-7
_COMPILE, _COMPILE_PER_NODE = 0.7, 1e-5
_MOST_CELLS = 1 << 22  # of rows or of output, at a time
_CHUNKS_AHEAD = 3


@with_checked_keywords
def predict_file(
    source: object,
    data: PathLike,
    output: PathLike | None = None,
    *,
    proba: bool | None = None,
    raw: bool = False,
    leaf: bool | None = None,
    contributions: bool = False,
    reasons: int | None = None,
    toward: Label | None = None,
    background: PathLike | None = None,
    keep: Sequence[str] = (),
    keep_all: bool = False,
    recording: str | None = None,
    strict: bool = True,
    escape_formulas: bool = True,
    threads: int | None = None,
    table_options: TableOptions | None = None,
    progress: Callable[[float], object] | None = None,
) -> None:
    """Score the table file `data`, and write the answers to `output` or standard output.

    The ending of `output` chooses CSV, TSV, Parquet, Excel (.xlsx) or SPSS (.sav). `proba`, `raw`
    and `leaf` add the probabilities, the raw scores and each tree's leaf; Excel and SPSS files get
    any probabilities, and a single tree's leaf, unless told otherwise. `keep` names columns to copy
    in front, and `keep_all` copies them all. With `escape_formulas`, text in CSV that a spreadsheet
    would run gets an apostrophe. `progress` is called with the fraction of the file that is done.

    `contributions` adds each column's SHAP value, and `reasons` so many of the largest. `toward`
    and `background`, here another table file, are as for `Model.reasons`.

    For a model of window features, `data` is a file or folder of recordings, which is read whole,
    and each window gets a line. `recording` is the column that names them, if not as in training.
    """
    model, path = load(source, strict=strict), None if output is None else Path(output)
    inputs, table_options = (data, model.source, background), table_options or TableOptions()
    refuse_overwriting(path, *(p for p in inputs if isinstance(p, str | os.PathLike)))
    ir_model, form, empty_rows = model.to_ir(), labelled_format(path), 0
    if recording is not None:
        ir_model = with_recording(ir_model, recording)
        keep = [recording, *([keep] if isinstance(keep, str) else keep)]  # so it must be there
    if proba is None:
        proba = bool(form) and ir_model.has_probabilities
    if leaf is None:
        leaf = bool(form) and len(ir_model.trees) == 1
    others = None if background is None else read_inputs(ir_model, background, table_options)
    explanation = ExplanationColumns(ir_model, contributions, reasons, toward, others)
    if others:
        model.answers(others)  # which warns of the background's unseen labels
    scorer = _Scorer(
        model, explanation, proba=proba, raw=raw, leaf=leaf, coded=form == SPSS, threads=threads
    )
    keep = [keep] if isinstance(keep, str) else list(dict.fromkeys(keep))
    keeping = Keeping(keep, keep_all, typed=bool(form))
    with (
        open_inputs(ir_model, data, table_options, keeping) as (kept, chunks),
        table_writer(path, scorer.header(kept), escape_formulas, scorer.variables(kept)) as write,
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
    """Read the next chunks while the model is compiled, and while this one is scored."""
    coming = deque(reader.submit(next, chunks, None) for _ in range(_CHUNKS_AHEAD))
    while (chunk := coming.popleft().result()) is not None:
        coming.append(reader.submit(next, chunks, None))
        yield chunk


class _Scorer:
    """The columns of answers, from a Model or, once the file is long enough, its Predictor."""

    def __init__(
        self,
        model: Model,
        explanation: ExplanationColumns,
        *,
        proba: bool,
        raw: bool,
        leaf: bool,
        coded: bool,
        threads: int | None,
    ) -> None:
        self._ir = ir_model = model.to_ir()
        if proba:
            ir_model.require_probabilities()
        self._loaded = model
        self._model: BaseModel = model
        self._proba, self._raw, self._leaf, self._threads = proba, raw, leaf, threads
        trees = len(ir_model.trees)
        self._coded = coded  # whether a class is written as its code in an SPSS file
        self.names = prediction_names(ir_model)
        self._variables: list[Variable | None]
        self._variables = [prediction_variable(output, coded) for output in ir_model.outputs]
        if proba:
            self.names += probability_names(ir_model)
            self._variables += [x for o in ir_model.outputs for x in probability_variables(o)]
        if raw:
            self.names += score_names(ir_model)
            self._variables += [SCORE] * ir_model.score_count
        if leaf:
            self.names += leaf_names(ir_model)
            self._variables += [LEAF] * trees
        self._explanation = explanation
        self.names += explanation.names
        self._variables += [None] * len(explanation.names)
        self._row_count = 0
        # One tree is walked as fast as its table is read.
        self._may_compile = trees > 1 or bool(explanation)
        self.notes = TableNotes()

    def header(self, kept: list[Kept]) -> list[str]:
        names: list[str] = []
        for name, _ in kept:
            if name in self.names:
                name = unique_name(f"input_{name}", {column.name for column in kept})
            names.append(unique_name(name, names))
        return names + self.names

    def variables(self, kept: list[Kept]) -> list[Variable | None]:
        return [*(column.variable for column in kept), *self._variables]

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
            columns = self._columns(answers)
            if self._explanation:
                columns += self._explanation.columns(self._model, part)
            yield start, columns

    def _pays(self, row_count: float) -> bool:
        walking = row_count * len(self._ir.trees) * _WALK_PER_ROW_AND_TREE
        if self._explanation:
            walking += self._ir.node_count * (
                _EXPLAIN_PER_NODE + row_count * _EXPLAIN_PER_ROW_AND_NODE
            )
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
        columns = [
            _labels((self._coded and o.codes) or o.labels, x) if o.labels else _floats(x)
            for o, x in pairs
        ]
        for wanted, table in ((self._proba, answers.probabilities), (self._raw, answers.scores)):
            if wanted and table is not None:
                columns += map(_floats, table.T)
        if answers.leaves is not None:
            columns += [pa.array(ids, mask=ids < 0) for ids in answers.leaves.T]
        return columns


def _floats(values: Array) -> pa.Array:
    return pa.array(values, mask=np.isnan(values))


def _labels(classes: Sequence[Label], numbers: Array) -> pa.Array:
    is_uniform = len({type(label) for label in classes}) == 1
    labels = pa.array(classes if is_uniform else [str(label) for label in classes])
    return pa.DictionaryArray.from_arrays(pa.array(numbers, mask=numbers < 0), labels)
