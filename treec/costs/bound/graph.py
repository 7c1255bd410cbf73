"""The control-flow graph, with a copy of each function for each call, in an order to run it in."""

import functools
import operator
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from treec.costs.bound.blocks import (
    BRANCHES,
    Block,
    BlockBuilder,
    Position,
    Registers,
    branch_target,
    settled,
)
from treec.costs.bound.decoding import Decoder
from treec.errors import ModelError
from treec.runtime.emulation import Firmware

T = TypeVar("T", int, frozenset[int])

_MOST_NODES = 1_000_000
_ROW_WEIGHT = 10  # a byte of the row may be read as often as this many bytes of tables
_THUMB_BRANCH_REACH = 2048  # bytes; within a longer function, gcc may jump with a call instruction
# Their names, and the bits of a double's mantissa, or of the product of two floats'.
_FLOAT_ROUTINES = ((r"__(aeabi_(d|\w+2d)|[a-z]+df)", 64), (r"__(aeabi_f|fp_|[a-z]+sf)", 48))
_SWITCH_HELPER = "__gnu_thumb1_case"  # it returns to one of the cases, not to its caller


class NoBoundError(ModelError):
    """No bound could be proved for a function. The message says what stood in the way."""


@dataclass(eq=False)
class Node:
    """A block, as it is reached through some calls."""

    start: Position
    calls: tuple[int, ...]  # their return addresses, outermost first; none in the harness
    block: Block
    successors: dict[Position, "Node | None"] = field(default_factory=dict)  # None is the end
    predecessors: list["Node"] = field(default_factory=list)


class Loop(NamedTuple):
    """A cycle of the graph. Every edge that leads backwards in `body` leads to `head`."""

    head: Node
    body: list["Node | Loop"]  # the head comes first


class _Jump(NamedTuple):
    """A computed jump. Code that several functions share, such as a prologue, has one for each."""

    address: int
    function: Position | None


class Program:
    """A linked program's code. Its computed jumps lead nowhere until they are added."""

    def __init__(self, firmware: Firmware, decoder: Decoder, end: int) -> None:
        self.image, self.decoder, self.registers = firmware.image, decoder, Registers(decoder)
        self.size = self.image.flash + _ROW_WEIGHT * firmware.row_size  # a measure of its work
        self._jumps: dict[_Jump, set[int]] = {}  # where each may lead
        self._unwinds: dict[_Jump, set[int]] = {}  # how many calls each may end
        self._callees: dict[int, Position | None] = {}  # by the address that they return to
        self._end = end  # where the harness returns to
        self._starts: set[Position] = set()  # of blocks
        self._decoded: set[Position] = set()
        self._blocks: dict[Position, Block] = {}
        self.function_at = functools.cache(self._function_at)

    def add_jump(self, source: Node, target: int) -> None:
        if target in source.calls:
            depth = len(source.calls) - source.calls.index(target)
            self._unwinds.setdefault(self._jump(source), set()).add(depth)
        else:
            self._jumps.setdefault(self._jump(source), set()).add(target)

    def graph(self) -> list[Node]:
        """Every node, the harness's first one first."""
        entry = (self.image.harness.address, 0)
        self._find_starts([entry, *((to, 0) for targets in self._jumps.values() for to in targets)])
        nodes: dict[tuple[Position, tuple[int, ...]], Node] = {}
        nodes[entry, ()] = Node(entry, (), self._block(entry))
        pending = list(nodes.values())
        while pending:
            node = pending.pop()
            for key in self._edges(node):
                if key[0] == (self._end, 0):
                    node.successors[key[0]] = None
                    continue
                if key not in nodes:
                    nodes[key] = Node(*key, self._block(key[0]))
                    pending.append(nodes[key])
                node.successors[key[0]] = nodes[key]
                nodes[key].predecessors.append(node)
            if len(nodes) > _MOST_NODES:
                raise NoBoundError("the code is too large to follow")
        return list(nodes.values())

    def mantissa_bits(self, node: Node) -> int | None:
        """The widest mantissa, if the node is in one of the compiler's routines for floats."""
        function = self.function_at(node.start[0])
        return next((bits for name, bits in _FLOAT_ROUTINES if re.match(name, function)), None)

    def _function_at(self, address: int) -> str:
        inside = (s for s in reversed(self.image.symbols) if 0 <= address - s.address < s.size)
        return next((symbol.name for symbol in inside), f"the code at {address:#x}")

    def _jump(self, node: Node) -> _Jump:
        return _Jump(node.block.address, self._callees[node.calls[-1]] if node.calls else None)

    def _edges(self, node: Node) -> Iterator[tuple[Position, tuple[int, ...]]]:
        block, calls = node.block, node.calls
        computed = [(to, 0) for to in sorted(self._jumps.get(self._jump(node), ()))]
        if block.ending == "CBRANCH":
            yield block.after, calls
        if block.ending == "CALLIND" or self._is_call(block.ending, block.address, block.target):
            if block.after[0] in calls:
                raise NoBoundError(f"{self.function_at(block.address)} is recursive")
            self._callees[block.after[0]] = block.target
            for callee in [block.target] if block.target else computed:
                yield callee, (*calls, block.after[0])
        elif block.target:
            yield block.target, calls
        elif block.ending == "RETURN" and self.function_at(block.address).startswith(
            _SWITCH_HELPER
        ):
            yield from ((case, calls[:-1]) for case in computed)
        elif block.ending != "UNKNOWN":
            yield from ((to, calls) for to in computed)
            depths = self._unwinds.get(self._jump(node), set())
            for depth in sorted(depths | {1} if block.ending == "RETURN" else depths):
                if depth <= len(calls):
                    yield (calls[-depth], 0), calls[:-depth]
            if not calls:
                yield (self._end, 0), calls

    def _is_call(self, name: str, address: int, target: Position | None) -> bool:
        if name != "CALL" or target is None:
            return False
        long = (s for s in self.image.symbols if s.size > _THUMB_BRANCH_REACH)
        return not any(
            s.address < min(address, target[0]) and max(address, target[0]) < s.address + s.size
            for s in long
        )

    def _find_starts(self, roots: list[Position]) -> None:
        """Decode all that can be reached from the roots, and note where each block starts."""
        while roots:
            at = roots.pop()
            if at[0] == self._end:
                continue
            if at in self._decoded and at not in self._starts:
                self._blocks.clear()  # one of them must now end here
            self._starts.add(at)
            while at not in self._decoded:
                self._decoded.add(at)
                ops, after = (
                    self.decoder.decode(at[0]).ops,
                    settled((at[0], at[1] + 1), self.decoder),
                )
                if ops and ops[at[1]].name in BRANCHES:
                    roots += self._continuations(at, after)
                    break
                at = after

    def _continuations(self, at: Position, after: Position) -> list[Position]:
        op = self.decoder.decode(at[0]).ops[at[1]]
        if op.name not in ("BRANCH", "CBRANCH", "CALL"):
            # A conditional return is followed by code too, which its own condition leads to.
            return [after] if op.name == "CALLIND" else []
        target = branch_target(op, at, self.decoder)
        returns = self._is_call(op.name, at[0], target)
        if returns and self.function_at(target[0]).startswith(_SWITCH_HELPER):
            returns = False
        return [target, after] if returns or op.name == "CBRANCH" else [target]

    def _block(self, start: Position) -> Block:
        if start not in self._blocks:
            builder = BlockBuilder(self.decoder, self.registers)
            self._blocks[start] = builder.build(start, self._starts)
        return self._blocks[start]


