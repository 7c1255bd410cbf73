import json
import warnings

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from msgspec.structs import asdict
from scipy.stats import chi2_contingency, entropy, f_oneway
from sklearn.tree import DecisionTreeRegressor

import treec
from tests.support import spss
from tests.support.learners import mixed_table, thirds
from treec.cli import main

pytestmark = pytest.mark.filterwarnings("error::treec.TreecWarning")
X, SCORE = mixed_table(600)
CLASSES = X.assign(y=np.asarray(thirds(SCORE)).astype(str))
NUMBERS = X.assign(y=SCORE)
ORDERED = X.assign(y=pd.qcut(SCORE, 3, labels=["low", "middle", "high"]))
WEIGHTED = CLASSES.assign(w=np.random.default_rng(0).integers(1, 4, len(X)))
COSTS = {CLASSES.y[0]: 3.0}


def fit(table=CLASSES, method="chaid", **options):
    with warnings.catch_warnings(action="ignore"):
        options = {"max_depth": 3} | options
        return treec.train(table, "y", method, evaluate=False, **options).model


def tree_of(model):
    return treec.load(model).to_ir().trees[0]


def assert_same_tree(model, other):
    one, two = tree_of(model), tree_of(other)
    fields = [asdict(tree) | tree.statistics.arrays() for tree in (one, two)]
    assert fields[0].keys() == fields[1].keys()
    for name in fields[0].keys() - {"statistics"}:
        if fields[0][name] is None:
            assert fields[1][name] is None
        else:
            np.testing.assert_allclose(fields[1][name], fields[0][name], 1e-9, 1e-9, err_msg=name)
    assert treec.load(model).to_ir().value_type == other.to_ir().value_type


def assert_regrows(model, table, **options):
    splits = np.flatnonzero(~tree_of(model).is_leaf)
    assert len(splits) > 2
    for node in splits:
        assert_same_tree(model, treec.edit(model, table, prune=node, grow=node, **options))


def test_spss_credit_tree_is_the_same_when_pruned_and_regrown_at_any_node():
    table, target = spss.training_table("spss_chaid_credit"), "Valoración_credito"
    limits = {"max_depth": 3, "min_samples_split": 100, "min_samples_leaf": 50}
    nominal = ["Tarjetas_crédito", "Educación", "Créditos_coche"]
    chaid = treec.CHAIDClassifier(
        **limits, first_split="Edad", ordinal=["Ingresos"], nominal=nominal
    )
    chaid.fit(table.drop(columns=target), table[target])
    recorded = spss.recorded_nodes("spss_chaid_credit")
    for node in range(len(recorded)):
        with warnings.catch_warnings(action="ignore"):  # a leaf has nothing to prune or grow
            pruned = treec.edit(chaid, table, prune=node)
            regrown = treec.edit(pruned, table, grow=node)
        assert tree_of(pruned).is_leaf[node]
        assert_same_tree(chaid, regrown)
        assert tree_of(regrown).parent.tolist() == [n.parent for n in recorded]
        assert tree_of(regrown).statistics.rows.tolist() == [n.rows for n in recorded]


@pytest.mark.parametrize(
    ("table", "method", "options"),
    [
        (CLASSES, "chaid", {"first_split": "size", "costs": COSTS}),
        (ORDERED, "exhaustive-chaid", {"max_depth": 2}),
        (NUMBERS, "chaid", {"max_depth": 2}),
        (WEIGHTED, "chaid", {"weight": "w", "weight_type": "sampling", "max_depth": 2}),
        (WEIGHTED, "cart", {"weight": "w", "weight_type": "frequency"}),
        (CLASSES, "cart", {"max_depth": 5, "settings": {"priors": "equal"}}),
        (NUMBERS, "cart", {"prune": None}),
        (CLASSES, "c45", {}),
        (CLASSES, "c45", {"costs": COSTS, "settings": {"confidence": None}}),
    ],
)
def test_a_tree_is_the_same_when_pruned_and_regrown_at_any_split(table, method, options):
    assert_regrows(fit(table, method, **options), table)


def test_a_saved_tree_remembers_how_far_its_fit_pruned(tmp_path):
    model = fit(method="cart", max_depth=8)
    treec.edit(model, CLASSES, prune=0, output=tmp_path / "stump.json")
    assert_same_tree(model, treec.edit(tmp_path / "stump.json", CLASSES, grow=0))
    larger = treec.edit(model, CLASSES, grow=0, settings={"cp": None})
    assert_same_tree(fit(method="cart", max_depth=8, prune=None), larger)


