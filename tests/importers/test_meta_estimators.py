"""The odd cases among meta-estimators. test_shipped_models.py has the usual ones."""

import numpy as np
import pandas as pd
import pytest
import skops.io
from lightgbm import LGBMRegressor
from sklearn import ensemble, linear_model, multiclass, multioutput
from sklearn.base import MetaEstimatorMixin
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import all_estimators

import treec
from tests.support.libraries import assert_matches_library, assert_predicts_alike, blobs
from tests.support.meta_estimators import (
    MODELS,
    calibrated,
    cat,
    classifiers,
    fitted,
    forest,
    lgb,
    named,
    transformed,
    tree,
    xgb,
)
from treec.errors import ModelError, UnsupportedError
from treec.importers.sklearn import _CONVERTERS, meta

X, y = blobs(200)
THREE = blobs(200, classes=3)[1]
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).astype({"a": np.float32})


def test_every_meta_estimator_of_scikit_learn_is_read():
    unwrapped = ("FrozenEstimator", "RFE", "RFECV")
    others = {
        name
        for name, kind in all_estimators()
        if issubclass(kind, MetaEstimatorMixin) and hasattr(kind, "predict")
        if not (name in (*meta._WRAPPERS, *_CONVERTERS, *unwrapped) or name.endswith("SearchCV"))
    }
    assert not others


def stack(members, final):
    return ensemble.StackingClassifier(named(*members), final, cv=2)


ODD = {
    "wrappers within wrappers": (
        calibrated(
            stack(
                [ensemble.VotingClassifier(classifiers(), voting="soft")], stack([lgb()], tree())
            ),
            "sigmoid",
        ),
        y,
    ),
    "a curve of one point": (
        calibrated(DecisionTreeClassifier(min_samples_split=999), "isotonic"),
        y,
    ),
    "one pair": (multiclass.OneVsOneClassifier(forest()), y),
    "one against one other": (multiclass.OneVsRestClassifier(forest()), np.array(["n", "y"])[y]),
    "regressors against the rest": (multiclass.OneVsRestClassifier(lgb(LGBMRegressor)), THREE),
    "boosted logistic regression": (
        ensemble.AdaBoostClassifier(linear_model.LogisticRegression(), n_estimators=3),
        THREE,
    ),
    "boosting three classes from a forest": (
        ensemble.GradientBoostingClassifier(n_estimators=2, init=forest()),
        THREE,
    ),
    "linear regressors": (
        ensemble.VotingRegressor(
            named(
                linear_model.PoissonRegressor(),
                linear_model.SGDRegressor(),
                tree(DecisionTreeRegressor),
            )
        ),
        y + 1.0,
    ),
    "quantiles of two targets": (
        transformed(tree(DecisionTreeRegressor), transformer=QuantileTransformer(n_quantiles=20)),
        X[:, :2],
    ),
    "a chain, which scales in float64": (
        multioutput.ClassifierChain(make_pipeline(StandardScaler(), xgb())),
        np.column_stack([y, THREE == 1]),
    ),
}


@pytest.mark.parametrize("name", ODD)
def test_an_odd_meta_estimator_matches_its_library(name):
    estimator, target = ODD[name]
    rows = X.astype(np.float32 if "chain" in name else np.float64)
    assert_matches_library(estimator.fit(rows, target), rows, row_types=[rows.dtype])


def test_members_that_were_fitted_apart_find_their_columns_by_name():
    some = make_pipeline(make_column_transformer(("passthrough", ["c", "a"])), lgb())
    members = xgb().fit(FRAME, y), some.fit(FRAME[["c", "a"]], y)
    voting = ensemble.VotingClassifier(named(*map(FrozenEstimator, members)), voting="soft")
    assert_predicts_alike(voting.fit(FRAME, y), FRAME)
    assert_predicts_alike(
        FixedThresholdClassifier(FrozenEstimator(members[0]), threshold=0.3), FRAME
    )


def test_catboost_within_a_wrapper_keeps_its_column_names():
    frame = FRAME.assign(word=np.array(["p", "q", "r"])[THREE])
    model = calibrated(cat().set_params(cat_features=("word",)), "sigmoid").fit(frame, y)
    reordered = frame[frame.columns[::-1]]
    np.testing.assert_array_equal(treec.load(model).predict(reordered), model.predict(frame))
    assert_matches_library(model, frame, row_types=[np.float32])


def test_a_class_that_falls_with_its_score_is_left_to_the_steps():
    model = calibrated(FrozenEstimator(lgb().fit(X, 1 - y)), "sigmoid").fit(X, y)
    assert assert_predicts_alike(model, X).to_ir().steps_decide


def test_a_knot_that_rounding_lifts_over_a_plateau_keeps_its_own_class():
    """scipy's float32 line ends a step above 0.5, at which the next segment stays."""
    booster = xgb().fit(X, y)
    model = calibrated(FrozenEstimator(booster), "isotonic").fit(X, y)
    [curve], knot = model.calibrated_classifiers_[0].calibrators, booster.predict_proba(X[:1])[0, 1]
    for start in np.linspace(0, 0.3, 200, dtype=np.float32):
        curve.X_thresholds_ = np.float32([0, knot, (knot + 1) / 2, 1])
        curve.y_thresholds_ = np.float32([start, 0.5, 0.5, 1])
        curve.X_min_, curve.X_max_ = curve.X_thresholds_[[0, -1]]
        curve._build_f(curve.X_thresholds_, curve.y_thresholds_)
        if curve.predict([knot])[0] > 0.5:
            break
    assert model.predict(X[:1]) == 1
    assert assert_predicts_alike(model, X).to_ir().steps_decide


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (
            calibrated(KNeighborsClassifier(), "sigmoid"),
            r"KNeighborsClassifier \(from scikit-learn\)",
        ),
        (
            transformed(tree(DecisionTreeRegressor), func=abs, inverse_func=abs),
            "abs .* use numpy's",
        ),
    ],
)
def test_a_refusal_names_the_part_at_fault(estimator, words):
    with pytest.raises(UnsupportedError, match=words):
        treec.load(estimator.fit(X, y))


@pytest.mark.parametrize(
    "estimator", [calibrated(xgb(), "sigmoid"), FixedThresholdClassifier(xgb())]
)
def test_an_unfitted_wrapper_is_refused(estimator):
    with pytest.raises(ModelError, match="is not fitted"):
        treec.load(estimator)


@pytest.mark.parametrize("name", ["one isotonic curve", "stack under a booster", "tuned threshold"])
def test_a_skops_file_of_these_needs_no_trust(name, tmp_path):
    estimator, table = fitted(*MODELS[name])
    skops.io.dump(estimator, tmp_path / "model.skops")
    found = treec.load(tmp_path / "model.skops").predict(table[:50])
    np.testing.assert_array_equal(found, estimator.predict(table[:50]))
