"""Offsets and thresholds, which a user adds to a fitted model."""

import functools
import pickle

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from click.testing import CliRunner
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import treec
from tests.support import assert_same_bits
from tests.support.libraries import blobs
from tests.support.meta_estimators import cat, forest, lgb, named, tree, xgb
from treec.cli import main
from treec.errors import DataError, OptionError

X, y = blobs(200)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
OFFSETS = np.random.default_rng(1).normal(size=(len(X), 3))


@functools.cache
def booster(kind):
    """A fitted booster, its offsets, and its own raw scores from them."""
    classes = blobs(200, classes=3)[1] if kind.endswith("three classes") else y
    offsets = OFFSETS if kind.endswith("three classes") else OFFSETS[:, 0]
    if kind.startswith("XGBoost"):
        model = xgb(base_score=0.3).fit(FRAME, classes, base_margin=offsets)
        return model, offsets, model.predict(FRAME, base_margin=offsets, output_margin=True)
    if kind == "pipeline":
        model = make_pipeline(StandardScaler(), xgb(xgboost.XGBRegressor)).fit(FRAME, y)
        return model, offsets, model.predict(FRAME, base_margin=offsets)
    if kind == "LightGBM":
        model = lgb(lightgbm.LGBMRegressor).set_params(objective="poisson")
        model.fit(FRAME, y, init_score=offsets)
        return model, offsets, model.predict(FRAME, raw_score=True) + offsets
    model = cat(catboost.CatBoostRegressor).fit(FRAME, y)  # which gives it a bias
    return model, offsets, model.predict(catboost.Pool(FRAME, baseline=offsets))


BOOSTERS = ["XGBoost", "XGBoost, three classes", "pipeline", "LightGBM", "CatBoost"]


@pytest.mark.parametrize("kind", BOOSTERS)
def test_an_offset_gives_the_librarys_scores_as_an_argument_and_as_a_column(kind):
    model, offsets, expected = booster(kind)
    assert_same_bits(treec.load(model).predict_raw(FRAME, offsets), expected)
    columns = pd.DataFrame(offsets).add_prefix("offset")
    loaded = treec.load(model, offset=list(columns))
    assert_same_bits(loaded.predict_raw(columns.join(FRAME)), expected)
    report = treec.verify(loaded, columns.join(FRAME), backend="branches")
    assert report.ok, str(report)
    [library] = [
        c for c in report.comparisons if c.name.split()[0].endswith(("Boost", "GBM", "learn"))
    ]
    assert library.rows > len(X) and library.kinds == ["scores"]


def test_a_predictor_takes_offsets_in_each_method():
    model, offsets, _ = booster("XGBoost")
    fast = treec.compile(model, "branches")
    np.testing.assert_array_equal(
        fast.predict(FRAME, offsets), model.predict(FRAME, base_margin=offsets)
    )
    expected = model.predict_proba(FRAME, base_margin=offsets)
    np.testing.assert_allclose(fast.predict_proba(FRAME, offset=offsets), expected, atol=1e-6)
    assert (fast.predict(FRAME, offsets) != fast.predict(FRAME)).any()
    model, offsets, raw = booster("LightGBM")
    copied = pickle.loads(pickle.dumps(treec.load(model)))
    np.testing.assert_allclose(copied.predict(FRAME, offsets), np.exp(raw), rtol=1e-14)


def test_the_command_finds_an_offset_among_columns_that_go_by_position(tmp_path):
    model = xgb().fit(X, y, base_margin=OFFSETS[:, 0])
    model.save_model(tmp_path / "model.json")
    table = FRAME.copy()
    table.insert(1, "exposure", OFFSETS[:, 0])
    table.to_csv(tmp_path / "rows.csv", index=False)
    words = ["predict", *(str(tmp_path / name) for name in ("model.json", "rows.csv"))]
    result = CliRunner().invoke(main, [*words, "--offset", "exposure", "--threshold", "0.3"])
    expected = model.predict_proba(X, base_margin=OFFSETS[:, 0])[:, 1] >= 0.3
    assert result.stdout.split() == ["prediction", *map(str, expected.astype(int))], result.output


def test_bad_offsets_are_refused():
    model = treec.load(booster("XGBoost")[0])
    for given, words in ((OFFSETS, "a number for each of 200 rows"), (np.nan, "missing")):
        with pytest.raises(DataError, match=words):
            model.predict(FRAME, given)
    for given, words in ((["p", "q"], "1 column"), ("a", "own column"), (OFFSETS, "name columns")):
        with pytest.raises(OptionError, match=words):
            treec.load(model, offset=given)
    with pytest.raises(OptionError, match="already reads"):
        treec.load(model, offset="o").predict(FRAME.assign(o=0.0), 1.0)
    with pytest.raises(OptionError, match="plain booster"):
        treec.load(forest().fit(X, y), offset="o")


@pytest.mark.parametrize(
    ("make", "is_cutoff"),
    [
        (xgb, True),
        (lgb, True),
        (forest, True),
        (tree, False),
        (lambda: CalibratedClassifierCV(lgb(), cv=2, ensemble=False), True),
        (lambda: CalibratedClassifierCV(tree(), cv=2, method="isotonic"), False),
        (lambda: StackingClassifier(named(tree(), lgb()), tree(), cv=2), False),
    ],
)
def test_a_threshold_that_is_a_rows_own_probability_takes_that_row(make, is_cutoff):
    model = make().fit(X, y)
    probabilities = model.predict_proba(X)
    distinct = np.unique(probabilities[:, 1])
    for threshold in (0, 1, *distinct[:: max(1, len(distinct) // 3)].tolist()):
        loaded = treec.load(model, threshold=threshold)
        np.testing.assert_array_equal(loaded.predict(X), probabilities[:, 1] >= threshold)
        assert loaded.to_ir().steps_decide != is_cutoff
    np.testing.assert_allclose(loaded.predict_proba(X), probabilities, atol=1e-7)


def test_verify_holds_the_library_to_the_threshold():
    loaded = treec.load(forest().fit(X, y), threshold=0.3)
    assert treec.verify(loaded, X, backend="branches").ok
    loaded.load_options = loaded.load_options._replace(threshold=0.4)
    assert not treec.verify(loaded, X, backend="branches").ok


def test_bad_thresholds_are_refused():
    binary = DecisionTreeClassifier(max_depth=2).fit(X, y)
    for model, threshold, words in (
        (binary, 1.5, "from 0 to 1"),
        (binary, np.nan, "from 0 to 1"),
        (binary, "0.5", "from 0 to 1"),
        (RandomForestClassifier(2).fit(*blobs(classes=3)), 0.5, "two classes"),
        (VotingClassifier(named(tree(), forest())).fit(X, y), 0.5, "no probabilities"),
    ):
        with pytest.raises(OptionError, match=words):
            treec.load(model, threshold=threshold)
