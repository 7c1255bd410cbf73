import math

import numpy as np
import pandas as pd
import pytest

from tests.support import pmml, shared
from tests.support.pmml import compound, document, model, node, predict, simple, stump
from treec import importers
from treec.errors import ModelError, UnsupportedError
from treec.ir import DECLINE, NEXT


def shared_tree(name):
    return importers.load(shared(f"models/pmml/{name}/model.pmml"))


def tree_of(*children, attributes=""):
    return document(model("TreeModel", node("<True/>", *children, score=-1), attributes))


@pytest.mark.parametrize("strategy", pmml.STRATEGIES + pmml.BLENDING)
def test_random_trees_are_scored_as_the_standard_says(strategy):
    rows = pmml.every_row()
    for seed in range(10):
        data = pmml.random_tree(np.random.default_rng(seed), strategy)
        ours = pmml.answers(data, pd.DataFrame(rows))
        for place, expected in enumerate(pmml.score_by_the_book(data, rows)):
            found = ours.predictions[place, 0], ours.leaves[place, 0]
            if expected is None:
                assert found == (-1, -1)
                continue
            label, probabilities, node_id = expected
            assert found == (
                pmml.CLASSES.index(label) if label else probabilities.argmax(),
                node_id,
            )
            assert (
                abs(ours.probabilities[place] - probabilities / probabilities.sum()).max() < 1e-14
            )


def test_a_blend_goes_on_down_each_branch():
    """The standard's golf tree: half of "sunny, cold" and half of "not sunny"."""
    data = shared("models/pmml/dmg_weighted_confidence/model.pmml").read_bytes()
    row = pd.DataFrame({"temperature": [45], "humidity": [60], "outlook": [None]})
    assert pmml.answers(data, row).probabilities[0] == pytest.approx([0.4, 0.28, 0.32])


def test_chaid_siblings_become_one_test_and_keep_their_statistics():
    (tree,) = shared_tree("spss_chaid_iris_modeler").trees
    (root,) = tree.tests(0)
    assert root.cuts == [0.4, 1.3, 1.7]
    statistics = tree.statistics
    assert statistics.rows[root.routes].tolist() == [48, 30, 26, 46]
    assert (statistics.criterion, statistics.freedom[0]) == ("Chi-square", 6)
    assert statistics.statistic[0] == pytest.approx(258.6997, abs=1e-4)
    assert math.exp(statistics.log_p[0]) == pytest.approx(4.7597e-51, rel=1e-4)


def test_a_regression_keeps_its_f_test():
    statistics = shared_tree("spss_chaid_boston").trees[0].statistics
    assert (statistics.criterion, statistics.freedom[0], statistics.residual_freedom[0]) == (
        "F",
        6,
        499,
    )
    assert (statistics.mean[0], statistics.deviation[0]) == pytest.approx(
        (22.5328, 9.1971), abs=1e-4
    )


def test_statistica_counts_are_shared_out_by_probability():
    statistics = shared_tree("statistica_cart_iris").trees[0].statistics
    assert statistics.class_counts[:3].tolist() == [[50, 50, 50], [50, 0, 0], [0, 50, 50]]


def test_surrogates_become_a_chain():
    loaded = shared_tree("sas_iris")
    tests = loaded.trees[0].tests(0)
    names = [loaded.inputs[test.feature].name for test in tests]
    assert names == ["petal_width", "petal_length", "sepal_length"]
    assert [test.missing for test in tests[:2]] == [NEXT, NEXT]
    assert all(sorted(test.routes) == [1, 2, 3] for test in tests)


def test_a_text_field_becomes_categories_in_one_test():
    children = [node(simple("colour", "equal", colour)) for colour in pmml.COLOURS]
    loaded = pmml.load(tree_of(*children))
    assert (loaded.inputs[2].kind, loaded.inputs[2].categories) == ("nominal", pmml.COLOURS)
    assert loaded.trees[0].tests(0) == [(2, [0, 1, 2], [1, 2, 3, DECLINE], DECLINE, True)]


def test_a_node_with_no_score_gives_no_prediction():
    data = tree_of(f"<Node>{simple('a', 'lessThan', 0)}</Node>", node(score=2))
    assert predict(data, a=[-1, 1]) == [None, 2]
    assert predict(document(model("TreeModel", "<Node><True/></Node>")), a=[1]) == [None]


def test_a_target_stands_in_for_no_prediction():
    default = '<Targets><Target><TargetValue defaultValue="7"/></Target></Targets>'
    assert predict(document(stump("a", 0, 1, 2, default)), a=[0, 1, None]) == [1, 2, 7]


