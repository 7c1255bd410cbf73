import catboost
import imblearn
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.tree import DecisionTreeClassifier

import treec
from tests.support import assert_same_bits
from tests.support.libraries import assert_matches_library, assert_predicts_alike, blobs
from treec.errors import DataError, ModelError, UnsupportedError


def voyage():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "name": [f"passenger {n}" for n in range(200)],
            "port": pd.Series(rng.choice(["S", "C", "Q"], 200)).mask(rng.random(200) < 0.1),
            "age": pd.Series(rng.integers(0, 80, 200)).mask(rng.random(200) < 0.2),
            "deck": rng.choice([1, 2, 30], 200),
            "alone": rng.random(200) < 0.5,
            "fare": rng.lognormal(3, 1, 200).round(2) * (rng.random(200) < 0.8),
        }
    )
    odds = (X.port == "C") * 1 + (X.age < 20) + (X.deck == 2) + X.alone + (X.fare > 30)
    return X, (odds + rng.random(200) > 2.2).astype(int)


def route(*parts, **settings):
    return make_column_transformer(*parts, **settings)


def forest():
    return RandomForestClassifier(3, max_depth=6, random_state=0)


def one_hot(**settings):
    return pre.OneHotEncoder(handle_unknown="ignore", **settings)


def filler(**settings):
    return SimpleImputer(strategy="constant", **settings)


def assert_whole_pipeline(*steps, X=None):
    table, y = voyage()
    X = table if X is None else X
    pipeline = make_pipeline(*steps).fit(X, y)
    assert_predicts_alike(pipeline, X)
    return pipeline, assert_matches_library(pipeline, X)


def test_the_c_takes_the_raw_columns():
    labels = make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot())
    numbers = make_pipeline(SimpleImputer(), pre.StandardScaler())
    router = route((numbers, ["age", "fare"]), (labels, ["port", "deck", "alone"]))
    pipeline, model = assert_whole_pipeline(router, forest())
    assert [(column.name, column.categories) for column in model.inputs] == [
        *[("port", ("C", "Q", "S")), ("age", ()), ("deck", ()), ("alone", ()), ("fare", ())]
    ]
    strangers = voyage()[0].assign(age=np.nan, port="Cork", deck=7).drop(columns="name")
    assert_predicts_alike(pipeline, strangers)
    assert treec.verify(pipeline, strangers, backend="branches").ok


@pytest.mark.parametrize(
    "scaler", [pre.StandardScaler(), pre.MinMaxScaler(), pre.RobustScaler(), pre.MaxAbsScaler()]
)
def test_a_scaler_is_exact_at_every_threshold(scaler):
    gaps = np.random.default_rng(0).choice([1, 3, 4, 9, 11, 50, 51, 1000], (200, 1))
    assert_whole_pipeline(scaler, DecisionTreeClassifier(), X=gaps)


@pytest.mark.parametrize("threshold", [0, 1])
@pytest.mark.parametrize(
    "final", [xgboost.XGBClassifier(n_estimators=4), lightgbm.LGBMClassifier(n_estimators=4)]
)
def test_zeros_are_absent_from_a_sparse_matrix(final, threshold):
    X = voyage()[0].assign(fare=lambda table: table.fare - 30 * (table.deck == 1))
    router = route((one_hot(), ["port"]), ("passthrough", ["fare"]), sparse_threshold=threshold)
    pipeline, _ = assert_whole_pipeline(router, pre.MaxAbsScaler(), final, X=X)
    assert pipeline[0].sparse_output_ == threshold


@pytest.mark.parametrize(
    "final",
    [
        HistGradientBoostingClassifier(max_iter=3),
        xgboost.XGBClassifier(n_estimators=3, enable_categorical=True),
        lightgbm.LGBMClassifier(n_estimators=3, min_data_per_group=5),
        treec.CARTClassifier(max_depth=5),
    ],
)
def test_categories_pass_through_to_the_final_model(final):
    X = voyage()[0].astype({"port": "category", "deck": "category"})
    router = route((pre.RobustScaler(), ["fare"]), ("passthrough", ["deck", "port"]))
    assert_whole_pipeline(router.set_output(transform="pandas"), final, X=X)


