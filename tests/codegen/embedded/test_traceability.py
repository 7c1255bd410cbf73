"""The comments that tie the C to its model, and what each CPU's file holds."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor

import treec
from tests.codegen.embedded.test_on_chips import cross_compile, for_chip
from tests.support import tool
from tests.support.ensembles import choices, close_ensemble
from tests.support.programs import assert_no_warnings
from tests.support.rigs import need_chip
from treec.codegen.options import LAYOUTS, CodeOptions
from treec.codegen.sources import generate
from treec.ir import Combine, Input, Model, Output, tree_from_tests
from treec.ir import Test as Split
from treec.reference import answer
from treec.runtime.chip import build_predictor
from treec.runtime.emulation import run
from treec.runtime.host import run_on_host

_LINE = re.compile(r"^    (0x.*), /\* (\d+): tree (\d+), nodes? ([\d, ]+): (.*) \*/$", re.M)
_SPLIT = re.compile(r"if MODEL_X(\d+) > (\S+?)(?: or is missing)?, go to (\d+)")


@pytest.fixture(scope="module")
def booster():
    X, y = load_diabetes(return_X_y=True)
    X = X.astype(np.float32)
    return GradientBoostingRegressor(n_estimators=4, max_depth=4, random_state=0).fit(X, y), X


def c_of(booster, layout):
    options = CodeOptions(cpu="cortex-m0", layout=layout, functions="predict")
    return generate(treec.load(booster[0]).to_ir(), options).files["model.c"]


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if LAYOUTS[name] == "tables"])
def test_following_the_comments_of_a_table_reaches_the_librarys_leaves(booster, layout):
    (fitted, X), text = booster, c_of(booster, layout)
    lines = {int(found[2]): found for found in _LINE.finditer(text)}
    jumps = {int(a): int(b) for a, b in re.findall(r"/\* (\d+): go to (\d+) \*/", text)}
    roots = re.search(r"score_roots\[4\].*{\n(.*),", text)[1].split(", ")
    for row, leaves in zip(X, fitted.apply(X), strict=True):
        for number, at in enumerate(map(int, roots)):
            tree = fitted.estimators_[number, 0].tree_
            while split := _SPLIT.fullmatch((line := lines[(at := jumps.get(at, at))])[5]):
                feature, cut, node = int(split[1]), np.float32(split[2]), int(line[4])
                assert (int(line[3]), feature) == (number, tree.feature[node])
                assert cut == pytest.approx(tree.threshold[node], rel=1e-6)
                at = int(split[3]) if row[feature] > cut else at + line[1].count("0x")
            assert int(line[4]) == leaves[number]
            assert float(line[5]) == pytest.approx(0.1 * tree.value[int(line[4]), 0, 0])


def test_each_test_and_leaf_of_the_code_names_its_node(booster):
    first = c_of(booster, "code").split("/* tree 0 */")[1].split("/* tree 1 */")[0]
    tree = booster[0].estimators_[0, 0].tree_
    tests = re.findall(r"MODEL_X(\d+)\], (\S+)f\)\) { /\* node (\d+) \*/", first)
    leaves = re.findall(r"/\* node (\d+): (\S+) \*/", first)
    assert len(tests) + len(leaves) == tree.node_count
    for feature, cut, node in tests:
        assert int(feature) == tree.feature[int(node)]
        assert float(cut) == pytest.approx(tree.threshold[int(node)], rel=1e-6)
    for node, value in leaves:
        assert float(value) == pytest.approx(0.1 * tree.value[int(node), 0, 0])


@pytest.mark.parametrize("cpu", ["cortex-m0", "rv32imc", "generic", "host"])
def test_only_an_atmegas_file_has_code_for_avr(cpu):
    sources = generate(close_ensemble("mixed forest"), CodeOptions(cpu=cpu, backend="tables"))
    assert not re.search("AVR|lpm|progmem|__flash", sources.files["model.c"])


def test_tables_in_sections_of_their_own_take_the_same_flash(tmp_path):
    sources = for_chip(close_ensemble("mixed forest"), need_chip("cortex-m0"))
    placed = ['-DMODEL_SECTION_PREFIX=".rodata.model"']
    assert build_predictor(sources, placed).image.flash == build_predictor(sources).image.flash
    assert ".rodata.model.model__leaf_nodes" in cross_compile(sources, tmp_path, *placed)


@pytest.mark.parametrize(
    "defines", [(), ("-U__GNUC__", "-Wno-literal-range", "-Wno-unused-function")]
)
def test_a_cut_at_minus_infinity_builds_with_any_compiler(defines):
    stump = tree_from_tests([-1, 0, 0], [[Split(0, [-np.inf], [1, 2], 1)], [], []], [0, 1, 2])
    model = Model(
        inputs=(Input("x"),), trees=(stump,), combine=Combine((0.0,)), outputs=(Output(),)
    )
    sources = generate(model, CodeOptions(cpu="cortex-m0", optimize="speed"))
    assert_no_warnings(sources, *defines, "-fsyntax-only", compilers=["clang"])
    rows = np.array([[-np.inf], [-3e38], [np.nan]], np.float32)
    assert run_on_host(sources, rows, ("-O0",))["one row"].predictions.ravel().tolist() == [1, 2, 1]


def test_an_esp8266_keeps_its_tables_in_flash_and_reads_only_words(tmp_path):
    """Arm cores stand in for it: an M3 shows a load's base, and an M0 faults on an odd address."""
    model = close_ensemble("float margin")
    files = generate(model, CodeOptions(cpu="generic", layout="shared", functions="predict")).files
    symbols = cross_compile(
        replace(for_chip(model, "cortex-m3"), files=files), tmp_path, "-Os", "-DESP8266"
    )
    sections = [line.split()[3] for line in symbols.splitlines() if " O " in line]
    assert sections and all(section.startswith(".irom.text.") for section in sections)
    dump = [tool("arm-none-eabi-objdump"), "-d", "-j", ".text", tmp_path / "model.o"]
    assert not re.search(r"\tldrs?[bh]\S*\t\w+, \[(?!sp)", subprocess.check_output(dump, text=True))
    files["model.c"] = files["model.c"].replace(".irom.text.", ".rodata.")
    sources, rows = (
        replace(for_chip(model, need_chip("cortex-m0")), files=files),
        choices(model, 300),
    )
    actual = run(build_predictor(sources, ["-DESP8266"]), rows)
    np.testing.assert_array_equal(actual, answer(model, rows).predictions)
