"""Machine code as p-code: the few simple operations in which Ghidra describes every instruction."""

import functools
from typing import Any, NamedTuple

from treec.costs.bound import timing
from treec.errors import import_optional
from treec.runtime.emulation import Firmware

_SHORT_RETURN_FLASH = 128 * 1024  # beyond it, an AVR's return addresses take three bytes
_LONGEST_INSTRUCTION = 4  # bytes
_AVR_REGISTERS_END = 0x60  # an AVR's registers are the first bytes of its RAM
# Of Ghidra's operations that have no stated meaning, those that change nothing.
_HARMLESS = {"setISAMode", "HintPreloadData", "HintPreloadInstruction"}


class Varnode(NamedTuple):
    """An operand. A constant's value is its offset."""

    space: str  # const, register, unique (a temporary), ram, or on AVR flash
    offset: int
    size: int


class Op(NamedTuple):
    """An operation. The first input of a LOAD or STORE is in the space that it reaches."""

    name: str
    output: Varnode | None
    inputs: tuple[Varnode, ...]


class Cost(NamedTuple):
    time: int = 0  # in the chip's unit: instructions, or cycles on AVR
    cycles: int = 0  # as on a Cortex-M0


class Instruction(NamedTuple):
    size: int
    ops: list[Op]
    cost: Cost
    if_taken: Cost  # further, when a conditional branch is taken


_UNKNOWN = Instruction(2, [Op("UNKNOWN", None, ())], Cost(), Cost())


class Decoder:
    """Decodes one program. Each instruction set has a subclass, which mends Ghidra's faults."""

    word = 4  # bytes
    jump_unit = 1  # bytes in each step of a computed address of code
    return_size = 0  # bytes that a call pushes
    ram_end = 0x2810_0000  # where the proof has the stack start; any address would do
    stack_name = "sp"
    argument_names: tuple[str, ...]  # the first three, and then any that holds the return address
    flag_names: tuple[str, ...] = ()
    zero_names: tuple[str, ...] = ()  # compiled code relies on these registers to hold 0

    def __init__(self, firmware: Firmware, language: str) -> None:
        self._pypcode = import_optional("pypcode", "chips", "Proving a bound")
        self._context, self._code = self._pypcode.Context(language), firmware.image.code
        self._names = {code: name for name, code in self._pypcode.OpCode.__members__.items()}
        self.registers = {name: self._varnode(v) for name, v in self._context.registers.items()}
        self.stack_pointer = self.registers[self.stack_name]
        self.decode = functools.cache(self._decode)

    def _decode(self, address: int) -> Instruction:
        try:
            mark, *ops = self._context.translate(
                self._bytes(address), address, max_instructions=1
            ).ops
        except (self._pypcode.BadDataError, self._pypcode.UnimplError, IndexError, ValueError):
            return _UNKNOWN
        return self._complete(address, mark.inputs[0].size, [self._op(op) for op in ops])

    def _complete(self, address: int, size: int, ops: list[Op]) -> Instruction:
        return Instruction(size, ops, Cost(1), Cost())

    def _bytes(self, address: int) -> bytes:
        offset = address - self._code.address
        return self._code.data[offset : offset + _LONGEST_INSTRUCTION] if offset >= 0 else b""

    def _halfword(self, address: int) -> int:
        return int.from_bytes(self._bytes(address)[:2], "little")

    def _op(self, op: Any) -> Op:
        name, output, inputs = self._names[op.opcode], op.output, op.inputs
        operands = tuple(map(self._varnode, inputs))
        if name in ("LOAD", "STORE"):
            space = self._space(inputs[0].getSpaceFromConst().name, _AVR_REGISTERS_END)
            operands = (Varnode(space, 0, 0), *operands[1:])
        elif name == "CALLOTHER" and output is None:
            name = "NOTHING" if inputs[0].getUserDefinedOpName() in _HARMLESS else "UNKNOWN"
        return Op(name, output and self._varnode(output), operands)

    def _varnode(self, varnode: Any) -> Varnode:
        offset = varnode.offset
        return Varnode(self._space(varnode.space.name, offset), offset, varnode.size)

    def _space(self, name: str, offset: int) -> str:
        return name


class RiscvDecoder(Decoder):
    argument_names = ("a0", "a1", "a2", "ra")

    def __init__(self, firmware: Firmware) -> None:
        super().__init__(firmware, "RISCV:LE:32:RV32IMC")


