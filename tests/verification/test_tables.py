"""The library gets the user's own table, so a fault on the way from it to rows must show."""

import json
import warnings
from dataclasses import replace

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from click.testing import CliRunner
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import treec
from treec.api import generating, verifying
from treec.cli import main
from treec.errors import TreecError, TreecWarning
from treec.inputs import encode
from treec.inputs.labels import LabelMatcher
from treec.runtime import builtins
from treec.runtime.library import Library
from treec.verification import data_files


def table(rows=200):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 30, (rows, 2)) / 10, columns=["dose", "weight"])
    X["ward"] = rng.choice(["east", "north", "west"], rows)
    return X, (np.sin(9 * X.dose) + X.weight / 3 + (X.ward == "east") > 0.8).astype(int)


def scaled(final, **encoding):
    front = make_column_transformer(
        (StandardScaler(), ["dose", "weight"]), (OneHotEncoder(**encoding), ["ward"])
    )
    return make_pipeline(front, final).fit(*table())


@pytest.fixture(scope="module")
def pipeline():
    return scaled(xgboost.XGBClassifier(n_estimators=6, max_depth=4))


@pytest.fixture(scope="module")
def booster_file(tmp_path_factory):
    X, y = table()
    path = tmp_path_factory.mktemp("models") / "booster.json"
    booster = xgboost.XGBClassifier(n_estimators=4, enable_categorical=True)
    booster.fit(X.astype({"ward": "category"}), y).save_model(path)
    return path


def on_table(result):
    """Whether each comparison with the library's answers for the table agreed."""
    compared = [c for c in result.comparisons if c.against != "the numpy reference"]
    return {c.name: c.difference is None for c in compared}


def damage_rows(monkeypatch, damage):
    monkeypatch.setattr(generating, "encode", lambda *given: damage(encode(*given)))


def swap_labels(monkeypatch):
    made = LabelMatcher.__init__
    monkeypatch.setattr(
        LabelMatcher, "__init__", lambda self, labels, **rest: made(self, labels[::-1], **rest)
    )


def verify_command(*arguments):
    words = ["verify", *map(str, arguments), "--backend", "branches", "--json"]
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    report = json.loads(result.stdout)
    assert result.exit_code == (0 if report["ok"] else 1)
    compared = [c for c in report["comparisons"] if c["against"] != "the numpy reference"]
    return report["ok"], len(compared), " ".join(report["notes"])


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_each_way_to_predict_is_compared_with_the_pipeline_itself(pipeline, kind):
    result = treec.verify(pipeline, kind(table()[0].to_dict("list")))
    assert result.ok and "given the table untouched" in str(result)
    assert list(on_table(result)) == [
        "the numpy reference",
        "C, one row",
        "C, batch",
        "treec.compile",
    ]


def test_a_damaged_label_matcher_is_caught(pipeline, monkeypatch):
    swap_labels(monkeypatch)
    agreed = on_table(treec.verify(pipeline, table()[0]))
    assert not agreed["the numpy reference"] and not agreed["treec.compile"]
    assert agreed["C, one row"], "the C reads the labels with its own function"


def test_columns_out_of_order_are_caught(pipeline, monkeypatch):
    damage_rows(monkeypatch, lambda rows: rows[:, [1, 0, 2]])
    assert not on_table(treec.verify(pipeline, table()[0], "branches"))["C, one row"]


def test_rows_of_the_wrong_float_type_are_caught(pipeline, monkeypatch):
    damage_rows(monkeypatch, lambda rows: rows.astype(np.float32))
    assert not on_table(treec.verify(pipeline, table()[0], "branches"))["the numpy reference"]


def test_a_damaged_encoding_function_in_the_c_is_caught(pipeline, monkeypatch):
    generate_sources = verifying.generate_sources

    def misspelt(*given, **choices):
        sources = generate_sources(*given, **choices)
        files = {name: text.replace("east", "eest") for name, text in sources.files.items()}
        return replace(sources, files=files)

    monkeypatch.setattr(verifying, "generate_sources", misspelt)
    agreed = on_table(treec.verify(pipeline, table()[0], "branches"))
    assert agreed == {"the numpy reference": True, "C, one row": False}


@pytest.mark.filterwarnings("ignore:column .ward. has a category")
def test_a_table_that_the_library_refuses_is_reported(pipeline):
    X = table()[0].replace({"west": "south"})
    with pytest.warns(TreecWarning, match="not compared.*unknown categories"):
        result = treec.verify(pipeline, X)
    assert not on_table(result) and "raises an error" in str(result)


def test_a_forest_on_threads_and_the_users_table_stay_as_they_were():
    X, y = table()
    numbers = X[["dose", "weight"]].to_numpy(copy=True)
    forest = RandomForestClassifier(20, max_depth=3, n_jobs=2, random_state=0)
    pipeline = make_pipeline(StandardScaler(copy=False), forest).fit(numbers.copy(), y)
    assert all(on_table(treec.verify(pipeline, numbers, "branches")).values())
    assert forest.n_jobs == 2 and (numbers == X[["dose", "weight"]].to_numpy()).all()


