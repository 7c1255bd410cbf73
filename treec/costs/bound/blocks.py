"""A basic block as a list of steps, each of which computes one value from earlier ones."""

import functools
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from treec.costs.bound import values as v
from treec.costs.bound.decoding import Cost, Decoder, Op, Varnode
from treec.costs.bound.values import Operation, Value, mask_of

Position = tuple[int, int]  # an instruction's address, and an index into its operations
# The steps that are not arithmetic. A load reads from `a`, and a store writes `b` there.
Special = Literal["given", "input", "load", "load flash", "store"]

BRANCHES = frozenset({"BRANCH", "CBRANCH", "CALL", "BRANCHIND", "CALLIND", "RETURN", "UNKNOWN"})

_BINARY = {
    "INT_ADD": v.ADD,
    "INT_SUB": v.SUBTRACT,
    "INT_MULT": v.MULTIPLY,
    "INT_DIV": v.DIVIDE,
    "INT_REM": v.REMAINDER,
    "INT_SDIV": v.DIVIDE_SIGNED,
    "INT_SREM": v.REMAINDER_SIGNED,
    "INT_AND": v.AND,
    "INT_OR": v.OR,
    "INT_XOR": v.XOR,
    "BOOL_AND": v.AND,
    "BOOL_OR": v.OR,
    "BOOL_XOR": v.XOR,
    "INT_LEFT": v.SHIFT_LEFT,
    "INT_RIGHT": v.SHIFT_RIGHT,
    "INT_SRIGHT": v.SHIFT_RIGHT_SIGNED,
    "INT_EQUAL": v.EQUAL,
    "INT_LESS": v.LESS,
    "INT_SLESS": v.LESS_SIGNED,
    "INT_CARRY": v.CARRY,
    "INT_SCARRY": v.ADD_OVERFLOWS,
    "INT_SBORROW": v.SUBTRACT_OVERFLOWS,
}
# Each of these is the opposite of an operation with its operands swapped.
_OPPOSITES = {"INT_NOTEQUAL": v.EQUAL, "INT_LESSEQUAL": v.LESS, "INT_SLESSEQUAL": v.LESS_SIGNED}
_UNCHANGED_BY_ZERO = {v.OR, v.XOR, v.ADD, v.SHIFT_LEFT, v.SHIFT_RIGHT}
_FLOAT_TESTS = {"FLOAT_EQUAL", "FLOAT_NOTEQUAL", "FLOAT_LESS", "FLOAT_LESSEQUAL", "FLOAT_NAN"}


class Step(NamedTuple):
    """`a` and `b` are earlier steps; but for an input, `a` is the register."""

    kind: Operation | Special
    mask: int  # the bits of the result, or of what is stored
    a: int
    b: int


@dataclass
class Block:
    """Instructions that run one after another, to a branch or to where other code joins them."""

    steps: list[Step] = field(default_factory=list)
    given: dict[int, Value] = field(default_factory=dict)  # the values of the "given" steps
    writes: dict[int, int] = field(default_factory=dict)  # each register's last step
    stack_pointers: list[int] = field(default_factory=list)  # the steps that move it
    cost: Cost = field(default_factory=Cost)
    if_taken: Cost = field(default_factory=Cost)
    ending: str = "BRANCH"  # one of BRANCHES
    address: int = 0  # of its last instruction
    target: Position | None = None  # where it branches to, unless that is computed
    after: Position = (0, 0)  # where a call returns to, or a branch that is not taken leads
    decider: int | None = None  # the step with a branch's condition, or its computed target

    @functools.cached_property
    def effects(self) -> list[int]:
        """The steps that matter whichever registers are read later."""
        stores = [index for index, step in enumerate(self.steps) if step.kind == "store"]
        return stores + self.stack_pointers + ([] if self.decider is None else [self.decider])

    @functools.cached_property
    def doubles(self) -> bool:
        """Whether it shifts a value left by one bit."""
        return any(kind is v.SHIFT_LEFT and self.given.get(b) == 1 for kind, _, _, b in self.steps)

    @functools.cached_property
    def sources(self) -> list[int]:
        """For each step, the registers that it depends on, as a set of bits."""
        sources: list[int] = []
        for kind, _, a, b in self.steps:
            if kind == "input":
                sources.append(1 << a)
            else:
                sources.append(0 if kind == "given" else sources[a] | sources[b])
        return sources


