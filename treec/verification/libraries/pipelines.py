"""scikit-learn's pipelines as references."""

import copy
from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Any

import numpy as np
import sklearn

from treec.importers import estimators
from treec.importers.common import ImportOptions
from treec.importers.sklearn.asked import fitted_columns
from treec.importers.sklearn.encoders import tolerate_unseen
from treec.importers.sklearn.fitted import unwrap
from treec.importers.sklearn.transformers import passes_through
from treec.inputs import encode
from treec.ir import Array, Model
from treec.ir.steps import Affine, Calculate, Lookup
from treec.reference import Answers
from treec.reference.steps import Features
from treec.verification.compare import join, take
from treec.verification.libraries import shapes
from treec.verification.libraries.wrappers import (
    SKLEARN,
    WrapperAdapter,
    dense,
    estimators_within,
    open_inner,
    original_categories,
    predicting,
)

_MOST_CALLS = 100  # to find the rows that a transformer raises for; the rest then go unasked


class PipelineAdapter(WrapperAdapter):
    """Asks the user's own pipeline, search or other wrapper.

    The C must also answer rows that a pipeline raises for. Those go through a copy of the
    transformers that has been told not to raise on unseen categories and on NaN.
    """

    def __init__(
        self, pipeline: Any, model: Model, options: ImportOptions, dtypes: Mapping[str, Any]
    ) -> None:
        super().__init__(pipeline, model, options)
        front, final = unwrap(pipeline)
        self._front = [step for step in front if not passes_through(step)]
        self._tolerant_front = copy.deepcopy(self._front)
        for step in self._tolerant_front:
            for part in estimators_within(step):
                tolerate_unseen(part)
        self._added_labels = _added_labels(self._front)
        self.originals = original_categories([*self._front, final])
        numbers = [c.name for c in model.inputs if not (c.categories or c.encoder)]
        typed = [name for name in numbers if name in dtypes and self._front]
        self._dtypes = {name: _number_type(dtypes[name]) for name in typed}
        self._takes_sparse = estimators.library_class(final)[0] in ("xgboost", "lightgbm")
        self._final = open_inner(final, options)
        self.name = SKLEARN if self._final.name == SKLEARN else f"{SKLEARN} with {self._final.name}"
        self.fitted_names = list(getattr(pipeline, "feature_names_in_", ()))
        self.exact = self._final.exact and not any(isinstance(s, Affine) for s in model.steps)

    def _predict_within(self, table: Any, leaves: bool) -> Answers:
        """A pipeline does not show every model's raw scores, so the final model gives those."""
        with predicting():
            table = copy.deepcopy(table)  # some transformers work in place
            for step in self._front:
                table = step.transform(table)
            return self._final.predict(table, leaves)

    def accepts(self, rows: Array) -> Array:
        taken = shapes.decodable(self.model, rows, self.originals)
        if self._front:
            taken &= ~np.isinf(shapes.as_floats(self.model, rows)).any(axis=1)
        for slot, cells in zip(self.model.slots, rows.T, strict=True):
            for label in self._added_labels.get(slot.name, set()) & set(slot.input.categories):
                taken &= cells != slot.input.categories.index(label)
            if slot.name in self._dtypes:
                with np.errstate(all="ignore"):
                    held = cells.astype(self._dtypes[slot.name])
                taken &= (held == cells) | np.isnan(held)
        if taken.any():
            taken[taken] = self._transformable(rows[taken])
        if taken.any():
            taken[taken] = self._final.accepts(dense(self._final_rows(rows[taken])))
        return taken

    def _transformable(self, rows: Array) -> Array:
        """Which rows the transformers take, though some raise for a gap or outside a domain.

        One such row fails a whole call. So each kind of odd value is tried on one row that has it,
        and what still fails is halved, within a limit on the calls.
        """
        taken = np.ones(len(rows), bool)
        if self._transforms(rows):
            return taken
        odd = _odd_values(self.model, rows)
        counts = odd.sum(axis=0)
        for has_it in odd:
            candidates = np.flatnonzero(has_it & taken)
            if len(candidates) and not self._transforms(
                rows[candidates[[counts[candidates].argmin()]]]
            ):
                taken &= ~has_it
        pending = deque([np.flatnonzero(taken)] if taken.any() else [])
        taken[:] = False
        for _ in range(_MOST_CALLS):
            if not pending:
                break
            indices = pending.popleft()
            taken[indices] = self._transforms(rows[indices])
            if len(indices) > 1 and not taken[indices[0]]:
                pending += np.array_split(indices, 2)
        return taken

    def _transforms(self, rows: Array) -> bool:
        try:
            self._final_rows(rows)
        except (TypeError, ValueError):
            return False
        return True

    def answer(self, rows: Array) -> Answers:
        """Rows with gaps or unseen labels are asked separately, as one can fail a whole call."""
        if not self._front:
            return self._final.answer(rows)
        group = np.isnan(rows).any(axis=1) + 2 * shapes.is_unseen(self.model, rows).any(axis=1)
        parts = [self._answer_group(rows[group == number]) for number in np.unique(group)]
        return take(join(parts, np.vstack), np.argsort(np.argsort(group, kind="stable")))

    def _answer_group(self, rows: Array) -> Answers:
        try:
            return self.predict(self._table(rows), leaves=True)
        except Exception:  # each library refuses a cell with an error of its own
            final_rows = self._final_rows(rows)
            return self._final.answer(final_rows if self._takes_sparse else dense(final_rows))

    def _table(self, rows: Array) -> Any:
        table = shapes.decode(self.model, rows, self.originals)
        if self._dtypes:
            import pandas as pd

            names = [column.name for column in self.model.inputs]
            typed = pd.DataFrame(table).set_axis(names, axis=1).astype(self._dtypes)
            table = typed if self.model.named_inputs else typed.set_axis(range(len(names)), axis=1)
        for name, labels in self._added_labels.items() if self.model.named_inputs else ():
            if name in table and table[name].dtype == "category":
                present = labels.intersection(table[name].cat.categories)
                table[name] = table[name].cat.remove_categories(list(present))
        if self.model.named_inputs:  # columns that nothing reads are not among the inputs
            table = table.reindex(columns=fitted_columns(self._front[0]), fill_value=0.0)
        return table

    def _final_rows(self, rows: Array) -> Any:
        """The final model's rows, or its sparse matrix, by way of the tolerant transformers."""
        if not self._front:
            return rows
        table = self._table(rows)
        with predicting(), sklearn.config_context(assume_finite=True):
            for step in self._tolerant_front:
                table = step.transform(table)
        if hasattr(table, "tocsr"):
            return table.tocsr()
        if isinstance(table, np.ndarray) and any(c.categories for c in self._final.model.inputs):
            table = table.astype(object)  # these are labels, where a numeric array holds codes
        return encode(self._final.model, table)


