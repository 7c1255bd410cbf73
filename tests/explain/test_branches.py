"""One branch of a tree, its titles, and what a picture says in place of what does not fit."""

import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

import treec
from tests.support.ir_models import grown, random_ir
from tests.support.tables import small_model
from treec import explain
from treec.cli import main
from treec.errors import OptionError
from treec.explain.describe.tree_view import TreeView


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


def rule_blocks(listing):
    return {re.sub(r"^Rule \d+", "", x.strip()) for x in listing.split("\n\n") if x[:4] == "Rule"}


def test_a_branch_has_its_own_nodes_and_says_how_it_is_reached():
    listing = explain.text(small_model(), node=2)
    assert re.findall(r"\[(\d+)\]", listing) == ["2", "4", "5"]
    assert "Node 2 is reached by: 30 < age <= 62.5." in listing
    assert "2 more nodes" in explain.text(small_model(), node=2, max_depth=0)
    assert explain.text(small_model(), node=0) == explain.text(small_model())
    for left_to_right in (False, True):
        shown = texts(explain.svg(small_model(), node=2, left_to_right=left_to_right))
        assert sorted(x for x in shown if re.fullmatch(r"Node \d+", x)) == [
            "Node 2",
            "Node 4",
            "Node 5",
        ]
        assert "40.0%" in shown  # of the whole tree's rows


def test_the_rules_of_a_branch_are_among_those_of_the_tree():
    assert len(branch := rule_blocks(explain.rules(small_model(), node=2))) == 2
    assert branch < rule_blocks(explain.rules(small_model()))


@pytest.mark.parametrize("seed", range(6))
def test_any_node_of_any_tree_can_be_shown(seed):
    model = random_ir(seed)
    for node in model.trees[0].node_ids.tolist()[:8]:
        assert f"[{node}]" in explain.text(model, node=node)
        assert f"Node {node}" in texts(explain.svg(model, node=node, left_to_right=True))
        explain.rules(model, node=node)


def test_a_picture_of_a_deep_branch_goes_as_far_as_fits():
    wide = grown([(split - 1) // 2 for split in range(1, 1023)])
    last = int(wide.trees[0].node_ids[-1])
    assert f"Node {last}" not in texts(explain.svg(wide))
    assert f"Node {last}" in texts(explain.svg(wide, node=30))


def test_the_command_shows_a_branch_and_refuses_what_it_cannot(tmp_path):
    treec.load(small_model()).save(path := tmp_path / "model.json")

    def show(*options):
        return CliRunner().invoke(main, ["show", str(path), *options]).output

    assert show("--node", "2") == explain.text(small_model(), node=2)
    assert "rankdir=LR" in show("--format", "dot", "--left-to-right")
    assert "no node 99; leave out --node" in show("--node", "99")
    assert "leave out --node" in show("--node", "2", "--format", "sql")
    assert "is for pictures" in show("--left-to-right")
    with pytest.raises(OptionError, match="no node -1"):
        explain.svg(small_model(), node=-1)


def test_titles_stand_for_names_and_values():
    model = small_model()
    age, ward = model.inputs
    inputs = replace(age, title="Age in years"), replace(ward, value_titles=(("south", "Sud"),))
    output = replace(model.outputs[0], title="Health", value_titles=(("ill", "Unwell"),))
    model = replace(model, inputs=inputs, outputs=(output,))
    listing = explain.rules(model)
    assert "Age in years (age) <= 30" in listing and "ward = Sud" in listing
    assert "THEN Health (state) = Unwell" in listing
    assert {"Age in years (age)", "Unwell", "Sud"} <= set(texts(explain.svg(model)))


def test_classes_that_start_alike_are_told_apart_by_footnotes():
    labels = [f"Neither satisfied nor dissatisfied with the service, {x}" for x in ("now", "then")]
    model = small_model()
    model = replace(model, outputs=(replace(model.outputs[0], labels=tuple(labels)),))
    shown = texts(explain.svg(model))
    for number, label in enumerate(labels, 1):
        assert f"[{number}] {label}" in shown
        assert sum(text.endswith(f"… [{number}]") for text in shown) == 6


def test_a_real_missing_group_is_told_from_a_default():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.integers(0, 2, 800) * 1.0, "z": random.integers(0, 2, 800)})
    table["y"] = np.where(random.random(800) < 0.1 + 0.5 * table.x + 0.3 * table.z, "a", "b")
    table.loc[table.index[table.x == 1][:37], "x"] = np.nan
    model = treec.train(table, "y", "chaid", evaluate=False, independent=True).model
    shown = texts(explain.svg(model))
    assert [text for text in shown if "or missing" in text] == ["or missing (37 rows)"]
    assert sum(text.endswith("*") for text in shown) == 2  # the two splits on z


@pytest.mark.parametrize("method", ["cart", "chaid", "c45"])
def test_siblings_stand_in_the_order_of_their_numbers(method):
    random = np.random.default_rng(1)
    table = pd.DataFrame({name: random.choice(list("abcdef"), 1500) for name in "uv"})
    table["x"] = np.where(random.random(1500) < 0.2, np.nan, random.integers(0, 9, 1500))
    chance = table.u.isin(["b", "e"]) * 0.4 + table.v.isin(["a", "f"]) * 0.3 + table.x.isna() * 0.3
    table["y"] = random.random(1500) < chance
    model = treec.train(table, "y", method, evaluate=False, independent=True).model
    for node in TreeView(model.to_ir()).nodes:
        ids = [child.id for child in node.children]
        assert ids == sorted(ids)
