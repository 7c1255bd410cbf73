"""The library's own answers for the user's own table, in the cases easiest to get wrong."""

import io
import warnings

import catboost
import joblib
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from click.testing import CliRunner
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import treec
from tests.support import assert_same_bits
from treec.cli import main
from treec.errors import DataError

ROWS = 400


def visits(gap=np.nan):
    """A table whose target depends on every column, and on whether the ward is missing."""
    rng = np.random.default_rng(0)
    ward = rng.integers(0, 4, ROWS)
    X = pd.DataFrame(
        {
            "dose": rng.integers(0, 40, ROWS) / 10,
            "age": rng.integers(20, 60, ROWS).astype(float),
            "ward": pd.Series(np.array(["east", "north", "west", gap], object)[ward], dtype=object),
        }
    )
    return X, np.sin(3 * X.dose) + np.cos(X.age) + ward**2


def tree():
    return DecisionTreeRegressor(max_depth=6, random_state=0)


def booster(**settings):
    return xgboost.XGBRegressor(n_estimators=20, n_jobs=1, **settings)


def lightgbm_model():
    return lightgbm.LGBMRegressor(n_estimators=9, verbose=-1, min_data_per_group=5)


def encoding(*steps, final=None):
    router = make_column_transformer((make_pipeline(*steps), ["ward"]), remainder="passthrough")
    return make_pipeline(router, tree() if final is None else final)


def command(source, table, folder, *options, suffix="csv"):
    treec.load(source).save(folder / "model.json")
    path = folder / f"table.{suffix}"
    table.to_csv(path, index=False) if suffix == "csv" else table.to_parquet(path)
    return CliRunner().invoke(main, ["predict", str(folder / "model.json"), str(path), *options])


def predictions(result):
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout), float_precision="round_trip").prediction


@pytest.fixture(scope="module")
def mixed():
    """A pipeline that scales its float32 columns in float32, beside a float64 one."""
    X, y = visits()
    X = X.assign(ward=y.round(1)).astype({"dose": "float32", "age": "float32"})
    router = make_column_transformer((StandardScaler(), ["dose", "age"]), remainder="passthrough")
    pipeline = make_pipeline(router, booster()).fit(X, y)
    assert (pipeline.predict(X) != pipeline.predict(X.astype(float))).any()
    return pipeline, X


def test_float32_columns_are_scaled_as_the_library_scales_them(mixed, tmp_path):
    pipeline, X = mixed
    expected, fast = pipeline.predict(X), treec.compile(pipeline, "branches")
    assert_same_bits(fast.predict(X), expected)
    for suffix in ("parquet", "csv"):
        found = predictions(command(pipeline, X, tmp_path, suffix=suffix))
        assert_same_bits(found.to_numpy(np.float32), expected)
    assert [fast.predict_one(record) for record in X.to_dict("records")] == expected.tolist()


@pytest.mark.parametrize("first", [StandardScaler(), SimpleImputer(strategy="most_frequent")])
def test_polars_and_arrow_are_scaled_in_the_type_that_scikit_learn_makes_of_them(first):
    X, y = visits()
    X = pl.from_pandas(X[["dose", "age"]].astype("float32"))
    pipeline = make_pipeline(first, StandardScaler(), booster()).fit(X, y)
    for table in (X, X.to_arrow(), X.to_pandas()):
        assert_same_bits(treec.load(pipeline).predict(table), pipeline.predict(table))


def test_verify_gives_the_library_a_csv_files_numbers_in_the_types_of_the_fit(mixed, tmp_path):
    pipeline, X = mixed
    joblib.dump(pipeline, tmp_path / "model.joblib")
    X.to_csv(tmp_path / "table.csv", index=False)
    files = [str(tmp_path / "model.joblib"), "--data", str(tmp_path / "table.csv")]
    result = CliRunner().invoke(main, ["verify", *files, "--trust-pickle", "--backend", "branches"])
    assert result.exit_code == 0 and "not compared" not in result.output, result.output


