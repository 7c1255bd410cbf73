"""On the user's own table, the SQL gives the source library's answers in every engine."""

import re
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from msgspec.structs import replace
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    AdaBoostRegressor,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

import treec
from tests.support.ir_models import grown, probe_rows, random_ir
from tests.support.tables import cells, small_model, with_whole_codes
from treec import explain
from treec.inputs import encode
from treec.ir import Combine, Input, Output
from treec.reference import answer

SOURCES = {
    "tree": lambda: DecisionTreeRegressor(max_depth=6, random_state=0),
    "histogram": lambda: HistGradientBoostingRegressor(max_iter=8),
    "lightgbm": lambda: LGBMRegressor(n_estimators=8, verbose=-1, n_jobs=1),
    "xgboost": lambda: XGBRegressor(n_estimators=8),
}


def ir(source):
    return treec.load(source).to_ir()


def assert_predicts(database, source, X, /, table=None, **options):
    """`table` is X as the database holds it, where that differs."""
    found = database.predict(ir(source), X if table is None else table, **options)
    np.testing.assert_array_equal(found, source.predict(X))


@cache
def diabetes():
    return load_diabetes(return_X_y=True, as_frame=True)


def target(X):
    numbers = X.astype(float).fillna(3).clip(-1e9, 1e9)
    scaled = (numbers - numbers.mean()) / numbers.std()
    return scaled.sum(axis=1) + np.random.default_rng(0).normal(size=len(X))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", SOURCES)
def test_floats_with_gaps_stored_as_nan(name, dtype, database):
    X, y = diabetes()
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1).astype(dtype)
    assert_predicts(database, SOURCES[name]().fit(X.astype(float), y), X, nan=True)


@pytest.mark.parametrize("name", SOURCES)
def test_numbers_of_every_type(name, database):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(
        {
            "flag": rng.random(300) < 0.5,
            "small": rng.integers(-100, 100, 300),
            "huge": rng.integers(-(2**62), 2**62, 300),
            "price": rng.integers(0, 5000, 300) / 100,
            "written": np.where(rng.random(300) < 0.2, np.nan, rng.normal(size=300)),
        }
    )
    table = X.assign(
        price=[Decimal(f"{x:.2f}") for x in X.price] if database.engine != "sqlite" else X.price,
        written=["" if np.isnan(x) else f" {x}" for x in X.written],
    )
    source = SOURCES[name]().fit(X, target(X))
    assert_predicts(database, source, X, table, types={"small": "SMALLINT"})


def test_a_column_that_could_be_boolean_keeps_every_digit(database):
    X = pd.DataFrame({"x": [0.0, 1.0] * 30})
    source = HistGradientBoostingRegressor(max_iter=2).fit(X, X.x)
    near = pd.DataFrame({"x": [np.nextafter(0.5, 0), 0.5, np.nextafter(0.5, 1), np.inf, -np.inf]})
    assert_predicts(database, source, near)


@pytest.mark.parametrize("word", ["unknown", "1,5", "12 kg"])
def test_a_word_among_numbers_is_an_error(word, database):
    table = pd.DataFrame({"age": ["45", word], "ward": "north"})
    with pytest.raises(Exception, match=f"overflow|{word}"):
        database.predict(small_model(), table)


@pytest.mark.parametrize("kind", ["TEXT", "ENUM", "VARCHAR(20)"])
def test_categories_of_every_type(kind, database):
    rng = np.random.default_rng(2)
    X = pd.DataFrame(
        {
            "word": rng.choice(["north", "North", " north", "it's", "NaN", ""], 300),
            "code": rng.choice(["7", "007", "10", "7.0"], 300),
            "whole": rng.choice([-1, 3, 2**60, 2**60 + 1], 300),
            "half": rng.choice([0.5, 1.0, 1e-7, np.nan], 300),
            "flag": rng.random(300) < 0.5,
        }
    )
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(*((encoder, [name]) for name in X))
    source = make_pipeline(columns, DecisionTreeRegressor(random_state=0))
    source.fit(X, rng.normal(size=300))
    X = X[X.word != "it's"].copy()  # The enum then lacks a label that the model has.
    X.iloc[:20, :4] = ["west", "07", 4, 0.25]
    assert_predicts(database, source, X, types={"word": kind, "code": kind}, nan=True)


