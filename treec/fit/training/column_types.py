"""Giving each column the type that its cells, or the user, call for."""

import numpy as np
import pandas as pd

from treec.errors import DataError, OptionError, option
from treec.fit.training.config import Roles
from treec.fit.training.options import Assignment
from treec.fit.training.target import TargetColumn, known_target
from treec.inputs.kinds import column_kind
from treec.inputs.labels import LabelMatcher
from treec.wording import quoted_list

MOST_NUMERIC_CLASSES = 10  # a numeric target with more values than this is a quantity
MOST_CLASSES = 1000


def typed_target(column: pd.Series, roles: Roles) -> TargetColumn:
    """The target as classes or as a quantity, by `roles.task` or else by its cells."""
    name, distinct = str(column.name), column.nunique()
    if distinct < 2:
        raise DataError(
            f"{name!r} is {quoted_list(column[:1].tolist())} in every row, so there is nothing to "
            "learn; choose another target, or add rows"
        )
    numeric = column.dtype.kind in "iuf"
    quantity = numeric and (distinct > MOST_NUMERIC_CLASSES or bool((column % 1 != 0).any()))
    quantity = quantity and name not in (*roles.nominal, *roles.ordinal)
    if roles.task == "regress" or (roles.task is None and quantity):
        return known_target(column, ())
    if distinct > MOST_CLASSES:
        raise DataError(
            f"{name!r} has {distinct:,} classes, and the limit is {MOST_CLASSES:,}; "
            "choose another target, or merge its rare values"
        )
    classes = _categorical(column, roles).remove_unused_categories()
    labels = tuple(classes.categories.tolist())
    return TargetColumn(name, classes.codes.astype(np.intp), labels, classes.ordered)


def typed_input(column: pd.Series, roles: Roles) -> pd.Series | pd.Categorical:
    """An input as free text, numbers or a Categorical."""
    if column.name in roles.text:
        return column.astype(object)
    if column.dtype.kind in "iuf" and column.name not in (*roles.nominal, *roles.ordinal):
        return column
    cells = _categorical(column, roles)
    if any(isinstance(label, int) and abs(label) > 2**53 for label in cells.categories.tolist()):
        return cells.rename_categories(str)  # a float cannot tell such codes apart
    return cells


def _categorical(column: pd.Series, roles: Roles) -> pd.Categorical:
    name, cells = str(column.name), pd.Categorical(column)
    if cells.categories.dtype.kind == "f" and (cells.categories.to_numpy() % 1 == 0).all():
        cells = cells.rename_categories([int(number) for number in cells.categories])
    if name not in roles.ordinal:
        return cells.as_unordered() if name in roles.nominal else cells
    labels = cells.categories.tolist()
    if not (levels := roles.ordinal[name]):
        if isinstance(labels[0], str) and not isinstance(column.dtype, pd.CategoricalDtype):
            example = option("ordinal", Assignment({name: ["low", "middle", "high"]}))
            raise OptionError(
                f"{name!r} holds words, whose order is unknown; list {quoted_list(labels)} in "
                f"order, as in {example}"
            )
        return cells.as_ordered()
    ranks = np.array([LabelMatcher(levels)(label) for label in labels])
    if unlisted := [labels[index] for index in np.flatnonzero(ranks == len(levels))]:
        raise OptionError(f"{name!r} also holds {quoted_list(unlisted)}; list every level in order")
    return cells.reorder_categories([labels[index] for index in ranks.argsort()], ordered=True)


def typed_like(column: pd.Series, training: pd.Series) -> pd.Series | pd.Categorical:
    """A test table's column, with the type and the labels of the training table's."""
    if column_kind(training) == "number":
        if column.dtype.kind not in "iuf" and column.notna().any():
            raise DataError(f"{column.name!r} must hold numbers in the test table too; mend it")
        return column if column.notna().any() else column.astype(np.float64)
    labels = training.cat.categories.tolist()
    codes = np.nan_to_num(LabelMatcher(labels).of(column), nan=-1).astype(np.intp)
    if (codes == len(labels)).sum() == column.count() > 0:
        raise DataError(
            f"{column.name!r} holds {quoted_list(column.dropna().unique().tolist(), 3)} in the "
            f"test table, and {quoted_list(labels, 3)} in training; give both the same labels"
        )
    # One more category stands for all that training did not see.
    unseen = "unseen" if isinstance(labels[0], str | bool) else max(labels) + 1
    while unseen in labels:
        unseen += "'"
    cells = pd.Categorical.from_codes(codes, [*labels, unseen], training.cat.ordered)
    return cells if (codes == len(labels)).any() else cells.set_categories(training.cat.categories)
