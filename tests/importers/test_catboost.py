import json

import numpy as np
import pandas as pd
import pytest

import treec
from tests.support import assert_same_bits, shared
from tests.support.libraries import assert_matches_library
from treec import importers
from treec.errors import ModelError, UnsupportedError
from treec.ir.file import dumps
from treec.ir.steps import HashLookup

catboost = pytest.importorskip("catboost")
Classifier, Regressor = catboost.CatBoostClassifier, catboost.CatBoostRegressor
QUIET = {"iterations": 6, "depth": 3, "logging_level": "Silent", "thread_count": 1}
QUIET["allow_writing_files"] = False

_rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "size": np.where(_rng.random(300) < 0.2, np.nan, _rng.normal(size=300)),
        "town": _rng.choice(["Oslo", "São Paulo", "東京", "", "a" * 70], 300).astype(object),
        "weight": _rng.exponential(size=300),
        "shift": _rng.integers(0, 2, 300),
        "team": _rng.integers(-3, 9, 300),
    }
)
CATEGORIES = ["town", "shift", "team"]
NUMBERS = X[["size", "weight"]].to_numpy()
_town = X.town.str.len() % 3
VALUE = X["size"].fillna(2) * (_town - 1) + (X.team % 3 == _town) * (X["shift"] * 4 - 1) + X.weight
GRADE = np.digitize(VALUE, [0.5, 2])
LABELS = np.array(["low", "mid", "high"])[GRADE]


def fitted(kind, y, **settings):
    return kind(**{**QUIET, "cat_features": CATEGORIES, **settings}).fit(X, y)


CASES = {
    "binary": (Classifier, GRADE > 0, {"nan_mode": "Max"}),
    "multiclass": (Classifier, LABELS, {"grow_policy": "Depthwise"}),
    "one against all": (Classifier, GRADE * 1.5, {"loss_function": "MultiClassOneVsAll"}),
    "absent classes": (Classifier, GRADE * 2, {"classes_count": 5}),
    "several labels": (
        Classifier,
        np.c_[GRADE > 0, GRADE > 1, _town > 0] * 1,
        {"loss_function": "MultiLogloss"},
    ),
    "cross-entropy": (Classifier, GRADE / 2, {"loss_function": "CrossEntropy"}),
    "one-hot": (Regressor, VALUE, {"one_hot_max_size": 20, "grow_policy": "Lossguide"}),
    "poisson": (Regressor, GRADE, {"loss_function": "Poisson"}),
    "uncertainty": (Regressor, VALUE, {"loss_function": "RMSEWithUncertainty"}),
    "several targets": (Regressor, np.c_[VALUE, _town], {"loss_function": "MultiRMSE"}),
    "other statistics": (
        Regressor,
        VALUE,
        {"simple_ctr": ["BinarizedTargetMeanValue", "Buckets:TargetBorderCount=2", "Counter"]},
    ),
    "two binnings": (
        Regressor,
        VALUE,
        {
            "simple_ctr": [f"Borders:TargetBorderCount={count}" for count in (1, 3)],
            "iterations": 20,
        },
    ),
    "no splits": (Regressor, VALUE, {"depth": 0}),
}


@pytest.mark.parametrize("case", CASES)
def test_live_models_are_bit_exact(case):
    kind, y, settings = CASES[case]
    assert_matches_library(fitted(kind, y, **settings), X, [np.float64])


def test_statistics_of_combinations_are_bit_exact_in_c():
    # CatBoost combines columns only in runs of 200 trees or more.
    library_model = fitted(
        Regressor,
        VALUE,
        iterations=200,
        depth=5,
        nan_mode="Max",
        model_size_reg=0,
        learning_rate=0.3,
    )
    library_model.shrink(20)
    steps = [step for step in importers.load(library_model).steps if isinstance(step, HashLookup)]
    assert any(step.text_count > 1 for step in steps)
    assert any(step.missing.any() for step in steps)
    assert any(0 in step.thresholds for step in steps), "a one-hot split within a combination"
    verification = treec.verify(library_model, X, "tables")
    assert verification.ok, str(verification)
    assert any(c.name.startswith("CatBoost") and c.rows > 1000 for c in verification.comparisons)


def test_a_seen_and_an_unseen_text():
    table = X[["town", "weight"]]
    library_model = Classifier(**QUIET, cat_features=["town"]).fit(table, _town > 0)
    rows = pd.DataFrame({"weight": [1.0, 1.0], "town": ["Oslo", "Lima"]})
    raw = library_model.predict(rows[table.columns], "RawFormulaVal")
    assert raw[0] != raw[1]
    assert_same_bits(treec.compile(library_model, "branches").predict_raw(rows), raw)


def test_scale_bias_and_threshold():
    library_model = Classifier(**QUIET).fit(NUMBERS, GRADE > 0)
    library_model.set_scale_and_bias(0.3, -0.1)
    library_model.set_probability_threshold(0.52)
    assert not assert_matches_library(library_model, NUMBERS).named_inputs
    assert 0 < library_model.predict(NUMBERS).mean() < 1


