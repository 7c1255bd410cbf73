"""The gains table agrees with a count of the training rows."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treec
from tests.support import dataset
from tests.support.tables import small_model
from treec import explain
from treec.cli.show import command
from treec.errors import OptionError, UnsupportedError


def titanic():
    X, y = dataset("titanic")
    return X[["pclass", "sibsp", "age"]], y


@pytest.mark.parametrize(
    "learner",
    [
        treec.CHAIDClassifier(),
        treec.CHAIDRegressor(),
        DecisionTreeClassifier(max_depth=3),
        DecisionTreeRegressor(max_depth=3),
    ],
)
def test_gains_match_the_rows(learner):
    X, y = titanic()
    leaves = treec.load(learner.fit(X, y)).predict_leaf(X).ravel()
    table = explain.gains(learner).rename(columns={"Total": "Hits"})
    by_leaf, by_decile = (table[table.By == by] for by in ("leaf", "decile"))
    counted = y.groupby(leaves).agg(["size", "sum", "mean"]).loc[by_leaf.Nodes.astype(int)]
    assert len(counted) == len(set(leaves))
    assert counted["mean"].is_monotonic_decreasing
    np.testing.assert_allclose(by_leaf[["Rows", "Hits"]], counted[["size", "sum"]])
    np.testing.assert_allclose(by_leaf.Lift, counted["mean"] / y.mean(), 1e-4)
    tenths = np.sort(y.groupby(leaves).transform("mean"))[::-1].repeat(10).reshape(10, -1)
    np.testing.assert_allclose(by_decile.Hits, tenths.sum(1) / 10)
    gains = tenths.sum(1).cumsum() * 10 / y.sum()
    np.testing.assert_allclose(by_decile["Gain % so far"], gains, 1e-4)


def test_the_class_and_the_nodes_of_each_decile():
    table = explain.gains(small_model())
    assert set(table.Class) == {"ill"}
    assert table.Nodes.tolist() == [*"3541", *"3335", "5 4", *"44111"]
    assert table.Rule[0] == "age > 62.5"
    assert explain.gains(small_model(), positive="well").Nodes[0] == "1"
    assert explain.gains(small_model(labels=(0, 1)), positive="0").Class[0] == 0
    coded = small_model(labels=(0, 1))
    coded = replace(coded, outputs=(replace(coded.outputs[0], value_titles=((0, "Well"),)),))
    assert explain.gains(coded, positive="Well").Class[0] == "Well"


def test_a_target_with_negative_values_has_no_lift():
    X, y = titanic()
    table = explain.gains(treec.CHAIDRegressor().fit(X, y - 0.3))
    assert "Mean so far" in table
    assert "Lift" not in table


def test_refusals():
    X, y = titanic()
    forest, model = RandomForestClassifier(2, max_depth=2).fit(X, y), small_model()
    assert len(explain.gains(forest, tree=1)) == 14
    with pytest.raises(OptionError, match="choose one with tree="):
        explain.gains(forest)
    with pytest.raises(OptionError, match="choose from 'well', 'ill'"):
        explain.gains(model, positive="sick")
    with pytest.raises(UnsupportedError, match="boosted"):
        explain.gains(GradientBoostingRegressor(n_estimators=2).fit(X.fillna(0), y), tree=0)
    with pytest.raises(UnsupportedError, match="does not record"):
        explain.gains(replace(model, trees=(replace(model.trees[0], statistics=None),)))


def test_a_formula_stays_text_in_csv(tmp_path):
    treec.load(small_model(labels=("well", "=A1"))).save(tmp_path / "m.json")
    with pytest.warns(treec.TreecWarning, match="spreadsheet"):
        done = CliRunner().invoke(command, [f"{tmp_path}/m.json", "-o", f"{tmp_path}/gains.csv"])
    assert done.exit_code == 0
    assert set(pd.read_csv(tmp_path / "gains.csv").Class) == {"'=A1"}


def test_a_formula_stays_text_in_excel(tmp_path):
    model = small_model(names=("=age", "ward"), labels=("well", "=A1"))
    explain.write_gains(model, tmp_path / "gains.xlsx")
    sheet = pytest.importorskip("openpyxl").load_workbook(tmp_path / "gains.xlsx").active
    first = {heading.value: cell for heading, cell in zip(sheet[1], sheet[2], strict=True)}
    assert [first[x].value for x in ("Class", "Rule", "Rows")] == ["=A1", "=age > 62.5", 30]
    assert [first[x].data_type for x in ("Class", "Rule", "Rows")] == ["s", "s", "n"]
