"""Which rows each fit learns from, and which it is scored on."""

import warnings

import numpy as np
from sklearn.model_selection import (
    RepeatedKFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedShuffleSplit,
)

from treec.data.names import listing
from treec.errors import DataError
from treec.ir import Array
from treec.report.recipe import Splitting
from treec.report.table import Target

Fold = tuple[Array, Array]

INNER_FOLDS = 5


def make_folds(target: Target, splitting: Splitting) -> list[Fold]:
    """Classes are spread evenly. The one row of a class that has no other is never held out."""
    if not target.labels:
        return _split(np.zeros(len(target.values), int), splitting, stratify=False)
    shared = np.bincount(target.values)[target.values] > 1
    rows, alone = np.flatnonzero(shared), np.flatnonzero(~shared)
    if len(np.unique(target.values[rows])) < 2:
        raise DataError(
            f"fewer than two classes of {target.name!r} have a second row, so none can be held "
            "out; add rows"
        )
    folds = _split(target.values[rows], splitting, stratify=True)
    return [(np.union1d(rows[train], alone), np.sort(rows[test])) for train, test in folds]


def _split(classes: Array, splitting: Splitting, stratify: bool) -> list[Fold]:
    if splitting.holdout is None:
        repeated = RepeatedStratifiedKFold if stratify else RepeatedKFold
        splitter = repeated(
            n_splits=splitting.folds, n_repeats=splitting.repeats, random_state=splitting.seed
        )
    else:
        shuffled = StratifiedShuffleSplit if stratify else ShuffleSplit
        splitter = shuffled(
            splitting.repeats, test_size=splitting.holdout, random_state=splitting.seed
        )
    try:
        with warnings.catch_warnings(action="ignore"):  # of small classes: see small_class_notes
            return list(splitter.split(classes, classes))
    except ValueError as error:
        remedy = "use fewer --folds" if splitting.holdout is None else "change --holdout"
        raise DataError(
            f"{len(classes):,} rows, in these classes, are too few for {splitting}; {remedy}"
        ) from error


def inner_folds(target: Target, seed: int) -> list[Fold]:
    """Folds for a search among training rows; fewer where there are few rows."""
    most = np.bincount(target.values).max() if target.labels else len(target.values) // 2
    return make_folds(target, Splitting(int(np.clip(most, 2, INNER_FOLDS)), seed=seed))


def small_class_notes(target: Target, splitting: Splitting) -> list[str]:
    if not target.labels:
        return []
    enough = 1 / splitting.holdout if splitting.holdout else splitting.folds
    counts = np.bincount(target.values)
    small = [label for label, count in zip(target.labels, counts, strict=True) if count < enough]
    if not small:
        return []
    return [
        f"too few rows are {listing(small)} for each test set to hold one, so figures are rough"
    ]