@pytest.mark.parametrize("named", [True, False])
def test_unused_columns_may_be_dropped(named):
    table = X.assign(size=1.0)[["size", "weight", "team"]]
    table = table if named else table.to_numpy(object)
    library_model = Regressor(**QUIET, cat_features=[2]).fit(table, VALUE)
    library_model.drop_unused_features()
    assert_matches_library(library_model, table, [np.float32])


def test_a_ranker_and_a_sum_of_models():
    ranker = catboost.CatBoostRanker(**QUIET).fit(NUMBERS, GRADE, group_id=np.arange(300) // 10)
    assert_matches_library(ranker, NUMBERS, [np.float32])
    assert_matches_library(catboost.sum_models([ranker, ranker], [0.3, 0.9]), NUMBERS, [np.float32])


def test_files_give_what_the_fitted_model_gives(tmp_path):
    library_model = fitted(Classifier, LABELS, one_hot_max_size=5)
    library_model.save_model(tmp_path / "model.cbm")
    pool = catboost.Pool(X, LABELS, cat_features=CATEGORIES)
    library_model.save_model(tmp_path / "model.json", format="json", pool=pool)
    for name in ("model.cbm", "model.json"):
        loaded = treec.load(tmp_path / name)
        assert_same_bits(loaded.predict_raw(X), library_model.predict(X, "RawFormulaVal"))
        assert loaded.predict(X).tolist() == library_model.predict(X)[:, 0].tolist()


@pytest.mark.parametrize("case", CASES)
def test_json_gives_the_same_or_is_refused_where_it_lacks_tables(case, tmp_path):
    kind, y, settings = CASES[case]
    library_model = fitted(kind, y, **settings)
    library_model.save_model(tmp_path / "model.json", format="json")
    if case in ("several labels", "several targets", "two binnings"):
        with pytest.raises(UnsupportedError, match=r"save this model as \.cbm"):
            importers.load(tmp_path / "model.json")
    else:
        assert dumps(importers.load(tmp_path / "model.json")) == dumps(
            importers.load(library_model)
        )


def test_known_one_hot_names_become_plain_categories():
    model = importers.load(shared("models/catboost/onehot_regression/exported.json"))
    assert set(model.inputs[-1].categories) == {"some", "random", "categorical", "testing"}
    assert not any(isinstance(step, HashLookup) for step in model.steps)


def test_its_pmml_and_onnx_exports(tmp_path):
    library_model = Classifier(**QUIET).fit(X[["weight", "team"]], (GRADE > 0) * 1)
    for kind in ("pmml", "onnx"):
        library_model.save_model(tmp_path / kind, format=kind)
        rows = X[["weight", "team"]]
        assert (treec.load(tmp_path / kind).predict(rows) == library_model.predict(rows)).all()


def test_refusals():
    with pytest.raises(ModelError, match="not fitted"):
        importers.load(Classifier())
    pool = catboost.Pool(
        pd.DataFrame({"at": list(_rng.random((300, 2)))}), GRADE, embedding_features=[0]
    )
    with pytest.raises(UnsupportedError, match="text and embedding"):
        importers.load(Classifier(**QUIET).fit(pool))


def test_a_cbm_file_that_crashes_the_library_is_refused(tmp_path):
    data = bytearray(shared("models/catboost/adult/model.cbm").read_bytes())
    data[110254] = 127
    (tmp_path / "model.cbm").write_bytes(data)
    with pytest.raises(ModelError, match="damaged"):
        importers.load(tmp_path / "model.cbm")


@pytest.mark.parametrize(
    ("place", "value", "error", "message"),
    [
        ("model_info/params/loss_function/type", "Novel", UnsupportedError, "loss 'Novel'"),
        ("oblivious_trees/0/splits/0/split_type", "Novel", UnsupportedError, "type 'Novel'"),
        ("features_info/ctrs/0/ctr_type", "Novel", UnsupportedError, "statistic 'Novel'"),
        ("oblivious_trees/0/leaf_values", [1, 2, 3], ModelError, "do not fit its depth"),
        ("oblivious_trees/0/splits/0/split_index", 10**6, ModelError, "no statistic"),
        (
            "features_info/categorical_features/0/flat_feature_index",
            10**9,
            ModelError,
            "limit",
        ),
        ("ctr_data", {}, ModelError, "lacks its table"),
    ],
)
def test_odd_json_is_refused(place, value, error, message, tmp_path):
    path = tmp_path / "model.json"
    Regressor(**QUIET, cat_features=["team"]).fit(X[["team"]], VALUE).save_model(path, "json")
    document = part = json.loads(path.read_text())
    *steps, last = (int(step) if step.isdigit() else step for step in place.split("/"))
    for step in steps:
        part = part[step]
    part[last] = value
    path.write_text(json.dumps(document))
    with pytest.raises(error, match=message):
        importers.load(path)
