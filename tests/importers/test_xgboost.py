import json

import numpy as np
import pandas as pd
import pytest
import xgboost

import treec
from tests.support import assert_same_bits
from tests.support.libraries import assert_matches_library, assert_predicts_alike, blobs
from treec import explain
from treec.errors import DataError, ModelError, OptionError, UnsupportedError


def stump(x, y):
    settings = {"n_estimators": 1, "max_depth": 1, "learning_rate": 1}
    return xgboost.XGBClassifier(**settings).fit(np.reshape(x, (-1, 1)), y)


def edited(tmp_path, change, booster=None):
    """The path of a small model, saved after `change` has had its document."""
    booster = booster or xgboost.train({"max_depth": 2}, xgboost.DMatrix(*blobs()), 2)
    document = json.loads(booster.save_raw("json"))
    change(document)
    (tmp_path / "model.json").write_text(json.dumps(document))
    return tmp_path / "model.json"


def forest(document):
    return document["learner"]["gradient_booster"]["model"]


@pytest.mark.parametrize("backend", ["branches", "tables", "batch"])
def test_quantiles_come_sorted_from_version_3_4(tmp_path, backend):
    X, y = blobs()
    settings = {"objective": "reg:quantileerror", "quantile_alpha": [0.4, 0.5, 0.6]}
    booster = xgboost.train(settings, xgboost.DMatrix(X, X[:, 0] + y), 8)
    margins = booster.inplace_predict(X, predict_type="margin")
    assert (np.diff(margins) < 0).any()
    model = treec.load(edited(tmp_path, lambda d: d.update(version=[3, 4, 1]), booster))
    assert_same_bits(model.predict_raw(X), margins)
    assert_same_bits(treec.compile(model, backend).predict(X), np.sort(margins))
    assert_same_bits(model.predict(X), np.sort(margins))
    for write in (explain.sql, explain.prolog):
        with pytest.raises(UnsupportedError, match="quantiles"):
            write(model.to_ir())


def test_a_double_is_rounded_before_it_is_compared():
    model = treec.load(stump([0.5, 0.671] * 20, [0, 1] * 20))
    assert model.predict([[0.5], [0.671]]).tolist() == [0, 1]


def test_an_integer_equal_to_the_threshold_goes_right():
    model = treec.load(stump([0, 1, 2, 3] * 10, [0, 0, 1, 1] * 10))
    assert model.predict(np.array([[1], [2]])).tolist() == [0, 1]


@pytest.mark.parametrize("base_score", [None, 0.2])
def test_the_base_score_becomes_a_margin(base_score):
    X, y = blobs(classes=10)
    estimator = xgboost.XGBClassifier(n_estimators=2, max_depth=2, base_score=base_score)
    assert_matches_library(estimator.fit(X, y == 0), X)


@pytest.mark.parametrize("objective", ["reg:logistic", "count:poisson", "reg:tweedie"])
def test_a_regressor_gives_both_its_value_and_its_margin(objective):
    X, y = blobs()
    estimator = xgboost.XGBRegressor(n_estimators=3, objective=objective).fit(X, y)
    model = assert_predicts_alike(estimator, X)
    assert_same_bits(model.predict_raw(X), estimator.predict(X, output_margin=True))


@pytest.mark.parametrize(
    "settings",
    [
        {"objective": "rank:ndcg"},
        {"objective": "rank:map"},
        {"objective": "rank:pairwise"},
        {"objective": "survival:aft"},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.3},
        {"objective": "binary:hinge"},
        {"objective": "binary:logitraw"},
        {"objective": "multi:softmax", "num_class": 2},
        {"objective": "multi:softprob", "num_class": 2, "num_parallel_tree": 3},
        {"tree_method": "exact", "gamma": 0.5},  # pruning leaves unreachable nodes behind
    ],
    ids=str,
)
def test_a_booster(settings):
    X, y = blobs()
    matrix = xgboost.DMatrix(X, y, group=[60, 60], label_lower_bound=y + 1, label_upper_bound=y + 2)
    assert_matches_library(xgboost.train(settings, matrix, 3), X, row_types=[None])


def test_the_forest_and_ranker_wrappers():
    X, y = blobs(classes=3)
    assert_predicts_alike(xgboost.XGBRFClassifier(n_estimators=4).fit(X, y), X)
    assert_predicts_alike(xgboost.XGBRanker(n_estimators=3).fit(X, y, group=[60, 60]), X)


def test_a_margin_too_small_to_move_the_probability_is_the_first_class(tmp_path):
    def set_leaves(document):
        document["learner"]["learner_model_param"]["base_score"] = "[5E-1]"
        forest(document)["trees"][0]["split_conditions"][1:] = [8e-8, 9e-8]

    path = edited(tmp_path, set_leaves, stump([0, 1] * 20, [0, 1] * 20).get_booster())
    assert treec.load(path).predict([[0.0], [1.0]]).tolist() == [0, 1]
    assert_matches_library(path)


def test_nothing_is_below_a_threshold_of_minus_infinity(tmp_path):
    def set_threshold(document):
        forest(document)["trees"][0]["split_conditions"][0] = -np.inf

    path = edited(tmp_path, set_threshold, stump([0, 1] * 20, [0, 1] * 20).get_booster())
    assert treec.load(path).predict([[-np.inf], [0.0]]).tolist() == [1, 1]


def test_early_stopping(tmp_path):
    X, y = blobs()
    estimator = xgboost.XGBClassifier(n_estimators=30, early_stopping_rounds=2, learning_rate=1)
    estimator.fit(X[:60], y[:60], eval_set=[(X[60:], y[60:])], verbose=False)
    estimator.save_model(path := tmp_path / "model.ubj")
    best = estimator.best_iteration + 1
    for source, options, count in [
        (estimator, {}, best),
        (path, {}, best),
        (path, {"all_rounds": True}, best + 2),
        (estimator.get_booster(), {}, best + 2),
    ]:
        model = assert_matches_library(source, X, row_types=[], **options)
        assert len(model.trees) == count
        is_noted = any("all_rounds=True" in note for note in model.provenance.notes)
        assert is_noted == (source is path and count == best)


