import numpy as np
import pytest

from tests.support.rigs import every_chip, every_family, firmware_of
from treec.errors import ToolError
from treec.runtime.emulation import TooBigError, measure, run, simavr, unicorn

BYTES = np.array([[0], [1], [2], [200]], np.uint8)


@every_chip
def test_counts_each_row_and_finds_the_stack(cpu):
    code = """
    static __attribute__((noinline)) void never(void) { __asm__ volatile("nop"); }
    int32_t f(const value *x) {
        volatile char frame[300];
        frame[299] = 0;
        for (uint8_t n = x[0]; n > 0; n--) __asm__ volatile("nop");
        if (x[0] == 77) never();
        return x[0] * 1000L + frame[299];
    }"""
    firmware = firmware_of(code, cpu, BYTES)
    seen = measure(firmware, BYTES)
    assert seen.results[:, 0].tolist() == [0, 1000, 2000, 200_000]
    per_turn = seen.counts[2] - seen.counts[1]
    assert 3 <= per_turn <= 8
    assert seen.counts[3] - seen.counts[2] == 198 * per_turn
    assert 300 <= seen.stack <= 350
    assert (firmware.image.unreached(seen.reached), firmware.image.ram) == (["never"], 0)


@pytest.mark.parametrize(
    ("cpu", "flash", "count"),
    [("cortex-m0", 4, 2), ("rv32imc", 4, 2), ("atmega328p", 10, 8), ("atmega2560", 10, 9)],
)
def test_the_harness_is_not_measured(cpu, flash, count):
    firmware = firmware_of("int32_t f(const value *x) { return 7; }", cpu, BYTES)
    assert (firmware.image.flash, set(measure(firmware, BYTES).counts)) == (flash, {count})
    assert [symbol.name for symbol in firmware.image.symbols] == ["f"]


@every_family
def test_helpers_and_variables_count(cpu):
    code = """
    int32_t factors[25] = {3, 5};
    int32_t f(const value *x) { return x[0] * (double)factors[x[1] > 0]; }"""
    rows = np.random.default_rng(0).normal(0, 99, (5000, 2)).round().astype(np.float32)
    firmware = firmware_of(code, cpu, rows)
    assert (run(firmware, rows)[:, 0] == rows[:, 0] * np.where(rows[:, 1] > 0, 5, 3)).all()
    assert firmware.image.ram == 100
    assert firmware.image.flash > 500
    assert run(firmware, rows[:0]).shape == (0, 1)


def far_tables(count):
    tables = "".join(
        f"static const __memx uint8_t t{n}[30000] = {{[29999] = {n + 10}}};\n" for n in range(count)
    )
    cases = "".join(f"if (x[0] == {n}) return t{n}[29799u + x[1]];\n" for n in range(count))
    return f"{tables} int32_t f(const value *x) {{ {cases} return -1; }}"


def test_flash_beyond_64_kb():
    rows = np.array([[n, 200] for n in range(6)], np.uint8)
    firmware = firmware_of(far_tables(6), "atmega2560", rows)
    assert measure(firmware, rows).results[:, 0].tolist() == [10, 11, 12, 13, 14, 15]
    assert 180_000 < firmware.image.flash < 181_000


@pytest.mark.parametrize(
    ("cpu", "tables", "excess"),
    [("atmega328p", 2, "27,"), ("atmega328p", 9, "237,"), ("atmega2560", 9, "8,")],
)
def test_too_much_flash_says_by_how_much(cpu, tables, excess):
    rows = np.zeros((1, 2), np.uint8)
    with pytest.raises(TooBigError, match=rf"bytes of flash, {excess}\d\d\d more than the {cpu}"):
        run(firmware_of(far_tables(tables), cpu, rows), rows)


def test_too_much_stack_says_by_how_much():
    code = "int32_t f(const value *x) { volatile char a[3000]; a[x[0]] = 1; return a[x[0]]; }"
    with pytest.raises(TooBigError, match=r"bytes of RAM, 9\d\d more than the atmega328p"):
        run(firmware_of(code, "atmega328p", BYTES), BYTES)


@pytest.mark.parametrize(
    ("cpu", "statement"),
    [
        ("cortex-m0", "return *(volatile int32_t *)(x + 1)"),  # unaligned
        ("cortex-m0", '__asm__(".inst.w 0xfbb0f0f0")'),  # udiv, which an M0 lacks
        ("cortex-m4f", "*(volatile value *)x = 1"),  # the row is the caller's
        ("rv32imc", '__asm__(".word 0x00007053")'),  # fadd.s
        ("atmega328p", '__asm__(".word 0x9006")'),  # elpm, which only larger parts have
    ],
)
def test_what_the_chip_cannot_do_is_a_crash(cpu, statement):
    firmware = firmware_of(f"int32_t f(const value *x) {{ {statement}; return 0; }}", cpu, BYTES)
    with pytest.raises(ToolError, match=f"f crashed.* on the emulated {cpu}"):
        run(firmware, BYTES)


@pytest.mark.parametrize("cpu", ["cortex-m0", "atmega328p"])
def test_an_endless_loop_is_stopped(cpu, monkeypatch):
    monkeypatch.setattr(unicorn, "_SECONDS", 0.05)
    monkeypatch.setattr(simavr, "_CYCLE_LIMIT", 10_000)
    with pytest.raises(ToolError, match="f did not return"):
        run(firmware_of("int32_t f(const value *x) { for (;;) {} }", cpu, BYTES), BYTES)


def test_a_link_error_names_the_symbol():
    code = "int32_t absent(void); int32_t f(const value *x) { return absent(); }"
    with pytest.raises(ToolError, match="absent"):
        firmware_of(code, "atmega328p", BYTES)
