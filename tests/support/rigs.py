"""Small C programs and models for the tests of emulators, costs and packages."""

import functools

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from tests.support import tool
from treec import importers
from treec.runtime.chip import build_predictor
from treec.runtime.emulation import Entry, build_firmware, measure
from treec.targets import CHIPS

_COMPILERS = {"arm": "arm-none-eabi-gcc", "riscv": "riscv64-unknown-elf-gcc", "avr": "avr-gcc"}

every_chip = pytest.mark.parametrize("cpu", CHIPS)
every_family = pytest.mark.parametrize("cpu", ["cortex-m0", "rv32imc", "atmega328p"])


def need_chip(cpu):
    """Skip unless this chip's gcc and emulator are installed."""
    family = CHIPS[cpu].family
    tool(_COMPILERS[family])
    pytest.importorskip("elftools")
    tool("simavr") if family == "avr" else pytest.importorskip("unicorn")
    return cpu


def firmware_of(code, cpu, rows, flags=()):
    """`code` defines `int32_t f(const value *x)`, where `value` is the rows' type."""
    value = "float" if rows.dtype.kind == "f" else f"{rows.dtype}_t"
    files = {
        "f.h": f"#include <stdint.h>\ntypedef {value} value;\nint32_t f(const value *x);\n",
        "f.c": f'#include "f.h"\n{code}',
    }
    return build_firmware(files, [Entry("f.h", "f")], need_chip(cpu), rows[0].nbytes, flags)[0]


def measure_on_chip(sources, rows):
    return measure(build_predictor(sources), np.asarray(rows, sources.interface.value_dtype))


@functools.cache
def small_tree():
    """The model, and rows for it."""
    X, y = load_breast_cancer(return_X_y=True)
    tree = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, y)
    return importers.load(tree), X[:100].astype(np.float32)


@functools.cache
def small_forest():
    """Its leaves are mixed, so close calls need the replay. The rows fit uint8."""
    X, y = load_digits(n_class=4, return_X_y=True)
    X = X[:, 18:30]
    forest = RandomForestClassifier(6, max_depth=4, random_state=0).fit(X, y)
    return importers.load(forest), X[:100].astype(np.float32)
