import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

import treec
from tests.support import dataset, shared, tool
from tests.support.ir_models import EXTREMES, grown, random_ir
from tests.support.tables import HOSTILE, model_with_missing_codes, small_model
from treec import explain, ir
from treec.errors import OptionError
from treec.ir import BLEND, DECLINE, NEXT, STOP, Input, tree_from_tests

TEXT = """\
Model tree for state: 6 nodes, 4 leaves, depth 2

[0] all rows: well (60.0% of 100 rows)
│   Chi-square = 27.8, df = 2, adj. p = 2.6e-869
│   surrogates: ward
├── [1] age <= 30: well (93.3% of 30 rows)
├── [2] 30 < age <= 62.5: well (60.0% of 40 rows)
│   │   Chi-square = 11.1, df = 1, adj. p = 0.004
│   ├── [4] ward in {north, east} or missing or unseen: well (80.0% of 25 rows)
│   └── [5] ward = south: ill (73.3% of 15 rows)
└── [3] age > 62.5: ill (73.3% of 30 rows)

Where a split's value is missing, its surrogates decide, in order.
"""


def stump(tests, column=None, **fields):
    tree = tree_from_tests([-1, 0, 0], [tests, [], []], [[2, 1], [1, 0], [0, 1]], **fields)
    return replace(small_model(), inputs=(column or Input("x"), Input("y")), trees=(tree,))


def branches(model):
    lines = explain.text(model).splitlines()
    return [line.split("] ", 1)[1].rsplit(":", 1)[0] for line in lines if "── [" in line]


def test_text():
    assert explain.text(small_model()) == TEXT


def test_rules_have_support_and_confidence():
    assert (
        "Rule 3 (node 5): support 15 rows (15.0%), confidence 73.3%\n"
        "  IF   30 < age <= 62.5\n"
        "  AND  ward = south\n"
        "  THEN state = ill\n"
    ) in explain.rules(small_model())


def test_each_rule_covers_its_support_with_its_confidence():
    from sklearn.tree import DecisionTreeClassifier

    X, y = dataset("wdbc")
    model = treec.load(DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y))
    rules = [block.splitlines() for block in explain.rules(model.to_ir()).split("\n\n")[1:]]
    assert len(rules) == model.source.get_n_leaves()
    for heading, *tests, result in rules:
        tests = [test[7:].removesuffix(" or missing") for test in tests]
        covered = y[X.eval(" and ".join(tests))]
        assert f"support {len(covered)} row" in heading
        assert f"confidence {(covered == result.split(' = ')[1]).mean():.1%}" in heading
        names = [word for test in tests for word in test.split() if word in X]
        assert len(names) == len(set(names))


@pytest.mark.parametrize(
    ("cut", "value_type", "left"),
    [
        (float(np.nextafter(np.float32(2.5), np.float32(0))), "float32", "x < 2.5"),
        (float(np.float32(0.1)), "float64", "x <= 0.1"),
        (2212.5000000000005, "float64", "x <= 2212.5"),
        (1.0000000180025095e-35, "float64", "x <= 0"),
        (-1.0000000180025096e-35, "float64", "x < 0"),
        (1234567.5, "float64", "x <= 1234567.5"),
    ],
)
def test_thresholds_are_short_and_on_the_right_side(cut, value_type, left):
    model = replace(stump([ir.Test(0, [cut], [1, 2], 2)]), value_type=value_type)
    assert branches(model)[0] == left


def test_categories_of_each_kind():
    ordinal = Input("x", "ordinal", ("XS", "S", "M", "L"))
    assert branches(stump([ir.Test(0, [2], [1, 2], 1)], ordinal)) == [
        "x is XS to M or missing",
        "x = L or unseen",
    ]
    coded = stump([ir.Test(0, [2, 3, 7], [1, 1, 1, 2], 2, match=True)], Input("x", "nominal"))
    assert sorted(branches(coded)) == ["x in {2, 3, 7}", "x not in {2, 3, 7} or missing"]


def test_a_compound_split_is_spelled_out():
    model = stump([ir.Test(0, [1], [1, NEXT], NEXT), ir.Test(1, [5], [1, 2], 2)])
    assert branches(model) == ["x <= 1 or y <= 5", "(x > 1 or missing) and (y > 5 or missing)"]


@pytest.mark.parametrize(
    ("target", "words", "rule"),
    [
        (STOP, "own answer stands", "IF   x is missing\n  THEN state = well"),
        (DECLINE, "there is no prediction", "IF   x is missing\n  THEN no prediction"),
        (BLEND, "blended by weight", "IF   x > 1\n  THEN state = ill"),
    ],
)
def test_what_becomes_of_a_row_that_takes_no_branch(target, words, rule):
    model = stump([ir.Test(0, [1], [1, 2], target)], blend_weights=[1, 0.5, 0.5])
    assert words in explain.text(model)
    assert rule in explain.rules(model)


def test_max_depth_says_what_it_hides():
    text = explain.text(small_model(), max_depth=1)
    assert "│   └── 2 more nodes" in text
    assert "Shown to depth 1 of 2." in text
    assert explain.rules(small_model(), max_depth=1).count("THEN") == 3


def test_a_tree_of_an_ensemble():
    from lightgbm import LGBMRegressor

    X = pd.DataFrame({"power": np.linspace(0, 10, 200)})
    booster = LGBMRegressor(n_estimators=5, num_leaves=2, linear_tree=True, verbose=-1)
    text = explain.text(booster.fit(X, 3 * X.power), tree=3)
    assert "tree 3 (of 5)" in text
    leaf = booster.booster_.dump_model()["tree_info"][3]["tree_structure"]["left_child"]
    assert f"{leaf['leaf_const']:.5g} + {leaf['leaf_coeff'][0]:.5g} * power" in text
    with pytest.raises(OptionError, match="has trees 0 to 4"):
        explain.text(booster, tree=5)


def test_a_forests_tree_names_classes():
    assert "[0] all rows: 1 (40.9%)" in explain.text(grown([0], trees=3), tree=0)


def test_derived_features_are_explained():
    model = treec.load(shared("models/catboost/adult/exported.json")).to_ir()
    assert "derived 1 is computed from " in explain.text(model)


def test_a_very_deep_tree():
    assert explain.text(EXTREMES["depth 2,000"]()).count("── [") == 4000


@pytest.mark.parametrize("seed", range(20))
def test_random_models_list_every_node(seed):
    model = random_ir(seed, blends=seed % 2)
    assert explain.text(model).count("── [") == model.trees[0].node_count - 1
    assert explain.dot(model).count(" -> ") == model.trees[0].node_count - 1
    assert explain.rules(model).count("  IF ") == explain.rules(model).count("  THEN ")


def test_graphviz_draws_hostile_names_as_text():
    model = small_model(HOSTILE[:2], HOSTILE[3:], HOSTILE[2:4])
    command = [tool("dot"), "-Tsvg"]
    done = subprocess.run(command, input=explain.dot(model).encode(), capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    texts = ElementTree.fromstring(done.stdout).findall(".//{*}text")
    drawn = " ".join(text.text for text in texts)
    assert all(name.replace("\n", "\\n") in drawn for name in HOSTILE[:4])
    assert explain.text(model).count("\n") == TEXT.count("\n")


@pytest.mark.parametrize("write", [explain.text, explain.rules, explain.dot, explain.svg])
def test_a_missing_value_code_is_a_note_and_no_hole_in_a_range(write):
    shown = write(model_with_missing_codes())
    assert "In age, -999 counts as missing." in shown
    assert shown.count("999") == 1
    assert "or missing" in shown or "* A missing value" in shown
