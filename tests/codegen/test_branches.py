import re

import pytest

from tests.support import dataset
from tests.support.ir_models import EXTREMES, probe_rows, random_ir
from tests.support.programs import assert_no_warnings, program_runner
from treec import load
from treec.codegen.context import input_dtype
from treec.codegen.options import Options
from treec.codegen.sources import generate
from treec.errors import UnsupportedError
from treec.runtime.host import run_on_host
from treec.verification.checking import check

INPUT_TYPES = [None, "float", "double", "uint8", "int32"]


def unoptimized(sources, rows):
    return run_on_host(sources, rows, ("-O0",))


@pytest.mark.parametrize("seed", range(25))
def test_random_models_give_the_reference_answers(seed):
    model, options = random_ir(seed), Options(backend="branches", input_type=INPUT_TYPES[seed % 5])
    sources = generate(model, options)
    result = check(model, sources, probe_rows(model, input_dtype(model, options)))
    assert result.ok, result
    assert_no_warnings(sources, compilers=[("gcc", "clang", "g++", "clang++")[seed % 4]])


def test_a_linear_leaf_reads_a_large_integer_as_the_source_rounds_it():
    model = random_ir(515)
    assert model.trees[0].linear and model.integers_as == "float32"
    sources = generate(model, Options(backend="branches", input_type="int32"))
    assert check(model, sources, probe_rows(model, "int32")).ok


@pytest.mark.parametrize(("compiler", "seed"), [("gcc", 30), ("gcc", 31), ("clang", 32)])
def test_it_runs_clean_under_sanitizers(compiler, seed):
    model = random_ir(seed)
    result = check(
        model, generate(model, Options(backend="branches")), run=program_runner(compiler)
    )
    assert result.ok, result


@pytest.mark.parametrize("extreme", EXTREMES)
def test_extreme_models_work(extreme):
    model = EXTREMES[extreme]()
    sources = generate(model, Options(backend="branches"))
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
    ) in generate(model, Options("cancer")).files["cancer.c"]


def test_a_model_that_blends_is_refused():
    model = next(m for seed in range(9) if (m := random_ir(seed, blends=True)).blends)
    with pytest.raises(UnsupportedError, match="tables"):
        generate(model, Options(backend="branches"))
