import numpy as np
import pytest

from tests.support.rigs import firmware_of, need_chip
from treec.errors import OptionError, ToolError
from treec.runtime.emulation import run
from treec.toolchain import cross
from treec.toolchain.cross import find_cross_compiler


def test_prefers_the_users_gcc():
    assert find_cross_compiler(need_chip("cortex-m0")).name.startswith("arm-none-eabi-gcc ")


def test_falls_back_on_zig_and_says_so(monkeypatch):
    pytest.importorskip("ziglang")
    monkeypatch.setenv("PATH", "")
    assert find_cross_compiler("rv32imc").name.startswith("zig ")


def test_zig_links_its_own_soft_float(monkeypatch):
    pytest.importorskip("ziglang")
    monkeypatch.setenv("TREEC_CROSS_CC", "zig")
    rows = np.array([[1.5, 4], [-2, 3]], np.float32)
    firmware = firmware_of("int32_t f(const value *x) { return x[0] * x[1]; }", "cortex-m0", rows)
    assert firmware.compiler.name.startswith("zig ")
    assert run(firmware, rows).tolist() == [[6], [-6]]


@pytest.mark.parametrize(
    ("cpu", "remedy"),
    [
        ("cortex-m4f", "gcc-arm-none-eabi.*pip install ziglang"),
        ("rv32imc", "gcc-riscv64-unknown-elf.*pip install ziglang"),
        ("atmega328p", r"gcc-avr and avr-libc\)$"),
    ],
)
def test_missing_toolchain_names_the_package(monkeypatch, cpu, remedy):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(cross, "find_zig", lambda: None)
    with pytest.raises(ToolError, match=remedy):
        find_cross_compiler(cpu)


def test_chosen_compiler_must_exist(monkeypatch):
    monkeypatch.setenv("TREEC_CROSS_CC", "no-such-gcc")
    with pytest.raises(ToolError, match="TREEC_CROSS_CC names no-such-gcc"):
        find_cross_compiler("cortex-m0")


def test_host_is_not_a_chip():
    with pytest.raises(OptionError, match="cpu= with one of cortex-m0"):
        find_cross_compiler("host")
