"""The microcontrollers that treec knows, and how compilers name them."""

from dataclasses import dataclass
from typing import Literal

from treec.errors import OptionError

Family = Literal["arm", "riscv", "avr"]


@dataclass(frozen=True)
class Chip:
    name: str
    family: Family
    gcc_flags: tuple[str, ...]
    zig_flags: tuple[str, ...] = ()  # empty where zig cannot link for it
    flash: int | None = None  # bytes; None where parts of many sizes share the core
    ram: int | None = None

    @property
    def unit(self) -> str:
        """What its emulator counts."""
        return "cycles" if self.family == "avr" else "instructions"


CHIPS = {
    chip.name: chip
    for chip in (
        Chip(
            "cortex-m0",
            "arm",
            ("-mcpu=cortex-m0", "-mthumb"),
            ("-target", "thumb-freestanding-eabi", "-mcpu=cortex_m0"),
        ),
        Chip(
            "cortex-m4f",
            "arm",
            ("-mcpu=cortex-m4", "-mthumb", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard"),
            ("-target", "thumb-freestanding-eabihf", "-mcpu=cortex_m4+vfp4d16sp"),
        ),
        Chip(
            "rv32imc",
            "riscv",
            ("-march=rv32imc", "-mabi=ilp32"),
            ("-target", "riscv32-freestanding", "-mcpu=generic_rv32+m+c"),
        ),
        Chip("atmega328p", "avr", ("-mmcu=atmega328p",), flash=32 * 1024, ram=2 * 1024),
        Chip("atmega2560", "avr", ("-mmcu=atmega2560",), flash=256 * 1024, ram=8 * 1024),
    )
}


def find_chip(cpu: str) -> Chip:
    if cpu not in CHIPS:
        raise OptionError(
            f"this needs a chip, not {cpu}: pass --cpu with one of {', '.join(CHIPS)}"
        )
    return CHIPS[cpu]
