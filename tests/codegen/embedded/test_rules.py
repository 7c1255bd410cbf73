"""Models of rules, as a table of bits and as nested code."""

import re

import numpy as np
import pytest
from msgspec.structs import replace

from tests.support.misra import assert_misra_clean
from tests.support.programs import assert_no_warnings, program_runner
from tests.support.rigs import need_chip
from treec import ir
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.verification.checking import check

BACKENDS = ("tables", "branches")
INTEGER_ANSWERS = {
    0: "predict_fixed",
    2: "predict_confidence,predict_fixed",
    5: "predict_confidence",
}


def random_rules(classes, cuts, count=30, seed=0, columns=3):
    """Rules that often begin alike, and that test cuts, categories and missing values."""
    random, width = np.random.default_rng(seed), classes if classes > 2 else 1
    paths, trees = [[]], []
    for _ in range(count):
        test = random.integers(columns), random.choice(cuts), *(random.random(3) < (0.2, 0.5, 0.5))
        paths.append(path := [*paths[random.integers(len(paths))][:4], test])
        tests = []
        for node, (column, cut, is_match, is_negated, misses) in enumerate(path):
            routes = (2 * node + 1, 2 * node + 2)[:: -1 if is_negated else 1]
            cut = float(random.integers(3) if is_match else cut)
            tests += [[ir.Test(column, [cut], routes, routes[int(misses)], is_match)], []]
        values = np.append(np.zeros(len(tests)), random.choice([-90, -3, -1, 1, 3, 40]))
        parent = np.append(-1, np.arange(len(tests)) // 2 * 2)
        score = int(random.integers(width))
        trees.append(ir.tree_from_tests(parent, [*tests, []], values, first_score=score))
    link = {0: "identity", 2: "sigmoid"}.get(classes, "softmax")
    return ir.Model(
        inputs=tuple(ir.Input(f"x{column}") for column in range(columns)),
        trees=tuple(trees),
        combine=ir.Combine(
            tuple(random.integers(-2, 3, width).astype(float).tolist()), "float32", scale=1 / 16
        ),
        outputs=(ir.Output("y", tuple(range(classes)), width, link),),
    )


def rules_for(model, cpu="cortex-m0", **choices):
    sources = generate(model, CodeOptions(cpu=cpu, **choices))
    assert " rule" in sources.summary
    return sources


def assert_exact(model, sources, run=None):
    verification = check(model, sources, run=run)
    assert verification.ok, verification


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("input_type", "classes", "cuts"),
    [
        ("uint8", 5, [0, 3, 200, 254]),
        ("int16", 0, [-32768, -64, 0, 4096]),
        ("int32", 2, [-(2**31), 7, 2**31 - 2]),
        ("float", 2, [0, 0.5, 1.25, 3e4]),
        ("float", 0, [-1e30, -0.1, 0, 0.3]),
        ("double", 5, [-0.1, 0.3, 1e200]),
    ],
)
def test_the_c_is_exact_for_every_input_type(backend, input_type, classes, cuts):
    model = random_rules(classes, cuts)
    functions = f"predict,predict_raw,predict_leaf,{INTEGER_ANSWERS[classes]}"
    sources = rules_for(model, backend=backend, input_type=input_type, functions=functions)
    assert "replay" not in sources.files["model.c"]
    assert_exact(model, sources, program_runner())


@pytest.mark.parametrize(("count", "columns"), [(1, 1), (3, 1), (150, 3)])
def test_fields_that_never_vary_and_tables_of_conditions(count, columns):
    model = random_rules(2, [1.5, 2.5, 1000.25], count, seed=count, columns=columns)
    sources = rules_for(model, backend="tables")
    assert ("model__conditions" in sources.files["model.c"]) == (count == 150)
    listed = re.findall(r"^ \*  +(?:if|unless) MODEL_", sources.files["model.c"], re.MULTILINE)
    assert f"a table of {len(listed)} rule" in sources.summary
    assert_no_warnings(sources, compilers=["gcc"])
    assert_exact(model, sources, program_runner())


@pytest.mark.parametrize("backend", BACKENDS)
def test_it_is_clean_and_exact_with_a_16_bit_int(backend):
    model = random_rules(5, [-2.5, 0.5, 300], count=60)
    sources = rules_for(model, need_chip("atmega328p"), backend=backend)
    assert_exact(model, sources)
    assert_no_warnings(sources, compilers=["gcc", "clang++"])
    assert_misra_clean(sources)


def test_other_models_and_named_layouts_keep_their_encodings():
    model = random_rules(2, [0.5])
    halved = replace(model.trees[0], values=model.trees[0].values + 0.5)
    for other, layout in (
        (replace(model, trees=(halved, *model.trees)), None),
        (replace(model, combine=replace(model.combine, scale=0.1)), None),
        (replace(model, outputs=(replace(model.outputs[0], cutoff=0.3),)), None),
        (model, "inline"),
    ):
        assert " rule" not in generate(other, CodeOptions(cpu="cortex-m0", layout=layout)).summary