class Registers:
    """Numbers the registers. Each has at most one word, so that no two overlap."""

    def __init__(self, decoder: Decoder) -> None:
        self.masks: list[int] = []
        self._numbers: dict[Varnode, int] = {}
        whole = [r for r in decoder.registers.values() if r.size <= decoder.word]
        self._holders = {
            (register.space, register.offset + byte): register
            for register in sorted([*whole, decoder.stack_pointer], key=lambda r: r.size)
            for byte in range(register.size)
        }
        self.parts = functools.cache(self._parts)

    def number(self, register: Varnode) -> int:
        if register not in self._numbers:
            self._numbers[register] = len(self.masks)
            self.masks.append(mask_of(register.size))
        return self._numbers[register]

    def _parts(self, varnode: Varnode) -> list[tuple[int, Varnode]]:
        """The registers that an operand overlaps, lowest first, each with its number."""
        space, offset, size = varnode
        if space == "unique":
            return [(self.number(varnode), varnode)]
        places = ((space, at) for at in range(offset, offset + size))
        holders = dict.fromkeys(self._holders.get(place, Varnode(*place, 1)) for place in places)
        return [(self.number(holder), holder) for holder in holders]


def branch_target(op: Op, at: Position, decoder: Decoder) -> Position:
    """Where a direct branch leads. A constant counts operations within the instruction."""
    space, offset, size = op.inputs[0]
    if space != "const":
        return offset, 0
    distance = offset - (offset >> 8 * size - 1 << 8 * size)
    return settled((at[0], at[1] + distance), decoder)


def settled(at: Position, decoder: Decoder) -> Position:
    """The end of an instruction is the start of the next."""
    instruction = decoder.decode(at[0])
    return at if at[1] < len(instruction.ops) else (at[0] + instruction.size, 0)


