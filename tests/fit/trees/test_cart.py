import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix
from sklearn.tree import DecisionTreeRegressor

from tests.support import dataset
from tests.support.learners import (
    fold_accuracy,
    from_counts,
    groups,
    leaf_sizes,
    mixed_table,
    titanic,
    tree_of,
)
from treec import CARTClassifier, CARTRegressor

STUMP = {"max_depth": 1, "min_samples_split": 2, "min_samples_leaf": 1}


def improvement(criterion, left, right):
    """From the criteria's definitions, for each side's class counts."""
    share = left.sum() / (left + right).sum()
    p, q, both = left / left.sum(), right / right.sum(), (left + right) / (left + right).sum()
    if criterion == "gini":
        return share * p @ p + (1 - share) * q @ q - both @ both
    gap = np.abs(p - q).sum() / 2 if criterion == "twoing" else np.abs(np.cumsum(p - q)).max()
    return share * (1 - share) * gap**2


@pytest.mark.parametrize("criterion", ["gini", "twoing", "ordered-twoing"])
@pytest.mark.parametrize(("classes", "kind"), [(2, "nominal"), (4, "nominal"), (4, "ordinal")])
@pytest.mark.parametrize("seed", range(3))
def test_the_split_is_the_best_of_all(criterion, classes, kind, seed):
    counts = np.random.default_rng(seed).integers(1, 20, (7, classes))
    sides = [np.array(side, bool) for side in itertools.product([0, 1], repeat=7)][1:-1]
    sides = [side for side in sides if kind == "nominal" or np.diff(side).sum() == 1]
    best = max(improvement(criterion, counts[s].sum(0), counts[~s].sum(0)) for s in sides)
    X, y = from_counts(dict(enumerate(counts)))
    y = pd.Categorical.from_codes(y, list("bdac")[:classes], ordered=True)
    found = tree_of(
        CARTClassifier(criterion=criterion, **{kind: ["x"]}, **STUMP).fit(X, y)
    ).statistics
    assert found.statistic[0] == pytest.approx(best)
    in_order = found.class_counts[1:, np.argsort(np.argsort(y.categories))]
    assert improvement(criterion, *in_order) == pytest.approx(best)


def test_many_categories_are_sorted_by_each_class_in_turn():
    counts = {f"c{n:02}": [[9, 1, 0], [1, 9, 0], [0, 0, 10]][n % 3] for n in range(30)}
    fitted = CARTClassifier(**STUMP).fit(*from_counts(counts))
    assert list(counts)[2::3] in groups(fitted, list(counts))


@pytest.mark.parametrize("cp", [None, 0.0005, 0.02])
def test_least_squares_and_its_pruning_agree_with_scikit_learn(cp):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 4)).astype(np.float32)
    y, weights = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=6000), rng.integers(1, 3, 6000)
    limits = {"min_samples_split": 60, "min_samples_leaf": 20}
    ours = CARTRegressor(cp=cp, **limits).fit(X, y, weights)
    rows, repeated = X.repeat(weights, axis=0), y.repeat(weights)
    theirs = DecisionTreeRegressor(ccp_alpha=(cp or 0) * repeated.var(), **limits).fit(
        rows, repeated
    )
    assert ours.get_n_leaves() == theirs.get_n_leaves()
    assert ours.predict(X) == pytest.approx(theirs.predict(X))
    assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_, abs=1e-3)


@pytest.mark.parametrize(
    ("options", "leaves", "confusion"),
    [
        ({}, 8, [732, 77, 151, 349]),
        ({"priors": {0: 0.3, 1: 0.7}}, 12, [585, 224, 67, 433]),
        ({"costs": {(1, 0): 4}}, 15, [570, 239, 57, 443]),
        ({"costs": [[0, 1], [4, 0]]}, 15, [570, 239, 57, 443]),
    ],
)
def test_surrogates_priors_and_costs_give_rparts_titanic_trees(options, leaves, confusion):
    X, y = titanic("real titanic")
    fitted = CARTClassifier(cp=0.01, **options).fit(X, y)
    assert fitted.get_n_leaves() == leaves
    assert confusion_matrix(y, fitted.predict(X)).ravel().tolist() == confusion


def test_it_gives_rparts_housing_tree():
    fitted = CARTRegressor(cp=0.01).fit(*dataset("california_housing"))
    assert leaf_sizes(fitted) == [528, 1338, 2453, 2502, 2519, 3386, 3417, 4497]


@pytest.mark.parametrize(
    ("name", "rpart"),
    [("adult", 0.8496), ("letter", 0.8250), ("shuttle", 0.9993), ("satellite", 0.8606)],
)
def test_it_is_as_accurate_as_rpart(name, rpart):
    assert fold_accuracy(CARTClassifier(cp=0.0001), *dataset(name)) > rpart - 0.005


def test_equal_priors_make_the_root_even():
    X, y = from_counts({"a": [90, 10]})
    assert CARTClassifier(priors="equal").fit(X, y).predict_proba(X[:1]).tolist() == [[0.5, 0.5]]


def test_surrogates_stand_in_by_rank_and_then_the_larger_child_does():
    x = np.arange(100.0)
    y = x >= 40
    close, far = np.where(x < 2, -99, -x), np.where(y ^ (x % 10 == 0), "high", "low")
    X = pd.DataFrame({"far": far, "close": close, "x": x, "noise": x % 2})
    fitted = CARTClassifier(expect_missing=True).fit(X, y)
    assert tree_of(fitted).feature.tolist() == [2, 1, 0]
    new = pd.DataFrame({"far": ["high", "low", "new", None], "close": [-5, None, None, None]})
    assert fitted.predict(new.assign(x=np.nan, noise=0)).tolist() == [False, False, True, True]
    fewer = CARTClassifier(expect_missing=True, max_surrogates=1).fit(X, y)
    assert tree_of(fewer).feature.tolist() == [2, 1]


def test_only_columns_with_gaps_get_surrogates_unless_asked():
    assert np.diff(tree_of(CARTRegressor().fit(*mixed_table(holes=0))).first_test).max() == 1
    assert np.diff(tree_of(CARTRegressor().fit(*mixed_table())).first_test).max() > 1


def test_a_split_must_improve_by_the_least_asked():
    tree = tree_of(CARTClassifier(min_impurity_decrease=0.005).fit(*titanic()))
    assert tree.node_count > 5
    assert np.nanmin(tree.statistics.statistic) >= 0.005


def test_stopping_early_under_cp_changes_nothing(monkeypatch):
    X, score = mixed_table(5000)
    y = score > np.median(score)
    stopped = CARTClassifier(cp=1e-6).fit(X, y)
    monkeypatch.setattr("treec.fit.trees.loss.Misclassification.least_recoverable", lambda *_: 0.0)
    assert leaf_sizes(stopped) == leaf_sizes(CARTClassifier(cp=1e-6).fit(X, y))
