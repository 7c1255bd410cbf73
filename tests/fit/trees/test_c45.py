import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import make_classification

from tests.support import dataset
from tests.support.learners import (
    fold_accuracy,
    from_counts,
    groups,
    mixed_table,
    root_column,
    thirds,
    titanic,
    tree_of,
)
from treec import C45Classifier
from treec.fit.trees.kernels.error_pruning import pessimistic_errors

PLAIN = {"group_categories": False, "confidence": None}


def weather():
    """Quinlan's fourteen days."""
    X = pd.DataFrame(
        {
            "outlook": list("ssorrrossrsoor"),
            "temperature": list("hhhmcccmcmmmhm"),
            "humidity": list("hhhhnnnhnnnhnh"),
            "windy": [c == "t" for c in "ftfffttfffttft"],
        }
    )
    return X, list("nnyyynynyyyyyn")


@pytest.mark.parametrize(("criterion", "expected"), [("gain", 0.2467), ("gain-ratio", 0.1564)])
@pytest.mark.parametrize("confidence", [None, 0.25])
def test_it_grows_the_textbook_tree(criterion, expected, confidence):
    options = PLAIN | {"confidence": confidence}
    fitted = C45Classifier(criterion=criterion, **options).fit(*weather())
    assert tree_of(fitted).feature.tolist() == [0, 3, 2]
    assert tree_of(fitted).statistics.statistic[0] == pytest.approx(expected, abs=1e-4)
    assert (fitted.get_n_leaves(), fitted.score(*weather())) == (5, 1)


def test_an_unknown_value_goes_down_every_branch():
    X, y = weather()
    X.loc[11, "outlook"] = None
    fitted = C45Classifier(max_depth=1, **PLAIN).fit(X[["outlook"]], y)
    found = tree_of(fitted).statistics
    assert found.statistic[0] == pytest.approx(0.199 / 1.809, abs=1e-3)
    assert found.rows[1:] == pytest.approx([3 + 3 / 13, 5 + 5 / 13, 5 + 5 / 13])
    unknown = pd.DataFrame({"outlook": [None, "fog"]})
    assert fitted.predict_proba(unknown) == pytest.approx(np.array([[5 / 14, 9 / 14]] * 2))


def test_it_blends_only_where_training_had_gaps_unless_asked():
    X, score = mixed_table(holes=0)
    assert not C45Classifier().fit(X, thirds(score)).to_ir().blends
    assert C45Classifier(expect_missing=True).fit(X, thirds(score)).to_ir().blends


