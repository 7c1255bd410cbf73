import pickle

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

import treec
from tests.support import assert_same_bits, dataset


@pytest.fixture(scope="module")
def forest():
    return RandomForestClassifier(4, max_depth=4, random_state=0).fit(*dataset("wbcd"))


def test_a_saved_model_and_its_compiled_form_answer_as_the_source_does(forest, tmp_path):
    X, _ = dataset("wbcd")
    treec.load(forest).save(tmp_path / "cancer.json")
    model = treec.load(tmp_path / "cancer.json")
    assert (model.feature_names, model.classes) == (list(X), ["benign", "malignant"])
    for predictor in (model, treec.compile(model), pickle.loads(pickle.dumps(model))):
        assert predictor.predict(X[X.columns[::-1]]).tolist() == forest.predict(X).tolist()
        assert_same_bits(predictor.predict_raw(X), forest.predict_proba(X))
        assert_same_bits(predictor.predict_proba(X), forest.predict_proba(X))
        np.testing.assert_array_equal(predictor.predict_leaf(X), forest.apply(X))
        assert predictor.predict(X[:0]).shape == (0,)


def test_numpy_told_to_raise_on_underflow_changes_nothing(forest):
    with np.errstate(all="raise"):
        assert treec.verify(forest, backend="branches").ok


def test_emit_writes_a_pair(forest, tmp_path):
    emitted = treec.emit(forest, tmp_path, name="cancer")
    assert sorted(emitted.paths) == sorted(tmp_path.iterdir())
    assert [path.name for path in emitted.paths] == ["cancer.h", "cancer.c"]


def test_a_loaded_model_is_still_verified_against_its_library(forest):
    assert "scikit-learn" in treec.verify(treec.load(forest)).comparisons[2].name


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda _: treec.load(RandomForestClassifier()), "fit"),
        (lambda _: treec.load(SVC().fit([[0], [1]], [0, 1])), "SVC"),
        (lambda forest: treec.load(forest).predict(np.zeros((2, 4))), "9"),
        (lambda forest: treec.verify(forest, backend="fast"), "branches"),
        (lambda forest: treec.verify(forest, cpu="z80"), "cortex-m0"),
        (lambda forest: treec.load(treec.load(forest), all_rounds=True), "already loaded"),
        (
            lambda _: treec.load(DecisionTreeRegressor().fit([[0]], [0])).predict_proba([[0]]),
            "no p",
        ),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(forest, action, cause):
    with pytest.raises(treec.TreecError, match=cause) as caught:
        action(forest)
    assert "\n" not in str(caught.value)
