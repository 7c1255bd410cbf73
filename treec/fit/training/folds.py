"""Which rows each fit learns from, and which it is scored on."""

import warnings
from dataclasses import replace

import numpy as np
from sklearn.model_selection import (
    RepeatedKFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedShuffleSplit,
)

from treec.errors import DataError
from treec.fit.training.config import Splitting
from treec.fit.training.dependence import Groups, Times
from treec.fit.training.table import Dataset
from treec.fit.training.target import Target
from treec.ir import Array
from treec.wording import quoted_list

Fold = tuple[Array, Array]

INNER_FOLDS = 5


def make_folds(
    target: Target, splitting: Splitting, groups: Groups | None = None, times: Times | None = None
) -> list[Fold]:
    """No group is on both sides of a fold, and with times, every test row is later than training.

    There are fewer folds than asked for if there are fewer groups or times.
    """
    if times:
        folds = _forward_folds(times, splitting)
        return _without_shared_groups(folds, groups, splitting.seed) if groups else folds
    return _group_folds(target, groups, splitting) if groups else _row_folds(target, splitting)


def _row_folds(target: Target, splitting: Splitting) -> list[Fold]:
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


def _group_folds(target: Target, groups: Groups, splitting: Splitting) -> list[Fold]:
    """Groups are dealt as rows are, each under the rarest class that it holds.

    scikit-learn's StratifiedGroupKFold loops over the groups in Python, and has no held-out share.
    """
    unit = np.unique(groups.numbers, return_inverse=True)[1]
    strata = np.zeros(unit.max() + 1, np.intp)
    if len(strata) < 2:
        raise DataError(f"all rows have one {quoted_list(groups.columns)}, so none can be held out")
    if target.labels:
        rarity = np.argsort(np.argsort(-np.bincount(target.values), kind="stable"))
        np.maximum.at(strata, unit, rarity[target.values])
        strata[np.bincount(strata)[strata] == 1] = np.bincount(strata).argmax()
    if splitting.folds:
        splitting = replace(splitting, folds=min(splitting.folds, len(strata)))
    try:
        folds = _split(strata, splitting, stratify=True)
    except DataError:  # too few groups of each class to spread them evenly
        folds = _split(strata, splitting, stratify=False)
    held_out = (np.isin(unit, test) for _, test in folds)
    return [(np.flatnonzero(~held), np.flatnonzero(held)) for held in held_out]


def _forward_folds(times: Times, splitting: Splitting) -> list[Fold]:
    """Each period is predicted from all before it. Rows of one time are in one period."""
    _, moment, sizes = np.unique(times.values, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise DataError(f"all rows have one {times.column!r}, so none is later; choose another")
    if splitting.holdout:
        shares = np.array([1 - splitting.holdout])
    else:
        shares = np.linspace(0, 1, (splitting.folds or 1) + 2)[1:-1]
    before = np.cumsum(sizes)[:-1] / len(moment)
    starts = np.unique([np.abs(before - share).argmin() + 1 for share in shares])
    period = np.searchsorted(starts, moment, side="right")
    return [
        (np.flatnonzero(period < number), np.flatnonzero(period == number))
        for number in range(1, len(starts) + 1)
    ]


def _without_shared_groups(folds: list[Fold], groups: Groups, seed: int) -> list[Fold]:
    """Of the groups with rows on both sides, half keep their earlier rows and half their later."""
    random, numbers, parted = np.random.default_rng(seed), groups.numbers, []
    for train, test in folds:
        shared = random.permutation(np.intersect1d(numbers[train], numbers[test]))
        train = train[~np.isin(numbers[train], shared[1::2])]
        test = test[~np.isin(numbers[test], shared[0::2])]
        if len(train) and len(test):
            parted.append((train, test))
    if not parted:
        raise DataError(f"no later row can be held out with {groups} together; see --independent")
    return parted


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


def inner_folds(table: Dataset, seed: int, count: int = INNER_FOLDS) -> list[Fold]:
    """Folds for a choice among training rows; fewer where there are few rows."""
    target = table.target
    most = np.bincount(target.values).max() if target.labels else len(target.values) // 2
    return inner_splits(table, Splitting(int(np.clip(most, 2, count)), seed=seed))


def inner_splits(table: Dataset, splitting: Splitting) -> list[Fold]:
    """Training rows may all be of one group, or of one time. They are then split without it."""
    groups = table.groups if table.groups and np.ptp(table.groups.numbers) else None
    times = table.times if table.times and len(np.unique(table.times.values)) > 1 else None
    return make_folds(table.target, splitting, groups, times)


def describe_folds(table: Dataset, splitting: Splitting, folds: list[Fold]) -> str:
    if splitting.folds:
        splitting = replace(splitting, folds=len(folds) // splitting.repeats)
    scheme = str(splitting)
    if table.times and splitting.holdout:
        scheme = f"the last {100 * splitting.holdout:g}% of the rows by {table.times.column!r}"
    elif table.times:
        periods = "the last period" if len(folds) == 1 else f"each of {len(folds)} periods"
        scheme = f"predicting {periods} of {table.times.column!r} from those before"
    return f"{scheme}, with {table.groups} together" if table.groups else scheme


def small_class_notes(target: Target, splitting: Splitting) -> list[str]:
    if not target.labels:
        return []
    enough = 1 / splitting.holdout if splitting.holdout else splitting.folds
    counts = np.bincount(target.values)
    small = [label for label, count in zip(target.labels, counts, strict=True) if count < enough]
    if not small:
        return []
    return [
        f"too few rows are {quoted_list(small)} for each test set to hold one, so figures are rough"
    ]
