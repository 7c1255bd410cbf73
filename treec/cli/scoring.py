"""The columns that `treec predict` writes, from the reference or, where it pays, from C."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from treec.cli.common import note
from treec.data.names import listing
from treec.errors import TreecError
from treec.explain.subject import prediction_names, probability_names, score_names
from treec.explain.words import plural
from treec.inputs import Encoder
from treec.ir import Array, Model, Output
from treec.reference.answers import Answers, answer, conclude, demand_probabilities
from treec.reference.scores import Scored

if TYPE_CHECKING:
    from treec.runtime.predictor import Predictor

# Rough costs in seconds. They only choose between two ways to the same answers.
_WALK_PER_ROW_AND_TREE = 2e-7
_COMPILE, _COMPILE_PER_NODE = 0.7, 1e-5
_MOST_CELLS = 1 << 22  # of rows or of output, at a time


class Scorer:
    def __init__(
        self, model: Model, *, proba: bool, raw: bool, leaf: bool, threads: int | None
    ) -> None:
        if proba:
            demand_probabilities(model)
        self._model, self._encoder, self._threads = model, Encoder(model), threads
        self._proba, self._raw, self._leaf = proba, raw, leaf
        trees = len(model.trees)
        leaves = ["leaf"] if trees == 1 else [f"leaf_{tree}" for tree in range(trees)]
        self.names = prediction_names(model) + probability_names(model) * proba
        self.names += score_names(model) * raw + leaves * leaf
        self._row_count, self._can_decline = 0, model.can_decline
        self._predictor: Predictor | None = None
        self._may_compile = trees > 1  # one tree is walked as fast as its table is read
        self._unseen: Counter[str] = Counter()
        self._examples: dict[str, list[object]] = {}

    def score(self, frame: pd.DataFrame, done: float) -> Iterator[tuple[int, list[pa.Array]]]:
        """The columns for each run of rows, with where it starts. `done` is the share read."""
        self._row_count += len(frame)
        if self._may_compile and self._pays(self._row_count / done):
            self._compile()
        step = max(1, _MOST_CELLS // max(len(self.names), self._model.slot_count))
        for start in range(0, len(frame), step):
            part = frame.iloc[start : start + step]
            rows = self._encoder.rows(part)
            self._count_unseen(part, rows)
            yield start, self._columns(self._answer(rows))

    def notes(self) -> list[str]:
        return [
            f"column {name!r} has a category that the model has not seen in "
            f"{plural(count, 'row')}, such as {listing(self._examples[name])}"
            for name, count in self._unseen.items()
        ]

    def _pays(self, row_count: float) -> bool:
        walking = row_count * len(self._model.trees) * _WALK_PER_ROW_AND_TREE
        return walking > _COMPILE + _COMPILE_PER_NODE * self._model.node_count

    def _compile(self) -> None:
        from treec.api import compile

        self._may_compile = False
        try:
            self._predictor = compile(self._model, threads=self._threads)
        except TreecError as error:
            note(f"scoring in Python, which is slower but gives the same answers, as {error}")

    def _answer(self, rows: Array) -> Answers:
        if not self._predictor:
            return answer(self._model, rows, leaves=self._leaf)
        # Only the raw scores come from C: its exp could differ from numpy's in the last bit.
        scores = self._predictor.predict_raw(rows).reshape(len(rows), -1)
        leaves = self._predictor.predict_leaf(rows) if self._leaf else None
        declined = np.isnan(scores).all(1) & self._can_decline
        return conclude(self._model, Scored(scores, declined, leaves, None))

    def _columns(self, answers: Answers) -> list[pa.Array]:
        assert answers.predictions is not None
        pairs = zip(self._model.outputs, answers.predictions.T, strict=True)
        columns = [_labels(output, x) if output.labels else _floats(x) for output, x in pairs]
        for wanted, table in ((self._proba, answers.probabilities), (self._raw, answers.scores)):
            if wanted and table is not None:
                columns += map(_floats, table.T)
        if answers.leaves is not None:
            columns += [pa.array(ids, mask=ids < 0) for ids in answers.leaves.T]
        return columns

    def _count_unseen(self, frame: pd.DataFrame, rows: Array) -> None:
        slot = 0
        for place, column in enumerate(self._model.inputs):
            if column.categories and (odd := rows[:, slot] == len(column.categories)).any():
                self._unseen[column.name] += int(odd.sum())
                self._examples.setdefault(column.name, list(frame.iloc[odd, place].unique()[:3]))
            slot += len(column.encoder.slot_names) if column.encoder else 1


def _floats(values: Array) -> pa.Array:
    return pa.array(values, mask=np.isnan(values))


def _labels(output: Output, numbers: Array) -> pa.Array:
    is_uniform = len({type(label) for label in output.labels}) == 1
    labels = pa.array(output.labels if is_uniform else [str(label) for label in output.labels])
    return pa.DictionaryArray.from_arrays(pa.array(numbers, mask=numbers < 0), labels)