def test_a_compiled_pipeline_does_not_follow_a_later_fit():
    X, y = visits()
    X = X.assign(ward=y).astype({"dose": "float32"})
    router = make_column_transformer((StandardScaler(), ["dose"]), remainder="passthrough")
    pipeline = make_pipeline(router, tree()).fit(X, y)
    expected, fast = pipeline.predict(X), treec.compile(pipeline, "branches")
    pipeline.fit(X, -y)
    assert_same_bits(fast.predict(X), expected)


@pytest.mark.filterwarnings("ignore::treec.TreecWarning")
@pytest.mark.parametrize("fitted_gap", [None, np.nan])
@pytest.mark.parametrize(
    "make",
    [
        lambda: encoding(OneHotEncoder(handle_unknown="ignore")),
        lambda: encoding(
            SimpleImputer(strategy="most_frequent", add_indicator=True),
            OneHotEncoder(handle_unknown="ignore"),
        ),
        lambda: HistGradientBoostingRegressor(max_iter=9, categorical_features=["ward"]),
    ],
)
def test_none_and_nan_are_told_apart_as_scikit_learn_does(make, fitted_gap, tmp_path):
    X, y = visits(fitted_gap)
    source = make().fit(X, y)
    model = treec.load(source)
    both = pd.concat([visits(None)[0], visits(np.nan)[0]])
    for table in (both, both[:30], pl.from_pandas(X), X.astype({"ward": "category"})):
        assert_same_bits(model.predict(table), source.predict(table))
    # Files, records and C have one kind of gap, which is the kind that training had.
    assert_same_bits(predictions(command(source, X, tmp_path)).to_numpy(), source.predict(X))
    assert_same_bits(model.predict(both[:ROWS].to_dict("records")), source.predict(X))


@pytest.mark.parametrize("make", [lightgbm_model, lambda: booster(enable_categorical=True)])
def test_a_list_of_numbers_holds_a_boosters_codes_as_an_array_does(make):
    X, y = visits()
    X["ward"] = (
        X.ward.map({"east": 2, "north": 1, "west": 30}).fillna(0).astype(int).astype("category")
    )
    source = make().fit(X, y)
    codes = X.assign(ward=X.ward.cat.codes.replace(-1, np.nan)).to_numpy()
    fast = treec.compile(source, "branches")
    assert_same_bits(fast.predict(codes.tolist()), source.predict(X))
    assert [fast.predict_one(row) for row in codes.tolist()] == source.predict(X).tolist()


def test_an_array_of_whole_numbers_holds_catboosts_labels():
    X, y = visits()
    X = np.column_stack([X.age, X.dose * 10]).astype(int)
    source = catboost.CatBoostRegressor(9, cat_features=[0], verbose=0, allow_writing_files=False)
    assert_same_bits(treec.load(source.fit(X, y)).predict(X), source.predict(X))


def test_a_mapping_is_refused_by_a_model_without_names():
    X, y = visits()
    X = X[["dose", "age"]]
    fast = treec.compile(source := tree().fit(X.to_numpy(), y), "branches")
    with pytest.raises(DataError, match="without names"):
        fast.predict_one({"age": 31.0, "dose": 0.3})
    [expected] = source.predict([[0.3, 31.0]])
    for row in ({"x1": 31.0, "x0": 0.3}, {1: 31.0, 0: 0.3}, pd.Series({"dose": 0.3, "age": 31.0})):
        assert fast.predict_one(row) == expected


def with_cell(X, name, cell):
    return X.assign(**{name: X[name].astype(object).mask(X.index == 3, cell).infer_objects()})


def catboost_model():
    return catboost.CatBoostRegressor(
        9, cat_features=["ward"], verbose=0, allow_writing_files=False
    )


