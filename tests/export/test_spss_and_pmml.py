"""The SPSS syntax, run in PSPP, and the PMML, scored in JPMML and read back, answer as treec."""

import functools
import warnings

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import treec
from tests.support import dataset
from tests.support.ir_models import EXTREMES, probe_rows, random_ir
from tests.support.scorers import Jpmml, pmml_schema, run_pspp
from tests.support.tables import (
    HOSTILE,
    cells,
    model_with_missing_codes,
    small_model,
    with_whole_codes,
)
from treec import explain
from treec.errors import OptionError, UnsupportedError
from treec.inputs import encode
from treec.ir import DECLINE, STOP, Combine, Output, Test, tree_from_tests
from treec.reference import answer
from treec.witness import find_witnesses

pyreadstat = pytest.importorskip("pyreadstat")
pytestmark = pytest.mark.filterwarnings("ignore:column .* has a category")
etree = pytest.importorskip("lxml.etree")


@pytest.fixture(scope="module")
def jpmml():
    scorer = Jpmml()
    yield scorer
    scorer.close()


def encoded(estimator):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["sex", "embarked", "pclass"]), remainder=numbers
    )
    return make_pipeline(columns, estimator)


LEARNERS = {
    "chaid": lambda: treec.CHAIDClassifier(),
    "chaid mean": lambda: treec.CHAIDRegressor(),
    "cart": lambda: treec.CARTClassifier(max_depth=5, expect_missing=True, costs={(1, 0): 3}),
    "c45": lambda: treec.C45Classifier(expect_missing=True),
    "c45 boosted": lambda: treec.C45Classifier(trials=3),
    "tree": lambda: encoded(DecisionTreeClassifier(max_depth=5, random_state=0)),
    "forest": lambda: encoded(RandomForestClassifier(4, max_leaf_nodes=30, random_state=0)),
    "forest mean": lambda: encoded(ExtraTreesRegressor(3, max_depth=4, random_state=0)),
}


@functools.cache
def fitted(name):
    """A model, and rows with gaps, unseen categories and values on each side of every cut."""
    X, y = dataset("titanic")
    X = X[["pclass", "sex", "age", "sibsp", "fare", "embarked"]]
    model = treec.load(LEARNERS[name]().fit(X, y)).to_ir()
    rows = encode(model, X[::10])
    rows[np.random.default_rng(0).random(rows.shape) < 0.2] = np.nan
    rows[::7, 5] = 99
    return model, ordinary(model, np.vstack([rows, find_witnesses(model, np.float64).rows]))


def ordinary(model, rows):
    rows = with_whole_codes(model, rows)
    return rows[(np.nan_to_num(np.abs(rows), posinf=np.inf) < 1e300).all(1)]


def user_table(model, rows):
    """The rows as a user has them. An unseen category has the type of the others."""
    frame = pd.DataFrame(cells(model, rows), columns=[c.name for c in model.inputs], dtype=object)
    for column in model.inputs:
        if not any(isinstance(label, str) for label in column.categories):
            frame[column.name] = [99.5 if x == "never seen" else x for x in frame[column.name]]
            frame[column.name] = frame[column.name].astype(float)
    return frame


def assert_answers(model, rows, predictions, probabilities, nodes):
    expected, labels = answer(model, rows, leaves=True), model.outputs[0].labels
    if labels:
        assert list(predictions) == [(*labels, None)[x] for x in expected.predictions[:, 0]]
        is_answered = expected.predictions[:, 0] >= 0
        found = np.array(probabilities, float)[is_answered]
        np.testing.assert_allclose(found, expected.probabilities[is_answered], 1e-12, 1e-15)
    else:
        found = np.array(predictions, float)
        np.testing.assert_allclose(found, expected.predictions[:, 0], 1e-12, 1e-15)
    if len(model.trees) == 1:
        assert np.nan_to_num(np.array(nodes, float), nan=-1).tolist() == [*expected.leaves[:, 0]]


def check_spss(model, rows, folder):
    frame = user_table(model, rows)
    frame = frame.fillna({name: "" for name in frame if frame[name].dtype == object})
    names = {name: f"v{place}" for place, name in enumerate(frame)}
    pyreadstat.write_sav(frame.rename(columns=names), folder / "cases.sav")
    syntax = explain.spss(model, columns=names)
    assert max(len(line.encode()) for line in syntax.split("\n")) < 256
    scored, dictionary = run_pspp(syntax, folder)
    predictions = [None if pd.isna(x) or x == "" else x for x in scored.treec_prediction]
    probabilities = scored.filter(like="treec_probability")
    assert_answers(model, rows, predictions, probabilities, scored.get("treec_node"))
    return dictionary


