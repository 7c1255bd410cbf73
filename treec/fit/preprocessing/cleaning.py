"""Cleaning a table. The rules are IR steps, so what Python applies is what the C folds in."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted, validate_data

from treec.data.names import find_columns
from treec.errors import DataError, OptionError
from treec.fit.trees.columns import TableLike, column_kinds
from treec.importers.common import ColumnSteps
from treec.inputs.labels import LabelMatcher
from treec.ir import Array, Label
from treec.ir.floats import just_above, just_below
from treec.ir.steps import Cast, Impute, Lookup, Replace, UnaryStep
from treec.reference.steps import apply_unary

Bins = int | Sequence[float] | None  # how many there are, or their tops
_FEATURE = np.array([0])  # a column's steps are written as if it were the only feature


class CleanedColumn(NamedTuple):
    """How one column is read and cleaned, and the dtype of its result if it holds categories."""

    reading: ColumnSteps
    dtype: pd.CategoricalDtype | None = None

    def apply(self, frame: pd.DataFrame) -> ArrayLike:
        column, labels = frame.iloc[:, self.reading.position], self.reading.categories
        if not self.reading.steps:
            return column.array
        values = _numbers(column, labels)
        for step in self.reading.steps:
            values = apply_unary(step, 0, values)
        if self.dtype is None:
            return values
        keys = pd.Index(range(len(labels)) if labels else self.dtype.categories)
        return pd.Categorical.from_codes(keys.get_indexer(values), dtype=self.dtype)


@dataclass(kw_only=True, repr=False, eq=False)
class TableCleaner(TransformerMixin, BaseEstimator):
    """Cleans numbers and categories side by side; a frame keeps its names and its categories.

    Parameters
    ----------
    impute : A missing number becomes the mean, and a missing category the commonest.
    outliers : A number more than this many standard deviations from the mean counts as missing.
    rare : A category in less than this fraction of the cells counts as missing, as unseen ones do.
    max_missing : A column that lacks more than this fraction of its cells is dropped.
    bins : Each number becomes the index of its bin, among this many of equal size.
    cuts : The tops of the bins of the columns that it names, in place of `bins`.
    untouched : The names of columns that pass through, such as free text.

    Attributes
    ----------
    columns_ : A CleanedColumn for each column that is kept.
    """

    impute: bool = True
    outliers: float | None = None
    rare: float | None = None
    max_missing: float = 0.5
    bins: int | None = None
    cuts: Mapping[str, Sequence[float]] | None = None
    untouched: Collection[str] = ()

    def fit(self, X: TableLike, y: object = None) -> Self:
        if (self.bins is not None and self.bins < 2) or (self.outliers or 1) < 0:
            raise OptionError("give at least 2 bins, and a positive distance for outliers")
        frame = self._frame(X, reset=True)
        names = list(_check_feature_names_in(self, None))
        untouched, given = find_columns(list(self.untouched), names), self.cuts or {}
        cuts = dict(zip(find_columns(list(given), names), given.values(), strict=True))
        self.columns_ = []
        for index, kind in enumerate(column_kinds(frame).values()):
            column = frame.iloc[:, index]
            if index in untouched:
                self.columns_.append(CleanedColumn(ColumnSteps(index)))
            elif column.isna().all() or column.isna().mean() > self.max_missing:
                continue
            elif kind == "number":
                steps = self._number_steps(_numbers(column), cuts.get(index, self.bins))
                self.columns_.append(CleanedColumn(ColumnSteps(index, steps=steps)))
            elif index in cuts:
                raise OptionError(f"{column.name!r} holds categories; give cuts for numbers only")
            else:
                self.columns_.append(self._fit_categories(index, column))
        if not self.columns_:
            raise DataError("every column is mostly missing; allow a larger fraction to be missing")
        return self

    def _number_steps(self, values: Array, bins: Bins) -> tuple[UnaryStep, ...]:
        """Outliers become missing, missing values the mean, and values their bin, in that order."""
        steps: list[UnaryStep] = []
        known = values[np.isfinite(values)]
        # The rarer value of a yes-or-no column is no outlier, however rare.
        if self.outliers is not None and len(np.unique(known)) > 2:
            low, high = known.mean() + np.array([-self.outliers, self.outliers]) * known.std()
            low, high = min(low, np.median(known)), max(high, np.median(known))
            for band in ([-np.inf], just_below([low])), (just_above([high]), [np.inf]):
                steps.append(Replace(_FEATURE, *map(np.array, (*band, [np.nan]))))
            known = known[(known >= low) & (known <= high)]
        if self.impute and len(known):
            steps.append(Impute(_FEATURE, np.array([known.mean()])))
        if len(cuts := _bin_tops(known, bins)):
            indices = np.append(np.arange(len(cuts) + 1), np.nan)
            steps.append(Lookup(_FEATURE, cuts, indices, match=False))
        return (Cast(_FEATURE, "float64"), *steps) if steps else ()

    def _fit_categories(self, index: int, column: pd.Series) -> CleanedColumn:
        """Rare and unseen categories become missing, and missing values the commonest category."""
        dtype = column.dtype
        if not isinstance(dtype, pd.CategoricalDtype):
            dtype = pd.Categorical(column.dropna().tolist()).dtype
        # Categories that are numbers stand for themselves, in C too.
        labels = () if dtype.categories.dtype.kind in "iuf" else tuple(dtype.categories.tolist())
        codes = _numbers(column, labels)
        seen, rows = np.unique(codes[~np.isnan(codes)], return_counts=True)
        kept = seen[rows >= min((self.rare or 0) * rows.sum(), rows.max())]
        missing = seen[rows.argmax()] if self.impute else np.nan
        lookup = Lookup(_FEATURE, kept, np.append(kept, [missing, missing]), match=True)
        return CleanedColumn(ColumnSteps(index, labels, steps=(lookup,)), dtype)

    def transform(self, X: TableLike) -> pd.DataFrame | Array:
        positions = [reading.position for reading in self.column_steps()]
        frame = self._frame(X, reset=False)
        columns = {index: column.apply(frame) for index, column in enumerate(self.columns_)}
        cleaned = pd.DataFrame(columns, frame.index).set_axis(frame.columns[positions], axis=1)
        return cleaned if isinstance(X, pd.DataFrame) else cleaned.to_numpy()

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        positions = [reading.position for reading in self.column_steps()]
        return _check_feature_names_in(self, input_features)[positions]

    def column_steps(self) -> list[ColumnSteps]:
        """How the importer, and so the C, reads each column."""
        check_is_fitted(self)
        return [column.reading for column in self.columns_]

    def _frame(self, X: TableLike, reset: bool) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            return validate_data(self, X, skip_check_array=True, reset=reset)
        return pd.DataFrame(validate_data(self, X, ensure_all_finite=False, reset=reset))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _bin_tops(known: Array, bins: Bins) -> Array:
    """The top of each bin but the last. A column of few enough values is left as it is."""
    if not isinstance(bins, int | np.integer):
        return np.unique(np.array([] if bins is None else bins, np.float64))
    if len(np.unique(known)) <= bins:
        return np.zeros(0)
    tops = np.quantile(known, np.arange(1, bins) / bins, method="inverted_cdf")
    return np.unique(np.minimum(tops, known[known < known.max()].max()))


def _numbers(column: pd.Series, labels: Sequence[Label] = ()) -> Array:
    """Each cell's code among the labels or, without any, the number that it is."""
    if labels:
        return LabelMatcher(labels).of(column)
    return column.to_numpy(np.float64, na_value=np.nan)