def test_ids_that_are_not_numbers_give_way_to_places():
    data = tree_of(node(simple("a", "lessThan", 0)), node()).replace(b"<Node", b'<Node id="n"')
    assert pmml.answers(data, pmml.table(a=[-1, 1])).leaves[:, 0].tolist() == [2, 3]


def test_depth_and_breadth_have_no_limit():
    depth = 2000
    opening = "".join(f'<Node score="{d}">{simple("a", "greaterThan", d)}' for d in range(depth))
    deep = tree_of(
        opening + "</Node>" * depth, attributes='noTrueChildStrategy="returnLastPrediction"'
    )
    assert predict(deep, a=[0, 1234.5, 1e9]) == [-1, 1234, 1999]
    wide = tree_of(*(node(simple("a", "equal", n), score=n) for n in range(600)))
    assert predict(wide, a=[0, 300, 599, 600]) == [0, 300, 599, None]


def test_siblings_that_share_fields_do_not_multiply_the_tests():
    names = [f"f{number}" for number in range(20)]
    rng = np.random.default_rng(0)
    rules = [
        [("f0", n), *zip(rng.choice(names[1:], 3), range(n, n + 3), strict=True)] for n in range(60)
    ]
    children = [
        node(compound("and", *(simple(name, "lessOrEqual", cut) for name, cut in rule)), score=n)
        for n, rule in enumerate(rules)
    ]
    data = document(
        model("TreeModel", node("<True/>", *children), uses=dict.fromkeys(names, "")),
        dict.fromkeys(names, pmml.FIELDS["a"]),
    )
    assert len(pmml.load(data).trees[0].feature) <= 2 * 4 * len(rules)
    columns = {name: rng.integers(0, 62, 200) for name in names}
    holds = np.array([np.all([columns[name] <= cut for name, cut in r], axis=0) for r in rules])
    assert predict(data, **columns) == [row.argmax() if row.any() else None for row in holds.T]


@pytest.mark.parametrize(
    "prologue",
    [
        '<!DOCTYPE PMML [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]>',
        '<!DOCTYPE PMML [<!ENTITY b SYSTEM "{path}">]>',
        '<!DOCTYPE PMML SYSTEM "{path}">',
    ],
)
def test_entities_are_refused(prologue, tmp_path):
    (tmp_path / "outside").write_text('<!ENTITY b "text">')
    body = document(stump("a", 0, 1, 2)).replace(b"<Header/>", b"<Header>&b;</Header>")
    with pytest.raises(UnsupportedError, match="entities"):
        pmml.load(prologue.format(path=tmp_path / "outside").encode() + body)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings_and_prefixes(encoding, tmp_path):
    text = document(stump("a", 0, "né", "yes", classifies=True)).decode()
    text = text.replace("<", "<p:").replace("<p:/", "</p:").replace("xmlns", "xmlns:p")
    declared = encoding.removesuffix("-sig")
    path = tmp_path / "model.xml"
    path.write_text(f'<?xml version="1.0" encoding="{declared}"?>{text}', encoding)
    assert importers.load(path).outputs[0].labels == (*pmml.CLASSES, "né")


def nested(depth):
    return "<CompoundPredicate booleanOperator='or'>" * depth + "</CompoundPredicate>" * depth


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (
            document(stump("a", 0, 1, 2) + stump("a", 0, 2, 1)),
            UnsupportedError,
            "2 separate models",
        ),
        (document(model("NeuralNetwork", "")), UnsupportedError, "<NeuralNetwork>"),
        (document(model("RegressionModel", "")), UnsupportedError, "<RegressionModel>"),
        (tree_of(node("<True/>", "<Regression/>")), UnsupportedError, "model inside a Node"),
        (tree_of(attributes='missingValueStrategy="guess"'), UnsupportedError, "'guess'"),
        (tree_of().replace(b'"4.4"', b'"5.0"'), UnsupportedError, "version '5.0'"),
        (tree_of(node(simple("height", "equal", 1))), ModelError, "'height'"),
        (tree_of(node(simple("a", "lessThan", "tall"))), ModelError, "damaged.*'tall'"),
        (tree_of(node(nested(500))), ModelError, "more than 64 deep"),
        (tree_of("<Node/>"), ModelError, "lacks 'a predicate'"),
        (tree_of()[:-20], ModelError, "cut off"),
        (document(""), ModelError, "no model"),
        (b"<html/>", ModelError, "XML of <html>"),
        (b'<?xml version="1.0" encoding="klingon"?><PMML/>', UnsupportedError, "UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_their_cause(data, error, message):
    with pytest.raises(error, match=message):
        pmml.load(data)