@pytest.mark.parametrize(
    ("source", "name", "cell", "cause"),
    [
        (encoding(OneHotEncoder()), "ward", "East", "'ward' has 'East', which this model has not"),
        (encoding(OrdinalEncoder()), "ward", np.nan, "'ward' has a missing value"),
        (catboost_model(), "ward", np.nan, "'ward' has a missing value"),
        (
            encoding(OneHotEncoder(), final=GradientBoostingRegressor(n_estimators=3)),
            *("age", np.nan, "'age' has a missing value"),
        ),
        (
            make_pipeline(make_column_transformer((OneHotEncoder(), ["age"])), tree()),
            *("age", 99.0, "'age' has 99.0, which this model has not seen"),
        ),
        (
            make_pipeline(make_column_transformer((PCA(1), ["age", "dose"])), tree()),
            *("dose", np.nan, "'dose' has a missing value"),
        ),
    ],
)
def test_what_the_library_refuses_is_refused_unless_allowed(source, name, cell, cause, tmp_path):
    X, y = visits("south")
    source, spoiled = source.fit(X, y), with_cell(X, name, cell)
    with pytest.raises(Exception, match=r"(?i)nan|unknown"):
        source.predict(spoiled)
    fast = treec.compile(source, "branches")
    for predictor in (treec.load(source), fast):
        np.testing.assert_allclose(predictor.predict(X), source.predict(X))
        with pytest.raises(DataError, match=cause):
            predictor.predict(spoiled)
    with pytest.raises(DataError, match=cause):
        fast.predict_one(spoiled.to_dict("records")[3])
    refused = command(source, spoiled, tmp_path)
    assert (refused.exit_code, refused.stdout) == (2, "") and cause in refused.stderr
    with warnings.catch_warnings(action="ignore"):
        allowed = treec.load(source, strict=False).predict(spoiled)
    assert_same_bits(predictions(command(source, spoiled, tmp_path, "--no-strict")), allowed)


def test_a_gap_in_an_array_is_refused_where_the_library_refuses_it():
    X, y = visits()
    X = X[["dose", "age"]].to_numpy(copy=True)
    source = GradientBoostingRegressor(n_estimators=3).fit(X, y)
    fast = treec.compile(source, "branches")
    X[0, 1] = np.nan
    for call, rows in (fast.predict, X), (fast.predict, X[:1]), (fast.predict_one, X[0]):
        with pytest.raises(DataError, match="'x1' has a missing value"):
            call(rows)
    assert np.isfinite(treec.compile(source, "branches", strict=False).predict(X)).all()


def test_a_gap_that_an_imputer_fills_is_not_refused():
    X, y = visits()
    X = with_cell(X[["dose", "age"]], "age", np.nan)
    source = make_pipeline(SimpleImputer(), GradientBoostingRegressor(n_estimators=3)).fit(X, y)
    assert_same_bits(treec.load(source).predict(X), source.predict(X))


def test_unseen_labels_give_one_warning_from_the_callers_line():
    X, y = visits()
    source = encoding(OneHotEncoder(handle_unknown="ignore")).fit(X, y)
    many = pd.concat([with_cell(X, "ward", "south")] * 200)
    with pytest.warns(treec.TreecWarning, match="'ward' .* in 200 rows, such as 'south'") as heard:
        treec.compile(source, "branches", threads=2).predict(many)
    assert [warning.filename for warning in heard] == [__file__]


def test_a_files_notes_and_a_learners_are_warnings(tmp_path):
    X, y = visits()
    X = X[["dose", "age"]]
    stopped = booster(early_stopping_rounds=2).fit(X, y, eval_set=[(X, y[::-1])], verbose=False)
    stopped.save_model(tmp_path / "model.json")
    for call in treec.load, lambda path: treec.emit(path, tmp_path / "out"):
        with pytest.warns(treec.TreecWarning, match="best round"):
            call(tmp_path / "model.json")
    with pytest.warns(treec.TreecWarning, match="left out"):
        treec.CARTRegressor().fit(X, y.mask(X.index == 3))


