import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treec
from tests.support import assert_same_bits
from tests.support.libraries import assert_matches_library, assert_predicts_alike, blobs
from treec.errors import ModelError, UnsupportedError


def test_an_integer_at_the_threshold():
    tree = DecisionTreeClassifier().fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    assert treec.load(tree).predict(np.array([[2], [3]])).tolist() == [0, 1]


def test_a_very_deep_tree():
    x = np.arange(1200.0)[:, None]
    tree = DecisionTreeClassifier().fit(x, np.arange(1200) % 2)
    assert tree.get_depth() == 1199
    assert_predicts_alike(tree, x)


def test_leaves_and_statistics_are_the_librarys():
    X, y = blobs(classes=3)
    forest = ensemble.RandomForestClassifier(5, max_leaf_nodes=9, random_state=0).fit(X, y)
    np.testing.assert_array_equal(treec.load(forest).predict_leaf(X), forest.apply(X))
    [tree] = treec.load(DecisionTreeClassifier().fit(X, y)).to_ir().trees
    assert tree.statistics.class_counts[0] == pytest.approx([40, 40, 40])


def test_a_raw_score_of_zero_is_a_different_class_in_the_two_boosters():
    X, y = np.zeros((40, 1)), ["a", "b"] * 20
    classic = ensemble.GradientBoostingClassifier(n_estimators=1).fit(X, y)
    histogram = ensemble.HistGradientBoostingClassifier(max_iter=1).fit(X, y)
    assert [assert_predicts_alike(e, X).predict(X)[0] for e in (classic, histogram)] == ["b", "a"]


def test_histogram_boosting_matches_odd_numeric_categories_exactly():
    X = np.column_stack([np.arange(120.0), np.tile([-2.5, 0.1, 7, np.nan], 30)])
    booster = ensemble.HistGradientBoostingRegressor(max_iter=3, categorical_features=[1])
    booster.fit(X, np.tile([1, 9, 4, 9], 30))
    rows = np.column_stack([np.zeros(6), [-2.5, -2, 0.1, float(np.float32(0.1)), 7.5, np.nan]])
    assert_same_bits(treec.load(booster).predict(rows), booster.predict(rows))


def test_an_isolation_forests_raw_score_is_log2_of_the_anomaly_score():
    X, _ = blobs()
    forest = ensemble.IsolationForest(n_estimators=9, contamination=0.1, random_state=0).fit(X)
    model = assert_predicts_alike(forest, X)
    assert_same_bits(-(2 ** model.predict_raw(X)), forest.score_samples(X))


def test_bagging_whose_trees_miss_a_class():
    X, y = blobs(classes=9)
    bagging = ensemble.BaggingClassifier(max_samples=5, random_state=0).fit(X, y)
    assert_matches_library(bagging, X, [None])


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(),
        ensemble.AdaBoostClassifier(n_estimators=2),
        ensemble.HistGradientBoostingClassifier(max_iter=2),
    ],
)
def test_a_model_that_saw_one_class(estimator):
    X, _ = blobs()
    assert set(treec.load(estimator.fit(X, ["only"] * len(X))).predict(X)) == {"only"}


def test_several_targets_with_their_own_labels():
    X, y = blobs(classes=3)
    targets = np.column_stack([np.array([*"xyz"])[y], np.where(X[:, 0] > 0, "up", "down")])
    forest = ensemble.ExtraTreesClassifier(3, random_state=0).fit(X, targets)
    np.testing.assert_array_equal(treec.load(forest).predict(X), forest.predict(X))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda tree: GridSearchCV(tree, {"max_depth": [1, 4]}, cv=2),
        lambda tree: RFE(tree, n_features_to_select=2),
        lambda tree: FrozenEstimator(tree.fit(*blobs())),
    ],
)
def test_a_wrapper_gives_its_fitted_model(wrap):
    X, y = blobs()
    estimator = wrap(DecisionTreeClassifier(random_state=0)).fit(X, y)
    assert_predicts_alike(estimator, X)
    assert_matches_library(estimator, X, [None])


class Annotated(DecisionTreeRegressor):
    author = "anyone"


class Doubling(DecisionTreeRegressor):
    def predict(self, X):
        return 2 * super().predict(X)


def test_a_subclass_that_keeps_its_parents_answers_is_taken():
    assert_predicts_alike(Annotated().fit(*blobs()), blobs()[0])


@pytest.mark.parametrize(
    ("estimator", "named"),
    [
        (Doubling(), "Doubling"),
        (LogisticRegression(), "LogisticRegression"),
        (ensemble.BaggingRegressor(KNeighborsRegressor(), 2), "KNeighborsRegressor"),
        (ensemble.GradientBoostingRegressor(n_estimators=1, init=KNeighborsRegressor()), "KNeigh"),
    ],
)
def test_other_models_are_refused_by_name(estimator, named):
    with pytest.raises(UnsupportedError, match=named):
        treec.load(estimator.fit(*blobs()))


def test_dates_as_classes_are_refused():
    X, y = blobs()
    dates = pd.to_datetime(["2020-01-01", "2021-01-01"]).to_numpy("datetime64[ns]")[y]
    with pytest.raises(UnsupportedError, match="datetime"):
        treec.load(DecisionTreeClassifier().fit(X, dates))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (DecisionTreeClassifier(), "DecisionTreeClassifier is not fitted"),
        (ensemble.RandomForestRegressor(), "RandomForestRegressor is not fitted"),
        (GridSearchCV(DecisionTreeClassifier(), {}), "GridSearchCV is not fitted"),
        (GridSearchCV(DecisionTreeClassifier(), {}, refit=False).fit(*blobs()), "refit=True"),
        (DecisionTreeClassifier, "is a class"),
        (None, "NoneType .* is not a model"),
    ],
)
def test_what_is_no_fitted_model_is_refused(source, cause):
    with pytest.raises(ModelError, match=cause):
        treec.load(source)