def test_text_passes_through_to_catboost():
    router = route((pre.StandardScaler(), ["fare"]), ("passthrough", ["port"]))
    final = catboost.CatBoostClassifier(3, cat_features=[1], verbose=0, allow_writing_files=False)
    X = voyage()[0].fillna({"port": "none"})
    assert_whole_pipeline(router.set_output(transform="pandas"), final, X=X)


@pytest.mark.parametrize(
    "router",
    [
        route((one_hot(), ["port"]), (pre.OrdinalEncoder(encoded_missing_value=9), ["port"])),
        route((one_hot(), ["deck"]), (pre.StandardScaler(), ["deck", "fare"])),
        route((make_pipeline(filler(), one_hot()), ["port"])),
        route((make_pipeline(filler(), filler(missing_values="Q"), one_hot()), ["port"])),
        route((SimpleImputer(missing_values=0, add_indicator=True), ["fare"])),
        route((make_union(pre.MinMaxScaler(), pre.KBinsDiscretizer(3)), ["fare", "deck"])),
        route((make_pipeline(one_hot(), TruncatedSVD(2)), ["port", "deck"])),
        route((pre.FunctionTransformer(np.log1p), ["fare", "age"])),
        route(("drop", ["name", "port"]), (one_hot(), []), remainder=pre.RobustScaler()),
        ColumnTransformer([("a", "passthrough", slice(2, 6))], transformer_weights={"a": 0.3}),
        route((pre.StandardScaler(), ["age"]), (one_hot(), ["port"])),
    ],
)
def test_ways_to_route_and_encode(router):
    assert_whole_pipeline(router, "passthrough", make_pipeline(forest()))


def test_an_imputer_over_text_and_numbers_together():
    X = voyage()[0][["port", "age"]]
    imputer = SimpleImputer(strategy="most_frequent", add_indicator=True)
    router = route((one_hot(), [0]), remainder=pre.StandardScaler())
    assert_whole_pipeline(imputer, router, forest(), X=X)


