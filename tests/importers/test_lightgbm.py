import re

import lightgbm
import numpy as np
import pandas as pd
import pytest

import treec
from tests.support import assert_same_bits
from tests.support.libraries import assert_matches_library, assert_predicts_alike, blobs
from treec.errors import ModelError, UnsupportedError

SMALL = {"min_data_in_leaf": 1, "min_data_in_bin": 1, "min_data_per_group": 1, "verbose": -1}


def train(X, y, rounds=2, categorical="auto", **settings):
    X = X if isinstance(X, pd.DataFrame) else np.array(X, float).reshape(len(y), -1)
    table = lightgbm.Dataset(X, np.array(y), categorical_feature=categorical, group=[len(y)])
    return lightgbm.train({**SMALL, **settings}, table, rounds)


def predictions(booster, x):
    """treec's values for some rows of one column, which must be LightGBM's."""
    rows = np.array(x, float)[:, None]
    values = treec.load(booster).predict(rows)
    assert_same_bits(values, booster.predict(rows))
    return values


def test_doubles_that_are_one_float32_are_told_apart():
    low, high = predictions(train([2**24, 2**24 + 1] * 50, [0, 1] * 50), [2**24, 2**24 + 1])
    assert low < high


def test_an_integer_array_is_rounded_to_float32_as_lightgbm_does():
    booster, rows = train([2**24, 2**24 + 1] * 50, [0, 1] * 50), np.array([[2**24 + 1], [2]])
    assert_same_bits(treec.load(booster).predict(rows), booster.predict(rows))


def test_zero_as_missing():
    booster = train([-1, 0, 1, 2] * 20, [0, 1, 0, 1] * 20, zero_as_missing=True)
    *zeros, one = predictions(booster, [0, -0.0, 1e-36, np.nan, 1])
    assert len(set(zeros)) == 1 and zeros[0] > one


def test_nan_is_zero_to_a_model_that_saw_none():
    nan, zero, low = predictions(train([-2, -1, 0, 1] * 9, [0, 1, 5, 2] * 9), [np.nan, 0, -2])
    assert nan == zero != low


def test_a_missing_category_is_not_category_zero():
    booster = train([1, 2, 0] * 30, [5, 5, 10] * 30, 1, categorical=[0])
    values = predictions(booster, [np.nan, -1, 99, 0, -0.5])
    assert values == pytest.approx([6.5, 6.5, 6.5, 7.0, 7.0])


def test_category_sets_span_several_words():
    codes, chosen = np.tile(np.arange(70), 20), [4, 31, 32, 63, 64]
    booster = train(codes, np.isin(codes, chosen), 3, categorical=[0], cat_smooth=0)
    assert np.flatnonzero(predictions(booster, range(71)) > 0.1).tolist() == chosen


@pytest.mark.parametrize(
    "settings",
    [
        {"objective": "lambdarank"},
        {"objective": "rank_xendcg"},
        {"objective": "mape"},
        {"objective": "cross_entropy_lambda"},
        {"objective": "l2", "reg_sqrt": True},
        {"objective": "binary", "sigmoid": 0.123456789},
        {"objective": "binary", "boosting": "rf", "bagging_fraction": 0.7, "bagging_freq": 1},
        {"objective": lambda raw, table: (raw - table.get_label(), np.ones(len(raw)))},
    ],
)
def test_a_booster(settings):
    X, y = blobs()
    assert_matches_library(train(X, y, 3, num_leaves=6, **settings), X, row_types=[None])


def test_early_stopping():
    X, y = blobs()
    held_out = lightgbm.Dataset(X[60:], y[60:])
    booster = lightgbm.train(
        {**SMALL, "learning_rate": 1, "early_stopping_round": 2},
        lightgbm.Dataset(X[:60], y[:60]),
        valid_sets=[held_out],
        keep_training_booster=True,
    )
    assert len(assert_matches_library(booster, X, []).trees) == booster.best_iteration
    whole = assert_matches_library(booster, X, [], all_rounds=True)
    assert len(whole.trees) == booster.best_iteration + 2


