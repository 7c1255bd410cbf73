import json

import numpy as np
import pandas as pd
import pytest
import skops.io
from click.testing import CliRunner
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import treec
from tests.support.rigs import need_chip, small_tree
from treec.api.generating import generate_sources, prepare
from treec.cli import main
from treec.codegen.options import CodeOptions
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
        options = CodeOptions(cpu="cortex-m0", layout=line["layout"], optimize=line["optimize"])
        assert build_predictor(generate(small_tree()[0], options)).image.flash == line["flash"]
        assert line["ram"] == 0
        assert line["mean"] <= line["worst"]


def test_a_missed_budget_still_prints_the_table(cost):
    done = cost("--cpu", "cortex-m0", "--data", "rows.csv", "--max-flash", "20")
    assert done.exit_code == 2
    assert "  bound\n" in done.stdout
    assert "*" not in done.stdout
    assert "over; raise the budget" in done.stderr


def test_sizes_take_a_suffix(cost):
    assert cost("--cpu", "cortex-m0", "--layout", "code", "--max-flash", "1 KiB").exit_code == 0
    assert "write it as 8192, 8k" in cost("--cpu", "cortex-m0", "--max-flash", "big").stderr


def test_the_function_to_measure_is_an_option(cost):
    options = ["--cpu", "cortex-m0", "--layout", "code"]
    assert "for predict_leaf alone" in cost(*options, "--function", "predict_leaf").stdout
    assert "choose from predict, predict_raw" in cost(*options, "--function", "main").stderr


def test_it_asks_for_a_chip(cost):
    done = cost()
    assert done.exit_code == 2
    assert "pass --cpu with one of cortex-m0" in done.stderr


def test_a_table_of_two_float_types_is_measured_as_emit_writes_it(tmp_path):
    values = np.random.default_rng(0).normal(20, 5, (200, 2)).round(1)
    X = pd.DataFrame(values, columns=["a", "b"]).astype({"a": "float32"})
    scalers = make_column_transformer((MinMaxScaler(), ["a"]), (MinMaxScaler(), ["b"]))
    forest = RandomForestRegressor(3, max_depth=6, random_state=0)
    pipeline = make_pipeline(scalers, forest).fit(X, np.sin(values).sum(axis=1))
    skops.io.dump(pipeline, path := tmp_path / "forest.skops")
    X.to_parquet(data := tmp_path / "rows.parquet")
    options = ["--cpu", need_chip("cortex-m0"), "--layout", "shared", "--json"]
    done = CliRunner().invoke(main, ["cost", str(path), "--data", str(data), *options])
    [chosen] = [line for line in json.loads(done.stdout)["encodings"] if line["chosen"]]
    model = treec.load(pipeline, dtypes=X.dtypes)
    sources = generate_sources(prepare(model, CodeOptions(cpu="cortex-m0", layout="shared"), X))
    assert chosen["flash"] == build_predictor(sources).image.flash
