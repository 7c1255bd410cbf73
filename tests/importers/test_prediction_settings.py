"""What a fitted object or a file carries, beside its trees, that could alter a prediction."""

from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import treec
from tests.support import assert_same_bits
from tests.support.libraries import assert_predicts_alike, blobs
from treec import importers
from treec.errors import ModelError, UnsupportedError

X, Y = blobs()
STOP_EARLY = {"pred_early_stop": True, "pred_early_stop_margin": 0.2, "pred_early_stop_freq": 2}
LIGHTGBM = {"n_estimators": 8, "verbose": -1}
CATBOOST = {"iterations": 5, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
OLD_XGBOOST = Path(__file__).with_name("old_xgboost")


def notes(source, **options):
    return " ".join(importers.load(source, **options).provenance.notes)


@pytest.mark.parametrize(
    ("wrapper", "fitting"),
    [
        (lightgbm.LGBMClassifier(), {}),
        (lightgbm.LGBMRegressor(objective="binary"), {}),
        (lightgbm.LGBMRanker(), {"group": [len(X)]}),
    ],
)
def test_lightgbm_wrappers_that_skip_trees_are_refused(wrapper, fitting):
    wrapper.set_params(**LIGHTGBM, **STOP_EARLY).fit(X, Y, **fitting)
    assert (wrapper.predict(X, raw_score=True) != wrapper.booster_.predict(X, raw_score=True)).any()
    for source in (wrapper, make_pipeline(StandardScaler().fit(X), wrapper)):
        with pytest.raises(UnsupportedError, match="pred_early_stop=False"):
            treec.load(source)
    assert_predicts_alike(wrapper.set_params(pred_early_stop=False), X)


@pytest.mark.parametrize(
    "settings",
    [
        {"predict_raw_score": True},
        {"num_iteration_predict": 2},
        {"start_iteration_predict": 2},
        {"predict_leaf_index": True},
        {"predict_contrib": True},
        {"objective": "cross_entropy", **STOP_EARLY},
    ],
)
def test_settings_that_a_lightgbm_wrapper_ignores(settings):
    assert_predicts_alike(lightgbm.LGBMClassifier(**LIGHTGBM, **settings).fit(X, Y), X)


def test_a_lightgbm_file_has_neither_prediction_settings_nor_labels(tmp_path):
    wrapper = lightgbm.LGBMClassifier(**LIGHTGBM, **STOP_EARLY, num_iteration_predict=2)
    wrapper.fit(X, Y + 1).booster_.save_model(path := tmp_path / "model.txt")
    expected = lightgbm.Booster(model_file=path).predict(X, raw_score=True)
    assert_same_bits(treec.load(path).predict_raw(X), expected)
    assert "no class labels" in notes(path)
    assert not notes(wrapper.booster_)


@pytest.mark.parametrize(
    ("wrapper", "offset"),
    [
        (lightgbm.LGBMClassifier(**LIGHTGBM), "init_score"),
        (xgboost.XGBClassifier(n_estimators=3), "base_margin"),
        (catboost.CatBoostClassifier(**CATBOOST), "baseline"),
    ],
)
def test_an_offset_in_training_is_no_part_of_a_prediction(wrapper, offset):
    assert_predicts_alike(wrapper.fit(X, Y, **{offset: X[:, 0]}), X)


@pytest.mark.parametrize(
    "wrapper",
    [
        lightgbm.LGBMRegressor(**LIGHTGBM, objective="multiclass", num_class=3),
        xgboost.XGBRegressor(n_estimators=2, objective="multi:softprob", num_class=3),
    ],
)
def test_a_regressor_that_predicts_probabilities_is_refused(wrapper):
    with pytest.raises(UnsupportedError, match="predict_proba"):
        treec.load(wrapper.fit(*blobs(classes=3)))


@pytest.mark.parametrize("threshold", [0.0, 0.55, 1.0])
def test_catboosts_threshold_scale_and_bias(threshold):
    model = catboost.CatBoostClassifier(**CATBOOST).fit(X, Y)
    model.set_scale_and_bias(2, [0.1])
    model.set_probability_threshold(threshold)
    assert_predicts_alike(model, X)
    np.testing.assert_array_equal(treec.compile(model).predict(X), model.predict(X))


@pytest.mark.parametrize("loss", ["Poisson", "RMSEWithUncertainty"])
def test_a_catboost_objects_class_decides_its_link(loss):
    regressor = catboost.CatBoostRegressor(**CATBOOST, loss_function=loss).fit(X, Y)
    plain = catboost.CatBoost({**CATBOOST, "loss_function": loss}).fit(X, Y)
    for model in (regressor, plain, catboost.to_regressor(catboost.sum_models([regressor] * 2))):
        assert_predicts_alike(model, X)


def test_an_object_whose_predict_was_replaced_is_refused():
    forest = RandomForestClassifier(2).fit(X, Y)
    forest.predict = lambda rows: forest.predict_proba(rows)[:, 1] > 0.9
    with pytest.raises(UnsupportedError, match="prediction methods of its own"):
        treec.load(forest)


@pytest.mark.parametrize("method", ["hist", "approx", "exact"])
def test_xgboost_is_noted_to_assume_nan_only_where_training_had_gaps(tmp_path, method):
    wrapper = xgboost.XGBRegressor(n_estimators=5, tree_method=method, missing=-999)
    wrapper.fit(X, Y).save_model(path := tmp_path / "model.json")
    assert not notes(path)
    wrapper.fit(np.where(np.abs(X) > 1, -999, X), Y).save_model(path)
    assert "NaN is assumed" in notes(path)
    assert not notes(path, missing=-999) + notes(wrapper)


@pytest.mark.parametrize("path", sorted(OLD_XGBOOST.glob("*.json")), ids=lambda path: path.stem)
def test_an_old_xgboost_file_gives_the_margins_that_its_version_gave(path):
    """Before 1.3 the base score came last, and before 1.3.1 binary:logitraw took its logit."""
    rows = np.arange(40.0).reshape(20, 2) % 7
    assert_same_bits(treec.load(path).predict_raw(rows), np.load(path.with_suffix(".npy")))


def test_an_old_xgboost_pickle_is_not_called_damaged():
    with pytest.raises(ModelError, match=r"another version saved it.*save_model"):
        treec.load(OLD_XGBOOST / "1.5.2-booster.pkl", trust_pickle=True)


def test_a_live_model_of_an_old_xgboost_is_not_called_damaged(monkeypatch):
    wrapper = xgboost.XGBRegressor(n_estimators=1).fit(X, Y)
    monkeypatch.setattr(xgboost, "__version__", "1.5.2")
    with pytest.raises(UnsupportedError, match=r"1\.5\.2 is installed.*save_model"):
        treec.load(wrapper)


def test_a_model_without_trees_is_not_called_damaged():
    with pytest.raises(UnsupportedError, match="at least one round"):
        treec.load(xgboost.XGBRegressor(n_estimators=0).fit(X, Y))
