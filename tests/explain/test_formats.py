"""The public functions: every source, every kind of sample for SQL, and bad options."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import treec
from tests.support.ir_models import grown
from tests.support.tables import small_model
from treec import explain
from treec.errors import DataError, OptionError

TEXT_FORMATS = ["text", "rules", "dot", "svg", "prolog", "sql"]


@pytest.fixture(scope="module")
def frame():
    return pd.DataFrame({"size": np.arange(50, dtype=np.float32) / 7, "wet": np.arange(50) % 4 < 2})


@pytest.fixture(scope="module")
def pipeline(frame):
    steps = StandardScaler(), DecisionTreeRegressor(random_state=0)
    return make_pipeline(*steps).fit(frame, np.arange(50) % 3 + 5 * frame.wet)


@pytest.mark.parametrize("name", [*TEXT_FORMATS, "png"])
def test_every_source_gives_the_same(name, pipeline, tmp_path):
    write, model, path = getattr(explain, name), treec.load(pipeline), tmp_path / "model.json"
    options = {"max_depth": 1} if name == "png" else {}
    model.save(path)
    expected = write(model.to_ir(), **options)
    for source in (pipeline, model, path, str(path), treec.compile(model)):
        assert write(source, **options) == expected


def test_a_bare_import_has_the_formats_and_they_need_no_extra(tmp_path):
    treec.load(small_model()).save(tmp_path / "model.json")
    program = f"""
import sys, treec
assert "numpy" not in sys.modules
sys.modules.update(dict.fromkeys(["pandas", "pyarrow", "scipy", "sklearn", "numba", "matplotlib"]))
for name in {TEXT_FORMATS}:
    print("ward" in getattr(treec.explain, name)(sys.argv[1]))
"""
    command = [sys.executable, "-c", program, tmp_path / "model.json"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout.split() == ["True"] * len(TEXT_FORMATS), result.stderr


@pytest.mark.parametrize("columns", [{}, {"size": "length"}])
def test_sql_learns_the_same_from_any_table(columns, pipeline, frame, tmp_path):
    table = frame.rename(columns=columns).assign(prediction=0)
    table.to_parquet(tmp_path / "rows.parquet")
    expected = explain.sql(pipeline, columns=columns, X=table)
    assert 'AS "prediction_2"' in expected
    assert expected != explain.sql(pipeline, columns=columns, X=table.astype(float))
    assert explain.sql(pipeline, columns=columns, X=tmp_path / "rows.parquet") == expected
    for X in (pl.from_pandas(table), pa.table(table), table.to_dict("records")):
        assert 'AS "prediction_2"' in explain.sql(pipeline, columns=columns, X=X)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_sql_answers_as_the_model_does_for_its_sample(convert, pipeline, frame, database):
    found = database.predict(treec.load(pipeline).to_ir(), frame, X=convert(frame))
    np.testing.assert_array_equal(found, treec.load(pipeline).predict(convert(frame)))


def test_sql_takes_an_array():
    X = np.arange(50, dtype=np.float32)[:, None] / 7
    source = make_pipeline(StandardScaler(), DecisionTreeRegressor()).fit(X, np.arange(50) % 3)
    named = pd.DataFrame(X, columns=treec.load(source).feature_names)
    assert explain.sql(source, X=X) == explain.sql(source, X=named) != explain.sql(source)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_booleans_with_gaps_are_known_as_booleans(convert):
    X = pd.DataFrame({"x": np.arange(20.0)})
    source = DecisionTreeRegressor(max_depth=1).fit(X, X.x > 9)
    gappy = pd.DataFrame({"x": pd.array([True, None], "boolean")})
    expected = explain.sql(source, X=[{"x": True}])
    assert explain.sql(source, X=convert(gappy)) == expected != explain.sql(source, X=X)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("text", {"max_depth": -1}, "max_depth=-1 is not a depth"),
        ("svg", {"max_depth": "2"}, "max_depth='2' is not a depth"),
        ("text", {"max_dept": 2}, "no option 'max_dept'; did you mean max_depth"),
        ("sql", {"proba": True}, "no option 'proba'; choose from source, tree, table"),
        ("rules", {"tree": "first"}, "there is no tree 'first'"),
        ("sql", {"columns": {"height": "h"}}, "no input 'height'"),
        ("sql", {"columns": ["age"]}, "columns must map"),
        ("sql", {"columns": {"age": 3}}, "columns must map"),
        ("sql", {"table": None}, "is not a name"),
    ],
)
def test_bad_options(name, options, message):
    with pytest.raises(OptionError, match=message):
        getattr(explain, name)(small_model(), **options)


def test_a_renamed_column_must_be_in_the_sample(pipeline, frame):
    with pytest.raises(DataError, match="no column 'length'"):
        explain.sql(pipeline, columns={"size": "length"}, X=frame)


def test_advance_is_called_for_each_tree():
    calls = []
    for write in (explain.sql, explain.prolog):
        write(grown([0, 0], trees=3), advance=lambda: calls.append(1))
    assert len(calls) == 6
