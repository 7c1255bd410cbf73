import csv
import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

import treec
from tests.support import assert_same_bits, dataset, read_csv
from tests.support.ir_models import grown
from tests.support.tables import small_model
from treec.api import predicting
from treec.cli import main
from treec.data import delimited
from treec.ir import DECLINE


@pytest.fixture
def predict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(table, *options, model=None, data="-", status=0):
        treec.load(model or small_model()).save("model.json")
        result = CliRunner().invoke(main, ["predict", "model.json", str(data), *options], table)
        assert result.exit_code == status, (result.stderr, result.exception)
        return result

    return run


def test_every_column(predict):
    table = "ward,Id,age\nsouth,007,45\n,,\n\nwest,9,70\n"
    result = predict(table, "--proba", "--raw", "--leaf", "--keep", "id")
    low, high = 4 / 15, 11 / 15
    assert result.stdout.splitlines() == [
        "Id,prediction,probability_well,probability_ill,score_well,score_ill,leaf",
        f"007,ill,{low},{high},{low},{high},5",
        ",well,0.8,0.2,0.8,0.2,4",
        f"9,ill,{low},{high},{low},{high},3",
    ]
    assert (
        "'ward' has a category that the model has not seen in 1 row, such as 'west'"
        in result.stderr
    )


def test_no_prediction_is_an_empty_cell(predict):
    model = small_model()
    model = replace(model, trees=(replace(model.trees[0], missing=[DECLINE] * 3),))
    table = "age,ward\n,north\n1,north\n"
    assert predict(table, model=model).stdout == 'prediction\n""\nwell\n'
    assert predict(table, "--proba", "--leaf", model=model).stdout.splitlines()[1] == ",,,"


def test_output_is_safe_in_a_spreadsheet(predict):
    ids = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", " =x", "-5", "-1.5e-3", "-", 'a"b', "x;=1", "a\nb"]
    table = pd.DataFrame({"=id": ids, "age": 1, "ward": "north"}).to_csv(index=False)
    output = predict(table, "--keep", "=id", model=small_model(labels=("=good", "-1"))).stdout
    header, *rows = csv.reader(io.StringIO(output))
    assert header == ["'=id", "prediction"]
    assert rows == [["'" * (place < 5) + text, "'=good"] for place, text in enumerate(ids)]
    assert '"x;=1"' in output


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet"])
def test_chunks_join_up_and_numbers_read_back(name, predict, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 5000)
    monkeypatch.setattr(predicting, "_MOST_CELLS", 300)
    model = grown([0, 0, 1], trees=3)
    model = replace(model, combine=replace(model.combine, score_type="float32"))
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 8))).add_prefix("x")
    predict(X.to_csv(index_label="id"), "--raw", "--keep", "id", "-o", name, model=model)
    found = pd.read_parquet(name) if name.endswith("parquet") else read_csv(name)
    assert found.id.astype(int).tolist() == list(range(400))
    assert found.prediction.tolist() == treec.load(model).predict(X).tolist()
    expected = treec.load(model).predict_raw(X).astype(float)
    assert_same_bits(found.filter(like="score").to_numpy(float), expected)


@pytest.fixture
def booster(tmp_path):
    """An XGBoost classifier with categories and missing values. Its table is input.csv."""
    X, y = dataset("titanic")
    X = X[["sex", "age", "fare", "embarked"]].astype({"sex": "category", "embarked": "category"})
    X.to_csv(tmp_path / "input.csv", index=False)
    xgboost = pytest.importorskip("xgboost")
    return xgboost.XGBClassifier(n_estimators=10, enable_categorical=True).fit(X, y)


def test_c_and_python_write_the_same_bytes(predict, booster, monkeypatch):
    options = ["--proba", "--raw", "--leaf"]
    given = {"model": booster, "data": "input.csv"}
    in_python = predict(None, *options, **given)
    monkeypatch.setattr(predicting, "_WALK_PER_ROW_AND_TREE", 1.0)
    with monkeypatch.context() as patch:
        patch.setenv("CC", "no-such-compiler")
        uncompiled = predict(None, *options, **given)
    assert "scoring in Python" in uncompiled.stderr
    monkeypatch.setattr("treec.runtime.model.answer", None)
    assert predict(None, *options, **given).stdout == in_python.stdout == uncompiled.stdout


def test_a_boosters_table_may_hold_codes(predict, booster):
    model, table = treec.load(booster).to_ir(), read_csv("input.csv")[:50]
    codes = pd.DataFrame(treec.inputs.encode(model, table), columns=table.columns)
    outputs = [predict(t.to_csv(index=False), "--raw", model=model).stdout for t in (table, codes)]
    assert outputs[0] == outputs[1]


