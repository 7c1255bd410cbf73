"""The C for features that are computed, in every back end and on the chips."""

import ctypes

import numpy as np
import pytest
from msgspec.structs import replace

from tests.reference.test_text_hash import TEXTS
from tests.support import tool
from tests.support.programs import SANITIZERS, assert_no_warnings, program_runner
from tests.support.rigs import need_chip
from treec import ir
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.errors import UnsupportedError
from treec.importers.expressions import ExpressionBuilder, Feature
from treec.ir import Combine, Input, Model, Output, StepList, tree_from_tests
from treec.ir.steps import HashLookup
from treec.ir.text import TextHash
from treec.reference.steps import combined_keys
from treec.reference.text_hash import hash_slots, join_halves
from treec.toolchain.compiler import Compiler, build
from treec.verification.checking import check

CUTS = [-np.finfo(float).max, -2, -0.3, 0, 0.4, 1, 2, 2.5, 3, 50]


def stump(feature, cuts):
    """A tree with a value of its own for each bucket, and for NaN."""
    leaves = len(cuts) + 2
    test = ir.Test(feature, cuts, range(1, leaves), leaves)
    return tree_from_tests([-1] + [0] * leaves, [[test]] + [[]] * leaves, np.arange(leaves + 1))


def regression(inputs, steps, trees):
    combine = Combine((0.0,))
    model = Model(inputs=inputs, steps=steps, trees=trees, combine=combine, outputs=(Output(),))
    model.check()
    return model


def calculated(functions=("abs", "ceil", "floor", "rint")):
    calculator, a, b = ExpressionBuilder(2), Feature(0), Feature(1)
    made = [calculator.arithmetic(symbol, a, b, "float64") for symbol in "-*/"]
    made += [calculator.arithmetic("/", b, calculator.function(f, a), "float32") for f in functions]
    made.append(
        calculator.choose(calculator.compare("<", a, 1.0, np.nan), calculator.truncate(a), b)
    )
    return regression(
        (Input("a"), Input("b")), *calculator.finish([stump(f.number, CUTS) for f in made])
    )


def hashed():
    """Tables of one text, and of two texts with two conditions."""
    rng, steps = np.random.default_rng(0), StepList(5)
    hashes = join_halves(*hash_slots(TEXTS[:9]).T)
    made = []
    for features, parts, thresholds in [
        ([0, 1], [hashes], []),
        ([2, 3], [hashes[:1]], []),
        (
            [0, 1, 2, 3, 4, 4],
            [*rng.choice(hashes, (2, 90)), *rng.integers(0, 2, (2, 90))],
            [0.1, -1],
        ),
    ]:
        keys = np.unique(combined_keys(parts))
        values = np.vstack([rng.integers(0, 3, (len(keys), 2)), [3, 3]])
        values[0] = [0, 1]
        made += steps.add(
            HashLookup(features, thresholds, [1, 0][: len(thresholds)], keys, values)
        ).tolist()
    inputs = (Input("town", "text", encoder=TextHash()), Input("team", "text", encoder=TextHash()))
    return regression(
        (*inputs, Input("size")), tuple(steps.steps), tuple(stump(f, [0, 1, 2]) for f in made)
    )


def halves_and_wholes(model):
    numbers = [
        -np.inf,
        -2.5,
        -1.5,
        -0.5,
        -0.0,
        0.0,
        0.3,
        0.5,
        1.5,
        2.5,
        65535.5,
        65536,
        2.0**60,
        np.nan,
    ]
    return np.random.default_rng(0).choice(numbers, (600, model.slot_count))


@pytest.mark.parametrize(
    ("make", "backend", "input_type"),
    [(calculated, "branches", "float"), (hashed, "branches", "double"), (hashed, "batch", None)],
)
def test_on_the_host(make, backend, input_type):
    model = make()
    sources = generate(model, CodeOptions(backend=backend, input_type=input_type))
    run = program_runner(flags=["-O0", *SANITIZERS])
    verification = check(model, sources, halves_and_wholes(model), run=run)
    assert verification.ok, str(verification)
    if backend == "branches":
        assert_no_warnings(sources, compilers=["clang++"])


@pytest.mark.parametrize(
    ("make", "cpu", "backend"),
    [
        (hashed, "atmega328p", "tables"),
        (hashed, "rv32imc", "branches"),
        (calculated, "cortex-m0", "tables"),
    ],
)
def test_on_a_chip(make, cpu, backend):
    model = make()
    arithmetic = "float" if cpu.startswith("atmega") else None  # it has no double
    sources = generate(
        model, CodeOptions(backend=backend, cpu=need_chip(cpu), arithmetic=arithmetic)
    )
    verification = check(model, sources, halves_and_wholes(model)[:100])
    assert verification.ok, str(verification)


def test_witness_rows_find_the_keys_of_a_combination():
    model = hashed()
    verification = check(model, generate(model, CodeOptions(backend="branches")))
    assert verification.leaves[0] == 4 * 4 + 2 * 2  # the second table has one key; none gives NaN


def test_text_hashes_as_in_python():
    sources = generate(hashed(), CodeOptions(backend="branches"))
    flags = ["-shared", "-fPIC"]
    library = ctypes.CDLL(str(build(Compiler((tool("gcc"),)), sources.files, flags, ".so")))
    rows = np.zeros((len(TEXTS) + 1, 5))
    for text, row in zip([*(text.encode() for text in TEXTS), None], rows, strict=True):
        library.model_encode_team(text, row.ctypes)
    np.testing.assert_array_equal(rows[:, 2:4], hash_slots([*TEXTS, ""]))


def test_what_c_cannot_compute_is_refused():
    with pytest.raises(UnsupportedError, match="log of a column"):
        generate(calculated(["log"]), CodeOptions())
    with pytest.raises(UnsupportedError, match="ATmega"):
        generate(calculated(), CodeOptions(cpu="atmega2560"))


def test_a_name_that_holds_double_needs_no_double():
    model = hashed()
    model = replace(model, inputs=(*model.inputs[:2], Input("double tap")))
    options = CodeOptions(name="double_tap", cpu="atmega328p", arithmetic="float")
    assert "double_tap_predict" in generate(model, options).files["double_tap.h"]