def _added_labels(steps: list[Any]) -> dict[str, set[Any]]:
    """By column, the labels that feature-engine adds to its categories, and so raises for."""
    added = defaultdict(set)
    for part in (part for step in steps for part in estimators_within(step)):
        if getattr(part, "imputation_method", "") == "missing":
            for name, label in part.imputer_dict_.items():
                added[name].add(label)
    return dict(added)


def _odd_values(model: Model, rows: Array) -> Array:
    """Kinds x rows: where each slot is missing or unseen, and where a step first loses a number."""
    features, origins = Features(model, rows), model.origins()
    kinds = [*np.isnan(rows).T, *shapes.is_unseen(model, rows).T]
    for feature, origin in enumerate(origins):
        if origin and isinstance(origin[0], Lookup | Calculate):
            had_numbers = [np.isfinite(features[x]) for x in origin[0].sources(origin[1])]
            kinds.append(np.all(had_numbers, axis=0) & ~np.isfinite(features[feature]))
    return np.array(
        list({kind.tobytes(): kind for kind in kinds if kind.any()}.values()), bool
    ).reshape(-1, len(rows))


def _number_type(dtype: Any) -> np.dtype:
    """The numpy type that a column's type is named after; float64 if it is no number's."""
    name = str(getattr(dtype, "numpy_dtype", dtype)).lower()
    is_number = name in np.sctypeDict and np.dtype(name).kind in "biuf"
    return np.dtype(name if is_number else np.float64)
