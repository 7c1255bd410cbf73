"""A program's graph, made ready to run: its order, its live registers, and each node's steps."""

import functools
import operator
from typing import Any, NamedTuple

from treec.costs.bound import values as v
from treec.costs.bound.blocks import Block, Position
from treec.costs.bound.graph import Node, Program, flattened, in_order, solve_backwards
from treec.costs.bound.memory import Join, Memory, Words
from treec.costs.bound.values import Operation, Value

PlannedStep = tuple[int, Any, int, int, int]  # its index, kind, first operand's mask, a and b


class State(NamedTuple):
    """What is known at the start of a node, and the most that it can have cost to get there."""

    registers: dict[int, Value]
    words: Words
    time: int = 0
    cycles: int = 0


class Plan(NamedTuple):
    """A block, without the steps whose results are never read."""

    values: list[Value]  # of each step, where it is given
    inputs: list[tuple[int, int]]  # step, register
    steps: list[PlannedStep]
    outputs: list[tuple[int, int]]  # register, step; also those that a branch may narrow
    narrows: bool  # the branch's direction may say something of an output


class Machine:
    """What every run of one graph shares."""

    def __init__(self, program: Program, memory: Memory) -> None:
        self.program, self.memory = program, memory
        self.order = in_order(program.graph())
        self.nodes = list(flattened(self.order))
        live = _live_registers(self.nodes)
        members = functools.cache(
            lambda bits: [n for n in range(bits.bit_length()) if bits >> n & 1]
        )
        self.live: dict[Node, list[int]] = {node: members(live[node]) for node in self.nodes}
        self.plans: dict[Node, Plan] = {}
        shared: dict[tuple[Position, int], Plan] = {}
        for node in self.nodes:
            after = functools.reduce(
                int.__or__, (live[n] for n in node.successors.values() if n), 0
            )
            if (node.start, after) not in shared:
                shared[node.start, after] = _plan(node.block, after)
            self.plans[node] = shared[node.start, after]

    def merge(self, node: Node, a: State, b: State, join: Join = v.join) -> State:
        masks, registers = self.program.registers.masks, {}
        for number in self.live[node]:
            x, y = a.registers[number], b.registers[number]
            registers[number] = x if x == y else join(x, y, masks[number])
        words = self.memory.merge(a.words, b.words, join)
        return State(registers, words, max(a.time, b.time), max(a.cycles, b.cycles))


def _plan(block: Block, live: int) -> Plan:
    outputs = [(register, step) for register, step in block.writes.items() if live >> register & 1]
    needed = {*block.effects, *(step for _, step in outputs)}
    tested = {block.decider} if block.ending == "CBRANCH" else set()
    inputs, steps = [], []
    for index in reversed(range(len(block.steps))):
        kind, mask, a, b = block.steps[index]
        if index not in needed or kind == "given":
            continue
        if kind == "input":
            inputs.append((index, a))
            if index in tested and live >> a & 1 and a not in block.writes:
                outputs.append((a, index))
            continue
        needed |= {a, b}
        if isinstance(kind, Operation):
            mask = block.steps[a].mask
            tested |= {a, b} if index in tested else set()
        steps.append((index, kind, mask, a, b))
    values = [block.given.get(index, 0) for index in range(len(block.steps))]
    tested.difference_update(block.given)
    for index, kind, _, a, b in reversed(steps):
        if isinstance(kind, Operation) and (a in tested or b in tested):
            tested.add(index)
    narrows = any(step in tested for _, step in outputs)
    return Plan(values, inputs, steps[::-1], outputs, narrows)


def _live_registers(nodes: list[Node]) -> dict[Node, int]:
    """For each node, the registers that may be read before they are written, as a set of bits."""

    def before(node: Node, after: int) -> int:
        block = node.block
        needed = [step for register, step in block.writes.items() if after >> register & 1]
        kept = after & ~sum(1 << register for register in block.writes)
        return functools.reduce(
            operator.or_, (block.sources[s] for s in needed + block.effects), kept
        )

    return solve_backwards(nodes, before, 0)
