"""Each library on each table: library, reference and compiled C, on real and witness rows."""

import lightgbm
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import treec
from tests.support import dataset
from tests.support.libraries import assert_matches_library, assert_predicts_alike

TABLES = ["wbcd", "titanic", "adult", "letter", "california_housing", "flights"]


def forest(classifies):
    kind = ensemble.RandomForestClassifier if classifies else ensemble.RandomForestRegressor
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    labels = make_column_selector(dtype_include="category")
    router = make_column_transformer((encoder, labels), remainder="passthrough")
    return make_pipeline(router, kind(4, max_depth=6, random_state=0))


def histogram(classifies):
    kinds = ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier
    return kinds[classifies](max_iter=2, max_leaf_nodes=12)


def xgb(classifies):
    kind = xgboost.XGBClassifier if classifies else xgboost.XGBRegressor
    return kind(n_estimators=3, max_depth=4, enable_categorical=True)


def lgb(classifies):
    kind = lightgbm.LGBMClassifier if classifies else lightgbm.LGBMRegressor
    return kind(n_estimators=3, num_leaves=12, min_data_per_group=10, verbose=-1)


def fitted(make, table):
    X, y = dataset(table, 900)
    X = X.drop(columns=["name", "ticket"], errors="ignore")
    X = X.astype({name: "category" for name in X if not pd.api.types.is_numeric_dtype(X[name])})
    classifies = y.nunique() < 30
    y = pd.factorize(y)[0] if classifies else y
    return make(classifies).fit(X[:600], y[:600]), X


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("make", [forest, histogram, xgb, lgb])
def test_the_reference_equals_the_library(make, table):
    estimator, X = fitted(make, table)
    assert_matches_library(estimator, X, row_types=[None])
    assert_predicts_alike(estimator, X)


@pytest.mark.parametrize(
    ("make", "table", "backend"),
    [
        (forest, "wbcd", "branches"),
        (xgb, "titanic", "tables"),
        (lgb, "adult", "batch"),
        (forest, "letter", "tables"),
        (histogram, "california_housing", "branches"),
        (xgb, "flights", "batch"),
    ],
)
def test_the_c_equals_the_library(make, table, backend):
    estimator, X = fitted(make, table)
    report = treec.verify(estimator, X, backend=backend)
    assert report.ok, str(report)
    assert any(not c.name.startswith("C, ") and c.rows > len(X) for c in report.comparisons)
