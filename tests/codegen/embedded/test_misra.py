"""Every layout, and every kind of model and feature, under cppcheck's addon for MISRA C:2012."""

import re
from dataclasses import replace

import numpy as np
import pytest

import treec
from tests.codegen.embedded.test_wide_replay import MODELS
from tests.codegen.test_computed_features import calculated, hashed
from tests.codegen.test_output_steps import every_step, stack
from tests.codegen.test_text import every_kind
from tests.support import ROOT
from tests.support.ensembles import close_ensemble
from tests.support.ir_models import random_ir
from tests.support.misra import DEVIATIONS, assert_misra_clean
from tests.support.rigs import small_tree
from tests.support.windows import small_pipeline
from treec.codegen.options import CodeOptions
from treec.codegen.sources import generate

INTEGERS = "predict,predict_confidence"


def with_a_tail():
    return MODELS["forest with a tail"](np.random.default_rng(0))


def windows():
    return treec.load(small_pipeline()).to_ir()


# name: (model, CPU, layout, further options)
CASES = {
    "forest": (
        lambda: close_ensemble("mixed forest of two"),
        *("cortex-m0", "inline"),
        {"functions": f"{INTEGERS},predict_fixed,predict_proba,predict_leaf", "self_test": True},
    ),
    "multiclass": (
        lambda: close_ensemble("multiclass"),
        *("cortex-m4f", "shared"),
        {"functions": f"{INTEGERS},predict_proba", "input_type": "int16"},
    ),
    "margin": (lambda: close_ensemble("float margin"), "atmega328p", "ranks", {}),
    "votes": (lambda: close_ensemble("tied vote"), "generic", "code", {"functions": "predict"}),
    "noted leaves": (
        with_a_tail,
        *("rv32imc", "ranked-code"),
        {"functions": "predict", "early_exit": False},
    ),
    "blends": (lambda: random_ir(40, blends=True), "rv32imc", None, {"input_type": "uint8"}),
    "text": (every_kind, "cortex-m0", None, {"functions": "predict"}),
    "computed features": (calculated, "cortex-m0", None, {"functions": "predict_leaf"}),
    "hashed categories": (hashed, "cortex-m0", None, {"functions": "predict_leaf"}),
    "windows": (windows, "cortex-m0", None, {}),
    "output steps": (every_step, "cortex-m0", None, {"functions": "predict"}),
    "stack": (stack, "cortex-m0", None, {"functions": "predict,predict_proba"}),
}


@pytest.mark.parametrize("case", CASES)
def test_no_required_rule_is_broken(case):
    make, cpu, layout, choices = CASES[case]
    assert_misra_clean(generate(make(), CodeOptions(cpu=cpu, layout=layout, **choices)))


def test_a_broken_rule_is_found():
    sources = generate(small_tree()[0], CodeOptions(cpu="cortex-m0", functions="predict"))
    mixed = "static int32_t mix(int32_t a, uint32_t b) { return (a < b) ? 1 : 0; }\n"
    files = {**sources.files, "model.c": sources.files["model.c"] + mixed}
    with pytest.raises(AssertionError, match=r"10\.4: static int32_t mix"):
        assert_misra_clean(replace(sources, files=files))


def test_the_manual_lists_each_deviation():
    rows = re.findall(r"^\| ([\d., ]+) \|", (ROOT / "docs/misra.md").read_text("utf-8"), re.M)
    assert set(", ".join(rows).split(", ")) == DEVIATIONS