def test_cells_are_read_as_fit_read_them(database):
    wards = ("north", "south", "east")
    inputs = (
        Input("age", missing_texts=("n/a",)),
        Input("ward", "nominal", wards, trimmed=True, missing_texts=("?",), codes=(1.0, 2.0, 3.0)),
    )
    model = replace(small_model(), inputs=inputs)
    cells = {" south ": 1, "2": 1, "2.0": 1, "1": 0, "? ": np.nan, "west": 3, "9": 3}
    cells |= {"south\r": 1, " ": np.nan}
    table = pd.DataFrame(
        [(age, x) for age in ("n/a", "45") for x in cells], columns=["age", "ward"]
    )
    rows = np.array([(age, code) for age in (np.nan, 45) for code in cells.values()])
    expected = answer(model, rows).probabilities
    np.testing.assert_array_equal(database.predict_proba(model, table), expected)
    coded = pd.DataFrame({"age": 45, "ward": [1.0, 2.0]})
    assert database.predict(model, coded).tolist() == ["well", "ill"]


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP"])
def test_days_as_categories(kind, database):
    model = small_model(wards=("2024-01-01 00:00:00", "2024-01-02 00:00:00", "2024-01-03 00:00:00"))
    table = pd.DataFrame({"age": 45, "ward": ["2024-01-01", "2024-01-02"]})
    assert database.predict(model, table, types={"ward": kind}).tolist() == ["well", "ill"]


@cache
def forest():
    X, y = diabetes()
    X = X.iloc[:80, :4].set_axis(["score", "Prediction", "x_score", "s"], axis=1)
    classes = pd.cut(y[:80], 3, labels=["low", "LOW", "high"]).astype(str)
    return X, RandomForestClassifier(4, max_depth=3, random_state=0).fit(X, classes)


@pytest.mark.parametrize("probabilities", [False, True])
def test_no_name_in_the_query_can_be_captured(probabilities, database):
    X, source = forest()
    query = explain.sql(ir(source), probabilities=probabilities)
    words = set(re.findall(r"\w+", query.lower())) - {name.lower() for name in X}
    if database.engine == "postgresql":  # There, the query's own row number is an error.
        words = {word for word in words if not word.startswith("treec_row_")}
    table = X.join(pd.DataFrame(7, X.index, sorted(words)))
    found = database.answers(ir(source), table, probabilities=probabilities)
    np.testing.assert_array_equal(found.prediction, source.predict(X))
    if probabilities:
        np.testing.assert_array_equal(found.iloc[:, 1:], source.predict_proba(X))


def test_the_answer_takes_a_name_that_the_sample_lacks():
    table = pd.DataFrame({"age": [1], "ward": "north", "PREDICTION": 0})
    assert 'AS "prediction_2"' in explain.sql(small_model(), X=table)


@pytest.mark.parametrize("name", ["stage_0", "t", "s", "r"])
def test_the_table_may_have_any_name(name, database):
    X, source = forest()
    database.load(X)
    database.connection.execute(f"CREATE VIEW {name} AS SELECT * FROM data")
    rows = database.connection.execute(explain.sql(ir(source), table=name)).fetchall()
    database.connection.execute(f"DROP VIEW {name}")
    assert [row[-1] for row in rows] == source.predict(X).tolist()


def test_names_past_the_limit_of_postgresql(database):
    X, y = diabetes()
    names = ["é" * 40 + "a", "é" * 40 + "b", "ü" * 40]
    X = X.iloc[:, :3].set_axis(names, axis=1)
    source = SOURCES["tree"]().fit(X, y)
    table = X.rename(columns={names[1]: "second"})
    assert_predicts(database, source, X, table, columns={names[1]: "second"})
    if database.engine == "postgresql":
        with pytest.raises(Exception, match="ambiguous"):
            database.predict(ir(source), table)
    else:
        assert_predicts(database, source, X)


def test_a_renamed_input_does_not_take_the_name_of_another():
    model = replace(grown([0, 1, 2], features=3), inputs=tuple(map(Input, ["a", "A", "A_2"])))
    assert 'It reads A from the column "A_3".' in explain.sql(model)


@pytest.mark.parametrize("narrow", [["a", "b", "c"], ["a", "b"]])
def test_float32_columns_are_scaled_in_float32(narrow, database):
    X = pd.DataFrame(np.random.default_rng(3).integers(0, 16, (400, 3)) * 1.0, columns=[*"abc"])
    X = X.astype(dict.fromkeys(narrow, "float32"))
    scaler = make_column_transformer((StandardScaler(), ["a", "b"]), remainder="passthrough")
    source = make_pipeline(scaler, XGBRegressor(n_estimators=8)).fit(X, target(X))
    assert (source.predict(X) != source.predict(X.astype(float))).any()
    found = database.predict(treec.load(source).for_table(X).to_ir(), X, X=X)
    np.testing.assert_array_equal(found, source.predict(X))
    assert_predicts(database, source, X.astype(float))
    if database.engine != "sqlite":  # It has no float32.
        with pytest.raises(Exception, match="again with --data"):
            database.predict(ir(source), X)


