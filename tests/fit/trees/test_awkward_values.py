import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

import treec
from tests.support import dataset


def fitted_on(values):
    X = pd.DataFrame({"code": np.tile(values, 30)})
    return treec.CARTClassifier(nominal=["code"]).fit(X, ["a", "b", "c"] * 30), X[:3]


def test_codes_that_a_float_would_merge_stay_apart():
    tree, X = fitted_on(2**62 + np.arange(3))
    assert tree.predict(X).tolist() == treec.compile(tree, "branches").predict(X).tolist()
    assert tree.predict(X).tolist() == ["a", "b", "c"]


def test_a_category_fitted_as_float32_matches_its_decimal():
    tree, _ = fitted_on(np.float32([0.1, 0.2, 0.7]))
    assert tree.predict(pd.DataFrame({"code": [0.1, 0.2, 0.7]})).tolist() == ["a", "b", "c"]


@pytest.mark.parametrize("learner", [treec.CHAIDClassifier, treec.C45Classifier])
def test_training_rows_keep_their_leaves_behind_a_projection(learner):
    X, y = dataset("wdbc")
    pipeline = make_pipeline(PCA(5), learner()).fit(X, y)
    leaves = pipeline[-1].apply(pipeline[0].transform(X))
    assert treec.load(pipeline).predict_leaf(X).ravel().tolist() == leaves.ravel().tolist()


def test_a_masked_cell_is_missing():
    X = np.array([[1.0], [2.0], [np.nan]] * 30)
    model = treec.load(treec.CHAIDClassifier().fit(X, ["a", "b", "c"] * 30))
    rows = np.ma.array([[1], [2]], mask=[[True], [False]])
    for predictor in (model, treec.compile(model, "branches")):
        assert predictor.predict(rows).tolist() == ["c", "b"]


def test_an_estimator_reads_a_masked_cell_as_missing_too():
    X = np.ma.array([[1], [2], [1]] * 30, mask=[[False], [False], [True]] * 30)
    y = ["a", "b", "c"] * 30
    tree = treec.CHAIDClassifier().fit(X, y)
    assert tree.predict(X).tolist() == treec.load(tree).predict(X).tolist() == y


def test_a_column_of_names_is_warned_of():
    names = pd.DataFrame({"name": [f"n{number}" for number in range(80)]})
    with pytest.warns(UserWarning, match="'name', so the tree may learn them by heart"):
        treec.CARTClassifier().fit(names, np.arange(80) % 2)