def test_an_estimator_with_weights_and_a_matrix_of_costs():
    costs = np.array([[0, 1, 4], [1, 0, 1], [2, 1, 0]])
    cart = treec.CARTClassifier(max_depth=3, costs=costs, weight_type="sampling")
    cart.fit(X, CLASSES.y, WEIGHTED.w)
    with pytest.raises(treec.TreecError, match="fitted with weights"):
        treec.edit(cart, WEIGHTED, prune=1)
    assert_regrows(cart, WEIGHTED, weight="w")


def test_c45_with_costs_keeps_the_routes_that_an_edit_does_not_touch():
    frame, score = mixed_table(900, seed=1, holes=0.15)
    table = frame.assign(y=np.asarray(thirds(score)).astype(str))
    model = fit(table, "c45", max_depth=12, costs={"high": 3})
    with warnings.catch_warnings(action="ignore"):
        edited = treec.edit(model, table, prune=tree_of(model).node_count - 1)
    np.testing.assert_array_equal(edited.predict_leaf(frame), model.predict_leaf(frame))


def test_own_cuts_get_the_chi_square_of_their_table():
    edited = treec.edit(fit(), CLASSES, split={0: ("number", [0.1, -0.7])})
    branch = pd.cut(X.number, [-np.inf, -0.7, 0.1, np.inf], labels=False).fillna(3)
    counts, known = pd.crosstab(branch, CLASSES.y), tree_of(edited).statistics
    expected = chi2_contingency(counts)
    np.testing.assert_array_equal(edited.predict_leaf(X)[:, 0], branch + 1)
    np.testing.assert_array_equal(known.class_counts[1:], counts)
    found = known.statistic[0], known.freedom[0], np.exp(known.log_p[0])
    np.testing.assert_allclose(found, (expected.statistic, expected.dof, expected.pvalue))


def test_own_groups_get_the_f_of_their_rows():
    edited = treec.edit(fit(NUMBERS), NUMBERS, split={0: ("ward", [["a", "d"], "b+(missing)"])})
    branch = X.ward.map({"a": 1, "d": 1, "b": 2, "c": 3, "e": 3}).fillna(2)
    np.testing.assert_array_equal(edited.predict_leaf(X)[:, 0], branch)
    expected = f_oneway(*(SCORE[branch == node] for node in (1, 2, 3)))
    assert tree_of(edited).statistics.statistic[0] == pytest.approx(expected.statistic)


def test_c45_gives_own_cuts_their_gain_ratio():
    table = CLASSES.dropna(subset="size")
    edited = treec.edit(fit(table, "c45"), table, split={0: ("size", ["S", "M"])})
    counts = pd.crosstab(table["size"], table.y).to_numpy()
    gain = entropy(counts.sum(0)) - np.average(entropy(counts, axis=1), weights=counts.sum(1))
    assert tree_of(edited).statistics.statistic[0] == pytest.approx(gain / entropy(counts.sum(1)))


def test_carts_own_split_given_back_has_its_improvement_and_surrogates():
    table = CLASSES[["number", "echo", "y"]]
    model = fit(table, "cart", prune=None)
    test, _ = tree_of(model).tests(0)
    split = {0: (model.feature_names[test.feature], test.cuts)}
    assert_same_tree(model, treec.edit(model, table, split=split, grow=0))


@pytest.mark.parametrize("method", ["chaid", "cart", "c45"])
def test_competing_splits_are_those_that_forcing_gives(method):
    model = fit(method=method)
    found = treec.competing_splits(model, CLASSES, 0).table
    assert found.current.sum() == 1
    assert found.statistic[found.current].item() == tree_of(model).statistics.statistic[0]
    assert found.current[0]
    for split in found.itertuples():
        known = tree_of(treec.edit(model, CLASSES, split={0: split.column})).statistics
        assert known.statistic[0] == split.statistic
        assert sorted(known.rows[1:]) == pytest.approx(sorted(split.rows))


def test_a_forced_root_grows_as_first_split_does():
    edited = treec.edit(fit(), CLASSES, split={0: "flag"}, grow=0)
    assert_same_tree(fit(first_split="flag"), edited)


@pytest.mark.parametrize("method", ["chaid", "cart", "c45"])
def test_an_edited_tree_verifies(method):
    model = fit(method=method)
    split = {1: ("dose", [[0.1]]), 2: ("echo", [0.3])}
    edited = treec.edit(model, CLASSES, split=split, grow=0, max_depth=4)
    assert treec.verify(edited, X=X).ok