class BlockBuilder:
    """Builds one block. It folds constants, and computes no value twice."""

    def __init__(self, decoder: Decoder, registers: Registers) -> None:
        self._decoder, self._registers, self._block = decoder, registers, Block()
        self._steps, self._given = self._block.steps, self._block.given
        self._known: dict[object, int] = {}
        self._temporaries: dict[Varnode, int] = {}

    def build(self, start: Position, starts: set[Position]) -> Block:
        """The block that runs from `start` to a branch, or to another of `starts`."""
        block, at, time, cycles = self._block, start, 0, 0
        while True:
            block.address, index = at
            instruction = self._decoder.decode(block.address)
            if index == 0:
                time, cycles = time + instruction.cost.time, cycles + instruction.cost.cycles
                self._temporaries.clear()
            op = instruction.ops[index] if instruction.ops else Op("NOTHING", None, ())
            block.after = block.target = settled((block.address, index + 1), self._decoder)
            if op.name in BRANCHES:
                self._branch(op, at)
                block.if_taken = instruction.if_taken
                break
            self._execute(op)
            if (at := block.after) in starts:
                break
        if block.after[1] or (block.target and block.target[1]):  # the instruction goes on
            block.writes |= {self._registers.number(t): s for t, s in self._temporaries.items()}
        block.cost = Cost(time, cycles)
        return block

    def _branch(self, op: Op, at: Position) -> None:
        block = self._block
        block.ending, block.target = op.name, None
        if op.name in ("BRANCH", "CBRANCH", "CALL"):
            block.target = branch_target(op, at, self._decoder)
        if op.name not in ("BRANCH", "CALL", "UNKNOWN"):
            block.decider = self._read(op.inputs[-1])

    def _execute(self, op: Op) -> None:
        if op.name == "STORE":
            self._store(self._read(op.inputs[1]), self._read(op.inputs[2]))
        elif op.name == "LOAD" and op.output:
            address = self._read(op.inputs[1])
            self._write(op.output, self._load(op.inputs[0].space, address, op.output.size))
        elif op.output:
            operands = [self._read(varnode) for varnode in op.inputs]
            self._write(op.output, self._result(op.name, operands, mask_of(op.output.size)))

    def _result(self, name: str, operands: list[int], mask: int) -> int:
        a, b = operands[0], operands[-1]
        if name in _BINARY:
            return self._apply(_BINARY[name], a, b)
        if name in _OPPOSITES:
            return self._not(self._apply(_OPPOSITES[name], b, a))
        match name:
            case "COPY":
                return a
            case "BOOL_NEGATE":
                return self._not(a)
            case "INT_NEGATE":
                return self._apply(v.XOR, a, self._constant(mask, mask))
            case "INT_2COMP":
                return self._apply(v.SUBTRACT, self._constant(0, mask), a)
            case "INT_ZEXT" | "INT_SEXT":
                return self._resize(a, mask, v.RESIZE if name == "INT_ZEXT" else v.EXTEND_SIGN)
            case "SUBPIECE" if isinstance(offset := self._given[b], int):
                return self._resize(self._shift(a, -offset), mask)
            case "LZCOUNT":
                return self._resize(self._apply(v.LEADING_ZEROS, a, a), mask)
        # Nothing is known of the result of any other operation, such as those on floats.
        unknown = v.BOOLEAN if name in _FLOAT_TESTS else v.anything(mask)
        return self._give(unknown, mask)

    def _read(self, varnode: Varnode) -> int:
        space, offset, size = varnode
        if varnode in self._temporaries:
            return self._temporaries[varnode]
        mask = mask_of(size)
        if space == "const":
            return self._constant(offset & mask, mask)
        if space in ("ram", "flash"):
            return self._load(space, self._constant(offset, mask_of(4)), size)
        parts = self._registers.parts(varnode)
        if space == "unique":
            parts = [(-1, t) for t in self._temporaries if _overlap(t, varnode)] or parts
        result = self._constant(0, mask)
        for number, part in parts:
            value = self._temporaries[part] if number < 0 else self._register(number)
            if part == varnode:
                return value
            result = self._apply(v.OR, self._moved(value, part.offset - offset, mask), result)
        return result

    def _register(self, number: int) -> int:
        if number in self._block.writes:
            return self._block.writes[number]
        return self._add(Step("input", self._registers.masks[number], number, 0))

    def _write(self, varnode: Varnode, value: int) -> None:
        if varnode.space == "ram":
            self._store(self._constant(varnode.offset, mask_of(4)), value)
        elif varnode.space == "unique":
            for other in [t for t in self._temporaries if t != varnode and _overlap(t, varnode)]:
                old = self._temporaries[other]
                self._temporaries[other] = self._overwritten(other, old, varnode, value)
            self._temporaries[varnode] = value
        else:
            self._write_registers(varnode, value)

    def _write_registers(self, varnode: Varnode, value: int) -> None:
        for number, part in self._registers.parts(varnode):
            new = value
            if part != varnode:
                new = self._overwritten(part, self._register(number), varnode, value)
            self._block.writes[number] = new
            # An AVR sets the high byte first, and the pointer means nothing until the low follows.
            if part == self._decoder.stack_pointer and part.offset == varnode.offset:
                self._block.stack_pointers.append(new)

    def _overwritten(self, holder: Varnode, old: int, varnode: Varnode, value: int) -> int:
        """What `holder` has, once `value` is written to an operand that overlaps it."""
        mask, distance = mask_of(holder.size), varnode.offset - holder.offset
        written = self._moved(self._constant(*2 * [mask_of(varnode.size)]), distance, mask)
        kept = self._apply(v.AND, old, self._apply(v.XOR, written, self._constant(mask, mask)))
        return self._apply(v.OR, self._moved(value, distance, mask), kept)

    def _moved(self, value: int, distance: int, mask: int) -> int:
        """The value, moved up by some bytes, in a word of another size."""
        if distance < 0:
            return self._resize(self._shift(value, distance), mask)
        return self._shift(self._resize(value, mask), distance)

    def _shift(self, value: int, distance: int) -> int:
        operation = v.SHIFT_RIGHT if distance < 0 else v.SHIFT_LEFT
        return self._apply(operation, value, self._constant(8 * abs(distance), 0xFF))

    def _resize(self, value: int, mask: int, operation: Operation = v.RESIZE) -> int:
        if self._steps[value].mask == mask:
            return value
        return self._apply(operation, value, self._constant(mask, mask))

    def _not(self, value: int) -> int:
        return self._apply(v.XOR, value, self._constant(1, 0xFF))

    def _load(self, space: str, address: int, size: int) -> int:
        kind: Special = "load flash" if space == "flash" else "load"
        self._steps.append(Step(kind, mask_of(size), address, address))
        return len(self._steps) - 1

    def _store(self, address: int, value: int) -> None:
        self._steps.append(Step("store", self._steps[value].mask, address, value))

    def _apply(self, operation: Operation, a: int, b: int) -> int:
        mask = result_mask = self._steps[a].mask
        if operation in v.COMPARISONS:
            result_mask = 0xFF
        elif operation is v.RESIZE or operation is v.EXTEND_SIGN:
            result_mask = self._steps[b].mask
        x, y = self._given.get(a), self._given.get(b)
        if isinstance(x, int) and isinstance(y, int):
            result = operation.exact(x, y, mask)
            if isinstance(result, int):
                return self._constant(result, result_mask)
        simpler = self._of_twins(operation, a) if a == b else self._simplified(operation, a, b)
        return self._add(Step(operation, result_mask, a, b)) if simpler is None else simpler

    def _of_twins(self, operation: Operation, a: int) -> int | None:
        """An operation on one value twice, of which more is known than of two alike."""
        mask = self._steps[a].mask
        if operation in (v.AND, v.OR):
            return a
        if operation in (v.XOR, v.SUBTRACT):
            return self._constant(0, mask)
        if operation in (v.EQUAL, v.LESS, v.LESS_SIGNED, v.SUBTRACT_OVERFLOWS):
            return self._constant(int(operation is v.EQUAL), 0xFF)
        if operation is v.ADD:
            return self._apply(v.SHIFT_LEFT, a, self._constant(1, 0xFF))
        if operation is v.CARRY:
            return self._apply(v.LESS_SIGNED, a, self._constant(0, mask))
        return None

    def _simplified(self, operation: Operation, a: int, b: int) -> int | None:
        if operation is v.AND and 0 in (self._given.get(a), self._given.get(b)):
            return self._constant(0, self._steps[a].mask)
        if operation in (v.OR, v.XOR, v.ADD) and self._given.get(a) == 0:
            return b
        if operation in _UNCHANGED_BY_ZERO and self._given.get(b) == 0:
            return a
        if operation is v.XOR or operation is v.EQUAL:
            # After a subtraction, the flags "negative" and "overflow" differ if it was of a lesser.
            for negative, overflow in ((a, b), (b, a)):
                if self._are_flags_of_a_subtraction(self._steps[negative], self._steps[overflow]):
                    less = self._apply(v.LESS_SIGNED, *self._steps[overflow][2:])
                    return less if operation is v.XOR else self._not(less)
        return None

    def _are_flags_of_a_subtraction(self, negative: Step, overflow: Step) -> bool:
        if overflow.kind is not v.SUBTRACT_OVERFLOWS or negative.kind is not v.LESS_SIGNED:
            return False
        kind, _, *operands = self._steps[negative.a]
        is_sign = self._given.get(negative.b) == 0
        return is_sign and kind is v.SUBTRACT and operands == [overflow.a, overflow.b]

    def _constant(self, value: int, mask: int) -> int:
        if (value, mask) not in self._known:
            self._known[value, mask] = self._give(value, mask)
        return self._known[value, mask]

    def _give(self, value: Value, mask: int) -> int:
        self._given[len(self._steps)] = value
        self._steps.append(Step("given", mask, 0, 0))
        return len(self._steps) - 1

    def _add(self, step: Step) -> int:
        if step not in self._known:
            self._known[step] = len(self._steps)
            self._steps.append(step)
        return self._known[step]


def _overlap(a: Varnode, b: Varnode) -> bool:
    return a.offset < b.offset + b.size and b.offset < a.offset + a.size
