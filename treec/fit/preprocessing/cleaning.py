"""Cleaning a clinical table: missing values, outliers, empty columns and bins."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted, validate_data

from treec.data.names import find_columns
from treec.errors import DataError, OptionError
from treec.fit.preprocessing.cleaning_steps import apply_steps, category_steps, number_steps
from treec.fit.trees.columns import Kind, column_kinds
from treec.importers.column_steps import ColumnSteps
from treec.inputs.labels import LabelMatcher
from treec.ir import Array, Label


class Rule(NamedTuple):
    """What becomes of one column."""

    recipe: ColumnSteps
    dtype: pd.CategoricalDtype | None = None


class TableCleaner(TransformerMixin, BaseEstimator):
    """Cleans numbers and categories side by side; a frame keeps its names and its categories.

    - A column that lacks more than the share `max_missing` of its cells is dropped.
    - A number more than `outliers` standard deviations from the mean counts as missing. So does a
      category in less than the share `rare` of the cells, or one never seen.
    - With `impute`, a missing number becomes the mean, and a missing category the commonest.
    - Numbers become the number of their bin: `cuts` lists the tops of named columns' bins, and
      `bins` cuts every other column into that many of equal size.

    Columns in `untouched`, such as free text, pass through.
    """

    def __init__(
        self,
        *,
        impute: bool = True,
        outliers: float | None = None,
        rare: float | None = None,
        max_missing: float = 0.5,
        bins: int | None = None,
        cuts: Mapping[str, Sequence[float]] | None = None,
        untouched: Collection[str] = (),
    ) -> None:
        self.impute = impute
        self.outliers = outliers
        self.rare = rare
        self.max_missing = max_missing
        self.bins = bins
        self.cuts = cuts
        self.untouched = untouched

    def fit(self, X: Any, y: Any = None) -> Self:
        if (self.bins is not None and self.bins < 2) or (self.outliers or 1) < 0:
            raise OptionError("give at least 2 bins, and a positive distance for outliers")
        frame = self._frame(X, reset=True)
        names = list(_check_feature_names_in(self, None))
        untouched = find_columns(list(self.untouched), names)
        given = self.cuts or {}
        cuts = dict(zip(find_columns(list(given), names), given.values(), strict=True))
        kinds = list(column_kinds(frame).values())
        self.rules_ = []
        for place, (_, column) in enumerate(frame.items()):
            if place in untouched:
                self.rules_.append(Rule(ColumnSteps(place)))
            elif column.notna().any() and column.isna().mean() <= self.max_missing:
                self.rules_.append(self._learn(place, column, kinds[place], cuts.get(place)))
        if not self.rules_:
            raise DataError("every column is mostly missing; allow a larger share to be missing")
        return self

    def _learn(
        self, place: int, column: pd.Series, kind: Kind, cuts: Sequence[float] | None
    ) -> Rule:
        if kind == "number":
            bins = self.bins if cuts is None else cuts
            steps = number_steps(_numbers(column), self.outliers, self.impute, bins)
            return Rule(ColumnSteps(place, steps=tuple(steps)))
        if cuts is not None:
            raise OptionError(f"{column.name!r} holds categories; give cuts for numbers only")
        dtype = column.dtype
        if not isinstance(dtype, pd.CategoricalDtype):
            dtype = pd.Categorical(column.dropna().tolist()).dtype
        # Categories that are numbers stand for themselves, in C too.
        labels = () if dtype.categories.dtype.kind in "iuf" else tuple(dtype.categories.tolist())
        steps = category_steps(_numbers(column, labels), self.rare, self.impute)
        return Rule(ColumnSteps(place, labels, steps=tuple(steps)), dtype)

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        frame = self._frame(X, reset=False)
        kept = frame.iloc[:, [rule.recipe.position for rule in self.rules_]]
        columns = [_apply(rule, kept.iloc[:, place]) for place, rule in enumerate(self.rules_)]
        cleaned = pd.DataFrame(dict(enumerate(columns)), frame.index).set_axis(kept.columns, axis=1)
        return cleaned if isinstance(X, pd.DataFrame) else cleaned.to_numpy()

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return _check_feature_names_in(self, input_features)[
            [r.recipe.position for r in self.rules_]
        ]

    def column_steps(self) -> list[ColumnSteps]:
        """How the importer, and so the C, reads each column."""
        return [rule.recipe for rule in self.rules_]

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            return validate_data(self, X, skip_check_array=True, reset=reset)
        return pd.DataFrame(validate_data(self, X, ensure_all_finite=False, reset=reset))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _apply(rule: Rule, column: pd.Series) -> Any:
    recipe = rule.recipe
    if not recipe.steps:
        return column.array
    values = apply_steps(recipe.steps, _numbers(column, recipe.categories))
    if rule.dtype is None:
        return values
    keys = pd.Index(range(len(recipe.categories)) if recipe.categories else rule.dtype.categories)
    return pd.Categorical.from_codes(keys.get_indexer(values), dtype=rule.dtype)


def _numbers(column: pd.Series, labels: Sequence[Label] = ()) -> Array:
    """Each cell's code among the labels or, without any, the number that it is."""
    return (
        LabelMatcher(labels).of(column) if labels else column.to_numpy(np.float64, na_value=np.nan)
    )
