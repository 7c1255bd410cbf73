"""The prover, on C that is written to test it."""

import itertools

import numpy as np
import pytest

from tests.support.rigs import every_chip, every_family, firmware_of
from treec.costs.bound import NoBoundError, prove
from treec.runtime.emulation import measure

pytest.importorskip("pypcode")

ALL_BITS = np.array(list(itertools.product([0, 200], repeat=8)), np.uint8)
EVERY_BYTE = np.arange(256, dtype=np.uint8).repeat(2).reshape(-1, 2)
every_instruction_set = pytest.mark.parametrize(
    "cpu", ["cortex-m0", "cortex-m3", "rv32imc", "atmega2560"]
)


def bound_and_slowest(code, cpu, rows, flags=()):
    firmware = firmware_of(code, cpu, rows, flags)
    bound, seen = prove(firmware), measure(firmware, rows)
    assert seen.stack <= bound.stack
    return bound.worst, seen.counts.max()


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
def test_the_bound_is_the_slowest_path(cpu, padding):
    bound, slowest = bound_and_slowest(independent_branches(padding), cpu, ALL_BITS)
    assert bound == slowest


FLASH = "#ifndef __AVR__\n#define __flash\n#endif\n"
LOOPS = {
    "counted": "int s = 0; for (int i = 0; i < 300; i++) s += x[i & 1] ^ i; return s;",
    "linked list": "static const __flash uint8_t next[] = {3, 0, 5, 2, 0, 7, 0, 1}; int s = 0;"
    "for (uint8_t at = x[0] > 9 ? 3 : 4; at; at = next[at]) s += x[1]; return s;",
    "binary search": "static const __flash uint8_t cuts[] = {3, 9, 20, 21, 50, 77, 90, 150, 201};"
    "int low = 0, high = 9; while (low < high) { int middle = (low + high) / 2;"
    "if (cuts[middle] < x[0]) low = middle + 1; else high = middle; } return low;",
    "limited by a test": "volatile int s = 0; uint8_t n = x[0]; if (n > 20) return 0;"
    "for (; n; n--) s++; return s;",
    "switch": "volatile int s = 0; for (int k = 0; k < 7; k++) switch (k) { case 0: s = 4; break;"
    "case 1: s++; case 2: s ^= x[0]; break; case 3: s--; case 4: s = x[1]; break; case 5: s = 1;"
    "case 6: s += 2; } return s;",
}


@every_instruction_set
@pytest.mark.parametrize("loop", LOOPS)
def test_a_loop_is_followed_for_as_long_as_it_can_run(cpu, loop):
    code = f"{FLASH}int32_t f(const value *x) {{ {LOOPS[loop]} }}"
    bound, slowest = bound_and_slowest(code, cpu, EVERY_BYTE)
    assert slowest <= bound <= 1.05 * slowest


@every_instruction_set
def test_the_compilers_float_routines_are_bounded_and_followed_exactly(cpu):
    """With the row known too, the proof is an emulation, which tests the meaning of the code."""
    values = [0, -0.0, 1, -1.0000001, 3.3, 1e-45, 1e-40, 3e38, np.inf, np.nan]
    rows = np.array(list(itertools.product(values, repeat=2)), np.float32)
    code = "int32_t f(const value *x) { return x[0] * x[1] < x[0] / x[1] + x[1] ? x[0] : 0; }"
    firmware = firmware_of(code, cpu, rows)
    counts = measure(firmware, rows).counts
    assert counts.max() <= prove(firmware).worst
    for index in (counts.argmax(), 23, 56):
        assert prove(firmware, rows[index].tobytes()).worst == counts[index]


# Each leaves 1 in its operand, where Ghidra's own description of an instruction would leave 0.
@pytest.mark.parametrize(
    ("cpu", "assembly"),
    [
        ("cortex-m3", r"movs %0, #0\n cmn %0, #0\n ands r1, %0, #0x80000000\n adc %0, %0, #0"),
        ("cortex-m3", r".align 2\n ldrd %0, r1, [pc, #4]\n b 1f\n nop\n .word 1, 0\n 1:"),
        (
            "atmega328p",
            r"ldi r30, 255\n ldi r31, 127\n ldi %0, 1\n adiw r30, 1\n brvs 1f\n clr %0\n 1:",
        ),
        ("atmega328p", r"clr %0\n cpse %0, %0\n 1: inc %0\n tst %0\n breq 1b"),
    ],
    ids=["carry of a shift", "ldrd of a literal", "overflow of adiw", "jump past a skip"],
)
def test_instructions_that_ghidra_describes_wrongly(cpu, assembly):
    kind, spoilt = ("d", '"r30", "r31"') if cpu == "atmega328p" else ("l", '"r1", "cc"')
    code = f"""int32_t f(const value *x) {{
        uint8_t one; __asm__ volatile("{assembly}" : "=&{kind}"(one) : : {spoilt});
        if (one) __asm__ volatile(".rept 20\\n nop\\n .endr");
        return one; }}"""
    bound, slowest = bound_and_slowest(code, cpu, ALL_BITS[:1])
    assert bound == slowest > 20


def test_cycles_follow_the_cortex_m0_manual():
    code = r"""__attribute__((naked)) int32_t f(const value *x) { __asm__(
        "push {r4, r5, lr}\n"  /* 4 */
        "ldrb r1, [r0]\n"      /* 2 */
        "cmp r1, #0\n"         /* 1 */
        "beq 1f\n"             /* 3 if it is taken, which is slower than 1 and a nop */
        "nop\n"
        "1: bl 2f\n"           /* 4 */
        "pop {r4, r5, pc}\n"   /* 7 */
        "2: mul r1, r1\n"      /* 1 */
        "bx lr"); }            /* 3 */"""
    bound = prove(firmware_of(code, "cortex-m0", ALL_BITS))
    assert (bound.worst, bound.cycles, bound.stack) == (9, 25, 12)


@every_family
def test_the_stack_is_that_of_the_deepest_path(cpu):
    code = """static __attribute__((noinline)) int g(int i) {
        volatile char big[300]; big[0] = i; big[299] = i; return big[0]; }
        int32_t f(const value *x) { return x[0] == 77 ? g(x[1]) + 1 : 0; }"""
    firmware = firmware_of(code, cpu, EVERY_BYTE)
    assert measure(firmware, EVERY_BYTE[:9]).stack < 50
    assert 0 <= prove(firmware).stack - measure(firmware, EVERY_BYTE).stack <= 32


@every_family
@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("while (*(volatile value *)x) {} return 0;", "f has a loop whose count is not known"),
        ("return ((int (*)(void))*(const uintptr_t *)x)() + 1;", "jumps to an address"),
        ("**(volatile char *const *)x = 0; return 0;", "stores to an address"),
        ("volatile char a[x[0] + 1]; return a[0];", "moves the stack"),
        ("return x[0] ? f(x + 1) ^ f(x + 2) : 1;", "f is recursive"),
    ],
)
def test_no_bound_is_claimed_for(cpu, body, reason):
    with pytest.raises(NoBoundError, match=reason):
        prove(firmware_of(f"int32_t f(const value *x) {{ {body} }}", cpu, ALL_BITS))
