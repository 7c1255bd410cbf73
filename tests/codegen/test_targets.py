"""Each integer input type in each layout, and the C for `generic` under other compilers."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

import treec
from tests.support import tool
from tests.support.ensembles import close_ensemble
from tests.support.ir_models import random_ir
from tests.support.rigs import need_chip
from treec.codegen.options import LAYOUTS, CodeOptions
from treec.codegen.sources import generate
from treec.errors import OptionError
from treec.runtime.chip import build_predictor
from treec.runtime.emulation import run
from treec.runtime.host import run_on_host
from treec.verification.checking import check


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


GENERIC_BUILDS = {
    "inline": lambda: close_ensemble("mixed forest"),
    "ranked-code": lambda: random_ir(2, computed=False),  # it has labels to encode, and so NaN
}


@pytest.mark.parametrize("layout", GENERIC_BUILDS)
def test_generic_c_gives_the_reference_answers_where_int_has_16_bits(layout):
    model = GENERIC_BUILDS[layout]()
    on_atmega = generate(model, CodeOptions(cpu=need_chip("atmega2560"), layout=layout))
    files = generate(model, CodeOptions(cpu="generic", layout=layout)).files
    assert "AVR" not in files["model.c"]
    result = check(model, replace(on_atmega, files=files))
    assert result.ok, result


# The simulator runs each command that is written to this address: p prints a byte, and s stops.
Z80_MAIN = """
#include "model.h"
#define SIMULATOR (*(volatile char *)0xbfff)
void main(void)
{
    const char result = model_self_test() == 0 ? '+' : '-';
    SIMULATOR = 'p';
    SIMULATOR = result;
    SIMULATOR = 's';
}
"""


def test_generic_c_passes_its_self_test_on_a_z80_under_sdcc(tmp_path):
    options = CodeOptions(cpu="generic", layout="ranked-code", self_test=True)
    files = generate(GENERIC_BUILDS["ranked-code"](), options).files
    for name, text in (files | {"main.c": Z80_MAIN}).items():
        (tmp_path / name).write_text(text)
    sdcc = [tool("sdcc"), "-mz80", "--std-c99", "--max-allocs-per-node", "100"]
    for command in (
        [*sdcc, "-c", "model.c"],
        [*sdcc, "--data-loc", "0xc000", "main.c", "model.rel"],
        [tool("sz80"), "-I", "if=rom[0xbfff]", "-e", "run", "-e", "quit", "main.ihx"],
    ):
        done = subprocess.run(command, cwd=tmp_path, input=b"", capture_output=True, timeout=120)
        assert done.returncode == 0, done.stderr.decode()
    assert b"+" in done.stdout.split()
