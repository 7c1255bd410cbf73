from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import treec
from tests.support.ir_models import grown
from tests.support.tables import small_model
from treec import explain
from treec.cli import main


@pytest.fixture
def show(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*options, model=None):
        treec.load(model or small_model()).save("model.json")
        return CliRunner().invoke(main, ["show", "model.json", *options])

    return run


@pytest.mark.parametrize("form", ["text", "svg", "dot", "rules", "prolog", "sql"])
def test_each_format_goes_to_standard_output(form, show):
    assert show("--format", form).stdout == getattr(explain, form)(small_model())


@pytest.mark.parametrize(
    ("name", "start"), [("t.svg", b"<svg"), ("t.PNG", b"\x89PNG"), ("t.pl", b":- encoding")]
)
def test_a_files_ending_chooses_the_format(name, start, show):
    assert show("-o", name).output == ""
    assert Path(name).read_bytes().startswith(start)


def test_an_ensemble(show):
    model = grown([0, 0], trees=3)
    assert "first of 3 trees" in show(model=model).stderr
    chosen = show("--tree", "2", "--max-depth", "1", model=model)
    assert (chosen.stdout, chosen.stderr) == (explain.text(model, tree=2, max_depth=1), "")


def test_sql_options(show):
    query = show("--format", "sql", "--table", "clinic.visits", "--proba").stdout
    assert 'AS "probability_ill"\nFROM "clinic"."visits" t\n' in query


def test_sql_learns_names_and_types_from_data(show):
    X = pd.DataFrame({"a=b": np.arange(50, dtype=np.float32) / 7})
    source = make_pipeline(StandardScaler(), DecisionTreeRegressor()).fit(X, np.arange(50) % 3)
    table = X.set_axis(["years"], axis=1).assign(prediction=0)
    table.to_parquet("rows.parquet")
    options = ["--column", "a=b=years", "--data", "rows.parquet"]
    query = show("--format", "sql", *options, model=source).stdout
    assert query == explain.sql(treec.load(source).to_ir(), columns={"a=b": "years"}, X=table)
    assert 'It reads a=b from the column "years"' in query


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--tree", "1"], "this model has only tree 0"),
        (["-o", "tree.jpg"], ".jpg is no format"),
        (["-o", "model.json", "--format", "text"], "would overwrite"),
        (["--format", "sql", "--max-depth", "1"], "leave out --max-depth"),
        (["--format", "sql", "--column", "height=h"], "names no input"),
        (["--proba"], "--proba does not apply to text"),
    ],
)
def test_bad_options_get_one_line(options, message, show):
    result = show(*options)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr


def test_a_saved_predictor(tmp_path):
    treec.compile(small_model()).save(tmp_path / "model.treec")
    result = CliRunner().invoke(main, ["show", str(tmp_path / "model.treec")])
    assert result.stdout == explain.text(small_model())


def test_a_tree_fitted_with_a_missing_text(tmp_path, monkeypatch, database):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    age, plan = rng.integers(1, 90, 400), rng.choice(["None", "gold", "basic"], 400)
    age[::5] = -999
    table = pd.DataFrame({"age": age, "plan": plan})
    ill = np.where(((age > 60) | (age < 0)) & (plan != "None"), "yes", "no")
    table.assign(ill=ill).to_csv("visits.csv", index=False)
    fit = ["fit", "visits.csv", "--target", "ill", "--missing-text", "-999", "-o", "model.json"]
    assert CliRunner().invoke(main, fit).exit_code == 0
    shown = CliRunner().invoke(main, ["show", "model.json", "--format", "rules"]).stdout
    assert shown.count("999") == shown.count("In age, -999 counts as missing.") == 1
    model = treec.load("model.json")
    for rows in (table, table.astype({"age": float}), pd.read_csv("visits.csv")):
        assert database.predict(model.to_ir(), rows).tolist() == model.predict(table).tolist()
