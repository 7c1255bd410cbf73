"""Target leakage: a column that alone predicts the target, as one recorded afterwards can."""

import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score, r2_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from treec.errors import DataError, option
from treec.fit.folds import Fold
from treec.fit.training.dataset import Dataset
from treec.fit.training.target import TargetColumn
from treec.inputs.kinds import column_kind
from treec.ir import Array

SUSPECT_KAPPA, SUSPECT_R2 = 0.93, 0.97  # rules of thumb: an honest column seldom scores so well
_FEWEST_ROWS, _MOST_ROWS = 20, 4000
_EXTRA_LEAVES = 64  # in a column's tree, beyond one for each class
_WORTH_A_TREE = 0.4  # of `_neighbour_agreement`; a column that leaks the target nears 1


def leakage_warnings(table: Dataset) -> list[str]:
    """A tree on each column alone learns from half of the rows, and answers for the other half."""
    if len(table.inputs) < _FEWEST_ROWS:
        return []
    sample = table.take(np.random.default_rng(0).permutation(len(table.inputs))[:_MOST_ROWS])
    target, found = sample.target, []
    try:
        folds = sample.inner_folds(seed=0, count=2)
    except DataError:  # too few rows or groups to hold any out
        return []
    actual = np.concatenate([target.values[test] for _, test in folds])
    if np.ptp(actual) == 0:
        return []
    for name, column in sample.inputs.items():
        numbers = _as_numbers(column)
        if _neighbour_agreement(numbers, target) < _WORTH_A_TREE:
            continue
        predicted = _predictions(numbers, target, folds)
        if target.labels:
            suspect = cohen_kappa_score(actual, predicted) >= SUSPECT_KAPPA
            evidence = f"{(predicted == actual).mean():.1%} right"
        else:
            explained = r2_score(actual, predicted)
            suspect, evidence = explained >= SUSPECT_R2, f"R² {explained:.3f}"
        if suspect:
            found.append(
                f"{name!r} alone gives {target.name!r} away ({evidence}); if it is known only "
                f"after the outcome, leave it out with {option('drop')}"
            )
    return found


def _as_numbers(column: pd.Series) -> Array:
    """Ranks, or codes with the commonest first, so that unseen ones fall among the rare."""
    if column_kind(column) == "number":
        return pd.factorize(column.to_numpy(), sort=True)[0] + 1
    codes = pd.factorize(column)[0] + 1
    return np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes]


def _neighbour_agreement(column: Array, target: TargetColumn) -> float:
    """How alike the targets of rows next to each other in a column are: 0 by chance, at most 1.

    It takes one sort, and so spares nearly every column its trees.
    """
    values = target.values[np.argsort(column, kind="stable")]
    if not target.labels:
        return float(1 - np.mean(np.diff(values) ** 2) / (2 * values.var()))
    by_chance = 1 - ((np.bincount(values) / len(values)) ** 2).sum()
    return float(1 - np.mean(np.diff(values) != 0) / by_chance)


def _predictions(column: Array, target: TargetColumn, folds: list[Fold]) -> Array:
    kind = DecisionTreeClassifier if target.labels else DecisionTreeRegressor
    tree = kind(max_leaf_nodes=_EXTRA_LEAVES + len(target.labels), random_state=0)
    X, y = column[:, None], target.values
    return np.concatenate([tree.fit(X[train], y[train]).predict(X[test]) for train, test in folds])
