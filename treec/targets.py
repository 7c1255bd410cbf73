"""The CPUs that treec writes C for. Each is one row, and other code asks the row, not the name."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from treec.errors import OptionError, option

# An instruction set, with its own compilers, emulator and decoder of branches.
Family = Literal["arm", "riscv", "avr"]


class Board(NamedTuple):
    """A development board, as PlatformIO names it."""

    platform: str
    name: str


@dataclass(frozen=True)
class Cpu:
    """What the code generator needs to know about a CPU."""

    name: str
    family: Family | None  # None where treec does not know the instruction set
    is_host: bool = False  # it has a C library and memory to spare; any other gets C for firmware
    is_wasm: bool = False  # treec builds its C with zig, and runs it in Node
    has_fpu: bool = False  # it adds 32-bit floats in hardware
    has_double: bool = True  # its C `double` has 64 bits
    int_bits: int = 32  # the fewest that its `int` may have
    has_short_offsets: bool = False  # one load reaches only 32 values beyond a pointer
    board: Board | None = None  # for the example in a PlatformIO package


@dataclass(frozen=True, kw_only=True)
class Chip(Cpu):
    """A microcontroller, with what it takes to build for it and to emulate it."""

    family: Family
    gcc_flags: str
    zig_flags: str = ""  # empty where zig cannot link for it
    emulator_model: str  # the name of unicorn's constant, or simavr's name for the part
    flash: int | None = None  # bytes; None where parts of many sizes share the core
    ram: int | None = None
    has_known_cycles: bool = False  # each instruction takes as long as on a Cortex-M0

    @property
    def unit(self) -> str:
        """What its emulator counts."""
        return "cycles" if self.family == "avr" else "instructions"


def _cortex_m(name: str, board: str, fpu: tuple[str, str] | None = None) -> Chip:
    """An Arm core, on an STM32 board. `fpu` is its FPU as gcc names it, and as zig does."""
    core = name.removeprefix("cortex-").removesuffix("f")
    gcc_flags = f"-mcpu=cortex-{core} -mthumb"
    zig_flags = f"-target thumb-freestanding-eabi -mcpu=cortex_{core}"
    if fpu:
        gcc_flags += f" -mfpu={fpu[0]} -mfloat-abi=hard"
        zig_flags = f"-target thumb-freestanding-eabihf -mcpu=cortex_{core}+{fpu[1]}"
    return Chip(
        name,
        family="arm",
        has_fpu=fpu is not None,
        board=Board("ststm32", board),
        gcc_flags=gcc_flags,
        zig_flags=zig_flags,
        emulator_model=f"UC_CPU_ARM_CORTEX_{core.upper()}",
    )


def _atmega(name: str, board: str, flash_kb: int, ram_kb: int) -> Chip:
    return Chip(
        name,
        family="avr",
        has_double=False,
        int_bits=16,
        board=Board("atmelavr", board),
        gcc_flags=f"-mmcu={name}",
        emulator_model=name,
        flash=flash_kb * 1024,
        ram=ram_kb * 1024,
    )


_ROWS = (
    Cpu("host", None, is_host=True, has_fpu=True),
    replace(_cortex_m("cortex-m0", "nucleo_f091rc"), has_short_offsets=True, has_known_cycles=True),
    _cortex_m("cortex-m3", "nucleo_f103rb"),
    _cortex_m("cortex-m4f", "nucleo_f401re", fpu=("fpv4-sp-d16", "vfp4d16sp")),
    _cortex_m("cortex-m7", "nucleo_f746zg", fpu=("fpv5-sp-d16", "fp_armv8d16sp")),
    _cortex_m("cortex-m33", "nucleo_l552ze_q", fpu=("fpv5-sp-d16", "fp_armv8d16sp")),
    Chip(
        "rv32imc",
        family="riscv",
        board=Board("espressif32", "esp32-c3-devkitm-1"),
        gcc_flags="-march=rv32imc -mabi=ilp32",
        zig_flags="-target riscv32-freestanding -mcpu=generic_rv32+m+c",
        emulator_model="UC_CPU_RISCV32_SIFIVE_E31",
    ),
    _atmega("atmega328p", "uno", flash_kb=32, ram_kb=2),
    _atmega("atmega2560", "megaatmega2560", flash_kb=256, ram_kb=8),
    Cpu("generic", None, int_bits=16),  # for any C99 compiler
    Cpu("wasm", None, is_host=True, is_wasm=True, has_fpu=True),
)
TARGETS: dict[str, Cpu] = {target.name: target for target in _ROWS}
CHIPS = {target.name: target for target in _ROWS if isinstance(target, Chip)}


def find_chip(cpu: str, purpose: str = "emulation") -> Chip:
    """The microcontroller of that name. `purpose` starts the message if there is none."""
    if cpu not in CHIPS:
        remedy = f"pass {option('cpu')} with one of {', '.join(CHIPS)}"
        raise OptionError(f"{purpose} needs a chip, not {cpu}: {remedy}")
    return CHIPS[cpu]
