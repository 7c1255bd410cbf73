"""Running firmware on the emulator for its chip, and measuring it."""

from dataclasses import dataclass
from types import ModuleType

import numpy as np

from treec.ir import Array
from treec.runtime.emulation import simavr, unicorn
from treec.runtime.emulation.firmware import Firmware
from treec.targets import Chip

_BATCH_ROWS, _BATCH_BYTES = 4096, 1 << 24  # the most that an emulator is given at once


@dataclass(frozen=True)
class Measurement:
    """A function's results for some rows, and what it took to compute them."""

    results: Array  # a line for each row
    counts: Array  # for each row: instructions, or cycles on AVR, from entry to return
    flash: int  # bytes, with every helper that the function pulls in
    ram: int  # static
    stack: int  # the most that any row used
    symbols: dict[str, int]  # all that was linked, with sizes, largest first
    unreached: tuple[str, ...]  # linked functions that no row ran


def emulator_name(chip: Chip) -> str:
    return _emulator(chip).name()


def run(firmware: Firmware, rows: Array) -> Array:
    """The function's results, a line for each row. Rows must have the type that it takes."""
    emulator = _emulator(firmware.chip)
    return _typed(firmware, [emulator.run(firmware, part) for part in _batches(firmware, rows)])


def measure(firmware: Firmware, rows: Array) -> Measurement:
    """Run at least one row, counting as it goes."""
    emulator, image = _emulator(firmware.chip), firmware.image
    traces = [emulator.trace(firmware, part) for part in _batches(firmware, rows)]
    reached = np.bitwise_or.reduce([trace.reached for trace in traces])
    return Measurement(
        results=_typed(firmware, [trace.results for trace in traces]),
        counts=np.concatenate([trace.counts for trace in traces]).astype(np.int64),
        flash=image.flash,
        ram=image.ram,
        stack=max(trace.stack for trace in traces),
        symbols={symbol.name: symbol.size for symbol in image.symbols},
        unreached=tuple(
            symbol.name
            for symbol in image.symbols
            if symbol.is_function
            and not reached[symbol.address - image.code.address :][: symbol.size].any()
        ),
    )


def _emulator(chip: Chip) -> ModuleType:
    match chip.family:
        case "arm" | "riscv":
            return unicorn
        case "avr":
            return simavr


def _batches(firmware: Firmware, rows: Array) -> list[Array]:
    if rows.shape[1] * rows.itemsize != firmware.row_size:
        raise ValueError("the rows are not of the size that the firmware was built for")
    bytes_per_row = firmware.row_size + firmware.entry.result_size
    size = max(1, min(_BATCH_ROWS, _BATCH_BYTES // bytes_per_row))
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _typed(firmware: Firmware, parts: list[Array]) -> Array:
    nothing = np.empty((0, firmware.entry.result_size), np.uint8)
    return np.vstack([nothing, *parts]).view(firmware.entry.dtype)
