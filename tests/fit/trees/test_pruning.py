import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

from tests.support.learners import mixed_table, thirds, tree_of
from treec import C45Classifier, CARTClassifier, CARTRegressor
from treec.errors import DataError, OptionError


def noisy_steps(rows=1500):
    """Three true leaves, under noise."""
    rng = np.random.default_rng(1)
    X = rng.integers(30, size=(rows, 4))
    return X, ((X[:, 0] > 10) & (X[:, 1] > 10)) ^ (rng.random(rows) < 0.15)


@pytest.mark.parametrize("prune", ["cv", "holdout"])
@pytest.mark.parametrize(
    "learner", [CARTClassifier(), CARTRegressor(), C45Classifier(confidence=None)]
)
def test_pruning_finds_the_true_tree(learner, prune):
    assert learner.set_params(prune=None).fit(*noisy_steps()).get_n_leaves() > 10
    assert (
        learner.set_params(prune=prune, standard_errors=1).fit(*noisy_steps()).get_n_leaves() == 3
    )


def test_cross_validation_picks_the_subtree_that_refitting_would():
    X, y = mixed_table(150)
    folds, limits = list(KFold(3).split(X)), {"max_depth": 3, "min_samples_leaf": 3}
    grid = np.geomspace(1e-3, 1, 25)
    sizes = [CARTRegressor(cp=cp, **limits).fit(X, y).get_n_leaves() for cp in grid]

    def loss(cp):
        fits = [CARTRegressor(cp=cp, **limits).fit(X.iloc[a], y[a]) for a, _ in folds]
        pairs = zip(fits, folds, strict=True)
        return sum(((fit.predict(X.iloc[b]) - y[b]) ** 2).sum() for fit, (_, b) in pairs)

    middles = pd.Series(np.log(grid)).groupby(sizes).mean()
    best = np.exp(middles).map(loss).idxmin()
    for cv in (folds, KFold(3)):
        assert CARTRegressor(prune="cv", cv=cv, **limits).fit(X, y).get_n_leaves() == best


def test_more_standard_errors_give_a_smaller_tree():
    X, score = mixed_table(800)
    fits = (CARTClassifier(prune="cv", cv=3, standard_errors=n) for n in (0, 3, 100))
    sizes = [fit.fit(X, thirds(score)).get_n_leaves() for fit in fits]
    assert sizes[0] > sizes[1] > sizes[2] == 1


def test_held_out_rows_are_a_stratified_share():
    X, y = noisy_steps(1000)
    fitted = CARTClassifier(prune="holdout", validation_fraction=0.4).fit(X, y)
    assert tree_of(fitted).statistics.class_counts[0] == pytest.approx(0.6 * np.bincount(y), abs=1)


def test_listed_folds_count_the_rows_that_were_left_out():
    X, y = noisy_steps(600)
    weights, folds = np.arange(600) >= 300, [(range(300, 450), range(450, 600))]
    assert CARTClassifier(prune="cv", cv=folds).fit(X, y, weights).get_n_leaves() == 3
    with pytest.raises(OptionError, match="a fold with no rows"):
        CARTClassifier(prune="cv", cv=folds).fit(X, y, ~weights)


def test_tiny_tables_are_pruned_or_refused():
    assert CARTClassifier(prune="cv").fit([[1], [2], [3]], [0, 1, 1]).get_n_leaves() == 1
    with pytest.raises(DataError, match="more rows"):
        CARTClassifier(prune="holdout").fit([[1]], [0])


@pytest.mark.parametrize(
    ("learner", "enough", "used"),
    [
        (CARTRegressor, 300, 1),
        (CARTRegressor, 301, 2),
        (CARTClassifier, 301, 3),  # a fold holds about 130 rows of the smaller class
        (CARTClassifier, 10**6, 5),
    ],
)
def test_pruning_uses_the_last_folds_that_hold_out_enough_rows(learner, enough, used):
    X, y = noisy_steps()
    folds = list(KFold(5).split(X))

    def fit(**settings):
        reports = []
        tree = learner(prune="cv", **settings).fit(X, y, progress=reports.append)
        return tree.get_n_leaves(), reports

    assert fit(cv=folds, enough_held_out=enough) == fit(cv=folds[-used:])
    assert fit(cv=folds, enough_held_out=enough) != fit(cv=folds[-used:][1:] or folds)