def test_gain_prefers_many_branches_and_the_ratio_does_not():
    y = np.arange(64) // 32
    X = pd.DataFrame({"many": (np.arange(64) // 2).astype(str), "two": y ^ (np.arange(64) < 3)})
    assert root_column(C45Classifier(criterion="gain", **PLAIN).fit(X, y)) == "many"
    assert root_column(C45Classifier(**PLAIN).fit(X, y)) == "two"


def test_a_high_ratio_from_a_few_rows_does_not_win():
    row = np.arange(100)
    X = pd.DataFrame({"few": row < 5, "broad": (row < 35) | (row >= 85)})
    assert root_column(C45Classifier(max_depth=1, **PLAIN).fit(X, row < 50)) == "broad"
    ratios = [
        tree_of(C45Classifier(**PLAIN).fit(X[[c]], row < 50)).statistics.statistic[0] for c in X
    ]
    assert ratios[0] > ratios[1]


def test_alike_categories_share_a_branch():
    counts = {"a": [40, 1, 0], "b": [0, 40, 1], "c": [40, 0, 1], "d": [1, 0, 40], "e": [1, 40, 0]}
    grouped = C45Classifier().fit(*from_counts(counts))
    assert groups(grouped, list(counts)) == [["a", "c"], ["b", "e"], ["d"]]
    assert C45Classifier(group_categories=False).fit(*from_counts(counts)).get_n_leaves() == 5


def test_a_cut_is_a_training_value_and_pays_for_its_choice():
    fitted = C45Classifier(criterion="gain").fit(*from_counts({1: [8, 0], 2: [8, 0], 10: [0, 16]}))
    assert tree_of(fitted).cuts.tolist() == [2]
    assert tree_of(fitted).statistics.statistic[0] == pytest.approx(1 - np.log2(2) / 32)


@pytest.mark.parametrize(("rows", "errors"), [(1, 0), (6, 0), (16, 1), (100, 20), (5000, 40)])
def test_a_leaf_is_charged_its_upper_confidence_limit(rows, errors):
    limit = 0.25, stats.norm.isf(0.25)
    found = pessimistic_errors.py_func(np.array([rows - errors, errors]), limit)
    assert found == pytest.approx(rows * stats.beta.isf(0.25, errors + 1, rows - errors), 0.04)


def noisy_classes(rows):
    """Ten overlapping classes, on which a tree grows large and has much to prune."""
    X, y = make_classification(
        rows, 16, n_informative=10, n_classes=10, class_sep=2, random_state=0
    )
    return pd.DataFrame(X.round()).add_prefix("x"), pd.Series(y)


def test_each_kind_of_pruning_shrinks_the_tree():
    X, y = noisy_classes(4000)
    kinds = [{"confidence": c, "global_pruning": False} for c in (None, 0.25, 0.01)]
    kinds += [{"confidence": 0.01}, {"confidence": 0.01, "cp": 0.002}]
    sizes = [C45Classifier(**options).fit(X, y).get_n_leaves() for options in kinds]
    assert all(np.diff(sizes) < 0), sizes


def test_raised_branches_count_the_rows_that_now_reach_them():
    X, y = noisy_classes(4000)
    fitted = C45Classifier(confidence=0.05).fit(X, y)
    tree, counts = tree_of(fitted), pd.crosstab(fitted.apply(X), y)
    assert (tree.statistics.class_counts[tree.is_leaf] == counts).all(axis=None)
    # Only a raised branch can give a node a split that was not the best for its rows.
    raised, leaves = 0, fitted.apply(X)
    for node in np.flatnonzero(~tree.is_leaf)[-60:]:
        rows = np.isin(leaves, tree.children()[node])
        if rows.sum() == tree.statistics.rows[node]:
            alone = C45Classifier(max_depth=1, confidence=0.99, global_pruning=False)
            own = tree_of(alone.fit(X[rows], y[rows])).statistics.statistic[0]
            raised += own != pytest.approx(tree.statistics.statistic[node])
    assert raised


def test_fractional_cases_add_up_however_small_they_get(monkeypatch):
    X, score = mixed_table(2000, holes=0.4)
    exact = C45Classifier().fit(X, thirds(score))
    monkeypatch.setattr("treec.fit.trees.growth.frontier._MAX_FRACTIONAL_CASES", 4000)
    rough = C45Classifier().fit(X, thirds(score))
    for tree in (tree_of(exact), tree_of(rough)):
        counts = tree.statistics.class_counts
        assert counts[tree.is_leaf].sum(0) == pytest.approx(counts[0])
    assert rough.score(X, thirds(score)) == pytest.approx(exact.score(X, thirds(score)), abs=0.03)


@pytest.mark.parametrize(
    ("name", "c50"),
    [("adult", 0.8695), ("letter", 0.8724), ("shuttle", 0.9991), ("satellite", 0.8684)],
)
def test_it_is_as_accurate_as_c50(name, c50):
    assert fold_accuracy(C45Classifier(), *dataset(name)) > c50 - 0.005


def test_boosting_beats_one_tree_and_votes_by_samme():
    X, y = noisy_classes(5000)
    one, ten = (C45Classifier(trials=t).fit(X[:4000], y[:4000]) for t in (1, 10))
    assert ten.score(X[4000:], y[4000:]) > one.score(X[4000:], y[4000:]) + 0.05
    right = one.score(X[:4000], y[:4000])
    assert ten.to_ir().combine.weights[0] == pytest.approx(0.25 * np.log(right / (1 - right) * 9))
    assert ten.apply(X[:3]).shape == (3, 10)


def test_boosting_stops_at_a_perfect_tree_or_a_useless_one():
    for counts in ({"a": [20, 0], "b": [0, 20]}, {"a": [10, 10], "b": [10, 10]}):
        assert len(C45Classifier(trials=5).fit(*from_counts(counts)).to_ir().trees) == 1


@pytest.mark.parametrize("trials", [1, 4])
def test_costs_trade_false_alarms_for_misses_even_in_rows_with_gaps(trials):
    X, y = titanic()
    plain, careful = (C45Classifier(trials=trials, costs=c).fit(X, y) for c in (None, {(1, 0): 6}))
    for rows in (y == 1, (y == 1) & X["age"].isna()):
        assert careful.predict(X[rows]).mean() > plain.predict(X[rows]).mean() + 0.15
