"""No row of a model's C exceeds its bound, however hard a search tries."""

import dataclasses

import pytest

from tests.support.ensembles import choices, close_ensemble
from tests.support.rigs import need_chip, small_forest
from tests.support.windows import small_pipeline
from treec import importers
from treec.codegen.options import LAYOUTS, CodeOptions
from treec.codegen.sources import generate
from treec.costs import footprint, profiler
from treec.costs.bound import prove
from treec.costs.profiler import Profiler
from treec.errors import ToolError
from treec.runtime.emulation import measure

pytest.importorskip("pypcode")


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(profiler, "_SEARCH_INSTRUCTIONS", 6_000_000)


def climb(model, rows, cpu, function=None, **options):
    """The bound, and the largest count and stack that a search finds on the emulator."""
    options = CodeOptions(cpu=need_chip(cpu), **options).with_function(function)
    sources = generate(model, options)
    searcher = Profiler(model, sources, rows, function)
    firmware = searcher.cost(sources).footprint.firmware
    return prove(firmware), *searcher.search(lambda some: measure(firmware, some))


# Each layout meets Thumb-1, and one of the other instruction sets.
_OTHERS = ("cortex-m4f", "rv32imc", "atmega328p", "atmega2560", "cortex-m3")
LAYOUTS_AND_CPUS = [
    (layout, cpu)
    for layout, other in zip(LAYOUTS, _OTHERS, strict=True)
    for cpu in ("cortex-m0", other)
]


@pytest.mark.parametrize(("layout", "cpu"), LAYOUTS_AND_CPUS)
def test_no_row_exceeds_the_bound_and_a_close_call_comes_near_it(layout, cpu):
    model, rows = small_forest()
    bound, slowest, stack = climb(model, rows, cpu, layout=layout, functions=["predict"])
    assert slowest <= bound.worst <= 1.5 * slowest
    assert stack <= bound.stack <= stack + 32


@pytest.mark.parametrize(
    ("kind", "cpu", "function", "cflags"),
    [
        ("double margin", "cortex-m0", "predict", "-O0"),
        ("multiclass", "cortex-m4f", "predict", "-O2 -flto -mfloat-abi=softfp"),
        ("multiclass", "rv32imc", "predict_confidence", "-msave-restore"),
        ("scaled margin", "atmega328p", "predict_raw", "-mcall-prologues"),
        ("mixed forest", "cortex-m7", "predict", "-Og"),
        ("float margin", "cortex-m0", "predict_proba", ""),
        ("float margin", "cortex-m3", "predict_fixed", "-O3"),
        ("tied vote", "cortex-m33", "predict_leaf", ""),
    ],
)
def test_each_function_has_a_bound_under_the_users_flags(kind, cpu, function, cflags):
    model = close_ensemble(kind)
    options = {"functions": [function], "cflags": cflags}
    bound, slowest, stack = climb(model, choices(model, 50), cpu, function, **options)
    assert slowest <= bound.worst <= 2 * slowest and stack <= bound.stack


def test_code_that_notes_its_leaves_for_the_replay_has_a_bound():
    options = {"layout": "code", "early_exit": False, "functions": ["predict"]}
    bound, slowest, _ = climb(*small_forest(), "cortex-m0", **options)
    assert slowest <= bound.worst <= 1.5 * slowest


def test_the_features_of_a_window_are_within_the_bound():
    bound, slowest, _ = climb(importers.load(small_pipeline()), None, "cortex-m0")
    assert slowest <= bound.worst <= 1.5 * slowest


@pytest.mark.parametrize("figure", ["worst", "stack"])
def test_a_bound_that_leaves_out_the_replay_is_caught(figure, monkeypatch):
    """The usual rows are all within it, so only the search can show that it is wrong."""
    model, rows = small_forest()
    options = CodeOptions(cpu=need_chip("cortex-m0"), layout="inline", functions=["predict"])
    sources = generate(model, options)
    searcher = Profiler(model, sources, rows[:5])
    inexact = searcher.cost(generate(model, dataclasses.replace(options, replay=False)))
    understated = {figure: getattr(inexact.footprint.bound, figure) + 20}
    monkeypatch.setattr(footprint, "prove", lambda f: dataclasses.replace(prove(f), **understated))
    measured = searcher.cost(sources).footprint
    measured.measure(searcher.typical_rows)
    with pytest.raises(ToolError, match="above its bound"):
        searcher.search(measured.measure)
