"""The SQL, run in three engines, and the Prolog, run in SWI-Prolog, give the model's answers."""

import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from sklearn.datasets import load_iris

import treec
from tests.support import dataset, pmml, shared, tool
from tests.support.databases import ENGINES
from tests.support.ir_models import EXTREMES, grown, probe_rows, random_ir
from tests.support.tables import (
    HOSTILE,
    assert_model_answers,
    model_with_missing_codes,
    run_prolog,
    run_sql,
    small_model,
    with_whole_codes,
)
from treec import explain
from treec.errors import UnsupportedError
from treec.explain.describe.single_tree import single_tree
from treec.export.sql.syntax import any_float32
from treec.inputs import encode
from treec.ir import Input, steps
from treec.ir.text import TextHash
from treec.reference import answer
from treec.witness import find_witnesses


def moderate(model, rows, most=150):
    """Rows on which no arithmetic overflows, which both languages would call an error."""
    rows = with_whole_codes(model, rows)
    rows = rows[(np.nan_to_num(np.abs(rows), posinf=np.inf) < 1e30).all(1)]
    return rows[:: max(1, len(rows) // most)]


@pytest.fixture(params=[*ENGINES, "prolog"])
def assert_agrees(request, databases, tmp_path):
    def check(model, rows):
        if request.param == "postgresql":  # It calls a product that underflows an error.
            rows = rows[~((rows != 0) & (np.abs(rows) < 1e-300)).any(1)]
        if request.param == "prolog":
            assert_model_answers(model, rows, run_prolog(model, rows, tmp_path), whole_rows=True)
        else:
            assert_model_answers(model, rows, run_sql(model, rows, databases(request.param)))

    return check


@pytest.mark.parametrize("seed", range(32))
def test_random_models(seed, assert_agrees):
    model = random_ir(seed, blends=seed % 3 == 0)
    rows = moderate(model, probe_rows(model, np.float64, 120))
    if any(isinstance(step, steps.Affine) for step in model.steps):  # 32-bit sums are refused
        wide = [replace(s, to="float64") if isinstance(s, steps.Cast) else s for s in model.steps]
        model = replace(model, steps=tuple(wide))
    assert_agrees(model, rows)


@pytest.mark.parametrize(
    ("learner", "options"),
    [
        ("CHAIDClassifier", {}),
        ("CARTClassifier", {"max_depth": 5, "expect_missing": True, "costs": {(1, 0): 3}}),
        ("C45Classifier", {"expect_missing": True}),
        ("C45Classifier", {"trials": 3}),
        ("CHAIDRegressor", {}),
    ],
)
def test_fitted_trees_with_missing_and_unseen_values(learner, options, assert_agrees):
    X, y = dataset("titanic")
    X = X[["pclass", "sex", "age", "sibsp", "fare", "embarked"]]
    model = getattr(treec, learner)(**options).fit(X, y).to_ir()
    gappy = X[:80].mask(np.random.default_rng(0).random((80, 6)) < 0.3)
    rows = np.vstack(
        [encode(model, gappy), moderate(model, find_witnesses(model, np.float64).rows)]
    )
    assert_agrees(model, rows)


@pytest.mark.parametrize(
    "path",
    [
        "lightgbm/linear_tree_auto/model.txt",
        "lightgbm/mixed_categorical/model.txt",
        "xgboost/v1.5.0_iris/model.json",
        "xgboost/v3.4.1_multi_output/model.json",
        "pmml/dmg_weighted_confidence/model.pmml",
        "pmml/rpart_audit/model.pmml",
        "pmml/spss_chaid_credit/model.pmml",
    ],
)
def test_imported_models(path, assert_agrees):
    model = treec.load(shared(f"models/{path}")).to_ir()
    assert_agrees(model, moderate(model, find_witnesses(model, np.float64).rows, 80))


def test_a_pipeline_with_components(assert_agrees):
    from sklearn.decomposition import PCA
    from sklearn.ensemble import AdaBoostRegressor
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    X, y = dataset("titanic", 200)
    X = X[["pclass", "age", "sibsp", "fare"]]
    booster = AdaBoostRegressor(n_estimators=4, random_state=0)
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), PCA(3), booster).fit(X, y)
    model = treec.load(pipeline).to_ir()
    assert_agrees(model, encode(model, X[:80]))


@pytest.mark.parametrize(
    "step",
    [
        *(steps.Function([0], name) for name in ("log", "sqrt", "abs", "ceil")),
        *(steps.Calculate([0, 1], name) for name in ("divide", "subtract", "min", "max")),
        steps.Calculate([1, 0, 1], "choose"),
    ],
)
def test_arithmetic_outside_its_domain(step, assert_agrees):
    model = grown([0, 0, 1], features=2)
    [tree] = model.trees
    made = (step, steps.Calculate([2, 2], "add"))
    model = replace(model, steps=made, trees=(replace(tree, feature=np.full(4, 3)),))
    values = [-2, -0.25, 0, 0.5, 3, np.nan]
    assert_agrees(model, np.array([[x, y] for x in values for y in values]))


@pytest.mark.parametrize("name", ["depth 2,000", "a single leaf"])
def test_extreme_trees_in_sql(name, database):
    model = EXTREMES[name]()
    rows = np.linspace(-4100, 1, 60)[:, None].repeat(model.slot_count, 1)
    assert_model_answers(model, rows, run_sql(model, rows, database))


