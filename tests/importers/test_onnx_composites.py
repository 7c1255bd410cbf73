"""What skl2onnx and onnxmltools write for meta-estimators, judged by ONNX Runtime."""

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn import ensemble, multiclass, multioutput
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeRegressor

import treec
from tests.support.libraries import assert_matches_library, blobs
from tests.support.meta_estimators import calibrated, forest, lgb, logistic, named, tree
from treec import TreecWarning

X = blobs(150)[0].astype(np.float32)
TWO, THREE = blobs(150)[1], np.array(["b", "a", "c"])[blobs(150, classes=3)[1]]
LABELS, VALUES = np.column_stack([TWO, THREE == "a"]), np.exp(X.sum(axis=1) / 3)


def boosted():
    return ensemble.GradientBoostingClassifier(n_estimators=2, random_state=0)


def members():
    return named(forest(), boosted())


def regressor():
    return tree(DecisionTreeRegressor)


CASES = {
    "sigmoid": (calibrated(forest(), "sigmoid"), THREE),
    "isotonic": (calibrated(boosted(), "isotonic"), TWO),
    "soft vote": (
        ensemble.VotingClassifier(
            named(forest(), LogisticRegression()),
            voting="soft",
            weights=np.array([2, 1]),
            flatten_transform=False,
        ),
        THREE,
    ),
    "hard vote": (ensemble.VotingClassifier(members(), flatten_transform=False), THREE),
    "linear stack": (ensemble.StackingClassifier(members(), cv=2), THREE),
    "scaled stack": (
        ensemble.StackingClassifier(members(), logistic(), cv=2, passthrough=True),
        TWO,
    ),
    "stack of trees": (ensemble.StackingClassifier(members(), tree(), cv=2, passthrough=True), TWO),
    "stack of regressors": (
        ensemble.StackingRegressor(named(regressor()), cv=2, passthrough=True),
        VALUES,
    ),
    "one against the rest": (multiclass.OneVsRestClassifier(tree()), THREE),
    "labels against the rest": (multiclass.OneVsRestClassifier(tree()), LABELS),
    "one against one": (multiclass.OneVsOneClassifier(boosted()), THREE),
    "bagging": (ensemble.BaggingClassifier(tree(), 3, max_features=2, random_state=0), THREE),
    "AdaBoost": (ensemble.AdaBoostClassifier(n_estimators=3, random_state=0), THREE),
    "median": (ensemble.AdaBoostRegressor(n_estimators=4, random_state=0), VALUES),
    "classifier for each label": (multioutput.MultiOutputClassifier(tree()), LABELS),
    "forest of two labels": (forest(), LABELS),
}


@pytest.mark.parametrize("name", CASES)
def test_a_meta_estimator_from_skl2onnx(name):
    estimator, y = CASES[name]
    options = {"zipmap": False} if name.endswith(("each label", "two labels")) else None
    proto = to_onnx(estimator.fit(X, y), X[:1], options=options)
    model = assert_matches_library(proto, X, row_types=[np.float32])
    assert model.output_steps and model.is_classifier == hasattr(estimator, "classes_")


def test_an_isolation_forest_gives_its_classes_and_says_what_it_leaves_out():
    estimator = ensemble.IsolationForest(n_estimators=3, max_samples=20, random_state=0).fit(X)
    proto = to_onnx(estimator, X[:1], target_opset={"": 18, "ai.onnx.ml": 3})
    with pytest.warns(TreecWarning, match="only its classes"):
        np.testing.assert_array_equal(treec.load(proto).predict(X), estimator.predict(X))


@pytest.mark.parametrize(
    ("estimator", "y", "options"),
    [
        (lgb(LGBMRegressor).set_params(objective="poisson"), VALUES, {"split": 2}),
        (lgb().set_params(boosting_type="rf", subsample=0.7, subsample_freq=1), TWO, {}),
    ],
)
def test_lightgbm_from_onnxmltools(estimator, y, options):
    types = [("X", FloatTensorType([None, 3]))]
    proto = convert_lightgbm(estimator.fit(X, y), initial_types=types, **options)
    model = assert_matches_library(proto, X, row_types=[np.float32])
    assert model.output_steps and model.steps_decide != model.is_classifier
