"""Running a program on every row at once.

Where a branch can go either way, both are followed. States that meet at a node, in the same turn
of each loop around it, are merged into one that covers both, with the higher cost.
"""

from collections.abc import Iterable

from treec.costs.bound import values as v
from treec.costs.bound.blocks import Position
from treec.costs.bound.graph import Loop, NoBoundError, Node, flattened
from treec.costs.bound.machine import Machine, PlannedStep, State
from treec.costs.bound.memory import Pieces, Words
from treec.costs.bound.narrowing import narrowed
from treec.costs.bound.steering import Constants, Steering
from treec.costs.bound.values import Value

_MOST_TURNS = 70_000  # of a loop
_MOST_STALLED_TURNS = 300  # in which no known value changes, though an interval may shrink
_TURNS_BETWEEN_CHECKS = 16
# The most blocks that are run in all: some for any program, and more for each byte of its data.
_MOST_BLOCKS, _MOST_BLOCKS_PER_BYTE = 500_000, 100
_MOST_SPLITS = 4  # within one block
_OUTCOMES = (0, v.within(1, 0xFE, 0xFF))  # of a condition: false and true


class Run:
    """Follows each loop for as many turns as it can take. This gives the bound."""

    def __init__(self, machine: Machine, steering: dict[Node, Steering]) -> None:
        self.machine, self._steering = machine, steering
        self.waiting: dict[Node, dict[object, State]] = {}  # by the values that steer
        self.ends: list[State] = []
        self.new_jumps: set[tuple[Node, int]] = set()  # from and to; the graph lacks these edges
        self.lowest_stack = self.harness_stack = machine.program.decoder.ram_end
        self._blocks_left = _MOST_BLOCKS + _MOST_BLOCKS_PER_BYTE * machine.program.size

    def run_all(self, first: State) -> None:
        self.send(self.machine.nodes[0], first)
        self.run(self.machine.order)

    def send(self, node: Node, state: State) -> None:
        key = None
        if steering := self._steering.get(node):
            known: list[object] = [state.registers[number] for number in steering.registers]
            for address in steering.words:
                word = state.words.get(address)
                known += word if isinstance(word, Pieces) else [word]
            key = tuple([value if type(value) is int else None for value in known])
        states = self.waiting.setdefault(node, {})
        states[key] = self.machine.merge(node, states[key], state) if key in states else state

    def run(self, order: Iterable[Node | Loop]) -> None:
        waiting = self.waiting
        for item in order:
            if isinstance(item, Loop):
                self._run_loop(item)
            elif item in waiting:
                states = waiting.pop(item)
                self._blocks_left -= len(states)
                if self._blocks_left < 0:
                    raise self._failure(item, "has too many paths to follow")
                for state in states.values():
                    self._enter(item, state)

    def _run_loop(self, loop: Loop) -> None:
        limit = self._assumed_limit(loop)
        previous, stalled = None, 0
        for turn in range(1, _MOST_TURNS):
            self.run(loop.body)
            if turn == limit:
                self.waiting.pop(loop.head, None)
            if loop.head not in self.waiting:
                return
            if turn % _TURNS_BETWEEN_CHECKS == 0:
                current = [_known(state) for state in self.waiting[loop.head].values()]
                stalled = stalled + _TURNS_BETWEEN_CHECKS if current == previous else 0
                if stalled > _MOST_STALLED_TURNS:
                    break
                previous = current
        raise self._failure(loop.head, "has a loop whose count is not known")

    def _assumed_limit(self, loop: Loop) -> int | None:
        """The one fact that is assumed, not proved.

        The compiler's routines for floats have loops that shift a mantissa left until its top bit
        is set, having made sure that it is not 0. Such a loop turns at most once for each bit.
        """
        bits = self.machine.program.mantissa_bits(loop.head)
        if bits and any(node.block.doubles for node in flattened(loop.body)):
            return bits + 1
        return None

    def _enter(self, node: Node, state: State) -> None:
        plan, registers = self.machine.plans[node], state.registers
        values = plan.values.copy()
        for index, number in plan.inputs:
            values[index] = registers[number]
        steering = self._steering.get(node)
        splits = steering.splits if steering else {}
        pending = [index for index, _ in plan.inputs if index in splits]
        self._split(node, state, values, pending, plan.steps, splits, _MOST_SPLITS)

    def _split(
        self,
        node: Node,
        state: State,
        values: list[Value],
        candidates: list[int],
        steps: list[PlannedStep],
        splits: dict[int, int],
        allowance: int,
    ) -> None:
        """Go on with the steps: once for each possibility of any candidate that has but a few."""
        for index in candidates if allowance else ():
            value = values[index]
            if not isinstance(value, int) and (cases := v.possibilities(value, splits[index])):
                for case in cases:
                    values = values.copy()
                    values[index] = case
                    others = [other for other in candidates if other != index]
                    self._split(node, state, values, others, steps, splits, allowance - 1)
                return
        self._compute(node, state, values, steps, splits if allowance else {}, allowance)

    def _compute(
        self,
        node: Node,
        state: State,
        values: list[Value],
        steps: list[PlannedStep],
        splits: dict[int, int],
        allowance: int,
    ) -> None:
        memory, words = self.machine.memory, state.words
        remaining = iter(steps)
        for index, kind, mask, a, b in remaining:
            x, y = values[a], values[b]
            if type(kind) is not str:
                is_exact = type(x) is int and type(y) is int
                result = kind.exact(x, y, mask) if is_exact else kind.partial(x, y, mask)
            elif kind == "store":
                words = words.copy() if words is state.words else words
                if not memory.store(words, x, mask, y):
                    self._cannot_follow(node, "stores to an address that is not known")
                continue
            elif kind == "load":
                result = memory.load(words, x, mask)
            else:
                result = memory.load_flash(x, mask)
            values[index] = result
            if type(result) is not int and index in splits:
                state = state._replace(words=words)
                self._split(node, state, values, [index], list(remaining), splits, allowance)
                return
        self._leave(node, state, values, words)

    def _leave(self, node: Node, state: State, values: list[Value], words: Words) -> None:
        block, plan = node.block, self.machine.plans[node]
        self._observe(node, values)
        for to, results, is_taken in self._ways_out(node, values):
            if to not in node.successors:
                self.new_jumps.add((node, to[0]))
                continue
            registers = state.registers.copy()
            for number, index in plan.outputs:
                registers[number] = results[index]
            time, cycles = state.time, state.cycles
            if node.calls:
                time += block.cost.time + is_taken * block.if_taken.time
                cycles += block.cost.cycles + is_taken * block.if_taken.cycles
            if successor := node.successors[to]:
                self.send(successor, State(registers, words, time, cycles))
            else:
                self.ends.append(State(registers, words, time, cycles))

    def _ways_out(
        self, node: Node, values: list[Value]
    ) -> list[tuple[Position, list[Value], bool]]:
        """Each place that it can go to, the values if it does, and whether a branch is taken."""
        block = node.block
        if block.decider is None:
            if block.target is None:
                self._cannot_follow(node, "has an instruction that treec does not know")
            return [(block.target, values, False)] if block.target else []
        decider = values[block.decider]
        if block.target is None:
            if isinstance(decider, int):
                return [((decider * self.machine.program.decoder.jump_unit & ~1, 0), values, False)]
            self._cannot_follow(node, "jumps to an address that is not known")
            return []
        ways = [(block.after, values, False), (block.target, values, True)]
        if isinstance(decider, int):
            return [ways[decider != 0]]
        if not self.machine.plans[node].narrows:
            return ways
        return [
            (to, given, is_taken)
            for to, _, is_taken in ways
            if (given := narrowed(block.steps, values, block.decider, _OUTCOMES[is_taken]))
        ]

    def _observe(self, node: Node, values: list[Value]) -> None:
        for index in node.block.stack_pointers:
            if not isinstance(pointer := values[index], int):
                raise self._failure(node, "moves the stack by an amount that is not known")
            self.lowest_stack = min(self.lowest_stack, pointer)
            if not node.calls:
                self.harness_stack = min(self.harness_stack, pointer)

    def _cannot_follow(self, node: Node, what: str) -> None:
        raise self._failure(node, what)

    def _failure(self, node: Node, what: str) -> NoBoundError:
        return NoBoundError(f"{self.machine.program.function_at(node.block.address)} {what}")


