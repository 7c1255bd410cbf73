"""Permutation importance (Breiman, 2001): how much of a metric is lost when a column is shuffled.

scikit-learn's permutation_importance predicts once for each column, which through a pipeline of
data frames costs far more than the predictions themselves. Here all copies go in one call.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from treec.fit.training.dataset import Dataset
from treec.fit.training.metrics import Predictions, score

Predict = Callable[[pd.DataFrame], Predictions]

# Limits on the work, which grows with the square of the number of columns.
MOST_COLUMNS, MOST_FOLDS = 1000, 10
_CELLS = 4_000_000  # predicted for one method, over all its folds
_ROWS = (20, 2000)  # in each shuffled copy


def permutation_importances(predict: Predict, table: Dataset, metric: str, folds: int) -> pd.Series:
    """Each column's importance on these rows, which are one of `folds` test sets."""
    random, names = np.random.default_rng(0), list(table.inputs)
    count = int(np.clip(_CELLS // folds // len(names) ** 2, *_ROWS))
    rows = random.permutation(len(table.inputs))
    if metric == "auc":  # the classes take turns, so that a small sample still has the rare ones
        classes = pd.Series(table.target.values[rows])
        rows = rows[np.argsort(classes.groupby(classes).cumcount(), kind="stable")]
    sample = table.take(np.resize(rows, count))
    # order[column, copy] lists rows. Copy 0 is intact, and copy n + 1 has column n shuffled.
    order = np.tile(np.arange(count), (len(names), len(names) + 1, 1))
    order[np.arange(len(names)), np.arange(len(names)) + 1] = random.permutation(count)
    copies = {name: sample.inputs[name].array[order[n].ravel()] for n, name in enumerate(names)}
    answers = predict(pd.DataFrame(copies))
    intact, *shuffled = (
        score(metric, sample.target, answers.take(copy), sample.weights)
        for copy in np.arange(len(answers.values)).reshape(-1, count)
    )
    return intact - pd.Series(shuffled, names)
