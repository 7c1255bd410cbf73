"""Which values steer a program, so that states which differ in them must be kept apart."""

from collections.abc import Iterable
from typing import NamedTuple

from treec.costs.bound import values as v
from treec.costs.bound.blocks import Block
from treec.costs.bound.graph import Loop, Node, flattened, solve_backwards
from treec.costs.bound.machine import Machine

Constants = list[int | None]  # for each of a block's steps, its value if that is always the same

_MOST_CASES = 4096  # of a switch or an index


class Steering(NamedTuple):
    """The values on which states must agree to be merged at a node, and how to keep them known."""

    registers: tuple[int, ...]
    words: tuple[int, ...]  # addresses in RAM
    # For some steps: if the value has at most this many possibilities, each gets its own state.
    splits: dict[int, int]


def find_steering(machine: Machine, constants: dict[Node, Constants]) -> dict[Node, Steering]:
    """The values that lead to the address of a store, of a jump, or of a load in a loop; and flags.

    These are such as the pointer to a tree's node: a loop could not be followed without it. A sum
    of leaves is not among them. A poor choice may cost time or the bound, but never its truth.
    """
    decoder, registers = machine.program.decoder, machine.program.registers
    flags = {registers.number(decoder.registers[name]) for name in decoder.flag_names}
    looping = set(_in_loops_of_their_function(machine.order))
    steering = {}
    # An index that was merged in an array is split again where it leads to a store or a jump.
    essential = _slices(machine, constants, looping=set())
    for node, (places, splits) in _slices(machine, constants, looping).items():
        loads = (
            index for index in essential[node].splits if node.block.steps[index].kind == "load"
        )
        steering[node] = Steering(
            tuple(r for r in machine.live[node] if r in places or r in flags),
            tuple(~place for place in places if place < 0),
            splits | dict.fromkeys(loads, _MOST_CASES),
        )
    return steering


class _Slice(NamedTuple):
    places: frozenset[int]  # those that steer before a block: a register, or `~address`
    splits: dict[int, int]


def _slices(
    machine: Machine, constants: dict[Node, Constants], looping: set[Node]
) -> dict[Node, _Slice]:
    slices = dict.fromkeys(machine.nodes, _Slice(frozenset(), {}))

    def before(node: Node, after: frozenset[int]) -> frozenset[int]:
        if node in constants:
            slices[node] = _slice(machine, node, constants[node], after, node in looping)
        return slices[node].places

    solve_backwards(machine.nodes, before, frozenset[int]())
    return slices


def _slice(
    machine: Machine, node: Node, constants: Constants, after: frozenset[int], is_looping: bool
) -> _Slice:
    block, memory = node.block, machine.memory
    places, splits = set(after.difference(block.writes)), dict[int, int]()
    needed = {block.writes[register] for register in after.intersection(block.writes)}
    if block.target is None and block.decider is not None:
        cases = _table_address(block, constants, block.decider)
        if cases is not None:
            splits[cases] = _MOST_CASES
        # In a routine for floats, the case is computed from the operands, which must be merged.
        if cases is None or not machine.program.mantissa_bits(node):
            needed.add(block.decider)
    for index in reversed(range(len(block.steps))):
        kind, mask, a, b = block.steps[index]
        is_needed = index in needed and constants[index] is None
        if is_needed:
            splits.setdefault(index, 2)
        if kind in ("store", "load", "load flash"):
            address = constants[a]
            words = set() if address is None else {~at for at in memory.words_at(address, mask)}
            if kind == "store" and words & places:
                needed.add(b)
                places -= words if mask >= memory.word_mask else set()
            elif kind == "load" and is_needed:
                places |= words
            if kind == "store" or is_needed or is_looping:
                needed.add(a)
        elif is_needed and kind == "input":
            places.add(a)
        elif is_needed and kind != "given" and not _is_test(block, index):
            needed |= {a, b}
    return _Slice(frozenset(places), splits)


def _table_address(block: Block, constants: Constants, target: int) -> int | None:
    """The step with the address from which a jump's target is read, if it is from a table."""
    pending = [target]
    for index in pending:
        kind, _, a, b = block.steps[index]
        if kind == "load" and constants[a] is None:
            return a
        if isinstance(kind, v.Operation):
            pending += {a, b}.difference(pending)
    return None


def _is_test(block: Block, index: int) -> bool:
    """Whether a step has two outcomes. Splitting on those does as well as knowing its operands."""
    kind, mask, _, b = block.steps[index]
    is_shift = kind in (v.SHIFT_RIGHT, v.SHIFT_RIGHT_SIGNED)
    return kind in v.COMPARISONS or (is_shift and block.given.get(b) == mask.bit_length() - 1)


def _in_loops_of_their_function(order: Iterable[Node | Loop]) -> Iterable[Node]:
    for loop in order:
        if isinstance(loop, Loop):
            nodes = list(flattened(loop.body))
            depth = min(len(node.calls) for node in nodes)
            yield from (node for node in nodes if len(node.calls) == depth)
            yield from _in_loops_of_their_function(loop.body)
