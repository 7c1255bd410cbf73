"""Folders that MLflow itself wrote."""

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from skl2onnx import to_onnx
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import treec
from tests.support.libraries import assert_matches_library, blobs
from treec.errors import ModelError, UnsupportedError

pytestmark = pytest.mark.filterwarnings("ignore")
X, Y = blobs()
X = X.astype(np.float32)


@pytest.fixture
def mlflow(monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")  # it reads this as it is imported
    import mlflow

    return mlflow


def pipeline():
    return make_pipeline(StandardScaler(), DecisionTreeRegressor(max_depth=3)).fit(X, Y)


def stopped_booster():
    checked = [(xgboost.DMatrix(X, 1 - Y), "test")]
    stopping = {"evals": checked, "early_stopping_rounds": 2, "verbose_eval": False}
    return xgboost.train({}, xgboost.DMatrix(X, Y), 9, **stopping)


def catboost_model():
    return catboost.CatBoostRegressor(3, verbose=0, allow_writing_files=False).fit(X, Y)


@pytest.mark.parametrize(
    ("flavor", "fit", "settings"),
    [
        ("sklearn", pipeline, {"serialization_format": "cloudpickle"}),
        ("xgboost", stopped_booster, {}),
        ("xgboost", lambda: xgboost.XGBClassifier(n_estimators=3).fit(X, Y), {}),
        ("lightgbm", lambda: lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, Y), 3), {}),
        ("catboost", catboost_model, {}),
        ("onnx", lambda: to_onnx(pipeline(), X[:1]), {}),
    ],
)
def test_a_folder_answers_as_in_mlflow(flavor, fit, settings, mlflow, tmp_path):
    getattr(mlflow, flavor).save_model(fit(), str(tmp_path), pip_requirements=[], **settings)
    trust = {"trust_pickle": flavor == "sklearn"}
    expected = mlflow.pyfunc.load_model(str(tmp_path)).predict(X)
    expected = expected["variable"].ravel() if flavor == "onnx" else expected
    np.testing.assert_array_equal(treec.load(tmp_path, **trust).predict(X), expected)
    assert_matches_library(tmp_path / "MLmodel", X, row_types=(), **trust)


def test_a_pickle_in_a_folder_needs_trust(mlflow, tmp_path):
    settings = {"pip_requirements": [], "serialization_format": "pickle"}
    mlflow.sklearn.save_model(pipeline(), str(tmp_path), **settings)
    with pytest.raises(ModelError, match="trust_pickle=True"):
        treec.load(tmp_path)


@pytest.mark.parametrize(
    ("manifest", "error", "cause"),
    [
        ("flavors: {python_function: {}}", UnsupportedError, "flavor python_function.*log the"),
        ("flavors: {xgboost: {data: model.ubj}}", ModelError, "not a file in its folder"),
        ("flavors: {xgboost: {data: ../outside}}", ModelError, "not a file in its folder"),
        ("flavors: {xgboost: {}}", ModelError, "lacks 'data'"),
        ("flavors: [", ModelError, "damaged"),
        ("", ModelError, "damaged"),
    ],
)
def test_other_folders_are_refused(manifest, error, cause, tmp_path):
    (tmp_path / "outside").touch()
    (tmp_path / "model").mkdir()
    (tmp_path / "model/MLmodel").write_text(manifest)
    with pytest.raises(error, match=cause):
        treec.load(tmp_path / "model")