class ThumbDecoder(Decoder):
    """An `it` must be decoded before the instructions that it governs."""

    argument_names = ("r0", "r1", "r2", "lr")
    flag_names = ("NG", "ZR", "CY", "OV", "skipped")

    def __init__(self, firmware: Firmware) -> None:
        super().__init__(firmware, "ARM:LE:32:v8T")
        # A flag of our own: whether the last instruction that an `it` governs was skipped.
        self.registers["skipped"] = Varnode("condition", 0, 1)
        # By the address of such an instruction: the rest of the `it`'s state, and how to get the
        # flag from its last value. That is None if the real flags have changed since.
        self._governed: dict[int, tuple[int, str | None]] = {}

    def _complete(self, address: int, size: int, ops: list[Op]) -> Instruction:
        first = self._halfword(address)
        if first & 0xF800 == 0xC000 and first >> (first >> 8 & 7) & 1:
            return _UNKNOWN  # an stm that stores its own base, which Ghidra does not write back
        is_immediate = first & 0xFB10 == 0xF010 and self._halfword(address + 2) < 0x8000
        if first & 0xFF10 == 0xEA10 or is_immediate:
            # A wide logical operation that sets the flags takes the carry from its shift.
            carry, shifted_out = self.registers["CY"], self.registers["shift_carry"]
            if any(op.output == shifted_out for op in ops):
                ops = [*ops, Op("COPY", carry, (shifted_out,))]
        if first & 0xFF7F == 0xE95F:  # for an ldrd of a literal, Ghidra swaps the two words
            second = self._halfword(address + 2)
            at = (address + 4 & ~3) + 4 * (second & 0xFF) * (1 if first & 0x80 else -1)
            outputs = [op.output for op in ops[-2:]]
            ops[-3:] = [
                Op("COPY", register, (Varnode("ram", at + 4 * place, 4),))
                for place, register in enumerate(outputs)
            ]
        if first & 0xFF00 == 0xBF00 and first & 0xF:
            self._governed[address + size] = first & 0x1F, None
        elif address in self._governed:
            ops = self._with_shared_condition(address, size, ops)
        cycles = timing.cortex_m0(first)
        return Instruction(size, ops, Cost(1, cycles.cycles), Cost(0, cycles.if_taken))

    def _with_shared_condition(self, address: int, size: int, ops: list[Op]) -> list[Op]:
        """Ghidra tests the flags anew for each instruction, as if each could go either way."""
        (state, reuse), skipped = self._governed[address], self.registers["skipped"]
        test = next((at for at, op in enumerate(ops) if op.name == "CBRANCH"), None)
        is_plain = test is not None and ops[test].inputs[0].offset == address + size
        if state & 7:
            flags = [self.registers[name] for name in self.flag_names]
            is_kept = is_plain and not any(op.output in flags for op in ops)
            following = "COPY" if state >> 4 == state >> 3 & 1 else "BOOL_NEGATE"
            self._governed[address + size] = state << 1 & 0x1F, following if is_kept else None
        if test is None or not is_plain:
            return ops
        after, condition = ops[test].inputs
        decide = Op(reuse or "COPY", skipped, (skipped if reuse else condition,))
        return [*ops[:test], decide, Op("CBRANCH", None, (after, skipped)), *ops[test + 1 :]]


class AvrDecoder(Decoder):
    word = 1
    jump_unit = 2
    ram_end = 0xFF00
    stack_name = "SP"
    argument_names = ("R25R24", "R23R22", "R21R20")
    flag_names = ("Cflg", "Zflg", "Nflg", "Sflg", "Tflg")

    def __init__(self, firmware: Firmware) -> None:
        is_large = (firmware.chip.flash or 0) > _SHORT_RETURN_FLASH
        super().__init__(firmware, "avr8:LE:16:atmega256" if is_large else "avr8:LE:16:default")
        self.return_size = 3 if is_large else 2
        self.zero_names = ("R1", "EIND") if is_large else ("R1",)

    def _complete(self, address: int, size: int, ops: list[Op]) -> Instruction:
        word, following = self._halfword(address), self._halfword(address + size)
        # Ghidra has the skipped instruction test for the skip, which is wrong for a jump to it.
        skip = self.registers["SKIP"]
        if ops and ops[0].name == "CBRANCH" and ops[0].inputs[1] == skip:
            ops = ops[1:]
        if timing.avr_skips(word):
            beyond = Varnode("flash", address + size + timing.avr_size(following), 2)
            ops = [*ops, Op("CBRANCH", None, (beyond, skip))]
        if word & 0xFF00 == 0x9600:  # for adiw's overflow, Ghidra adds to the sum a second time
            addend = next(op for op in ops if op.name == "INT_CARRY").inputs[0]
            ops = [
                op._replace(inputs=(addend, op.inputs[1])) if op.name == "INT_SCARRY" else op
                for op in ops
            ]
        cycles = timing.avr(word, following, self.return_size)
        return Instruction(size, ops, Cost(cycles.cycles), Cost(cycles.if_taken))

    def _space(self, name: str, offset: int) -> str:
        if name == "mem":
            return "file" if offset < _AVR_REGISTERS_END else "ram"
        return "flash" if name in ("code", "codebyte") else name


def decoder_for(firmware: Firmware) -> Decoder:
    decoders = {"arm": ThumbDecoder, "riscv": RiscvDecoder, "avr": AvrDecoder}
    return decoders[firmware.chip.family](firmware)
