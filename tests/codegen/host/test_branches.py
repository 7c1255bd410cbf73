import re

import numpy as np
import pytest

from tests.support import dataset
from tests.support.ir_models import EXTREMES, probe_rows, random_ir
from tests.support.programs import assert_no_warnings, program_runner
from treec import load
from treec.codegen.input_type import input_dtype
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.errors import UnsupportedError
from treec.ir import Combine, Input, Model, Output, Statistics, tree_from_tests
from treec.runtime.host import run_on_host
from treec.verification.checking import check

INPUT_TYPES = [None, "float", "double", "uint8", "int32"]


def unoptimized(sources, rows):
    return run_on_host(sources, rows, ("-O0",))


@pytest.mark.parametrize("seed", range(25))
def test_random_models_give_the_reference_answers(seed):
    model, options = (
        random_ir(seed),
        CodeOptions(backend="branches", input_type=INPUT_TYPES[seed % 5]),
    )
    sources = generate(model, options)
    result = check(model, sources, probe_rows(model, input_dtype(model, options)))
    assert result.ok, result
    assert_no_warnings(sources, compilers=[("gcc", "clang", "g++", "clang++")[seed % 4]])


def test_a_linear_leaf_reads_a_large_integer_as_the_source_rounds_it():
    model = random_ir(515)
    assert model.trees[0].linear and model.integers_as == "float32"
    sources = generate(model, CodeOptions(backend="branches", input_type="int32"))
    assert check(model, sources, probe_rows(model, "int32")).ok


@pytest.mark.parametrize(("compiler", "seed"), [("gcc", 30), ("gcc", 31), ("clang", 32)])
def test_it_runs_clean_under_sanitizers(compiler, seed):
    model = random_ir(seed)
    result = check(
        model, generate(model, CodeOptions(backend="branches")), run=program_runner(compiler)
    )
    assert result.ok, result


@pytest.mark.parametrize("extreme", EXTREMES)
def test_extreme_models_work(extreme):
    model = EXTREMES[extreme]()
    sources = generate(model, CodeOptions(backend="branches"))
    assert max(map(len, re.findall("^ +", sources.files["model.c"], re.MULTILINE))) < 60
    result = check(model, sources, run=unoptimized)
    assert result.ok, result


def test_a_tree_reads_in_the_users_names():
    from sklearn.tree import DecisionTreeClassifier

    model = load(DecisionTreeClassifier(max_depth=1).fit(*dataset("wbcd"))).to_ir()
    assert (
        "cancer_class cancer_predict(const cancer_value *x)\n"
        "{\n"
        "    if (x[CANCER_CELL_SIZE] > 2.5f) {\n"
        "        return CANCER_CLASS_MALIGNANT; /* node 2: 85% of 270 rows */\n"
        "    }\n"
        "    return CANCER_CLASS_BENIGN; /* node 1: 97% of 429 rows */\n"
        "}\n"
    ) in generate(model, CodeOptions("cancer")).files["cancer.c"]


@pytest.mark.parametrize(("weight", "shown"), [(1234567, "1,234,567 rows"), (1e308, "1e+308 rows")])
def test_a_leaf_cites_a_large_count(weight, shown):
    statistics = Statistics(class_counts=np.array([[0.0, weight]]))
    model = Model(
        inputs=(Input("x"),),
        trees=(tree_from_tests([-1], [[]], [[0, 1]], statistics=statistics),),
        combine=Combine((0.0, 0.0)),
        outputs=(Output("y", ("a", "b"), 2),),
    )
    assert f"100% of {shown}" in generate(model, CodeOptions()).files["model.c"]


def test_a_model_that_blends_is_refused():
    model = next(m for seed in range(9) if (m := random_ir(seed, blends=True)).blends)
    with pytest.raises(UnsupportedError, match="tables"):
        generate(model, CodeOptions(backend="branches"))
