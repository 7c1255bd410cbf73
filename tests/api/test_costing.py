import json

import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

import treec
from tests.support.rigs import need_chip, small_forest, small_tree
from treec.api.generating import generate_sources, prepare
from treec.codegen.options import CodeOptions
from treec.costs.budget import BudgetError
from treec.data import TableOptions
from treec.errors import OptionError
from treec.runtime.chip import build_predictor
from treec.runtime.emulation import measure


@pytest.mark.parametrize("function", ["predict", "predict_raw", "predict_proba", "predict_leaf"])
def test_the_metrics_are_those_of_the_chosen_function(function):
    model, rows = small_forest()
    options = {"cpu": need_chip("cortex-m0"), "layout": "shared"}
    cost = treec.cost(model, X=rows, function=function, **options)
    sources = generate_sources(prepare(model, CodeOptions(**options)))
    firmware = build_predictor(sources, function=function)
    seen = measure(firmware, rows)
    assert firmware.entry.function == f"model_{function}"
    assert (cost.flash, cost.mean) == (firmware.image.flash, seen.counts.mean())
    assert cost.stack >= seen.stack and cost.worst >= seen.counts.max()
    assert f"for {function} alone" in str(cost)
    assert json.loads(json.dumps(cost.as_dict()))["function"] == function


def test_a_budget_is_for_the_chosen_function(tmp_path):
    (model, rows), cpu = small_tree(), need_chip("cortex-m0")
    options = {"cpu": cpu, "X": rows, "layout": "inline"}
    of_predict = treec.cost(model, **options).flash
    treec.emit(model, tmp_path, max_flash=of_predict, **options)
    with pytest.raises(BudgetError, match="bytes of flash"):
        treec.emit(model, tmp_path, max_flash=of_predict, function="predict_proba", **options)


def test_a_missed_budget_has_encodings_but_no_metrics():
    cost = treec.cost(small_tree()[0], need_chip("cortex-m0"), layout="code", max_flash=20)
    assert cost.encodings[0].flash > 20 and "layout='code'" in str(cost)
    with pytest.raises(BudgetError, match="raise the budget"):
        _ = cost.flash


@pytest.mark.parametrize("compiler", ["", "zig"])
@pytest.mark.parametrize("cpu", ["cortex-m3", "cortex-m7"])
def test_a_core_that_is_only_a_row_emits_verifies_and_costs(cpu, compiler, tmp_path, monkeypatch):
    if compiler:
        pytest.importorskip("ziglang")
    monkeypatch.setenv("TREEC_CROSS_CC", compiler)
    (model, rows), cpu = small_forest(), need_chip(cpu)
    treec.emit(model, tmp_path, cpu=cpu, package="platformio")
    assert "nucleo" in (tmp_path / "examples/predict/platformio.ini").read_text()
    assert treec.verify(model, rows, cpu=cpu).ok
    assert treec.cost(model, cpu, rows, layout="code").mean > 50


def test_each_function_reads_a_file_as_it_takes_a_table(tmp_path):
    (model, rows), path = small_tree(), tmp_path / "rows.csv"
    pd.DataFrame(rows).to_csv(path, index=False, header=False, sep=";")
    file = {"X": path, "table_options": TableOptions(separator=";", header=False)}
    options = {"cpu": need_chip("cortex-m0"), "layout": "code"}
    assert treec.cost(model, **file, **options).mean == treec.cost(model, X=rows, **options).mean
    assert treec.verify(model, **file).data_rows == len(rows)
    with pytest.raises(treec.TreecError, match="uint8"):
        treec.emit(model, tmp_path, input_type="uint8", **file)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"cpu": "host"}, "needs a chip, not host: pass cpu= with one of cortex-m0"),
        ({"function": "predict_proba"}, "no function 'predict_proba'; choose from predict, "),
        ({"cflags": "-O2 'open"}, "cflags= takes flags such as"),
        ({"max_flsh": 1}, "did you mean max_flash"),
        ({"X": [[0.0]], "table_options": TableOptions()}, "table_options are for a file"),
        ({"X": "rows.csv", "table_options": {"header": False}}, "must be a treec.TableOptions"),
    ],
)
def test_a_bad_option_is_one_clear_line(keywords, message):
    regressor = DecisionTreeRegressor().fit([[0], [1]], [0, 1])
    with pytest.raises(OptionError, match=message):
        treec.cost(regressor, **{"cpu": "cortex-m0", **keywords})
