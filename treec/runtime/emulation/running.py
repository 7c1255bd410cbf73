"""Running firmware on the emulator for its chip, and measuring it."""

from types import ModuleType

import numpy as np

from treec.ir import Array
from treec.runtime.emulation import simavr, unicorn
from treec.runtime.emulation.firmware import Firmware
from treec.runtime.emulation.trace import Trace
from treec.targets import Chip

_BATCH_ROWS, _BATCH_BYTES = 4096, 1 << 24  # the most that an emulator is given at once


def emulator_name(chip: Chip) -> str:
    return _emulator(chip).name()


def run(firmware: Firmware, rows: Array) -> Array:
    """The function's results, a line for each row. Rows must have the type that it takes."""
    emulator = _emulator(firmware.chip)
    return _typed(firmware, [emulator.run(firmware, part) for part in _batches(firmware, rows)])


def measure(firmware: Firmware, rows: Array) -> Trace:
    """Run at least one row, counting as it goes."""
    emulator = _emulator(firmware.chip)
    traces = [emulator.trace(firmware, part) for part in _batches(firmware, rows)]
    return Trace(
        results=_typed(firmware, [trace.results for trace in traces]),
        counts=np.concatenate([trace.counts for trace in traces]).astype(np.int64),
        stack=max(trace.stack for trace in traces),
        reached=np.bitwise_or.reduce([trace.reached for trace in traces]),
    )


def _emulator(chip: Chip) -> ModuleType:
    return simavr if chip.family == "avr" else unicorn


def _batches(firmware: Firmware, rows: Array) -> list[Array]:
    if rows.shape[1] * rows.itemsize != firmware.row_size:
        raise ValueError("the rows are not of the size that the firmware was built for")
    bytes_per_row = firmware.row_size + firmware.entry.result_size
    size = max(1, min(_BATCH_ROWS, _BATCH_BYTES // bytes_per_row))
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _typed(firmware: Firmware, parts: list[Array]) -> Array:
    nothing = np.empty((0, firmware.entry.result_size), np.uint8)
    return np.vstack([nothing, *parts]).view(firmware.entry.dtype)
