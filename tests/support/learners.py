"""Tables and readings of fitted trees, for the learners' tests."""

import numpy as np
import pandas as pd

from tests.support import dataset

TITANIC = ["pclass", "sex", "age", "sibsp", "parch", "fare", "embarked"]


def titanic(name="titanic"):
    X, y = dataset(name)
    return X[TITANIC], y


def from_counts(counts, name="x"):
    """One column and a target, from {value: [rows of class 0, of class 1, ...]}."""
    cells = [(x, y) for x, row in counts.items() for y, n in enumerate(row) for _ in range(n)]
    values, classes = zip(*cells, strict=True)
    return pd.DataFrame({name: values}), np.array(classes)


def mixed_table(rows=400, seed=0, holes=0.1):
    """Every kind of column, and a score that they all bear on."""
    rng = np.random.default_rng(seed)
    number, grade, size = (
        rng.normal(size=rows).round(1),
        rng.integers(4, size=rows),
        ["S", "M", "L"],
    )
    ward, dose, level = rng.integers(5, size=rows), rng.integers(3, size=rows), grade % 3
    frame = pd.DataFrame(
        {
            "number": number,
            "echo": number + rng.normal(0, 0.4, rows).round(2),
            "ward": np.array(list("abcde"))[ward],
            "size": pd.Categorical.from_codes(level, size, ordered=True),
            "dose": pd.Categorical(np.array([0.1, 0.7, 2.0])[dose]),
            "flag": pd.array(grade > 1, "boolean"),
        }
    )
    score = number + 1.5 * (ward % 2) + level + 1.5 * (dose == 1) + (grade > 1)
    return frame.mask(rng.random(frame.shape) < holes), score + rng.normal(0, 0.3, rows)


def thirds(score):
    return np.array(["low", "mid", "high"])[pd.qcut(score, 3, labels=False)]


def tree_of(estimator):
    return estimator.to_ir().trees[0]


def root_column(estimator):
    return estimator.to_ir().inputs[tree_of(estimator).feature[0]].name


def leaf_sizes(estimator):
    tree = tree_of(estimator)
    return sorted(tree.statistics.rows[tree.is_leaf].tolist())


def groups(estimator, values):
    """The values of a lone column that share each leaf."""
    leaves = estimator.apply(pd.DataFrame({"x": values}))
    return sorted(
        ([v for v, at in zip(values, leaves, strict=True) if at == leaf] for leaf in set(leaves)),
        key=lambda group: values.index(group[0]),
    )


def fold_accuracy(estimator, X, y, fold=None):
    """Pooled over the folds; unless they are given, five, dealt in turn within each class."""
    fold = y.groupby(y).cumcount().to_numpy() % 5 if fold is None else fold
    right = 0
    for held in (fold == number for number in set(fold)):
        right += (estimator.fit(X[~held], y[~held]).predict(X[held]) == y[held]).sum()
    return right / len(y)
