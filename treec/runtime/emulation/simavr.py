"""ATmega programs under simavr's library, which counts cycles."""

import functools
from typing import Any

import numpy as np

from treec.errors import ToolError
from treec.ir import Array
from treec.runtime.emulation.firmware import Firmware
from treec.runtime.emulation.trace import UNWRITTEN, Trace, failure, load_helper

_CYCLE_LIMIT = 500_000_000  # for one row: half a minute on the real chip
_RAM_IN_ELF = 0x80_0000  # avr-gcc adds this to RAM's addresses, to keep them apart from flash
_FAULTS = {1: "crashed", 2: "did not return"}  # by the status that run_job returns

_DECLARATIONS = """
struct job {
    const char *part;
    const uint8_t *flash, *ram, *rows;
    uint32_t flash_size, ram_start, ram_size, harness_start, harness_size;
    uint32_t row_count, row_size, result_size, cycle_limit, unwritten;
    uint8_t *results, *reached;
    uint64_t *counts;
    uint32_t row, stack;
};
EXPORT int run_job(struct job *job);
"""


def name() -> str:
    return "simavr"


def run(firmware: Firmware, rows: Array) -> Array:
    return trace(firmware, rows).results


def trace(firmware: Firmware, rows: Array) -> Trace:
    firmware.check_flash()
    firmware.check_ram(stack=0)
    ffi, helper = _helper()
    image = firmware.image
    results = np.zeros((len(rows), firmware.entry.result_size), np.uint8)
    counts, reached = np.zeros(len(rows), np.uint64), np.zeros(len(image.code.data), np.uint8)
    fields = {
        "part": ffi.new("char[]", firmware.chip.emulator_model.encode()),
        "flash": ffi.from_buffer("uint8_t[]", image.code.data),
        "flash_size": len(image.code.data),
        "ram": ffi.from_buffer("uint8_t[]", image.variables.data),
        "ram_start": image.variables.address % _RAM_IN_ELF,
        "ram_size": len(image.variables.data),
        "harness_start": image.harness.address,
        "harness_size": image.harness.size,
        "rows": ffi.from_buffer("uint8_t[]", rows.tobytes()),
        "row_count": len(rows),
        "row_size": firmware.row_size,
        "result_size": firmware.entry.result_size,
        "cycle_limit": _CYCLE_LIMIT,
        "unwritten": UNWRITTEN,
        "results": ffi.from_buffer("uint8_t[]", results),
        "reached": ffi.from_buffer("uint8_t[]", reached),
        "counts": ffi.from_buffer("uint64_t[]", counts),
    }
    job = ffi.new("struct job *", fields)
    if status := helper.run_job(job):
        raise failure(firmware, _FAULTS[status])
    firmware.check_ram(job.stack)
    return Trace(results, counts, job.stack, reached)


@functools.cache
def _helper() -> tuple[Any, Any]:
    try:
        return load_helper("simavr_driver.c.j2", _DECLARATIONS, ["-lsimavr"])
    except ToolError as error:
        raise ToolError(
            "emulating an ATmega needs simavr's library and a C compiler for this computer: "
            f"install them (on Debian: libsimavr-dev and gcc) [{error}]"
        ) from error