def in_order(nodes: list[Node]) -> list[Node | Loop]:
    """Bourdoncle's weak topological order: nested loops, in which other edges lead forwards."""
    order: list[Node | Loop] = []
    for head, *rest in _components(nodes):
        if rest or head in head.predecessors:
            order.append(Loop(head, [head, *in_order(rest)]))
        else:
            order.append(head)
    return order


def flattened(order: Iterable[Node | Loop]) -> Iterator[Node]:
    for item in order:
        if isinstance(item, Loop):
            yield from flattened(item.body)
        else:
            yield item


def solve_backwards(nodes: list[Node], before: Callable[[Node, T], T], nothing: T) -> dict[Node, T]:
    """The least sets that satisfy `before`. It is quickest if most edges lead forwards."""
    sets, stale = dict.fromkeys(nodes, nothing), set(nodes)
    while stale:
        for node in reversed(nodes):
            if node in stale:
                stale.remove(node)
                following = (sets[to] for to in node.successors.values() if to)
                found = before(node, functools.reduce(operator.or_, following, nothing))
                if found != sets[node]:
                    sets[node] = found
                    stale.update(node.predecessors)
    return sets


def _components(nodes: list[Node]) -> Iterator[list[Node]]:
    """The strongly connected components among some nodes, in topological order, by Kosaraju."""
    unseen, finished = set(nodes), []
    path: list[tuple[Node | None, Iterator[Node | None]]] = [(None, iter(nodes))]
    while path:
        if (node := next((n for n in path[-1][1] if n in unseen), None)) is not None:
            unseen.remove(node)
            path.append((node, iter(node.successors.values())))
        elif (node := path.pop()[0]) is not None:
            finished.append(node)
    ranks = {node: -rank for rank, node in enumerate(finished)}
    unplaced = set(nodes)
    for head in reversed(finished):
        if head in unplaced:
            unplaced.remove(head)
            component = [head]
            for member in component:
                found = unplaced.intersection(member.predecessors)
                unplaced -= found
                component += found
            yield sorted(component, key=ranks.__getitem__)
