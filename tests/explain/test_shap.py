import itertools
import math

import numpy as np
import pytest

import treec
from tests.support import dataset
from tests.support.ir_models import probe_rows, random_ir
from treec.errors import UnsupportedError
from treec.explain.shap import shap_values
from treec.inputs import encode
from treec.reference import answer


def titanic():
    X, y = dataset("titanic", 400)
    X = X[["pclass", "sex", "age", "fare", "embarked"]]
    return X.astype({"sex": "category", "embarked": "category"}), y


def explained(source, X):
    model = treec.load(source).to_ir()
    shap = shap_values(model, encode(model, X))
    return np.concatenate([shap.values, np.broadcast_to(shap.base, (len(X), 1, len(shap.base)))], 1)


def test_values_match_xgboosts_own():
    xgboost = pytest.importorskip("xgboost")
    X, y = titanic()
    fitted = xgboost.XGBClassifier(n_estimators=8, max_depth=6, enable_categorical=True).fit(X, y)
    rows = xgboost.DMatrix(X, enable_categorical=True)
    own = fitted.get_booster().predict(rows, pred_contribs=True)
    np.testing.assert_allclose(explained(fitted, X)[..., 0], own, atol=1e-5)


def test_values_match_lightgbms_own_for_several_classes():
    lightgbm = pytest.importorskip("lightgbm")
    X, _ = titanic()
    X, y = X.drop(columns="pclass"), X.pclass
    options = {"min_child_samples": 4, "min_data_per_group": 5, "verbose": -1}
    fitted = lightgbm.LGBMClassifier(n_estimators=4, **options).fit(X, y)
    own = fitted.predict(X, pred_contrib=True).reshape(len(X), 3, -1).transpose(0, 2, 1)
    np.testing.assert_allclose(explained(fitted, X), own, atol=1e-10)


def test_values_of_a_multiway_tree_are_shapleys_by_definition():
    X, y = titanic()
    model = treec.CHAIDClassifier(alpha_split=0.5, alpha_merge=0.3).fit(X, y).to_ir()
    [tree], rows = model.trees, encode(model, X[:6])
    children, counts = tree.children(), tree.statistics.rows
    assert max(map(len, children)) > 2

    def expected(node, row, known):
        if not children[node]:
            return tree.values[node, 1]
        [test] = tree.tests(node)
        if test.feature not in known:
            return sum(counts[c] * expected(c, row, known) for c in children[node]) / counts[node]
        x = row[test.feature]
        if test.match:
            bucket = test.cuts.index(x) if x in test.cuts else -1
        else:
            bucket = np.searchsorted(test.cuts, x)
        return expected(test.missing if np.isnan(x) else test.routes[bucket], row, known)

    def shapley(row, feature):
        others = set(range(5)) - {feature}
        subsets = (set(s) for size in range(5) for s in itertools.combinations(others, size))
        return sum(
            (expected(0, row, s | {feature}) - expected(0, row, s)) / (5 * math.comb(4, len(s)))
            for s in subsets
        )

    by_definition = [[shapley(row, feature) for feature in range(5)] for row in rows]
    np.testing.assert_allclose(shap_values(model, rows).values[..., 1], by_definition, atol=1e-12)


def test_values_sum_to_the_raw_score_for_every_kind_of_split_and_sum():
    checked = 0
    for seed in range(40):
        model = random_ir(seed, blends=seed % 2 == 0)
        rows = probe_rows(model, np.float64, count=30)
        try:
            shap = shap_values(model, rows)
        except UnsupportedError:
            assert model.combine.method != "sum" or any(tree.linear for tree in model.trees)
            continue
        scores = answer(model, rows).scores
        np.testing.assert_allclose(shap.base + shap.values.sum(1), scores, rtol=1e-4, atol=1e-4)
        checked += 1
    assert checked >= 15
