"""scikit-learn's pipelines and per-target wrappers as references."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import sklearn

from treec.importers import live
from treec.importers.common import Options
from treec.importers.sklearn.columns import number_type
from treec.importers.sklearn.encoders import tolerate_unseen
from treec.importers.sklearn.transformers import passes_through
from treec.inputs import encode
from treec.ir import Array, Model
from treec.ir.steps import Affine
from treec.reference import Answers, answer
from treec.verification.sources import open_live
from treec.verification.sources.shapes import as_floats, decodable, decode


class PipelineSource:
    """Runs the real transformers, then asks the final model's own library.

    The transformers are told not to raise on unseen categories and on NaN, so that one such row
    does not cost the answers for all the others.
    """

    def __init__(self, front: Sequence[Any], final: Any, model: Model, options: Options) -> None:
        self._front = [copy.deepcopy(step) for step in front if not passes_through(step)]
        for step in self._front:
            _tolerate_unseen_within(step)
        self._model, self._inner = model, live.convert(final, options)
        given = {} if options.dtypes is None or not self._front else options.dtypes
        numbers = {c.name for c in model.inputs if not (c.categories or c.encoder)}
        self._dtypes = {name: number_type(given[name]) for name in numbers if name in given}
        self._takes_sparse = live.library_class(final)[0] in ("xgboost", "lightgbm")
        self._final = open_live(final, self._inner, options) or _Reference(self._inner)
        name = f"scikit-learn {sklearn.__version__}"
        self.name = name if self._final.name in (name, "") else f"{name} with {self._final.name}"
        self.exact = self._final.exact and not any(isinstance(s, Affine) for s in model.steps)

    def accepts(self, rows: Array) -> Array:
        taken = decodable(self._model, rows)
        if self._front:
            taken &= ~np.isinf(as_floats(self._model, rows)).any(axis=1)
        for slot, cells in zip(self._model.slots, rows.T, strict=True):
            if slot.name in self._dtypes:
                with np.errstate(all="ignore"):
                    held = cells.astype(self._dtypes[slot.name])
                taken &= (held == cells) | np.isnan(held)
        if taken.any():
            taken[taken] = self._final.accepts(_dense(self._transform(rows[taken])))
        return taken

    def answer(self, rows: Array) -> Answers:
        inner_rows = self._transform(rows)
        return self._final.answer(inner_rows if self._takes_sparse else _dense(inner_rows))

    def _transform(self, rows: Array) -> Any:
        """The final model's rows, or the sparse matrix that it is handed."""
        if not self._front:
            return rows
        table = decode(self._model, rows)
        if self._model.named_inputs:  # columns that nothing reads are not among the inputs
            table = table.astype(self._dtypes)
            table = table.reindex(columns=self._front[0].feature_names_in_, fill_value=0.0)
        quiet = warnings.catch_warnings(action="ignore")
        with quiet, np.errstate(all="ignore"), sklearn.config_context(assume_finite=True):
            for step in self._front:
                table = step.transform(table)
        if hasattr(table, "tocsr"):
            return table.tocsr()
        if isinstance(table, np.ndarray) and any(c.categories for c in self._inner.inputs):
            table = table.astype(object)  # these are labels, where a numeric array holds codes
        return encode(self._inner, table)


class PerTargetSource:
    """Each target's own estimator, side by side."""

    def __init__(self, wrapper: Any, model: Model, options: Options) -> None:
        self._model = model
        self._members = []
        for estimator in wrapper.estimators_:
            inner = live.convert(estimator, options)
            self._members.append((inner, open_live(estimator, inner, options) or _Reference(inner)))
        self.name = self._members[0][1].name or f"scikit-learn {sklearn.__version__}"
        self.exact = all(source.exact for _, source in self._members)

    def accepts(self, rows: Array) -> Array:
        taken = decodable(self._model, rows)
        for inner, source in self._members:
            if taken.any():
                taken[taken] = source.accepts(self._rows_for(inner, rows[taken]))
        return taken

    def answer(self, rows: Array) -> Answers:
        parts = [source.answer(self._rows_for(inner, rows)) for inner, source in self._members]
        kinds = ([getattr(part, field.name) for part in parts] for field in fields(Answers))
        return Answers(*(None if kind[0] is None else np.hstack(kind) for kind in kinds))

    def _rows_for(self, inner: Model, rows: Array) -> Array:
        return encode(inner, decode(self._model, rows))


class _Reference:
    """Stands for a final model of treec's own, which has no other library."""

    name = ""
    exact = True

    def __init__(self, model: Model) -> None:
        self._model = model

    def accepts(self, rows: Array) -> Array:
        return np.ones(len(rows), bool)

    def answer(self, rows: Array) -> Answers:
        return answer(self._model, rows, leaves=True)


def _dense(rows: Any) -> Array:
    return np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows)


def _tolerate_unseen_within(transformer: Any) -> None:
    pending = [transformer]
    while pending:
        step = pending.pop()
        if live.library_class(step)[1] == "FrozenEstimator":
            pending.append(step.estimator)
            continue
        tolerate_unseen(step)
        for parts in ("steps", "transformers_", "transformer_list"):
            pending += [part[1] for part in getattr(step, parts, ())]