def check_pmml(model, rows, jpmml, folder):
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        text = explain.pmml(model)
    assert model.blends or not notes
    pmml_schema().assertValid(etree.fromstring(text.encode()))
    (folder / "model.pmml").write_text(text, encoding="utf-8")
    frame, loaded = user_table(model, rows), treec.load(folder / "model.pmml", strict=False)
    probabilities = loaded.predict_proba(frame) if model.is_classifier else None
    nodes = loaded.predict_leaf(frame).reshape(len(frame), -1)
    assert_answers(model, rows, loaded.predict(frame), probabilities, nodes[:, 0])
    if model.blends:
        ends = answer(model, rows, leaves=True).leaves.T  # JPMML cannot blend.
        pairs = zip(model.trees, ends, strict=True)
        is_known = np.all([np.isin(x, tree.node_ids[tree.is_leaf]) for tree, x in pairs], axis=0)
        rows, frame = rows[is_known], frame[is_known]
    found = jpmml.score(text, frame.to_dict("records"))
    assert not isinstance(found, str), found
    [output] = model.outputs
    names = [f"probability_{label}" for label in output.labels]
    predictions = [row.get(output.name or "prediction") for row in found]
    probabilities = [[row.get(name) for name in names] for row in found]
    assert_answers(model, rows, predictions, probabilities, [row.get("node") for row in found])
    return text


@pytest.mark.parametrize("name", LEARNERS)
def test_spss_of_fitted_models(name, tmp_path):
    check_spss(*fitted(name), tmp_path)


@pytest.mark.parametrize("name", LEARNERS)
def test_pmml_of_fitted_models(name, jpmml, tmp_path):
    check_pmml(*fitted(name), jpmml, tmp_path)


def random_tree(seed, blends):
    """A tree with odd steps and tests, which may stop, decline or blend."""
    model = random_ir(seed, blends=blends, computed=False)
    tree = model.trees[0]
    values = np.random.default_rng(seed).dirichlet([1, 1, 1], tree.node_count)
    classes = np.arange(tree.node_count) % 3 if seed % 2 else None
    model = replace(
        model,
        trees=(replace(tree, values=values, first_score=0, classes=classes),),
        combine=Combine((0.0,) * 3),
        outputs=(Output("y", ("a", "b", "c"), 3),),
    )
    return model, ordinary(model, probe_rows(model, np.float64, 150))


@pytest.mark.parametrize("seed", range(10))
def test_spss_of_random_trees(seed, tmp_path):
    check_spss(*random_tree(seed, blends=seed % 3 == 0), tmp_path)


@pytest.mark.parametrize("seed", range(8))
def test_pmml_of_random_trees(seed, jpmml, tmp_path):
    check_pmml(*random_tree(seed, blends=False), jpmml, tmp_path)


def every_ward(model):
    wards = [*range(len(model.inputs[1].categories) + 1), np.nan]
    return np.array([[age, ward] for age in (20, 45, 70, -999, np.nan) for ward in wards])


def titled(model, title):
    inputs = tuple(replace(column, title=title) for column in model.inputs)
    return replace(model, inputs=inputs, outputs=(replace(model.outputs[0], title=title),))


@pytest.mark.parametrize(
    "text", [*HOSTILE[:5], "it's 年" * 70, "!let x. /* a\tb.\n\nERASE", 'a\\" b\\']
)
def test_text_stays_text(text, jpmml, tmp_path):
    model = titled(small_model((f"a{text}", text), ("n", text, "e"), (text, "ill")), text)
    dictionary = check_spss(model, every_ward(model), tmp_path)
    assert dictionary.column_names_to_labels["treec_prediction"].startswith(
        f"Predicted: {text[:4]}"
    )
    if "\x07" in text:
        with pytest.raises(UnsupportedError, match="control character"):
            explain.pmml(model)
        return
    root = etree.fromstring(check_pmml(model, every_ward(model), jpmml, tmp_path).encode())
    assert {field.get("displayName") for field in root.iterfind(".//{*}DataField")} == {text}


def test_missing_codes_and_an_imputer(jpmml, tmp_path):
    model = model_with_missing_codes()
    check_spss(model, every_ward(model), tmp_path)
    check_pmml(model, every_ward(model), jpmml, tmp_path)


def test_a_tree_that_both_stops_and_declines(jpmml, tmp_path):
    by_age, by_ward = Test(0, [30, 60], [1, 2, DECLINE], STOP), Test(1, [0, 1], [3, 4, STOP], STOP)
    model, values = small_model(), np.random.default_rng(0).dirichlet([1, 1], 5)
    tree = tree_from_tests([-1, 0, 0, 2, 2], [[by_age], [], [by_ward], [], []], values)
    model = replace(model, trees=(tree,))
    check_spss(model, every_ward(model), tmp_path)
    check_pmml(model, every_ward(model), jpmml, tmp_path)


