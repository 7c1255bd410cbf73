import dataclasses
import functools
import re

import pytest

import treec
from tests.support.rigs import need_chip, small_forest, small_tree
from treec.api.generating import generate_sources, prepare
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.costs.budget import Budget, BudgetError
from treec.errors import OptionError
from treec.runtime.chip import build_predictor
from treec.runtime.emulation import TooBigError
from treec.targets import CHIPS


def generate_within(model, options, budget, rows=None):
    return generate_sources(prepare(model, options, rows), budget)


@functools.cache
def tree_costs(cpu="cortex-m0"):
    model, rows = small_tree()
    return treec.cost(model, need_chip(cpu), rows).encodings


def tree_within(budget, cpu="cortex-m0", **choices):
    model, rows = small_tree()
    return generate_within(model, CodeOptions(cpu=need_chip(cpu), **choices), budget, rows)


def program(sources):
    return build_predictor(sources).image.code.data


def test_a_tight_flash_budget_gets_the_smallest_and_a_loose_one_the_fastest():
    smallest, fastest = tree_costs()[0], min(tree_costs(), key=lambda cost: cost.mean)
    assert smallest is not fastest
    assert (
        build_predictor(tree_within(Budget(max_flash=smallest.flash))).image.flash == smallest.flash
    )
    assert program(tree_within(Budget(max_flash=10_000))) == fastest.program
    assert program(tree_within(Budget(max_flash=10_000), optimize="size")) == smallest.program


def test_an_instruction_budget_is_on_the_worst_case():
    steadiest = min(tree_costs(), key=lambda cost: cost.worst)
    sources = tree_within(Budget(max_instructions=steadiest.worst))
    assert program(sources) == steadiest.program
    assert f"{steadiest.worst} instructions at worst (bound)" in sources.notes[-1]
    with pytest.raises(BudgetError, match="instructions at worst, 1 over"):
        tree_within(Budget(max_instructions=steadiest.worst - 1))


def test_a_miss_says_by_how_much():
    least = tree_costs()[0].flash
    with pytest.raises(BudgetError, match=f"takes {least} bytes of flash, 10 over"):
        tree_within(Budget(max_flash=least - 10))


@pytest.fixture
def shrink(monkeypatch):
    """Gives the ATmega328P another size of flash."""
    chip = CHIPS["atmega328p"]
    return lambda flash: monkeypatch.setitem(
        CHIPS, chip.name, dataclasses.replace(chip, flash=flash)
    )


def test_without_a_budget_the_c_does_not_depend_on_the_tools(shrink, monkeypatch):
    smallest = tree_costs("atmega328p")[0]
    shrink(smallest.flash + smallest.footprint.firmware.image.harness.size)
    checked = tree_within(Budget(), "atmega328p")
    assert f"bytes over the chip's flash; {smallest.label} fits" in checked.cautions[-1]
    monkeypatch.setenv("PATH", "")
    model, rows = small_tree()
    unchecked = generate_within(model, CodeOptions(cpu="atmega328p"), Budget(), rows)
    assert "not checked" in unchecked.notes[-1] and unchecked.files == checked.files


def test_a_chip_that_is_too_small_is_refused_with_the_ways_out(shrink):
    smallest = tree_costs("atmega328p")[0]
    shrink(smallest.flash + smallest.footprint.firmware.image.harness.size - 7)
    ways_out = (
        "7 more than the atmega328p has; .* larger chip with cpu=; it fits with missing=False"
    )
    with pytest.raises(TooBigError, match=ways_out):
        tree_within(Budget(), "atmega328p")


def test_a_budget_that_only_inexact_c_meets_names_that_option():
    model, rows = small_forest()
    options = CodeOptions(cpu=need_chip("cortex-m0"), layout="inline", input_type="uint8")
    inexact = generate(model, dataclasses.replace(options, replay=False))
    with pytest.raises(BudgetError, match="it fits with replay=False, which gives up exact"):
        generate_within(model, options, Budget(build_predictor(inexact).image.flash), rows)


def test_a_budget_is_for_the_users_own_flags():
    worst = treec.cost(small_tree()[0], need_chip("cortex-m0"), layout="inline").worst
    tree_within(Budget(max_instructions=worst), layout="inline")
    with pytest.raises(BudgetError, match="instructions at worst"):
        tree_within(Budget(max_instructions=worst), layout="inline", cflags="-O0 -g")


def test_no_budget_is_passed_without_a_bound(tmp_path):
    """With these flags the function first waits for a device, which may take any time."""
    (header := tmp_path / "wait.h").write_text(
        "static volatile int busy;\n#define return while (busy) {} return\n"
    )
    options = {"layout": "code", "cflags": ["-include", str(header)]}
    with pytest.raises(BudgetError, match=r"no proven bound, as \w+ has a loop.*other cflags="):
        tree_within(Budget(max_instructions=10**9), **options)
    report = treec.cost(small_tree()[0], "cortex-m0", max_flash=10_000, **options)
    assert "largest seen" in str(report) and "has no proven bound" in report.notes[0]
    assert report.cycles is None and report.worst > report.mean


def test_writing_c_needs_no_toolchain(monkeypatch):
    monkeypatch.setenv("PATH", "")
    sources = generate_within(
        small_forest()[0], CodeOptions(cpu="atmega328p", replay=False), Budget()
    )
    assert any("not checked" in note and "gcc-avr" in note for note in sources.notes)
    assert "replay=False gives up exactness" in sources.notes[-1]


def test_savings_report_what_they_change():
    model, rows = small_forest()
    options = CodeOptions(cpu=need_chip("cortex-m0"), missing=False, replay=False)
    *_, missing, replay = generate_within(model, options, Budget(), rows).notes
    assert re.match("missing=False takes flash from .* a row with a NaN", missing)
    found = re.match(r"replay=False takes flash from ([\d,]+) to ([\d,]+) bytes", replay)
    before, after = (int(size.replace(",", "")) for size in found.groups())
    assert after < before
    assert re.search(r"changes for 0 of 100 data rows and \d+ of 64 close calls", replay)


def test_a_budget_needs_a_chip():
    with pytest.raises(OptionError, match="a budget needs a chip, not host: pass cpu="):
        generate_within(small_tree()[0], CodeOptions(), Budget(max_flash=100))


@pytest.mark.parametrize("limit", [0, -1, 1.5, "8k", True])
def test_a_budget_is_a_positive_whole_number(limit):
    with pytest.raises(OptionError):
        Budget(max_flash=limit)
