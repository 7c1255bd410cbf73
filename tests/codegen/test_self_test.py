import re

import numpy as np
import pytest

from tests.support.ensembles import close_ensemble
from tests.support.ir_models import random_ir
from tests.support.rigs import every_family, need_chip, small_forest, small_tree
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate
from treec.runtime.chip import build_predictor
from treec.runtime.emulation import Entry, build_firmware, run


def self_test(model, cpu, change=lambda source: source, flags=(), **choices):
    files = generate(model, CodeOptions(cpu=need_chip(cpu), self_test=True, **choices)).files
    files = {
        "model.h": files["model.h"] + "int start(const void *x);\n",
        "model.c": change(files["model.c"])
        + "int start(const void *x) { return model_self_test(); }",
    }
    [firmware] = build_firmware(files, [Entry("model.h", "start")], cpu, 1, flags)
    return run(firmware, np.zeros((1, 1), np.uint8)).item()


def with_wrong_answer(table, place):
    def change(source):
        found = re.search(rf"model__test_{table}\[\d+\][^{{]*{{([^}}]*)}}", source)
        cells = found[1].split(",")
        cells[place] += " ^ 1" if "0x" not in cells[place] else " ^ 0x100000u"
        return source[: found.start(1)] + ",".join(cells) + source[found.end(1) :]

    return change


@every_family
def test_it_passes_on_each_chip(cpu):
    assert self_test(small_tree()[0], cpu) == 0


@pytest.mark.parametrize("choices", [{"input_type": "uint8"}, {"missing": False, "replay": False}])
def test_it_respects_the_options(choices):
    assert self_test(small_forest()[0], "cortex-m4f", flags=["-ffast-math"], **choices) == 0


@pytest.mark.parametrize("seed", range(2))
def test_it_suits_any_model(seed):
    assert self_test(random_ir(seed, computed=False), ("atmega2560", "cortex-m0")[seed % 2]) == 0


@pytest.mark.parametrize("is_classifier", [True, False])
def test_it_names_the_first_wrong_row(is_classifier):
    models = (random_ir(seed) for seed in range(100))
    model = next(
        m
        for m in models
        if m.is_classifier == is_classifier and len(m.outputs) == 1 and not m.can_decline
    )
    assert self_test(model, "cortex-m0", with_wrong_answer("predictions", 2)) == 3


@pytest.mark.parametrize("table", ["scores", "probabilities"])
def test_it_fails_where_the_class_is_right_and_another_answer_is_not(table):
    assert self_test(small_forest()[0], "cortex-m0", with_wrong_answer(table, 1)) == 2


def test_it_costs_nothing_unless_called():
    model, cpu = small_tree()[0], need_chip("cortex-m0")
    plain, tested = (
        build_predictor(generate(model, CodeOptions(cpu=cpu, self_test=on))) for on in (False, True)
    )
    assert tested.image.flash == plain.image.flash


@pytest.mark.parametrize("function", ["confidence", "fixed"])
def test_it_checks_the_integer_answers(function):
    def damaged(source):
        return source.replace("return (int32_t)value;", "return (int32_t)value + 999;")

    model, choices = close_ensemble("float margin"), {"functions": f"predict_{function}"}
    assert self_test(model, "cortex-m0", **choices) == 0
    assert self_test(model, "cortex-m0", damaged, **choices) == 1
