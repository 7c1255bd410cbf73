"""Dividing rows into folds: the rows that a fit learns from, and those that it is scored on."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn import model_selection as splitters

from treec.errors import DataError, option
from treec.ir import Array
from treec.wording import quoted_list

Fold = tuple[Array, Array]  # the indices of the training rows, and of the test rows


@dataclass(frozen=True)
class Splitting:
    """k-fold cross-validation or, with `holdout`, that proportion of the rows held out."""

    folds: int | None = None
    holdout: float | None = None
    repeats: int = 1
    seed: int = 0

    def by_default(self, folds: int | None = None, holdout: float | None = None) -> "Splitting":
        """This splitting if it has folds or a holdout, and otherwise one with those given."""
        return self if self.folds or self.holdout else replace(self, folds=folds, holdout=holdout)

    def __str__(self) -> str:
        if self.holdout is None:
            times = f", repeated {self.repeats} times" if self.repeats > 1 else ""
            return f"{self.folds}-fold cross-validation{times}"
        splits = "one split" if self.repeats == 1 else f"{self.repeats:,} splits"
        return f"{splits} with {100 * self.holdout:g}% of the rows held out"


class Groups(NamedTuple):
    """Sets of related rows, such as each patient's, that no fold may divide."""

    numbers: Array  # each row's group
    columns: tuple[str, ...]  # the columns that name the groups; none for copies of a row

    def __str__(self) -> str:
        if not self.columns:
            return "copies of a row"
        return f"the rows of each {quoted_list(self.columns)}"


class Times(NamedTuple):
    """When each row was recorded. Only the order of the values matters."""

    values: Array
    column: str


def make_folds(
    y: Array, splitting: Splitting, groups: Groups | None = None, times: Times | None = None
) -> list[Fold]:
    """Folds for scoring. `y` holds class numbers as integers, or a quantity as floats.

    No group is on both sides of a fold. With times, every test row is later than every training
    row. There are fewer folds than asked for if there are fewer groups or times.
    """
    if times:
        folds = _forward_folds(times, splitting)
        return _without_shared_groups(folds, groups, splitting.seed) if groups else folds
    if groups:
        return _group_folds(y, groups, splitting)
    return _class_folds(y, splitting) if y.dtype.kind == "i" else _split(y, splitting, False)


def dealt_folds(classes: Array, splitting: Splitting) -> list[Fold]:
    """Folds for pruning, which must work on as few as two rows, whatever their classes.

    The rows are shuffled, sorted by class and dealt out like cards, so the folds are stratified.
    """
    count = len(classes)
    shuffled = np.random.default_rng(splitting.seed).permutation(count)
    turn = np.argsort(shuffled[np.argsort(classes[shuffled], kind="stable")])
    if folds := splitting.folds:
        return _from_masks(turn % folds == number for number in range(min(folds, count)))
    held_count = np.clip(round(count * (splitting.holdout or 0)), 1, count - 1)
    return _from_masks([turn * held_count % count < held_count])


def _from_masks(held_out: Iterable[Array]) -> list[Fold]:
    return [(np.flatnonzero(~is_held), np.flatnonzero(is_held)) for is_held in held_out]


def _class_folds(classes: Array, splitting: Splitting) -> list[Fold]:
    """Stratified folds. The only row of a class is never held out."""
    has_peer = np.bincount(classes)[classes] > 1
    rows, alone = np.flatnonzero(has_peer), np.flatnonzero(~has_peer)
    if len(np.unique(classes[rows])) < 2:
        raise DataError(
            "fewer than two classes have a second row, so none can be held out; add rows"
        )
    folds = _split(classes[rows], splitting, stratify=True)
    return [(np.union1d(rows[train], alone), np.sort(rows[test])) for train, test in folds]


def _group_folds(y: Array, groups: Groups, splitting: Splitting) -> list[Fold]:
    """Whole groups are split as rows are, each stratified by the rarest class that it holds.

    scikit-learn's StratifiedGroupKFold loops over the groups in Python, and has no holdout.
    """
    group = np.unique(groups.numbers, return_inverse=True)[1]
    strata = np.zeros(group.max() + 1, np.intp)
    if len(strata) < 2:
        raise DataError(f"all rows have one {quoted_list(groups.columns)}, so none can be held out")
    if y.dtype.kind == "i":
        rarity = np.argsort(np.argsort(-np.bincount(y), kind="stable"))
        np.maximum.at(strata, group, rarity[y])
        strata[np.bincount(strata)[strata] == 1] = np.bincount(strata).argmax()
    if splitting.folds:
        splitting = replace(splitting, folds=min(splitting.folds, len(strata)))
    try:
        folds = _split(strata, splitting, stratify=True)
    except DataError:  # too few groups of each class to spread them evenly
        folds = _split(strata, splitting, stratify=False)
    return _from_masks(np.isin(group, test) for _, test in folds)


def _forward_folds(times: Times, splitting: Splitting) -> list[Fold]:
    """Each period is predicted from all before it. Rows of one time are in one period."""
    _, moment, sizes = np.unique(times.values, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise DataError(f"all rows have one {times.column!r}, so none is later; choose another")
    if splitting.holdout:
        cuts = np.array([1 - splitting.holdout])
    else:
        cuts = np.linspace(0, 1, (splitting.folds or 1) + 2)[1:-1]
    before = np.cumsum(sizes)[:-1] / len(moment)
    starts = np.unique([np.abs(before - cut).argmin() + 1 for cut in cuts])
    return [
        (np.flatnonzero(moment < start), np.flatnonzero((start <= moment) & (moment < end)))
        for start, end in zip(starts, [*starts[1:], len(sizes)], strict=True)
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
        remedy = option("independent", True)
        raise DataError(f"no later row can be held out with {groups} together; see {remedy}")
    return parted


def _split(y: Array, splitting: Splitting, stratify: bool) -> list[Fold]:
    repeats, seed = splitting.repeats, splitting.seed
    if splitting.holdout is None:
        kind = splitters.RepeatedStratifiedKFold if stratify else splitters.RepeatedKFold
        splitter = kind(n_splits=splitting.folds, n_repeats=repeats, random_state=seed)
        remedy = f"use fewer {option('folds')}"
    else:
        kind = splitters.StratifiedShuffleSplit if stratify else splitters.ShuffleSplit
        splitter = kind(repeats, test_size=splitting.holdout, random_state=seed)
        remedy = f"change {option('holdout')}"
    try:
        with warnings.catch_warnings(action="ignore"):  # an experiment notes small classes itself
            return list(splitter.split(y, y))
    except ValueError as error:
        raise DataError(
            f"{len(y):,} rows, in these classes, are too few for {splitting}; {remedy}"
        ) from error
