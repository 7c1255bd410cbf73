"""What a colleague reads first in a report: the tree, its findings, and its nodes on test rows."""

import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import treec
from tests.support.ir_models import EXTREMES, grown
from treec.cli import main
from treec.errors import OptionError
from treec.explain.describe.tree_view import TreeView
from treec.fit.report.outline import Outliner
from treec.templating import _environment

pytest.importorskip("matplotlib")


def customers(seed, count=900):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"age": random.integers(18, 80, count), "plan": random.choice(list("abc"), count)}
    )
    table["spend"] = (table.age + 30 * (table.plan == "b") + random.normal(0, 9, count)).round(2)
    table["left"] = np.where(table.spend > 70, "yes", "no")
    return table


def written(result, folder, **options):
    result.report(folder / "page.html", **options)
    return (folder / "page.html").read_text(encoding="utf-8")


def sides(html):
    """Each node's rows and figure, for each side of the last outline."""
    lines = re.findall(r"<b>\[(\d+)\]</b>(.*)", html.rpartition('class="outline"')[2])
    figures = r'class="side"><span>([^<]*)</span><span>([^<]*)'
    return {int(node): re.findall(figures, rest) for node, rest in lines}


@pytest.fixture(scope="module")
def tested(tmp_path_factory):
    training = treec.train(
        customers(0),
        "left",
        "chaid",
        drop="spend",
        test=customers(1, 400),
        independent=True,
        max_depth=2,
        for_report=True,
    )
    return training, written(training, tmp_path_factory.mktemp("page"))


def test_the_tree_comes_first_and_the_settings_last(tested):
    html = tested[1]
    parts = [
        "Most often “yes”",
        "<svg",
        "Node by node",
        "How well it predicts",
        "<h2>The table",
        "<h2>Settings",
    ]
    assert sorted(parts, key=html.index) == parts
    assert '<th scope="row">max_depth</th><td>2</td>' in html


def test_each_leaf_has_its_training_rows_beside_its_test_rows(tested):
    training, html = tested
    shown = sides(html)
    for side, table in enumerate([customers(0), customers(1, 400)]):
        leaves = np.ravel(training.model.answers(table[["age", "plan"]], leaves=True).leaves)
        for leaf, left in (table.left == "yes").groupby(leaves):
            assert shown[leaf][side] == (str(len(left)), f"{left.mean():.1%}")
        assert shown[0][side][0] == str(len(table))


def test_the_confusion_matrix_has_totals(tested):
    training, html = tested
    table = html.partition('class="confusion"')[2].partition("</table>")[0]
    rows = [re.findall(r">([^<]*)</td>", row) for row in table.split("<tr>")[2:]]
    counts = np.array([row[:3] for row in rows[:3]], int)
    assert (counts[:2].sum(0) == counts[2]).all() and (counts[:, :2].sum(1) == counts[:, 2]).all()
    assert counts[2, 2] == 400 and rows[3][3] == f"{training.metrics.accuracy.iloc[0]:.1%}"


def test_without_a_test_table_only_a_second_tree_has_test_rows(tmp_path):
    training = treec.train(
        customers(0), "spend", drop="left", holdout=0.25, max_depth=2, independent=True
    )
    first, _, second = written(training, tmp_path).partition("Node by node: training and test")
    assert [rows for rows, _ in sides(first)[0]] == ["900"]
    assert [rows for rows, _ in sides(second)[0]] == ["675", "225"]
    assert "The highest mean" in first


def test_a_saved_model_does_not_call_the_table_a_test(tested, tmp_path):
    html = written(treec.evaluate(customers(0), model=tested[0].model), tmp_path)
    assert '"which">This table<' in html and '"which">Test<' not in html
    assert "% of the test rows" not in html
    assert all(training == table for training, table in sides(html).values())


def test_a_tree_without_a_split_says_so(tmp_path):
    options = {"drop": "spend", "holdout": 0.3, "min_samples_split": 5000, "independent": True}
    html = written(treec.train(customers(0), "left", "chaid", **options), tmp_path)
    assert "No split" in html and list(sides(html)) == [0]


def test_flash_is_given_only_for_a_cpu(tested, tmp_path):
    assert "microcontroller" not in tested[1]
    assert "C for the cortex-m0 microcontroller" in written(tested[0], tmp_path, cpu="cortex-m0")
    with pytest.raises(OptionError, match="needs a chip"):
        written(tested[0], tmp_path, cpu="z80")
    for command in (["fit", "-o", "model.json"], ["evaluate"]):
        done = CliRunner().invoke(main, [*command, "t.csv", "-t", "y", "--cpu", "cortex-m0"])
        assert done.exit_code and "add --max-flash or --report" in done.output


class Nesting(HTMLParser):
    """Each node's parent, as the page's nested branches give it, and its links and anchors."""

    def __init__(self, html):
        super().__init__()
        self.open, self.parents, self.links, self.anchors, self.deepest = [], {}, set(), set(), 0
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.anchors.add(f"#{attributes.get('id')}")
        self.links |= {attributes["href"]} if tag == "a" else set()
        self.in_summary = tag == "summary" or (tag != "div" and getattr(self, "in_summary", False))
        if tag == "details":
            self.open.append(None)
            self.deepest = max(self.deepest, len(self.open))

    def handle_endtag(self, tag):
        if tag == "details":
            self.open.pop()

    def handle_data(self, data):
        if found := re.fullmatch(r"\[(\d+)\]", data):
            above = self.open[:-1] if self.in_summary else self.open
            self.parents.setdefault(int(found[1]), above[-1] if above else -1)
            if self.in_summary:
                self.open[-1] = int(found[1])


@pytest.mark.parametrize(
    "make", [lambda: grown([(split - 1) // 2 for split in range(1, 511)]), EXTREMES["depth 2,000"]]
)
def test_every_node_of_a_large_tree_is_inside_its_parent_s_branch(make):
    model = make()
    outline = Outliner(TreeView(model), None, None, 2).outline("node", "")
    page = Nesting(_environment().get_template("report/outline.html.j2").module.outline(outline))
    assert page.parents == dict(enumerate(model.trees[0].parent.tolist()))
    assert not page.open and page.deepest < 30 and page.links <= page.anchors
