import itertools

import numpy as np
import pytest

from tests.support.rigs import every_chip, every_family, firmware_of
from treec.costs.bound import longest_path
from treec.runtime.emulation import measure

ALL_BITS = np.array(list(itertools.product([0, 200], repeat=8)), np.uint8)


def independent_branches(padding):
    """Every path can be taken. Padding makes the compiler use its longer jumps."""
    nops = '__asm__ volatile("{}");'.format
    code = "static __attribute__((noinline)) int g(int a) { return a ? a * 3 + 1 : 9; }\n"
    code += "int32_t f(const value *x) { int sum = 0;\n"
    for place in range(7):
        long, short = nops("nop\\n" * (padding * place + 9)), nops("nop\\n" * place)
        first, second = (long, short) if place % 2 else (short, long)
        code += f"if (x[{place}] > 99) {{ {first} sum += {place}; }} else {{ {second} }}\n"
    return code + "return sum + g(x[7]); }"


@every_chip
@pytest.mark.parametrize("padding", [0, 400])
def test_bound_is_the_slowest_path(cpu, padding):
    firmware = firmware_of(independent_branches(padding), cpu, ALL_BITS)
    assert longest_path(firmware) == measure(firmware, ALL_BITS).counts.max()


@every_chip
def test_bound_covers_library_helpers(cpu):
    values = [0, -0.0, 1, -1, 1e-40, np.inf, np.nan]
    rows = np.array(list(itertools.product(values, repeat=2)), np.float32)
    firmware = firmware_of("int32_t f(const value *x) { return x[0] < x[1]; }", cpu, rows)
    seen = measure(firmware, rows).counts.max()
    assert seen <= longest_path(firmware) <= 1.5 * seen


@every_family
@pytest.mark.parametrize(
    "body",
    [
        "int n = 0; while (x[n]) n++; return n;",
        "return ((int (*)(void))(uintptr_t)x[0])() + 1;",
    ],
    ids=["loop", "computed call"],
)
def test_no_bound_is_claimed_for(cpu, body):
    code = f"int32_t f(const value *x) {{ {body} }}"
    assert longest_path(firmware_of(code, cpu, ALL_BITS)) is None
