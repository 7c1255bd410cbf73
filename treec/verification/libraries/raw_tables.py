"""From encoded rows to the raw table that a pipeline or a meta-estimator takes."""

from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from treec.importers.estimators import library_class
from treec.importers.sklearn.asked import PACKAGES, fitted_columns
from treec.ir import Array, Model
from treec.ir.steps import Calculate, Lookup
from treec.reference.steps import Features
from treec.verification.libraries import shapes
from treec.verification.libraries.wrappers import estimators_within, original_categories

_MOST_CALLS = 100  # to find the rows that a transformer raises for; the rest then go unasked


class TableMaker:
    """`front` has the steps before the estimator's model, and `dtypes` the table's types."""

    def __init__(
        self, model: Model, estimator: Any, front: Sequence[Any], dtypes: Mapping[str, Any]
    ) -> None:
        self._model, self._first = model, front[0] if front else estimator
        self._knows_names = bool(front) or hasattr(estimator, "feature_names_in_")
        self.originals = original_categories([estimator])
        self._added_labels = _added_labels(estimator)
        self._encoded = _encoded_elsewhere(estimator)
        numbers = [c.name for c in model.inputs if not (c.categories or c.encoder)]
        self._dtypes = {name: _number_type(dtypes[name]) for name in numbers if name in dtypes}

    def holds(self, rows: Array) -> Array:
        """Which rows such a table can hold."""
        taken = shapes.decodable(self._model, rows, self.originals)
        for slot, cells in zip(self._model.slots, rows.T, strict=True):
            for label in self._added_labels.get(slot.name, set()) & set(slot.input.categories):
                taken &= cells != slot.input.categories.index(label)
            if slot.name in self._dtypes:
                with np.errstate(all="ignore"):
                    held = cells.astype(self._dtypes[slot.name])
                taken &= (held == cells) | np.isnan(held)
        return taken

    def table(self, rows: Array) -> Any:
        model = self._model
        table = shapes.decode(model, rows, self.originals)
        if self._dtypes:
            import pandas as pd

            names = [column.name for column in model.inputs]
            typed = pd.DataFrame(table).set_axis(names, axis=1).astype(self._dtypes)
            table = typed if model.named_inputs else typed.set_axis(range(len(names)), axis=1)
        if not model.named_inputs:
            return table
        for name in table.select_dtypes("category"):
            added = self._added_labels.get(name, set()) & set(table[name].cat.categories)
            cells = table[name].cat.remove_categories(list(added)) if added else table[name]
            table[name] = cells.astype(object) if name in self._encoded else cells
        # Columns that nothing reads are not among the inputs.
        if not self._knows_names:  # as a wrapper of CatBoost, which reads them all
            return table
        return table.reindex(columns=fitted_columns(self._first), fill_value=0.0)

    def accepted(self, rows: Array, ask: Callable[[Array], object]) -> Array:
        """Which rows `ask` takes, though it may raise for a gap or outside a domain.

        One such row fails a whole call. So each kind of odd value is tried on one row that has it,
        and what still fails is halved, within a limit on the calls.
        """

        def works(some: Array) -> bool:
            try:
                ask(some)
            except (TypeError, ValueError):
                return False
            return True

        taken = np.ones(len(rows), bool)
        if works(rows):
            return taken
        odd = _odd_values(self._model, rows)
        counts = odd.sum(axis=0)
        for has_it in odd:
            candidates = np.flatnonzero(has_it & taken)
            if len(candidates) and not works(rows[candidates[[counts[candidates].argmin()]]]):
                taken &= ~has_it
        pending = deque([np.flatnonzero(taken)] if taken.any() else [])
        taken[:] = False
        for _ in range(_MOST_CALLS):
            if not pending:
                break
            indices = pending.popleft()
            taken[indices] = works(rows[indices])
            if len(indices) > 1 and not taken[indices[0]]:
                pending += np.array_split(indices, 2)
        return taken


def _added_labels(estimator: Any) -> dict[str, set[Any]]:
    """By column, the labels that feature-engine adds to its categories, and so raises for."""
    added = defaultdict(set)
    for part in estimators_within(estimator):
        if getattr(part, "imputation_method", "") == "missing":
            for name, label in part.imputer_dict_.items():
                added[name].add(label)
    return dict(added)


def _encoded_elsewhere(estimator: Any) -> set[Any]:
    """The columns that other packages encode. Those fail for some batches of a category column."""
    parts = [part for part in estimators_within(estimator) if library_class(part, PACKAGES)[0]]
    return {name for p in parts for name in getattr(p, "cols", getattr(p, "encoder_dict_", ()))}


def _odd_values(model: Model, rows: Array) -> Array:
    """Kinds x rows: where each slot is missing or unseen, and where a step first loses a number."""
    features, origins = Features(model, rows), model.origins()
    kinds = [*np.isnan(rows).T, *shapes.is_unseen(model, rows).T]
    for feature, origin in enumerate(origins):
        if origin and isinstance(origin[0], Lookup | Calculate):
            had_numbers = [np.isfinite(features[x]) for x in origin[0].sources(origin[1])]
            kinds.append(np.all(had_numbers, axis=0) & ~np.isfinite(features[feature]))
    distinct = {kind.tobytes(): kind for kind in kinds if kind.any()}
    return np.array(list(distinct.values()), bool).reshape(-1, len(rows))


def _number_type(dtype: Any) -> np.dtype:
    """The numpy type that a column's type is named after; float64 if it is no number's."""
    name = str(getattr(dtype, "numpy_dtype", dtype)).lower()
    is_number = name in np.sctypeDict and np.dtype(name).kind in "biuf"
    return np.dtype(name if is_number else np.float64)