@pytest.mark.parametrize("text", ["None", "#NA", "-nan", "NULL", "1.#QNAN"])
def test_what_pandas_reads_as_missing_is_missing_in_a_file(text, tmp_path):
    X, y = visits()
    X = with_cell(X, "age", np.nan)
    imputer = SimpleImputer(strategy="most_frequent")
    source = encoding(imputer, OneHotEncoder(handle_unknown="ignore")).fit(X, y)
    found = predictions(command(source, X.astype(object).fillna(text), tmp_path))
    assert_same_bits(found.to_numpy(), source.predict(X))


@pytest.mark.parametrize(
    "names",
    [
        [" BMI ", "B MI", "_ward"],
        [5, 3, "x"],
        [2, 0, 1],
        pd.MultiIndex.from_tuples([("a", "b"), ("a", "c"), ("d", "")]),
    ],
)
def test_whatever_names_a_library_fits_on_are_found(names):
    X, y = visits("south")
    X = X.astype({"ward": "category"}).set_axis(names, axis=1)
    sources = [booster(enable_categorical=True), catboost_model().set_params(cat_features=[2])]
    if not isinstance(names, pd.MultiIndex):
        sources.append(lightgbm_model())
    for source in sources:
        assert_same_bits(treec.load(source.fit(X, y)).predict(X), source.predict(X))


@pytest.mark.parametrize(
    "labels",
    [
        pd.date_range("2024-01-01", periods=4),
        pd.period_range("2024-01", periods=4, freq="M"),
        pd.interval_range(0, 4),
        pd.to_timedelta([0, 1, 2, 3], unit="h"),
        [b"a", b"b", b"c", b"d"],
    ],
)
def test_categories_of_any_type_are_known_by_their_text(labels):
    X, y = visits()
    X["ward"] = pd.Categorical.from_codes(X.ward.factorize()[0] % 4, labels)
    for source in HistGradientBoostingRegressor(max_iter=9), encoding(OneHotEncoder()):
        assert_same_bits(treec.load(source.fit(X, y)).predict(X), source.predict(X))


def test_named_rows_of_any_kind_are_matched_by_name():
    X, y = visits()
    source = tree().fit(X[["dose", "age"]], y)
    model, swapped = treec.load(source), X[["age", "dose"]][:30]
    series = [row for _, row in swapped.iterrows()]
    for rows in list(swapped.itertuples(index=False)), series, swapped.to_records(index=False):
        assert_same_bits(model.predict(rows), source.predict(X[["dose", "age"]][:30]))


@pytest.mark.filterwarnings("ignore::treec.TreecWarning")
def test_names_that_xgboost_cut_off_are_still_matched(tmp_path):
    X, y = visits()
    X["ward"] = X.ward.map({"east": "Bern", "north": "Genève", "west": "Zürich"})
    fitted = X.astype({"ward": "category"})
    source = booster(enable_categorical=True).fit(fitted, y)
    model, expected, some = treec.load(source), source.predict(fitted), X.ward != "Bern"
    assert_same_bits(model.predict(fitted), expected)
    assert_same_bits(model.predict(X[some].astype({"ward": "category"})), expected[some])
    assert_same_bits(predictions(command(source, X, tmp_path)).to_numpy(np.float32), expected)
    with pytest.raises(DataError, match="'ward'"):
        model.predict(with_cell(X, "ward", "Basel"))


def test_an_arrow_table_in_chunks_and_records_with_absent_keys():
    X, y = visits()
    source = lightgbm_model().fit(X.astype({"ward": "category"}), y)
    model, expected = treec.load(source), source.predict(X.astype({"ward": "category"}))
    parts = [
        pa.Table.from_pandas(X[rows].astype({"ward": "category"}))
        for rows in (np.s_[:2], np.s_[2:])
    ]
    assert_same_bits(model.predict(pa.concat_tables(parts)), expected)
    assert_same_bits(model.predict([row.dropna().to_dict() for _, row in X.iterrows()]), expected)
