"""The C under real cross compilers, on emulated chips."""

import subprocess

import numpy as np
import pytest

from tests.support import dataset, tool
from tests.support.ensembles import choices, chosen_leaves, close_ensemble
from tests.support.ir_models import random_ir
from tests.support.programs import WARNINGS
from tests.support.rigs import measure_on_chip
from treec import load
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.ir import Combine, Output
from treec.reference import answer
from treec.runtime.chip import build_predictor
from treec.targets import CHIPS
from treec.verification.checking import check

GCC = {"arm": "arm-none-eabi-gcc", "riscv": "riscv64-unknown-elf-gcc", "avr": "avr-gcc"}


def for_chip(model, cpu, **choices):
    tool(GCC[CHIPS[cpu].family])
    return generate(model, CodeOptions(cpu=cpu, **choices))


def cross_compile(sources, folder, *flags):
    """The object's symbols and sections."""
    chip = CHIPS[sources.options.cpu]
    for name, text in sources.files.items():
        (folder / name).write_text(text)
    gcc = [
        GCC[chip.family],
        *chip.gcc_flags.split(),
        *WARNINGS,
        "-Wdouble-promotion",
        "-ffreestanding",
    ]
    dump = [GCC[chip.family].replace("gcc", "objdump"), "-t", "model.o"]
    for command in ([*gcc, *flags, "-c", "model.c"], dump):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), done.stderr[:3000]
    return done.stdout


@pytest.mark.parametrize(
    ("cpu", "kind", "layout"),
    [
        ("cortex-m0", "mixed forest", "code"),
        ("cortex-m4f", "float margin", "ranks"),
        ("rv32imc", "multiclass", "shared"),
        ("atmega328p", "forest of large counts", "inline"),
        ("atmega328p", "scaled margin", "ranked-code"),
    ],
)
def test_a_class_is_exact_with_no_float_helpers_and_no_static_ram(cpu, kind, layout):
    model = close_ensemble(kind)
    rows = choices(model, 600)
    sources = for_chip(model, cpu, layout=layout)
    found, image = measure_on_chip(sources, rows), build_predictor(sources).image
    np.testing.assert_array_equal(found.results, answer(model, rows).predictions)
    assert image.ram == 0
    helpers = [s.name for s in image.symbols if not s.name.startswith("model_")]
    assert helpers == [] or CHIPS[cpu].family == "avr"
    assert not [name for name in helpers if "sf" in name or "_fp_" in name]


def test_an_atmega_blends_in_doubles_of_its_own():
    model = next(m for s in range(99) if (m := random_ir(s, blends=True, computed=False)).blends)
    result = check(model, for_chip(model, "atmega328p"))
    assert result.ok, result


def test_an_atmega_reads_tables_beyond_64_kb():
    values = np.random.default_rng(0).normal(size=(40, 200))
    model = chosen_leaves(values, Combine((0.0,)), Output("y", (0, 1)))
    rows = choices(model, 50, np.uint8)
    sources = for_chip(model, "atmega2560", input_type="uint8")
    found, image = measure_on_chip(sources, rows), build_predictor(sources).image
    assert "model__score_nodes" in [s.name for s in image.symbols] and image.flash > 80_000
    np.testing.assert_array_equal(found.results, answer(model, rows).predictions)


@pytest.mark.parametrize(
    ("cpu", "dialect", "kind"),
    [
        ("cortex-m0", "-std=c99", "mixed forest"),
        ("rv32imc", "-xc++", "multiclass"),
        ("atmega328p", "-std=c99", "mixed forest"),
        ("atmega328p", "-std=gnu11", "float margin"),
        ("atmega328p", "-xc++ -std=c++11", "multiclass"),
    ],
)
def test_cross_compilers_have_no_warnings_and_tables_stay_in_flash(cpu, dialect, kind, tmp_path):
    symbols = cross_compile(for_chip(close_ensemble(kind), cpu), tmp_path, *dialect.split())
    sections = {line.split()[3] for line in symbols.splitlines() if " O " in line}
    assert sections <= ({".progmem.data"} if cpu == "atmega328p" else {".rodata", ".srodata"})
    assert sections


def test_a_macro_places_the_tables(tmp_path):
    sources = for_chip(close_ensemble("float margin"), "cortex-m4f")
    symbols = cross_compile(sources, tmp_path, '-DMODEL_SECTION=__attribute__((section(".qspi")))')
    assert {line.split()[3] for line in symbols.splitlines() if " O " in line} == {".qspi"}


@pytest.fixture(scope="module")
def forest():
    from sklearn.ensemble import RandomForestClassifier

    X, y = dataset("wdbc")
    model = load(RandomForestClassifier(15, random_state=0).fit(X, y)).to_ir()
    return model, X.to_numpy(np.float32)


def test_a_forest_of_pure_leaves_is_small_and_needs_no_replay(forest):
    model, _ = forest
    image = build_predictor(for_chip(model, "cortex-m0")).image
    assert image.flash < 6.5 * (model.node_count // 2)
    assert "model__replay" not in [symbol.name for symbol in image.symbols]


def test_early_exit_saves_instructions(forest):
    model, rows = forest
    early, steady = (
        measure_on_chip(for_chip(model, "cortex-m0", early_exit=leaves), rows).counts
        for leaves in (True, False)
    )
    assert early.mean() < 0.7 * steady.mean()
