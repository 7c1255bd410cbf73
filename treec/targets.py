"""The CPUs that treec writes C for. Each is one row of `TARGETS`, and nothing else names it."""

from dataclasses import dataclass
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
    family: Family | None  # None for the computer that runs treec
    has_fpu: bool = False  # it adds 32-bit floats in hardware
    has_double: bool = True  # its C `double` has 64 bits
    int_bits: int = 32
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

    @property
    def unit(self) -> str:
        """What its emulator counts."""
        return "cycles" if self.family == "avr" else "instructions"


_ROWS = (
    Cpu("host", None, has_fpu=True),
    Chip(
        "cortex-m0",
        family="arm",
        has_short_offsets=True,
        board=Board("ststm32", "nucleo_f091rc"),
        gcc_flags="-mcpu=cortex-m0 -mthumb",
        zig_flags="-target thumb-freestanding-eabi -mcpu=cortex_m0",
        emulator_model="UC_CPU_ARM_CORTEX_M0",
    ),
    Chip(
        "cortex-m3",
        family="arm",
        board=Board("ststm32", "nucleo_f103rb"),
        gcc_flags="-mcpu=cortex-m3 -mthumb",
        zig_flags="-target thumb-freestanding-eabi -mcpu=cortex_m3",
        emulator_model="UC_CPU_ARM_CORTEX_M3",
    ),
    Chip(
        "cortex-m4f",
        family="arm",
        has_fpu=True,
        board=Board("ststm32", "nucleo_f401re"),
        gcc_flags="-mcpu=cortex-m4 -mthumb -mfpu=fpv4-sp-d16 -mfloat-abi=hard",
        zig_flags="-target thumb-freestanding-eabihf -mcpu=cortex_m4+vfp4d16sp",
        emulator_model="UC_CPU_ARM_CORTEX_M4",
    ),
    Chip(
        "cortex-m7",
        family="arm",
        has_fpu=True,
        board=Board("ststm32", "nucleo_f746zg"),
        gcc_flags="-mcpu=cortex-m7 -mthumb -mfpu=fpv5-sp-d16 -mfloat-abi=hard",
        zig_flags="-target thumb-freestanding-eabihf -mcpu=cortex_m7+fp_armv8d16sp",
        emulator_model="UC_CPU_ARM_CORTEX_M7",
    ),
    Chip(
        "rv32imc",
        family="riscv",
        board=Board("espressif32", "esp32-c3-devkitm-1"),
        gcc_flags="-march=rv32imc -mabi=ilp32",
        zig_flags="-target riscv32-freestanding -mcpu=generic_rv32+m+c",
        emulator_model="UC_CPU_RISCV32_SIFIVE_E31",
    ),
    Chip(
        "atmega328p",
        family="avr",
        has_double=False,
        int_bits=16,
        board=Board("atmelavr", "uno"),
        gcc_flags="-mmcu=atmega328p",
        emulator_model="atmega328p",
        flash=32 * 1024,
        ram=2 * 1024,
    ),
    Chip(
        "atmega2560",
        family="avr",
        has_double=False,
        int_bits=16,
        board=Board("atmelavr", "megaatmega2560"),
        gcc_flags="-mmcu=atmega2560",
        emulator_model="atmega2560",
        flash=256 * 1024,
        ram=8 * 1024,
    ),
)
TARGETS: dict[str, Cpu] = {target.name: target for target in _ROWS}
CHIPS = {target.name: target for target in _ROWS if isinstance(target, Chip)}


def find_chip(cpu: str, purpose: str = "this") -> Chip:
    """The microcontroller of that name. `purpose` starts the message if there is none."""
    if cpu not in CHIPS:
        remedy = f"pass {option('cpu')} with one of {', '.join(CHIPS)}"
        raise OptionError(f"{purpose} needs a chip, not {cpu}: {remedy}")
    return CHIPS[cpu]
