"""Finding a column that alone gives the target away, as one recorded after the outcome does."""

import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score, r2_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from treec.ir import Array
from treec.report.table import Table, kind_of

SUSPECT_KAPPA = 0.93
SUSPECT_R2 = 0.97
_MOST_ROWS = 4000


def giveaway_warnings(table: Table) -> list[str]:
    """A tree on each column alone learns from half of the rows, and answers for the other half."""
    if len(table.inputs) < 20:
        return []
    sample = table.take(np.random.default_rng(0).permutation(len(table.inputs))[:_MOST_ROWS])
    target, found = sample.target, []
    if np.ptp(target.values) == 0:
        return []
    for name, column in sample.inputs.items():
        guesses = _guesses(_as_numbers(column), target.values, len(target.labels))
        if target.labels:
            suspect = cohen_kappa_score(target.values, guesses) >= SUSPECT_KAPPA
            evidence = f"{(guesses == target.values).mean():.1%} right"
        else:
            explained = r2_score(target.values, guesses)
            suspect, evidence = explained >= SUSPECT_R2, f"R² {explained:.3f}"
        if suspect:
            found.append(
                f"{name!r} alone gives {target.name!r} away ({evidence}); if it is known only "
                "after the outcome, --drop it"
            )
    return found


def _as_numbers(column: pd.Series) -> Array:
    """Ranks, or codes with the commonest first, so that unseen ones fall among the rare."""
    if kind_of(column) == "number":
        return column.rank(method="dense").fillna(0).to_numpy()
    codes = pd.factorize(column)[0] + 1
    return np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes]


def _guesses(column: Array, values: Array, class_count: int) -> Array:
    kind = DecisionTreeClassifier if class_count else DecisionTreeRegressor
    tree, guesses = kind(max_leaf_nodes=64 + class_count, random_state=0), values.copy()
    first_half = np.arange(len(values)) < len(values) // 2
    for train in (first_half, ~first_half):
        guesses[~train] = tree.fit(column[train, None], values[train]).predict(column[~train, None])
    return guesses
