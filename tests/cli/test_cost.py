import json

import pandas as pd
import pytest
from click.testing import CliRunner

import treec
from tests.support.rigs import need_chip, small_tree
from treec.cli import main
from treec.codegen.options import Options
from treec.codegen.sources import generate
from treec.runtime.chip import build_predictor


@pytest.fixture
def cost(tmp_path, monkeypatch):
    model, rows = small_tree()
    monkeypatch.chdir(tmp_path)
    treec.load(model).save("tree.json")
    pd.DataFrame(rows).add_prefix("x").to_csv("rows.csv", index=False)
    need_chip("cortex-m0")
    return lambda *words: CliRunner().invoke(main, ["cost", "tree.json", *words])


def test_each_line_names_options_that_reproduce_it(cost):
    done = cost("--cpu", "cortex-m0", "--data", "rows.csv", "--json")
    figures = json.loads(done.stdout)
    assert (done.exit_code, figures["mean_over"]) == (0, "100 data rows")
    assert figures["measured_with"].startswith("arm-none-eabi-gcc")
    assert [line["chosen"] for line in figures["encodings"]].count(True) == 1
    assert {line["backend"] for line in figures["encodings"]} == {"tables", "branches"}
    for line in figures["encodings"]:
        options = Options(cpu="cortex-m0", layout=line["layout"], optimize=line["optimize"])
        assert build_predictor(generate(small_tree()[0], options)).image.flash == line["flash"]
        assert line["ram"] == 0
        assert line["mean"] <= line["worst"]


def test_a_missed_budget_still_prints_the_table(cost):
    done = cost("--cpu", "cortex-m0", "--data", "rows.csv", "--max-flash", "20")
    assert done.exit_code == 2
    assert "largest seen" in done.stdout
    assert "*" not in done.stdout
    assert "over; raise the budget" in done.stderr


def test_sizes_take_a_suffix(cost):
    assert cost("--cpu", "cortex-m0", "--layout", "code", "--max-flash", "1 KiB").exit_code == 0
    assert "write it as 8192, 8k" in cost("--cpu", "cortex-m0", "--max-flash", "big").stderr


def test_it_asks_for_a_chip(cost):
    done = cost()
    assert done.exit_code == 2
    assert "pass --cpu with one of cortex-m0" in done.stderr