def test_text_that_only_a_missing_indicator_reads(tmp_path):
    X = voyage()[0][["port", "age", "fare"]].replace({"port": {"Q": "?", "C": "1"}})
    router = route((MissingIndicator(), ["port", "age"]), remainder="passthrough")
    pipeline = make_pipeline(router, forest()).fit(X, X.port.isna() ^ X.age.isna())
    X.to_csv(tmp_path / "rows.csv", index=False, na_rep="NA")
    fast, expected = treec.compile(pipeline), pipeline.predict(X).tolist()
    assert fast.predict(X).tolist() == fast.predict(X.to_dict("records")).tolist() == expected
    treec.predict_file(fast, tmp_path / "rows.csv", tmp_path / "answers.csv")
    assert pd.read_csv(tmp_path / "answers.csv").iloc[:, -1].tolist() == expected
    with pytest.raises(DataError, match="'fare' must hold numbers"):
        fast.predict(X.assign(fare="dear"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("step", [SimpleImputer(), pre.StandardScaler(), pre.MinMaxScaler()])
def test_a_column_that_was_empty_in_training(step):
    assert_whole_pipeline(step, forest(), X=voyage()[0][["age", "fare"]].assign(age=np.nan))


@pytest.mark.parametrize(
    "steps",
    [
        [PCA(2, whiten=True), forest()],
        [LinearDiscriminantAnalysis(solver="eigen"), forest()],
        [LinearDiscriminantAnalysis(solver="lsqr")],
    ],
)
def test_projections_agree_to_rounding(steps):
    assert_whole_pipeline(pre.StandardScaler(), *steps, X=voyage()[0][["deck", "alone", "fare"]])


@pytest.mark.parametrize("deck", ["int64", "int8"])
def test_each_group_of_a_mixed_frame_is_scaled_in_its_own_type(deck):
    X, y = voyage()
    X = X.astype({"fare": "float32", "age": "float32", "deck": deck})
    groups = [["fare"], ["deck"], ["age", "deck"]]
    router = route(*((pre.StandardScaler(), group) for group in groups))
    pipeline = make_pipeline(router, xgboost.XGBClassifier(n_estimators=9)).fit(X, y)
    expected = pipeline.predict(X, output_margin=True)
    typed = treec.load(pipeline, dtypes=X.dtypes)
    assert_same_bits(typed.predict_raw(X.to_dict("records")), expected)
    assert treec.verify(pipeline, X, backend="branches").ok
    assert_same_bits(treec.load(pipeline).predict_raw(X), expected)
    assert_same_bits(treec.compile(pipeline, "branches").predict_raw(X), expected)


def test_a_saved_pipeline_follows_a_mixed_frame_unless_its_file_lacks_the_groups(tmp_path):
    X, y = voyage()
    X, path = X[["fare", "deck"]].astype({"fare": "float32"}), tmp_path / "model.json"
    router = route((pre.StandardScaler(), ["fare"]), (one_hot(), ["deck"]))
    pipeline = make_pipeline(router, xgboost.XGBClassifier(n_estimators=9)).fit(X, y)
    treec.load(pipeline).save(path)
    assert_same_bits(treec.load(path).predict_raw(X), pipeline.predict(X, output_margin=True))
    path.write_text(path.read_text().replace('"settings":{', '"settings":{"scales groups":true,'))
    with pytest.raises(DataError, match="save it again"):
        treec.load(path).predict(X)


def test_a_search_over_a_pipeline():
    X, y = blobs()
    pipeline = make_pipeline(pre.StandardScaler(), DecisionTreeClassifier())
    search = GridSearchCV(pipeline, {"standardscaler__with_mean": [True, False]}, cv=2)
    assert_predicts_alike(search.fit(X, y), X)


def test_samplers_play_no_part_in_predicting():
    X, y = blobs()
    smote, under = imblearn.over_sampling.SMOTE(), imblearn.under_sampling.RandomUnderSampler()
    for steps in [smote, pre.StandardScaler(), under], [under]:
        pipeline = imblearn.pipeline.make_pipeline(*steps, forest()).fit(X, y * (X[:, 0] > -0.5))
        assert_predicts_alike(pipeline, X)
        assert_matches_library(pipeline, X)


class Homemade(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X


@pytest.mark.parametrize(
    ("step", "named"),
    [
        (Homemade(), "Homemade"),
        (route((Homemade(), [0])), "Homemade"),
        (pre.Normalizer(), "Normalizer"),
        (pre.FunctionTransformer(np.sin), r"FunctionTransformer\(sin\)"),
        (SimpleImputer(missing_values=0.1), "missing_values=0.1"),
    ],
)
def test_other_steps_are_refused_by_name(step, named):
    with pytest.raises(UnsupportedError, match=named):
        treec.load(make_pipeline(step, forest()).fit(*blobs()))


def test_an_encoder_that_tells_none_from_nan_among_numbers_is_refused():
    X = np.array([[1], [None], [np.nan]], object)
    with pytest.raises(UnsupportedError, match="None from NaN"):
        treec.load(make_pipeline(one_hot(), forest()).fit(X, [0, 1, 0]))


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([pre.StandardScaler(), forest()], "RandomForestClassifier is not fitted"),
        ([pre.StandardScaler(), forest().fit(*blobs())], "StandardScaler is not fitted"),
        ([pre.StandardScaler().fit([[1], [2]]), forest().fit(*blobs())], "not fitted together"),
        ([pre.StandardScaler().fit([[1], [2]])], "StandardScaler .* is not a model"),
    ],
)
def test_an_incomplete_pipeline_is_refused(steps, cause):
    with pytest.raises(ModelError, match=cause):
        treec.load(make_pipeline(*steps))