def test_a_booster_is_given_a_list_as_a_list():
    X, y = table()
    booster = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1).fit(X.iloc[:, :2].values, y)
    agreed = on_table(treec.verify(booster, X.iloc[:, :2].values.tolist(), "branches"))
    assert agreed == {"the numpy reference": True, "C, one row": True}


def test_a_fault_that_only_compile_has_is_caught(monkeypatch):
    X, y = table()
    tree = treec.CARTClassifier().fit(X, y)
    assert treec.verify(tree).ok
    all_rows = Library.all_rows

    def reversing(library, rows, outputs):
        all_rows(library, rows[::-1], outputs)

    monkeypatch.setattr(Library, "all_rows", reversing)
    monkeypatch.setattr(builtins, "load_builtins", lambda *_: builtins.NO_BUILTINS)
    result = treec.verify(tree)
    assert result.subject.startswith("branches")
    failed = [c.name for c in result.comparisons if c.difference]
    assert failed == ["treec.compile, float32", "treec.compile, float64"]


def test_a_predictor_is_verified_as_it_stands(pipeline):
    result = treec.verify(treec.compile(pipeline, "tables"), table()[0], "branches")
    assert result.ok and "treec.compile, on the table" in str(result)


def test_a_saved_predictor_is_verified_by_its_model(pipeline, tmp_path):
    treec.compile(pipeline).save(tmp_path / "model.treec")
    table()[0].to_csv(tmp_path / "rows.csv")
    ok, compared, notes = verify_command(tmp_path / "model.treec", "--data", tmp_path / "rows.csv")
    assert ok and not compared and "(scikit-learn) was not compared" in notes


def test_a_mistyped_keyword_is_named(pipeline):
    with pytest.raises(TreecError, match="no option 'optimise'; did you mean optimize"):
        treec.verify(pipeline, optimise="size")


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series(["a", "b", "c", None], dtype=object),
        pd.Series(["a", "b", np.nan, None], dtype=object),
        pd.Series(pd.date_range("2020-01-01", periods=4)),
        pd.Series(pd.cut(range(4), 4)),
    ],
    ids=["None", "None and NaN", "dates", "intervals"],
)
def test_witness_rows_reach_a_pipeline_in_its_own_kind_of_label(labels):
    codes = np.arange(40) % 4
    X = labels[codes].reset_index(drop=True).to_frame("kind")
    forest = RandomForestClassifier(2, random_state=0)
    result = treec.verify(make_pipeline(OneHotEncoder(), forest).fit(X, codes), X, "branches")
    assert result.ok and on_table(result) and result.comparisons[1].rows > len(X)


def test_free_text_in_a_file_goes_through_the_c(tmp_path):
    X, y = table()
    settings = {"verbose": 0, "cat_features": ["ward"], "allow_writing_files": False}
    catboost.CatBoostClassifier(3, depth=2, **settings).fit(X, y).save_model(tmp_path / "model.cbm")
    X.to_csv(tmp_path / "rows.csv")
    assert verify_command(tmp_path / "model.cbm", "--data", tmp_path / "rows.csv")[:2] == (True, 2)


def test_an_assumed_missing_value_is_stated(booster_file, pipeline):
    assert "NaN was assumed" in str(treec.verify(booster_file, backend="branches"))
    for source in (pipeline, treec.load(booster_file, missing=np.nan)):
        assert "assumed" not in str(treec.verify(source, backend="branches"))


@pytest.mark.parametrize(
    ("name", "write", "options"),
    [
        ("rows.csv", pd.DataFrame.to_csv, []),
        ("rows.parquet", pd.DataFrame.to_parquet, []),
        ("rows.xlsx", pd.DataFrame.to_excel, []),
        (
            "rows.txt",
            lambda X, path: X.to_csv(path, sep=";", decimal=",", na_rep="none given"),
            ["--separator", ";", "--decimal", ",", "--missing-text", "dose=none given"],
        ),
    ],
)
def test_the_library_reads_a_file_for_itself(
    booster_file, tmp_path, monkeypatch, name, write, options
):
    X, y = table()
    write(X.iloc[:, ::-1].assign(y=y, dose=X.dose.where(X.dose > 0.3)), tmp_path / name)
    arguments = [booster_file, "--data", tmp_path / name, *options]
    assert verify_command(*arguments)[:2] == (True, 2)
    damage_rows(monkeypatch, lambda rows: rows[:, [1, 0, 2]])
    assert verify_command(*arguments)[:2] == (False, 2)


def test_the_library_gets_a_files_numbers_to_the_last_bit_with_no_warning(tmp_path):
    X = pd.DataFrame({"dose": np.random.default_rng(0).normal(size=500)})
    X.to_csv(tmp_path / "rows.csv", index=False)
    with warnings.catch_warnings(action="error"):
        assert data_files._read(tmp_path / "rows.csv", treec.TableOptions()).equals(X)


def test_a_file_that_only_treec_can_read_is_reported(booster_file, tmp_path):
    table()[0].to_csv(tmp_path / "rows.csv", sep=";", decimal=",", index=False)
    ok, compared, notes = verify_command(booster_file, "--data", tmp_path / "rows.csv")
    assert ok and not compared and "pandas cannot read it" in notes