@pytest.mark.parametrize("method", ["chaid", "cart", "c45"])
def test_another_table_gives_every_node_its_counts(method):
    whole = CLASSES.dropna()
    model, part = fit(whole, method, max_depth=2), whole[::2]
    with pytest.warns(treec.TreecWarning, match="now this table's"):
        edited = treec.edit(model, part, prune=1)
    tree = tree_of(edited)
    counts = pd.crosstab(edited.predict_leaf(part)[:, 0], part.y.to_numpy())
    np.testing.assert_array_equal(tree.statistics.class_counts[tree.is_leaf], counts)
    assert 0 < tree.statistics.statistic[0] != tree_of(model).statistics.statistic[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "nothing to do"),
        ({"prune": 999}, "no node 999"),
        ({"grow": "1"}, "no node '1'"),
        ({"prune": 0, "grow": 1}, "node 1 is below node 0"),
        ({"split": {0: "wart"}}, "ward"),
        ({"split": {0: ("number", 3)}}, "a column and a list"),
        ({"split": {0: ("number", ["x"])}}, "finite numbers"),
        ({"split": {0: ("number", [99])}}, "above 99"),
        ({"split": {0: ("number", [0, 1])}}, "CART splits a node in two"),
        ({"split": {0: ("size", ["XL"])}}, "'S', 'M', 'L'"),
        ({"split": {0: ("ward", ["a+z"])}}, "no category 'z'"),
        ({"split": {0: ("ward", ["a", "a+b"])}}, "two groups"),
        ({"split": {0: ("ward", ["a+b+c+d+e"])}}, "make two or more"),
        ({"split": {0: ("ward", [["a", None]])}}, "only CHAID"),
        ({"split": {0: "ward"}, "min_samples_leaf": 400}, "no useful split"),
        ({"grow": 0, "settings": {"criterion": "twoing"}}, "cannot set 'criterion'"),
        ({"grow": 0, "max_depth": 0}, "max_depth"),
        ({"prune": 1, "data": CLASSES.replace({"ward": {"a": "z"}})}, "holds 'z'"),
        ({"prune": 1, "data": CLASSES[CLASSES.y != CLASSES.y[0]]}, "no row has the class"),
        ({"prune": 1, "data": CLASSES.groupby("y").head(1)}, "no row reaches"),
    ],
)
def test_a_bad_edit_is_refused(options, message):
    cart = treec.CARTClassifier(max_depth=3).fit(X, CLASSES.y)
    with pytest.raises(treec.TreecError, match=message):
        treec.edit(cart, **{"data": CLASSES} | options)


def test_other_models_are_refused():
    numbers = NUMBERS[["number", "echo", "y"]].dropna()
    foreign = DecisionTreeRegressor(max_depth=2).fit(numbers[["number", "echo"]], numbers.y)
    for model in foreign, fit(method="c45", trees=3), fit(impute=True):
        with pytest.raises(treec.TreecError, match=r"treec grew|cleaned or computed"):
            treec.edit(model, numbers, prune=0)


def test_a_report_does_not_call_the_rows_of_an_edit_held_out(tmp_path):
    pytest.importorskip("matplotlib")
    edited = treec.edit(fit(max_depth=2), CLASSES, prune=1)
    with pytest.warns(treec.TreecWarning, match="edited on these very rows"):
        treec.evaluate(CLASSES[::-1], model=edited).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8").lower()
    assert "are not held out" in page and "held-out" not in page


def test_the_command(tmp_path, monkeypatch):
    def run(line, code=0):
        with warnings.catch_warnings(action="default"):
            result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    monkeypatch.chdir(tmp_path)
    table = WEIGHTED.rename(columns={"number": "a=b"}).fillna({"echo": -99})
    table.to_csv("t.csv", index=False, sep=";")
    table[:300].to_csv("other.csv", index=False)
    weights = "--weight w --weight-type frequency"
    run(f"fit t.csv -t y -m chaid {weights} --missing-text echo=-99 --max-depth 2 -o m.json")
    run("edit m.json --data t.csv --prune 0 --grow 0 -o same.json")
    assert_same_tree("m.json", treec.load("same.json"))

    assert "adj. p" in run("edit m.json --data t.csv --competing 1").stdout
    assert json.loads(run("edit m.json --data t.csv --competing 0 --json").stdout)[0]["current"]
    assert "Edited CHAID" in run("edit m.json --data t.csv --split 0:a=b=0,1 -o m.json").stdout
    run("edit m.json --data t.csv --split 1:ward=a+b,c -o m.json")
    edits = treec.load("m.json").to_ir().provenance.settings["edits"]
    assert edits == "split node 0 on a=b at 0, 1; then split node 1 on ward at a+b, c"

    assert "are not held out" in run("evaluate t.csv --model m.json").stdout
    other = run("evaluate other.csv --model m.json")
    assert "not held out" not in other.stdout and "edited by hand" in other.stderr
    for bad in "--prune 1", "--prune 1 -o t.csv", "--split ward -o x", "--split 0:ward= -o x":
        assert run(f"edit m.json --data t.csv {bad}", 2).stderr.count("\n") == 1
