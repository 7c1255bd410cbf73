import numpy as np
import pandas as pd
import pytest

from tests.support.weighted import survey, titanic_counts, written_out
from treec import C45Classifier, CARTClassifier, CHAIDClassifier, CHAIDRegressor, TreecError
from treec.fit.trees.weights import divide_counts

pytestmark = pytest.mark.filterwarnings("ignore::treec.errors.TreecWarning")


def sizes(fitted):
    return fitted.to_ir().trees[0].statistics.rows


@pytest.mark.parametrize("prune", ["cv", "holdout"])
def test_pruning_shares_counts_among_its_folds(prune):
    counts, columns = titanic_counts(), ["Class", "Sex", "Age"]
    rows = written_out(counts)
    counted = CARTClassifier(prune=prune).fit(counts[columns], counts.Survived, counts.Freq)
    plain = CARTClassifier(prune=prune).fit(rows[columns], rows.Survived)
    assert sizes(counted).tolist() == sizes(plain).tolist() and counted.get_n_leaves() > 2


@pytest.mark.parametrize("kind", [CARTClassifier, CHAIDClassifier, C45Classifier])
def test_a_surveys_weights_give_the_same_tree_when_rounded(kind):
    X, y, weights = survey()[["age", "region", "rooms"]], survey().y, survey().w
    exact, rounded = kind().fit(X, y, weights), kind().fit(X, y, weights.round())
    assert sizes(rounded) == pytest.approx(sizes(exact), rel=0.001)
    assert sizes(rounded)[0] == pytest.approx(len(X))
    assert "sampling weights" in rounded.to_ir().provenance.notes[0]
    stated = kind(weight_type="frequency").fit(X, y, weights.round())
    assert sizes(stated)[0] == weights.round().sum() and not stated.to_ir().provenance.notes


def test_weights_of_either_kind_are_asked_about():
    with pytest.raises(TreecError, match="weight_type"):
        CARTClassifier().fit(survey()[["age", "rooms"]], survey().y, survey().rooms + 2)


def test_unequal_sampling_weights_do_not_make_noise_significant():
    random, splits = np.random.default_rng(0), 0
    for _ in range(40):
        X, y = pd.DataFrame({"x": random.choice(["a", "b"], 600)}), random.integers(0, 2, 600)
        splits += CHAIDClassifier().fit(X, y, random.lognormal(0, 1.3, 600)).get_n_leaves() > 1
    assert splits <= 5  # 2 are expected, and 14 if the weights counted as 600 equal ones


def test_a_regression_keeps_its_weighted_means():
    frame = survey()
    root = CHAIDRegressor().fit(frame[["y"]], frame.age, frame.w).to_ir().trees[0].statistics
    assert root.mean[0] == pytest.approx(np.average(frame.age, weights=frame.w))
    assert root.rows[0] == pytest.approx(len(frame))


def test_large_counts_are_divided_into_parts_that_lose_no_case():
    counts = np.array([1.0, 10**9 + 7, 3, 5 * 10**8])
    rows, parts = divide_counts(counts, 1000)
    assert np.bincount(rows, parts).tolist() == counts.tolist() and 990 < len(rows) < 1010