def test_a_file_takes_the_missing_number_as_an_option(tmp_path):
    X, y = blobs()
    X[y == 1, 0] = -999
    estimator = xgboost.XGBRegressor(n_estimators=2, missing=-999).fit(X, y)
    estimator.save_model(path := tmp_path / "model.json")
    assert_same_bits(treec.load(path, missing=-999).predict(X), estimator.predict(X))
    assert (treec.load(path).predict(X) != estimator.predict(X)).any()


def test_other_models_refuse_the_missing_option():
    with pytest.raises(OptionError, match="XGBoost"):
        treec.load(treec.CARTClassifier().fit(*blobs()), missing=0)


def categorical(labels):
    X = pd.DataFrame({"kind": pd.Categorical(list(labels) * 10)})
    settings = {"n_estimators": 2, "enable_categorical": True}
    return xgboost.XGBRegressor(**settings).fit(X, [3, 1, 7] * 10), X


@pytest.mark.parametrize("suffix", ["json", "ubj"])
@pytest.mark.parametrize("labels", [["b", "a", ""], np.array([200, 1, 5], np.uint8)])
def test_stored_categories_are_matched_by_label(tmp_path, suffix, labels):
    estimator, X = categorical(labels)
    estimator.save_model(path := tmp_path / f"model.{suffix}")
    plain = pd.DataFrame({"kind": list(labels)[::-1]})
    assert_same_bits(treec.load(path).predict(plain), estimator.predict(X[:3])[::-1])


def test_garbled_category_names_are_matched_by_what_is_left(tmp_path):
    estimator, X = categorical(["a", "b", "né"])

    def store(version, offsets):
        def change(document):
            document["version"] = version
            values = list("abné".encode())[: offsets[-1]]
            forest(document)["cats"]["enc"] = [{"offsets": offsets, "values": values}]

        return treec.load(edited(tmp_path, change, estimator.get_booster()))

    whole, garbled = store([3, 4, 0], [0, 1, 2, 5]), store([3, 2, 0], [0, 1, 2, 4])
    assert_same_bits(whole.predict(X.astype(str)), estimator.predict(X))
    assert_same_bits(garbled.predict(X), estimator.predict(X))
    assert_same_bits(garbled.predict(X.astype(str)), estimator.predict(X))
    with pytest.raises(DataError, match="kind"):
        garbled.predict(X.astype(str).replace("b", "c"))


def test_inner_nodes_hold_the_mean_of_their_leaves():
    X, y = blobs()
    booster = xgboost.train({"max_depth": 3}, xgboost.DMatrix(X, y), 1)
    model = treec.load(booster).to_ir()
    expected = booster.predict(xgboost.DMatrix(X), pred_contribs=True)[0, -1]
    assert model.combine.base[0] + model.trees[0].values[0, 0] == pytest.approx(expected)


def rename_objective(name, **parameters):
    def change(document):
        document["learner"]["objective"]["name"] = name
        document["learner"]["learner_model_param"].update(parameters)
        document["version"] = [3, 4, 0]

    return change


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda d: d.update(version=[4, 0, 0]), r"4\.0\.0"),
        (lambda d: d["learner"]["gradient_booster"].update(name="gblinear"), "gblinear"),
        (lambda d: forest(d).update(tree_scales=[1, 2]), "tree_scales"),
        (lambda d: forest(d)["trees"][1].update(oblique=[]), "oblique"),
        (rename_objective("reg:new"), "reg:new"),
        (rename_objective("reg:expectileerror", num_target="2"), "several alphas"),
    ],
)
def test_what_is_unknown_is_refused_by_name(tmp_path, change, named):
    with pytest.raises(UnsupportedError, match=named):
        treec.load(edited(tmp_path, change))


def set_node(key, node, value):
    return lambda document: forest(document)["trees"][0][key].__setitem__(node, value)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (set_node("left_children", 1, 0), "cycle"),
        (set_node("right_children", 0, 1), "shared"),
        (set_node("right_children", 0, 99), "out of its tree"),
        (set_node("right_children", 0, -1), "out of its tree"),
        (set_node("parents", 2, 99), "parent"),
        (set_node("split_indices", 0, 3), "feature"),
        (set_node("split_indices", 0, 10**30), "damaged"),
        (set_node("split_conditions", 0, np.nan), "NaN"),
        (set_node("split_conditions", 6, np.inf), "finite"),
        (set_node("split_type", 0, 1), "categor"),
        (lambda d: forest(d)["trees"][0]["default_left"].pop(), "default_left"),
        (lambda d: forest(d)["trees"][0]["tree_param"].update(num_nodes="9999999999"), "count"),
        (lambda d: forest(d)["trees"].pop(), "count"),
        (lambda d: forest(d).update(tree_info=[0, 5]), "score"),
        (lambda d: d["learner"]["learner_model_param"].update(num_feature="9" * 12), "columns"),
        (lambda d: d["learner"]["learner_model_param"].update(num_class="9" * 12), "scores"),
        (lambda d: d["learner"].pop("objective"), "lacks 'objective'"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, change, cause):
    with pytest.raises(ModelError, match=cause):
        treec.load(edited(tmp_path, change))


@pytest.mark.parametrize("source", [xgboost.XGBClassifier(), xgboost.Booster()])
def test_an_unfitted_model_is_refused(source):
    with pytest.raises(ModelError, match="not fitted"):
        treec.load(source)