def test_a_single_leaf(jpmml, tmp_path):
    model = treec.CARTClassifier().fit(pd.DataFrame({"x": [1.0] * 9}), [True, False, False] * 3)
    check_spss(model.to_ir(), np.ones((2, 1)), tmp_path)
    check_pmml(model.to_ir(), np.ones((2, 1)), jpmml, tmp_path)


def test_a_deep_tree_is_written_without_recursion():
    model = EXTREMES["depth 2,000"]()
    assert explain.pmml(model).count("</Node>") == model.node_count
    assert explain.spss(model).count("IF (#node") == model.node_count - 1


@pytest.mark.parametrize("method", ["chaid", "cart", "c45"])
def test_a_survey_keeps_its_codes_and_labels(method, jpmml, tmp_path):
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(
        {
            "Q1": rng.choice([1.0, 2, 3, 4, 9], 900),
            "Q2": rng.choice(["N", "S", "E", "X"], 900),
            "age": rng.choice([*range(20, 70, 3), 999, 999], 900).astype(float),
        }
    )
    signs = cases.Q1.isin([1, 4]) * 1 + cases.Q2.isin(["S", "X"]) + (cases.age > 50)
    cases["buys"] = np.where(signs + rng.normal(0, 0.4, 900) > 1.5, 5.0, 7.0)
    dictionary = {
        "variable_value_labels": {
            "Q1": {1: "Never", 2: "Now & then", 3: "Often", 9: "Refused"},
            "Q2": {"N": "North", "S": "South", "E": "East"},
            "buys": {5: "Yes", 7: "No"},
        },
        "missing_ranges": {"Q1": [9], "Q2": ["X"], "age": [999]},
        "variable_measure": {"Q1": "nominal", "Q2": "nominal", "age": "scale", "buys": "nominal"},
    }
    pyreadstat.write_sav(cases, tmp_path / "cases.sav", **dictionary)
    model = treec.train(tmp_path / "cases.sav", "buys", method=method).model
    cases.loc[::11, "Q1"], cases.loc[::13, "Q2"], cases.loc[::17, "age"] = 6, "W", np.nan
    pyreadstat.write_sav(cases, tmp_path / "cases.sav", **dictionary)
    table = treec.read_table(tmp_path / "cases.sav")
    classes, nodes = list(model.predict(table)), model.predict_leaf(table).ravel().tolist()

    scored, found = run_pspp(explain.spss(model) * 2, tmp_path)  # It may be run again.
    labels = found.variable_value_labels.get("treec_prediction", {})
    assert [labels.get(x, x) for x in scored.treec_prediction] == classes
    assert scored.treec_node.tolist() == nodes

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        (tmp_path / "model.pmml").write_text(text := explain.pmml(model), encoding="utf-8")
    assert list(treec.load(tmp_path / "model.pmml").predict(table)) == classes
    if method != "c45":
        rows = jpmml.score(text, cases.to_dict("records"))
        assert [(row["buys"], int(row["node"])) for row in rows] == [
            *zip(classes, nodes, strict=True)
        ]


def test_names_that_spss_cannot_have():
    model = small_model(("age (years)", "by"))
    with pytest.warns(treec.TreecWarning, match="'age .years.' from age__years_, 'by' from v_by"):
        assert "= age__years_." in explain.spss(model)
    with pytest.raises(OptionError, match="cannot be an SPSS variable"):
        explain.spss(model, columns={"by": "a. ERASE"})


@pytest.mark.parametrize("write", [explain.spss, explain.pmml])
def test_other_models_are_refused_by_name(write):
    X, y = np.random.default_rng(0).random((40, 3)), np.arange(40) % 2
    boosted = GradientBoostingClassifier(n_estimators=2).fit(X, y)
    with pytest.raises(UnsupportedError, match="boosted trees"):
        write(boosted)
    assert write(boosted, tree=1)
    with pytest.raises(UnsupportedError, match=r"combination of columns|float32 step"):
        write(make_pipeline(PCA(2), DecisionTreeClassifier()).fit(X, y))
    with pytest.raises(UnsupportedError, match="several targets"):
        write(DecisionTreeClassifier().fit(X, np.c_[y, y]))
    with pytest.raises(UnsupportedError, match="a split that stops early"):
        explain.pmml(random_tree(8, blends=False)[0])
    with pytest.raises(UnsupportedError, match="trailing spaces"):
        write(small_model(wards=("a", "a ", "b")))
