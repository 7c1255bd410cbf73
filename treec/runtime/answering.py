"""The one way to predict. A Model computes the answers in numpy, and a Predictor in C."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from treec import ir
from treec.codegen.answer_kinds import AnswerKind
from treec.errors import DataError, warn
from treec.inputs import RowEncoder
from treec.inputs.answers import label_array, shape_predictions, shape_probabilities, shape_scores
from treec.inputs.notes import TableNotes
from treec.inputs.reasons import Reason, check_reasons, rank_reasons
from treec.inputs.rows import Encoded
from treec.inputs.tables import Table, TableLike
from treec.reference.answers import Answers, conclude
from treec.reference.contributions import (
    contributions,
    explained_part,
    unexplained_scores,
    what_follows,
)
from treec.reference.scores import Scored
from treec.runtime.offsets import as_offsets

Convert = Callable[[ir.Array], ir.Array]
_FEW_ROWS = 1024


class BaseModel(ABC):
    """What a Model and a Predictor share: everything between a user's table and the trees.

    X is a pandas or Polars frame, an Arrow table, an array, or a list of rows or of records. With
    `strict`, a cell that the source library would raise an error for raises a DataError.
    """

    def __init__(self, ir_model: ir.Model, strict: bool) -> None:
        self._ir, self.strict = ir_model, strict
        self._encoder = RowEncoder(ir_model, strict)
        self._variants: dict[int, BaseModel] = {}
        self._with_offsets: dict[int, ir.Model] = {}  # by the identity of the model without
        self._has_one_output = len(ir_model.outputs) == 1
        self._has_probabilities = ir_model.has_probabilities
        output = ir_model.outputs[0]
        is_sure = self._has_one_output and not (ir_model.can_decline or output.abstains)
        self._labels = label_array(output.labels) if output.labels and is_sure else None

    def to_ir(self) -> ir.Model:
        return self._ir

    @property
    def feature_names(self) -> list[str]:
        return [column.name for column in self._ir.inputs]

    @property
    def classes(self) -> list[ir.Label] | list[list[ir.Label]]:
        """The labels in the order of the probabilities; a list of them for several outputs."""
        labels = [list(output.labels) for output in self._ir.outputs]
        return labels[0] if len(labels) == 1 else labels

    @property
    def notes(self) -> tuple[str, ...]:
        return self._ir.provenance.notes

    def predict(self, X: TableLike, offset: Any = None) -> ir.Array:
        """Each row's label or value; None or NaN where the model gives no prediction.

        `offset` holds a booster's `base_margin`, `init_score` or `baseline` for each row.
        """
        if offset is not None:
            return shape_predictions(self._ir, self._answer_from(offset, X, "predictions"))
        if self._labels is not None:
            return self._answer(X, "predictions", self._to_labels)
        return shape_predictions(self._ir, self._answer(X, "predictions"))

    def predict_proba(self, X: TableLike, offset: Any = None) -> Any:
        """Rows x classes; a list of those for several outputs."""
        if not self._has_probabilities:
            self._ir.require_probabilities()
        if offset is None:
            found = self._answer(X, "probabilities")
        else:
            found = self._answer_from(offset, X, "probabilities")
        return found if self._has_one_output else shape_probabilities(self._ir, found)

    def predict_raw(self, X: TableLike, offset: Any = None) -> ir.Array:
        """The scores before the link, in the source's float type. One column comes back flat."""
        if offset is not None:
            return shape_scores(self._answer_from(offset, X, "scores"))
        return shape_scores(self._answer(X, "scores"))

    def predict_leaf(self, X: TableLike) -> ir.Array:
        """Rows x trees: the node that each tree ends at, numbered as its source numbers it."""
        return self._answer(X, "leaves", lambda nodes: nodes.astype(np.int32))

    def contributions(self, X: TableLike, background: TableLike = None) -> ir.Array:
        """SHAP values: rows x (columns + 1), base value last; a third axis for several scores.

        A row's values add up to its raw score. They measure each column against the training rows
        (path-dependent) or, given a table of typical rows as `background`, against those.
        """
        found = self.explain_rows(X, background)
        return found[..., 0] if found.shape[2] == 1 else found

    def reasons(
        self,
        X: TableLike,
        top: int = 4,
        *,
        toward: ir.Label | None = None,
        background: TableLike = None,
    ) -> list[list[Reason]]:
        """For each row, up to `top` of (column, value, contribution), the largest first.

        `toward` keeps only those that push toward a class or, for a quantity, "higher" or "lower".
        Without it, a model with a score for each class is explained by its highest score.
        """
        check_reasons(self._ir, top, toward)
        table, names = self._encoder.table(X), self.feature_names
        inputs, sizes = rank_reasons(self._ir, self.explain_rows(table, background), top, toward)
        cells = self._encoder.cells(table, np.unique(inputs[inputs >= 0]).tolist())
        return [
            [Reason(names[i], cells[i][row], size) for i, size in zip(*own, strict=True) if i >= 0]
            for row, own in enumerate(zip(inputs.tolist(), sizes.tolist(), strict=True))
        ]

    def explain_rows(
        self, X: TableLike, background: TableLike = None, notes: TableNotes | None = None
    ) -> ir.Array:
        """The contributions, always with their third axis. `notes` is as for `answers`."""
        table, gathered, others = self._encoder.table(X), notes or TableNotes(), None
        if background is not None:
            others = self._encoder.encode(self._encoder.table(background), gathered)
            if not len(others.rows):
                raise DataError("the background has no rows; give some, or leave it out")
        shape = table.shape[0], len(self._ir.inputs) + 1, self._ir.score_count
        out = np.empty(shape, self._ir.combine.score_type)

        def work(part: slice) -> None:
            own = table if part.stop - part.start >= len(out) else table.slice(part)
            encoded = self._encoder.encode(own, gathered)
            rows, typed = (
                self._encoder.in_one_type(encoded, others) if others else (encoded.rows, None)
            )
            self._variant_for(encoded.model)._contribute(rows, typed, out[part])

        self._in_chunks(len(out), work)
        if self._ir.combine.method == "vote" and self._ir.blends and np.isnan(out[:, -1]).any():
            warn("a vote on blended branches has no exact contributions, so those rows have NaN")
        if self._ir.output_steps:
            out[..., unexplained_scores(self._ir)] = np.nan
        if notes is None:
            gathered.report()
            for note in what_follows(self._ir):
                warn(note)
        return out

    def answers(
        self, X: TableLike, leaves: bool = False, notes: TableNotes | None = None
    ) -> Answers:
        """Every kind of answer at once, with classes as numbers.

        A caller that scores a table in chunks passes one `notes` for all, and has it report.
        """
        gathered = notes or TableNotes()
        encoded = self._encoder.encode(self._encoder.table(X), gathered)
        if notes is None:
            gathered.report()
        return self._variant_for(encoded.model)._answer_rows(encoded.rows, leaves)

    def _to_labels(self, classes: ir.Array) -> ir.Array:
        assert self._labels is not None
        # `take` starts sooner, but first makes a wider copy of all the numbers.
        flat = classes.ravel()
        return self._labels.take(flat) if len(flat) < _FEW_ROWS else self._labels[flat]

    def _variant_for(self, ir_model: ir.Model) -> "BaseModel":
        """The like of this object for a copy of its model that has other float types."""
        if ir_model is self._ir:
            return self
        if id(ir_model) not in self._variants:
            self._variants[id(ir_model)] = self._new_variant(ir_model)
        return self._variants[id(ir_model)]

    def _answer(self, X: TableLike, kind: AnswerKind, convert: Convert | None = None) -> ir.Array:
        table, notes = self._encoder.table(X), TableNotes()
        found = self._answer_table(table, notes, kind, convert)
        notes.report()
        return found

    def _answer_from(self, offset: Any, X: TableLike, kind: AnswerKind) -> ir.Array:
        """One kind of answer, where each row's scores go on from its offsets."""
        from treec.importers.offsets import offset_rule, with_offsets

        rule, table, notes = offset_rule(self._ir), self._encoder.table(X), TableNotes()
        offsets = as_offsets(offset, table.shape[0], self._ir.score_count)
        offsets = offsets.astype(np.float32) if rule.is_float32 else offsets
        if rule.replaces_base:  # the sums start from it, so the trees need a copy that reads it
            encoded = self._encoder.encode(table, notes)
            if id(encoded.model) not in self._with_offsets:
                names = [f"offset of score {score}" for score in range(self._ir.score_count)]
                self._with_offsets[id(encoded.model)] = with_offsets(encoded.model, names)
            model = self._with_offsets[id(encoded.model)]
            rows = Encoded(np.hstack([encoded.rows, offsets]), model)
            found = self._variant_for(model)._answer_encoded(rows, kind)
        else:
            scores = self._answer_table(table, notes, "scores", None)
            scores += offsets.astype(scores.dtype)
            found = getattr(self._conclude(scores), kind)
        notes.report()
        return found

    def _conclude(self, scores: ir.Array, leaves: ir.Array | None = None) -> Answers:
        """The answers that follow from raw scores, which are all NaN for a row that is declined."""
        declined = np.asarray(np.isnan(scores).all(axis=1)) & self._ir.can_decline
        return conclude(self._ir, Scored(scores, declined, leaves, None))

    def _answer_table(
        self, table: Table, notes: TableNotes, kind: AnswerKind, convert: Convert | None
    ) -> ir.Array:
        encoded = self._encoder.encode(table, notes)
        found = self._variant_for(encoded.model)._answer_encoded(encoded, kind)
        return convert(found) if convert else found

    def _in_chunks(self, count: int, work: Callable[[slice], None]) -> None:
        work(slice(0, count))

    def _contribute(self, rows: ir.Array, background: ir.Array | None, out: ir.Array) -> None:
        out[:] = contributions(explained_part(self._ir), rows, background)

    @abstractmethod
    def _new_variant(self, ir_model: ir.Model) -> "BaseModel": ...

    @abstractmethod
    def _answer_rows(self, rows: ir.Array, leaves: bool) -> Answers: ...

    @abstractmethod
    def _answer_encoded(
        self, encoded: Encoded, kind: AnswerKind, out: ir.Array | None = None
    ) -> ir.Array:
        """One kind of answer, in `out` if that is given."""

    def __repr__(self) -> str:
        from treec.codegen.sources import describe_model

        return f"<treec.{type(self).__name__}: {describe_model(self._ir)}>"
