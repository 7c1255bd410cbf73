"""Each integer input type in each layout, and the C for `generic` under other compilers."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

import treec
from tests.support.rigs import need_chip
from treec.codegen.options import LAYOUTS, CodeOptions
from treec.codegen.sources import generate
from treec.errors import OptionError
from treec.runtime.chip import build_predictor
from treec.runtime.emulation import run
from treec.runtime.host import run_on_host


def forest_over(input_type):
    """A forest whose cuts lie all over the type's range, and rows for it."""
    rng, limits = np.random.default_rng(0), np.iinfo(input_type)
    X = rng.integers(limits.min, limits.max, (300, 3), input_type, endpoint=True)
    X[:2] = [[limits.min], [limits.max]]
    forest = RandomForestClassifier(3, max_depth=4, random_state=0)
    return forest.fit(X, rng.integers(0, 3, len(X))), X


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("input_type", ["int8", "uint16"])
def test_an_integer_type_holds_over_its_whole_range_where_int_has_16_bits(input_type, layout):
    forest, X = forest_over(input_type)
    options = CodeOptions(cpu=need_chip("atmega328p"), input_type=input_type, layout=layout)
    firmware = build_predictor(generate(treec.load(forest).to_ir(), options))
    np.testing.assert_array_equal(run(firmware, X)[:, 0], forest.predict(X))


@pytest.mark.parametrize(("input_type", "backend"), [("int8", "branches"), ("uint16", "batch")])
def test_a_host_takes_the_integer_types_too(input_type, backend):
    forest, X = forest_over(input_type)
    options = CodeOptions(backend=backend, input_type=input_type)
    for found in run_on_host(generate(treec.load(forest).to_ir(), options), X, ["-O0"]).values():
        np.testing.assert_array_equal(found.predictions[:, 0], forest.predict(X))


def test_the_remedy_is_the_narrowest_type_that_holds_the_data(tmp_path):
    for needed, given in (("int8", "uint8"), ("uint16", "int16")):
        forest, X = forest_over(needed)
        with pytest.raises(treec.TreecError, match=f"use input_type='{needed}'"):
            treec.emit(forest, tmp_path, X=X, input_type=given)


def test_generic_c_is_verified_on_this_computer_and_cannot_be_measured(tmp_path):
    forest, X = forest_over("int8")
    result = treec.verify(forest, X, cpu="generic")
    assert result.ok and "self_test=True" in result.notes[0]
    with pytest.raises(OptionError, match="a budget needs a chip, not generic"):
        treec.emit(forest, tmp_path, cpu="generic", max_flash=1000)