def test_scaled_float32_indicators_are_not_taken_for_booleans(databases):
    X = pd.DataFrame(np.random.default_rng(3).random((200, 6)) < 0.3).add_prefix("c")
    X = X.astype("float32")
    source = make_pipeline(StandardScaler(), SOURCES["xgboost"]()).fit(X, target(X))
    with pytest.raises(Exception, match="again with --data"):
        databases("duckdb").predict(ir(source), X)


def test_a_scaled_boolean(database):
    rng = np.random.default_rng(3)
    X = pd.DataFrame({"flag": rng.random(200) < 0.3, "size": rng.normal(size=200)})
    assert_predicts(
        database, make_pipeline(StandardScaler(), SOURCES["xgboost"]()).fit(X, target(X)), X
    )
    source = make_pipeline(PCA(2), SOURCES["tree"]()).fit(X, target(X))
    assert_predicts(database, source, X, X=X)


def test_integers_are_combined_as_doubles(database):
    X = pd.DataFrame(np.random.default_rng(4).integers(-(2**31), 2**31, (200, 3)), columns=[*"abc"])
    source = make_pipeline(StandardScaler(), PCA(2), SOURCES["tree"]()).fit(X, target(X))
    assert_predicts(database, source, X, types=dict.fromkeys(X, "INTEGER"))


def test_a_component_of_more_columns_than_an_engine_can_add_in_one_expression(databases):
    X = pd.DataFrame(np.random.default_rng(4).normal(size=(20, 1050))).add_prefix("c")
    source = make_pipeline(PCA(1, random_state=0), SOURCES["tree"]()).fit(X, X.c0)
    assert_predicts(databases("sqlite"), source, X)


def test_a_long_sum_is_rounded_to_32_bits_at_each_tree(database):
    X, y = diabetes()
    source = XGBRegressor(n_estimators=1100, max_depth=1, learning_rate=0.02).fit(X, y)
    assert_predicts(database, source, X[:40])


def test_probabilities_of_several_classes(database):
    X, y = diabetes()
    source = XGBClassifier(n_estimators=5, max_depth=2).fit(X, pd.qcut(y, 4, labels=False))
    assert_predicts(database, source, X)
    np.testing.assert_allclose(database.predict_proba(ir(source), X), source.predict_proba(X), 1e-6)


def test_a_certain_class_does_not_overflow(database):
    tree = grown([], features=1).trees[0]
    trees = (replace(tree, values=np.array([[0.0], [-900.0], [900.0]])),) * 2
    model = replace(
        grown([], features=1),
        trees=trees,
        combine=Combine((0.0,)),
        outputs=(Output("", ("no", 1), link="sigmoid"),),
    )
    table = pd.DataFrame({model.inputs[0].name: [-1e6, 1e6]})
    assert database.predict_proba(model, table).tolist() == [[1, 0], [0, 1]]
    assert database.predict(model, table).tolist() == ["no", "1"]


def test_a_median_of_more_trees_than_a_table_has_columns(database):
    X, y = diabetes()
    model = ir(AdaBoostRegressor(DecisionTreeRegressor(max_depth=1), n_estimators=3).fit(X, y))
    weights = tuple(np.random.default_rng(5).random(700 * len(model.trees)).tolist())
    model = replace(model, trees=model.trees * 700, combine=replace(model.combine, weights=weights))
    expected = answer(model, encode(model, X[:10])).predictions[:, 0]
    np.testing.assert_array_equal(database.predict(model, X[:10]), expected)


@pytest.mark.parametrize("seed", range(6))
def test_the_query_can_return_each_trees_node(seed, database):
    model = random_ir(seed, blends=seed % 2 == 0, computed=False)
    rows = with_whole_codes(model, probe_rows(model, np.float64, 60))
    sizes = np.nan_to_num(np.abs(rows), posinf=np.inf)
    rows = rows[((sizes == 0) | ((sizes > 1e-300) & (sizes < 1e30))).all(1)]
    frame = pd.DataFrame(cells(model, rows), columns=[x.name for x in model.inputs], dtype=object)
    found = database.answers(model, frame, leaf=True)
    nodes = found.iloc[:, -len(model.trees) :].astype(float).fillna(-1)
    assert nodes.to_numpy().tolist() == answer(model, rows, leaves=True).leaves.tolist()