def test_more_trees_than_an_engine_can_add_in_one_expression(database):
    model = grown([], classes=2, trees=1100)
    rows = moderate(model, probe_rows(model, np.float64, 20))
    assert_model_answers(model, rows, run_sql(model, rows, database))


def test_hostile_names_stay_text(assert_agrees):
    for names, labels in (
        (HOSTILE[:2], HOSTILE[2:4]),
        (HOSTILE[2:4], HOSTILE[5:]),
        (HOSTILE[5:], HOSTILE[:2]),
    ):
        model = small_model(names, HOSTILE, labels)
        rows = [[age, ward] for age in (45, np.nan) for ward in (*range(8), np.nan)]
        assert_agrees(model, np.array(rows))


def test_names_that_differ_only_by_case_get_their_own_columns(database):
    model, rows = small_model(("ward", "Ward")), np.array([[45.0, 1], [70, 0]])
    assert '-- It reads Ward from the column "Ward_2".' in explain.sql(model)
    assert_model_answers(model, rows, run_sql(model, rows, database, ["ward", "Ward_2"]))


def test_a_column_that_the_table_lacks_is_an_error():
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE visits (years, ward)")
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            database.execute(explain.sql(small_model(), table="main.visits"))


def test_a_misspelt_name_is_an_error_in_prolog(tmp_path):
    goal = "predict([age = 70], A), write(A), predict([agee = 70], _)"
    done = ask_prolog(small_model(), goal, tmp_path)
    assert done.stdout == "ill"
    assert "input_of_the_model" in done.stderr


@pytest.mark.parametrize("copies", [1, 40])
def test_a_tied_vote_goes_to_the_class_that_got_a_vote_first(copies, assert_agrees):
    data, table = pmml.close_vote()
    model = pmml.load(data)
    combine = replace(model.combine, weights=model.combine.weights * copies)
    combine = replace(combine, tie_break=combine.tie_break * copies)
    model = replace(model, trees=model.trees * copies, combine=combine)
    assert_agrees(model, encode(model, pd.DataFrame(table)))


def test_a_missing_value_code_is_routed_as_missing(assert_agrees):
    ages = (-1000, -999, -998, 45, np.nan)
    rows = [[age, ward] for age in ages for ward in (0, 1, 2, 3, np.nan)]
    assert_agrees(model_with_missing_codes(), np.array(rows))


def ask_prolog(model, goal, folder):
    (folder / "model.pl").write_text(explain.prolog(model), encoding="utf-8")
    command = [tool("swipl"), "-q", "-g", goal, "-t", "halt", folder / "model.pl"]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("cells", "row"),
    [
        ("age = 1.5NaN, ward = south", [np.nan, 1]),
        ("age = 'n/a', ward = ' north '", [np.nan, 0]),
        ('age = "45", ward = 2.0', [45, 1]),
        ("age = true, ward = '?'", [1, np.nan]),
        ("age = _, ward = '?'", [np.nan, np.nan]),
    ],
)
def test_prolog_reads_cells_as_fit_read_them(cells, row, tmp_path):
    age, ward = small_model().inputs
    ward = replace(ward, trimmed=True, missing_texts=("?",), codes=(1.0, 2.0, 3.0))
    model = replace(small_model(), inputs=(replace(age, missing_texts=("n/a",)), ward))
    done = ask_prolog(model, f"probabilities([{cells}], [_ = P, _]), write(P)", tmp_path)
    assert float(done.stdout) == answer(model, np.array([row])).probabilities[0, 0]


def test_prolog_does_not_evaluate_a_word_as_a_number(tmp_path):
    assert "Type error" in ask_prolog(small_model(), "predict([age = e], _)", tmp_path).stderr


def test_one_tree_of_a_booster_gives_what_it_adds(database):
    from xgboost import XGBClassifier

    model = treec.load(XGBClassifier(n_estimators=2).fit(*load_iris(return_X_y=True))).to_ir()
    alone = single_tree(model, 4)
    assert explain.sql(model, tree=4).splitlines()[1:] == explain.sql(alone).splitlines()[1:]
    found = {row[0][0] for row in run_sql(alone, find_witnesses(alone, np.float64).rows, database)}
    assert found == set(model.trees[4].values[model.trees[4].is_leaf, 0].tolist())


@pytest.mark.parametrize("write", [explain.sql, explain.prolog])
def test_what_cannot_be_expressed_is_refused_by_name(write):
    model = grown([], features=1)
    with pytest.raises(UnsupportedError, match="encodes the text in 'city'"):
        write(replace(model, inputs=(Input("city", "text", encoder=TextHash()),)))
    made = (
        steps.Cast([0], "float32"),
        steps.Function([1], "log"),
        steps.Affine([2], [[2.0]], [0.0]),
    )
    with pytest.raises(UnsupportedError, match="the float32 step"):
        write(replace(model, steps=made, trees=(replace(model.trees[0], feature=[3]),)))


def test_sql_rounds_to_float32_as_numpy_does(database):
    ties = 1 + np.arange(9) * 2.0**-24
    values = np.outer([1, -1e3, 2.0**-140, 2.0**-150, 2.0**127 * (2 - 2.0**-22)], ties).ravel()
    database.load(pd.DataFrame({"x": values}))
    found = database.connection.execute(f"SELECT x, {any_float32('x')} FROM data").fetchall()
    with np.errstate(over="ignore"):
        assert [rounded for _, rounded in found] == [float(np.float32(x)) for x, _ in found]
