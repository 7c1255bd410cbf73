"""Arm and RISC-V programs under unicorn."""

import ctypes
import functools
from types import ModuleType
from typing import Any

import numpy as np

from treec.errors import import_optional
from treec.ir import Array
from treec.runtime.emulation.firmware import Firmware
from treec.runtime.emulation.trace import UNWRITTEN, Trace, failure, load_helper
from treec.targets import Chip

_PAGE = 0x1000
# Addresses that no program's flash or RAM reaches.
_STACK, _STACK_SIZE = 0x2800_0000, 0x10_0000
_ROWS, _RESULTS = 0x3000_0000, 0x3800_0000
_STOP = 0x1800_0000  # the harness returns here
_SECONDS = 300  # for one batch of rows

# Unicorn's mode, and the registers for three arguments, the return address, the stack and the PC.
# With the mode MCLASS, unicorn would ignore the CPU's model, and let an M0 divide.
_FAMILIES = {
    "arm": ("THUMB", ("R0", "R1", "R2", "LR", "SP", "PC")),
    "riscv": ("RISCV32", ("A0", "A1", "A2", "RA", "SP", "PC")),
}

_DECLARATIONS = """
struct counter {
    int (*read_register)(void *engine, int number, void *value);
    int stack_register, is_thumb;
    const uint8_t *flash;
    uint32_t flash_start, flash_size, harness_start, harness_size;
    uint64_t running, *counts;
    uint32_t stack_on_entry, stack;
    uint8_t *reached;
};
EXPORT void *block_hook(void);
"""


def name() -> str:
    return f"unicorn {_unicorn().__version__}"


def run(firmware: Firmware, rows: Array) -> Array:
    """The results alone, which needs no host compiler."""
    return _Machine(firmware, rows).run()


def trace(firmware: Firmware, rows: Array) -> Trace:
    machine, image = _Machine(firmware, rows), firmware.image
    counts, reached = np.zeros(len(rows), np.uint64), np.zeros(len(image.code.data), np.uint8)
    ffi, helper = _helper()
    # The bindings take only Python callbacks, so a hook in C goes to the library under them.
    library = _unicorn().unicorn_py3.unicorn.uclib
    reader = ctypes.cast(library.uc_reg_read, ctypes.c_void_p).value
    fields = {
        "read_register": ffi.cast("void *", reader),
        "stack_register": machine.stack_register,
        "is_thumb": machine.is_thumb,
        "flash": ffi.from_buffer("uint8_t[]", image.code.data),
        "flash_start": image.code.address,
        "flash_size": len(image.code.data),
        "harness_start": image.harness.address,
        "harness_size": image.harness.size,
        "counts": ffi.from_buffer("uint64_t[]", counts),
        "reached": ffi.from_buffer("uint8_t[]", reached),
    }
    counter = ffi.new("struct counter *", fields)
    hook, context = (int(ffi.cast("uintptr_t", p)) for p in (helper.block_hook(), counter))
    handle = ctypes.byref(ctypes.c_size_t())
    library.uc_hook_add(machine.engine._uch, handle, _unicorn().UC_HOOK_BLOCK, hook, context, 1, 0)
    results = machine.run()
    # The hook misses a frame that opens and closes within one block; what was written does not.
    stack = max(counter.stack, counter.stack_on_entry - machine.lowest_stack_write())
    return Trace(results, counts, stack, reached)


class _Machine:
    def __init__(self, firmware: Firmware, rows: Array) -> None:
        self.firmware, self.row_count = firmware, len(rows)
        self.is_thumb = firmware.chip.family == "arm"
        unicorn = _unicorn()
        self.engine, registers = _engine(firmware.chip)
        *_, self.stack_register, self.counter_register = registers
        code, variables = firmware.image.code, firmware.image.variables
        readable, writable = unicorn.UC_PROT_READ, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE
        self._map(code.address, code.data, readable | unicorn.UC_PROT_EXEC)
        self._map(variables.address, variables.data, writable)
        self._map(_STOP, b"\0", unicorn.UC_PROT_EXEC)
        self._map(_STACK, bytes([UNWRITTEN]) * _STACK_SIZE, writable)
        self._map(_ROWS, rows.tobytes(), readable)
        self._map(_RESULTS, bytes([UNWRITTEN]) * len(rows) * firmware.entry.result_size, writable)
        values = (_ROWS, _RESULTS, len(rows), _STOP | self.is_thumb, _STACK + _STACK_SIZE)
        for register, value in zip(registers, values, strict=False):
            self.engine.reg_write(register, value)

    def run(self) -> Array:
        start = self.firmware.image.harness.address | self.is_thumb
        try:
            self.engine.emu_start(start, _STOP, timeout=int(_SECONDS * 1e6))
        except _unicorn().UcError as error:
            raise failure(self.firmware, f"crashed ({error})") from error
        if self.engine.reg_read(self.counter_register) != _STOP:
            raise failure(self.firmware, "did not return")
        results = self.engine.mem_read(_RESULTS, self.row_count * self.firmware.entry.result_size)
        return np.frombuffer(results, np.uint8).reshape(self.row_count, -1)

    def lowest_stack_write(self) -> int:
        untouched = self.engine.mem_read(_STACK, _STACK_SIZE)
        return _STACK + _STACK_SIZE - len(untouched.lstrip(bytes([UNWRITTEN])))

    def _map(self, address: int, data: bytes, access: int) -> None:
        if data:
            self.engine.mem_map(address, -(-len(data) // _PAGE) * _PAGE, access)
            self.engine.mem_write(address, data)


def _engine(chip: Chip) -> tuple[Any, list[int]]:
    """An engine, and the numbers of the registers that `_FAMILIES` names."""
    unicorn, family, (mode, registers) = _unicorn(), chip.family.upper(), _FAMILIES[chip.family]
    engine = unicorn.Uc(getattr(unicorn, f"UC_ARCH_{family}"), getattr(unicorn, f"UC_MODE_{mode}"))
    constants = getattr(unicorn, f"{chip.family}_const")
    engine.ctl_set_cpu_model(getattr(constants, chip.emulator_model))
    return engine, [getattr(constants, f"UC_{family}_REG_{name}") for name in registers]


def _unicorn() -> ModuleType:
    return import_optional("unicorn", "chips", "Emulating an Arm or RISC-V chip")


@functools.cache
def _helper() -> tuple[Any, Any]:
    return load_helper("unicorn_counter.c.j2", _DECLARATIONS)