def labelled_table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "whole number": rng.integers(0, 9, 200),
            "size": pd.Categorical(rng.choice(list("SML"), 200), list("SML"), ordered=True),
            "constant": pd.Categorical(["same"] * 200),
            "doors": pd.Categorical(rng.choice([5, 2, 4], 200)),
        }
    )
    return X, X["size"].cat.codes + 2 * (X["doors"] == 4) + X["whole number"] / 9


@pytest.mark.parametrize("categorical", ["auto", ["doors"], ["whole number", "doors"]])
def test_pandas_categories_find_their_columns(tmp_path, categorical):
    X, y = labelled_table()
    booster = train(X, y, 5, categorical=categorical)
    booster.save_model(path := tmp_path / "model.txt")
    rows = X.astype({"size": str, "doors": int})
    rows.loc[:20, "size"], rows.loc[10:30, "doors"] = "XL", 3
    expected = booster.predict(rows.astype({"size": "category", "doors": "category"}))
    assert_same_bits(treec.load(path).predict(rows), expected)


def test_categories_that_could_belong_to_either_column_are_refused():
    X, y = labelled_table()
    X["whole number"] %= 3
    with pytest.raises(UnsupportedError, match="categorical_feature"):
        treec.load(train(X, y))


def test_the_wrapper_gives_its_own_labels():
    X, y = blobs(classes=3)
    assert_predicts_alike(lightgbm.LGBMClassifier(verbose=-1).fit(X, np.array([*"cab"])[y]), X)


def test_training_ranges_and_counts_are_kept():
    X, y = blobs()
    model = treec.load(train(X, y)).to_ir()
    assert model.inputs[1].seen == (X[:, 1].min(), X[:, 1].max())
    assert model.trees[0].statistics.rows[0] == len(X)


def test_windows_line_ends(tmp_path):
    X, y = blobs()
    (path := tmp_path / "m.txt").write_text(train(X, y).model_to_string(), newline="\r\n")
    assert_matches_library(path, X, [])


@pytest.mark.parametrize(
    ("pattern", "replacement", "error", "cause"),
    [
        (r"version=v4", "version=v9", UnsupportedError, "v9"),
        (r"objective=regression", "objective=novel", UnsupportedError, "novel"),
        (r"objective=regression", "objective=regression cube", UnsupportedError, "cube"),
        (r"left_child=\S+", "left_child=0", ModelError, "cycle"),
        (r"left_child=\S+", "left_child=99", ModelError, "out of its tree"),
        (r"left_child=\S+", "left_child=-99", ModelError, "out of its tree"),
        (r"split_feature=\S+", "split_feature=3", ModelError, "feature"),
        (r"threshold=\S+ ", "threshold=", ModelError, "threshold"),
        (r"threshold=\S+", "threshold=nan", ModelError, "NaN"),
        (r"decision_type=\S+", "decision_type=1", ModelError, "cat_boundaries"),
        (r"num_leaves=\S+", "num_leaves=99999999999", ModelError, "count"),
        (r"max_feature_idx=2", "max_feature_idx=99999999999", ModelError, "columns"),
        (r"(?s)Tree=1.*(?=end of trees)", "", ModelError, "tree count"),
        (r"(?s)\[boosting.*", "", ModelError, "cut off"),
        (r"(?s)\nparameters:.*", "", ModelError, "cut off"),
        (r"categorical:null", "cate", ModelError, "cut off"),
    ],
)
def test_an_unknown_or_damaged_file_is_refused(tmp_path, pattern, replacement, error, cause):
    text = re.sub(pattern, replacement, train(*blobs()).model_to_string(), count=1)
    (path := tmp_path / "model.txt").write_text(text)
    with pytest.raises(error, match=cause):
        treec.load(path)


def test_an_unfitted_model_is_refused():
    with pytest.raises(ModelError, match="LGBMRegressor is not fitted"):
        treec.load(lightgbm.LGBMRegressor())
