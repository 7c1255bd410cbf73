import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.tree import DecisionTreeRegressor

from tests.support.rigs import small_forest
from treec import importers
from treec.witness.close_calls import close_calls, evolve, margins


def test_they_are_far_closer_than_any_given_row():
    X, y = load_breast_cancer(return_X_y=True)
    booster = GradientBoostingClassifier(n_estimators=30, max_depth=2, random_state=0)
    model = importers.load(booster.fit(X[:300], y[:300]))
    found = close_calls(model, X[300:].astype(np.float32))
    closest = abs(booster.decision_function(found[:1])[0])
    assert closest < abs(booster.decision_function(X[300:])).min() / 20


def test_they_are_distinct_repeatable_and_of_given_values():
    model, rows = small_forest()
    rows = rows.astype(np.uint8)
    found = close_calls(model, rows)
    assert (found.dtype, len(np.unique(found, axis=0))) == (np.uint8, 64)
    assert np.array_equal(found, close_calls(model, rows))
    assert (np.diff(margins(model, found)) >= 0).all()
    assert all(np.isin(new, given).all() for new, given in zip(found.T, rows.T, strict=True))


def test_a_regressor_has_none():
    X = np.arange(8.0).reshape(-1, 1)
    assert len(close_calls(importers.load(DecisionTreeRegressor().fit(X, X[:, 0])), X)) == 0


def test_breeding_combines_what_no_one_row_has():
    rows = np.eye(10)
    assert evolve(rows, lambda brood: -brood.sum(axis=1), 40, 200)[0].tolist() == [1] * 10