def _known(state: State) -> list[tuple[int, int]]:
    places = [*state.registers.items(), *state.words.items()]
    return [(place, value) for place, value in places if isinstance(value, int)]


class Survey(Run):
    """Finds the values that seem never to change, such as the addresses of local variables.

    It covers all turns of a loop with one state, by forgetting each value that changes.
    """

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine, {})
        self.constants: dict[Node, Constants] = {}
        self._heads: dict[Node, State] = {}

    def _run_loop(self, loop: Loop) -> None:
        while True:
            if loop.head in self.waiting:
                state = self.waiting.pop(loop.head)[None]._replace(time=0, cycles=0)
                seen = self._heads.get(loop.head)
                widened = self.machine.merge(loop.head, seen or state, state, _forget)
                if widened != seen:
                    self._heads[loop.head] = widened
                    self.send(loop.head, widened)
            self.run(loop.body)
            if loop.head not in self.waiting:
                return

    def _observe(self, node: Node, values: list[Value]) -> None:
        pairs = zip(values, self.constants.get(node, values), strict=True)
        self.constants[node] = [x if type(x) is int and x == seen else None for x, seen in pairs]

    def _ways_out(
        self, node: Node, values: list[Value]
    ) -> list[tuple[Position, list[Value], bool]]:
        if not node.calls:
            return super()._ways_out(node, values)
        # It passes over a store to an unknown address, so a branch may be less sure than it seems.
        return [(to, values, False) for to in node.successors]

    def _cannot_follow(self, node: Node, what: str) -> None:
        pass


def _forget(a: Value, b: Value, mask: int) -> Value:
    return v.anything(mask)