def test_python_writes_what_the_command_does(predict, tmp_path):
    (tmp_path / "in.csv").write_text("id;age;ward\n7;n.d.;south\n8;70,5;east\n")
    options = ["--proba", "--keep", "id", "--missing-text", "n.d."]
    expected = predict(None, *options, data="in.csv").stdout
    with pytest.raises(treec.TreecError, match="name them with missing_texts="):
        treec.predict_file("model.json", "in.csv", "out.csv")
    table = treec.TableOptions(missing_texts="n.d.")
    treec.predict_file(
        "model.json", "in.csv", "out.csv", proba=True, keep="id", table_options=table
    )
    assert (tmp_path / "out.csv").read_text() == expected
    assert treec.read_table("in.csv", missing_texts=["n.d."]).age.fillna(0).tolist() == [0, 70.5]
    with pytest.raises(treec.TreecError, match="would overwrite"):
        treec.predict_file("model.json", "in.csv", "in.csv")


def test_columns_by_position(predict):
    model = replace(small_model(), named_inputs=False)
    kept = predict(",id,p,q\n0,a,70,north\n", "--keep", "id", model=model)
    assert kept.stdout == "id,prediction\na,ill\n"
    assert predict("70,north\n", "--no-header").stdout == "prediction\nill\n"
    assert "looks like data" in predict("70,north\n1,east\n", model=model, status=2).stderr
    assert "but got 3" in predict("p,q,r\n1,x,3\n", model=model, status=2).stderr


def test_a_table_without_rows_gives_a_header(predict):
    assert predict("age,ward\n").stdout == "prediction\n"


def test_a_late_fault_leaves_the_old_file(predict, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 100)
    (tmp_path / "out.csv").write_text("old")
    result = predict("age,ward\n" + "1,north\n" * 500 + "1O,north\n", "-o", "out.csv", status=2)
    assert "column 'age', but it has '1O' (row 501)" in result.stderr
    assert (tmp_path / "out.csv").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.json", "out.csv"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "in.csv"], "would overwrite in.csv"),
        (["-o", "model.json"], "would overwrite model.json"),
        (["-o", "out.xls"], "does not write .xls"),
        (["--keep", "wards"], "no column 'wards'; did you mean 'ward'?"),
        (["--separator", ";"], "no columns 'age', 'ward'"),
    ],
)
def test_bad_options_get_one_line(options, message, predict, tmp_path):
    (tmp_path / "in.csv").write_text("age,ward\n1,north\n")
    result = predict(None, *options, data="in.csv", status=2)
    assert message in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_one_note_counts_the_empty_rows(predict, form):
    table = pd.DataFrame(
        {"age": [45, None, None, 3, None], "ward": ["south", None, "north", None, " "]}
    )
    getattr(table, f"to_{form}")(f"t.{form}", index=False)
    result = predict(None, data=f"t.{form}")
    assert len(result.stdout.splitlines()) == 6
    assert result.stderr.count("scored 2 rows with no value") == 1
    assert predict("age,ward\n45,\n,south\n").stderr == ""


def test_contributions_and_reasons_are_those_of_python(predict, booster):
    model, X = treec.load(booster), read_csv("input.csv")
    X[:20].to_csv("typical.csv", index=False)
    options = ["--contributions", "--reasons", "9", "--toward", "0", "--background", "typical.csv"]
    found = read_csv(io.StringIO(predict(None, *options, model=booster, data="input.csv").stdout))
    columns = [*(f"contribution_{name}" for name in X), "base"]
    np.testing.assert_allclose(found[columns], model.contributions(X, X[:20]), atol=1e-6)
    assert "reason_4" in found and "reason_5" not in found
    for row, reasons in enumerate(model.reasons(X[:30], toward=0, background=X[:20])):
        assert found.filter(regex=r"reason_\d$").loc[row].count() == len(reasons)
        for rank, (column, value, size) in enumerate(reasons, 1):
            name, cell, contribution = found.filter(like=f"reason_{rank}").loc[row]
            assert (name, contribution) == (column, pytest.approx(size, abs=1e-6))
            assert pd.isna(cell) if value is None else type(value)(cell) == value


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (["--toward", "ill"], "add --reasons"),
        (["--reasons", "1", "--toward", "sick"], "not among 'well', 'ill'"),
    ],
)
def test_an_option_for_reasons_is_checked(predict, options, remedy):
    assert remedy in predict("age,ward\n1,south\n", *options, status=2).stderr
