"""Proven bounds on a function's time and stack, from its linked machine code.

The method is abstract execution: the program is run with its flash known and its row unknown.
docs/bounds.md explains it, and what it assumes.
"""

from dataclasses import dataclass

from treec.costs.bound.decoding import decoder_for
from treec.costs.bound.execution import Run, Survey
from treec.costs.bound.graph import NoBoundError, Program
from treec.costs.bound.machine import Machine, State
from treec.costs.bound.memory import Memory, Words
from treec.costs.bound.steering import find_steering
from treec.costs.bound.values import Value, anything, mask_of
from treec.runtime.emulation import Firmware

__all__ = ["Bound", "NoBoundError", "prove"]

_AVR_RAM = 0xFFFF  # avr-gcc sets higher bits in RAM's addresses, to keep them apart from flash
_STACK_SIZE = 0x10_0000
_ALIGNED = -16


@dataclass(frozen=True)
class Bound:
    """What no row can exceed, from the function's entry to its return."""

    worst: int  # instructions; cycles on AVR
    stack: int  # bytes
    cycles: int | None  # on a Cortex-M0 with no wait states; None for any other CPU


def prove(firmware: Firmware, row: bytes = b"") -> Bound:
    """The bound for every row, or for one `row` alone. If there is none, it raises NoBoundError."""
    call = _Call(firmware, row)
    while (run := call.run()).new_jumps:
        for source, target in run.new_jumps:  # the graph was not whole, so start again
            call.program.add_jump(source, target)
    if not run.ends:
        raise NoBoundError(f"{firmware.entry.function} never returns")
    stack = run.harness_stack - run.lowest_stack + call.program.decoder.return_size
    cycles = max(end.cycles for end in run.ends) if firmware.chip.has_known_cycles else None
    return Bound(max(end.time for end in run.ends), stack, cycles)


class _Call:
    """A call of the harness for one row. Above the stack lie the result and then the row."""

    def __init__(self, firmware: Firmware, row: bytes) -> None:
        image, decoder = firmware.image, decoder_for(firmware)
        end = image.code.address + len(image.code.data) - _ALIGNED & _ALIGNED  # of the harness
        row_at = decoder.ram_end - firmware.row_size & _ALIGNED
        result_at = row_at - firmware.entry.result_size & _ALIGNED
        stack = result_at + _ALIGNED
        self.program = Program(firmware, decoder, end)

        start = image.variables.address & (_AVR_RAM if decoder.word == 1 else -1)
        variables = range(start, start + len(image.variables.data))
        floor = max(stack - _STACK_SIZE, variables.stop, 0x100)
        self._memory = Memory(image.code, [variables, range(floor, row_at)], decoder.word)
        self._words: Words = {
            row_at + at: int.from_bytes(row[at : at + decoder.word], "little")
            for at in range(0, len(row), decoder.word)
        }
        if size := decoder.return_size:
            self._memory.store(self._words, stack + 1, mask_of(size), end // decoder.jump_unit)

        given = dict(zip(decoder.argument_names, (row_at, result_at, 1, end), strict=False))
        given |= dict.fromkeys(decoder.zero_names, 0) | {decoder.stack_name: stack}
        self._registers: dict[int, Value] = {
            number: value >> 8 * (part.offset - decoder.registers[name].offset) & mask_of(part.size)
            for name, value in given.items()
            for number, part in self.program.registers.parts(decoder.registers[name])
        }

    def run(self) -> Run:
        """It proves nothing if it has `new_jumps`."""
        machine = Machine(self.program, self._memory)
        unknown = dict(enumerate(map(anything, self.program.registers.masks)))
        first = State({**unknown, **self._registers}, self._words)
        survey = Survey(machine)
        survey.run_all(first)
        run = Run(machine, find_steering(machine, survey.constants))
        try:
            run.run_all(first)
        except NoBoundError:
            if not run.new_jumps:
                raise
        return run
