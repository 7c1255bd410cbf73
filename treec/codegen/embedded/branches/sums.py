"""An ensemble's fixed-point sums as code: the leaves are constants, as are the limits for exits."""

from dataclasses import dataclass, field, replace

import numpy as np

from treec.codegen.common.arrays import distinct_rows
from treec.codegen.common.context import Context
from treec.codegen.common.statements import Statement, guarded
from treec.codegen.embedded.branches.code import write_tree
from treec.codegen.embedded.branches.conditions import Conditions
from treec.codegen.embedded.comparisons import Keys
from treec.codegen.embedded.fixed_point import FixedPoint, quickest_first
from treec.codegen.embedded.integer_answers import PACKED_CLASS, IntegerAnswer
from treec.codegen.embedded.traversal import is_round_robin
from treec.codegen.embedded.wide_replay import Notes
from treec.lowering.diagram import reduce_graph

# How many splits a typical row meets between checks for an exit, which each cost about as much.
_MARGIN_CHECK_STEPS, _CLASS_CHECK_STEPS = 20, 5
_MAX_UNROLLED_CLASSES = 16  # sums that only constants index can stay in registers


@dataclass(frozen=True)
class CodeSums:
    """The statements that add up the trees."""

    fixed_point: FixedPoint
    conditions: Conditions
    starts: list[int]  # one for a margin, which two classes also make; none if each leaf returns
    statements: list[Statement]
    # Per class, in a round robin: its trees after the first round.
    later_rounds: list[list[Statement]] = field(default_factory=list)

    @property
    def is_unrolled(self) -> bool:
        return len(self.starts) <= _MAX_UNROLLED_CLASSES


def plan_code_sums(
    context: Context, keys: Keys, fixed_point: FixedPoint, notes: Notes | None
) -> CodeSums:
    if len(fixed_point.starts) == 2:
        fixed_point = _as_margin(context, fixed_point)
    writer = _Writer(context, keys, fixed_point, "code", notes, context.options.early_exit)
    if len(fixed_point.starts) == 1:
        return writer.margin()
    return writer.by_class() if is_round_robin(context) and writer.exits else writer.votes()


def plan_whole_sums(
    context: Context, keys: Keys, answer: IntegerAnswer, notes: Notes | None
) -> CodeSums:
    """Every sum, of every tree."""
    fixed_point, notes = answer.fixed_point, notes if answer.falls_back else None
    writer = _Writer(context, keys, fixed_point, answer.kind, notes, exits=False)
    if answer.ending == "packed":
        return writer.confident_classes(f"{keys.prefix.upper()}_NONE")
    return writer.margin() if len(fixed_point.starts) == 1 else writer.votes()


def _as_margin(context: Context, fixed_point: FixedPoint) -> FixedPoint:
    """The second class's sum less the first's."""
    graph = context.graph
    scores = np.repeat(graph.first_score, np.diff(graph.first_leaf))[:, None]
    signs = np.where(scores + np.arange(fixed_point.leaves.shape[1]), 1, -1)
    leaves = (fixed_point.leaves * signs).sum(1, keepdims=True)
    return replace(
        fixed_point,
        leaves=leaves,
        starts=np.diff(fixed_point.starts),
        lowest=np.minimum.reduceat(leaves, graph.first_leaf[:-1]),
        highest=np.maximum.reduceat(leaves, graph.first_leaf[:-1]),
        majority=None,
    )


class _Writer:
    def __init__(
        self,
        context: Context,
        keys: Keys,
        fixed_point: FixedPoint,
        stem: str,
        notes: Notes | None,
        exits: bool,
    ) -> None:
        self.exits = exits
        self._graph, self._fixed_point = context.graph, fixed_point
        noted = [] if notes is None or notes.per_leaf is None else [notes.per_leaf]
        rows, self._codes = distinct_rows(np.column_stack([fixed_point.leaves, *noted]))
        width = fixed_point.leaves.shape[1]
        self._values: list[list[int]] = rows[:, :width].tolist()  # per code
        self._notes: list[list[int]] = rows[:, width:].tolist()  # per code: one, or none
        diagram = reduce_graph(context.graph, self._codes, keys.takes_missing)
        self._conditions = Conditions(context, keys, diagram, stem)
        self._steps = self._conditions.diagram.mean_steps()
        self._order = quickest_first(context, fixed_point, self._steps)
        classes = context.interface.classes[0].members if context.interface.classes else ()
        self._returns = [f"return {member.identifier}" for member in classes]
        if fixed_point.is_reversed:
            self._returns.reverse()

    def confident_classes(self, none: str) -> CodeSums:
        """A single tree, whose leaves each give a class and its confidence."""

        def at_leaf(code: int) -> list[Statement]:
            number, confidence = divmod(self._values[code][0], PACKED_CLASS)
            lines = (f"*confidence = {confidence}", [f"return {none}", *self._returns][number])
            return [Statement("simple", line) for line in lines]

        lines = write_tree(self._conditions, 0, at_leaf, returns=True)
        return CodeSums(self._fixed_point, self._conditions, [], lines)

    def votes(self) -> CodeSums:
        """A sum for each class. Each starts short of the majority, which it then has at zero."""
        fixed_point, lines = self._fixed_point, []
        majority = fixed_point.majority if self.exits else None
        starts = fixed_point.starts if majority is None else fixed_point.starts - majority - 1
        greatest = np.cumsum(fixed_point.highest[self._order].max(1)) + starts.max()
        for tree, most in zip(self._order.tolist(), greatest.tolist(), strict=True):
            lines += self._voting(tree, checks=majority is not None and most >= 0)
        return CodeSums(fixed_point, self._conditions, starts.tolist(), lines)

    def margin(self) -> CodeSums:
        """One sum, with an exit as soon as the trees to come cannot change its sign."""
        fixed_point, order = self._fixed_point, self._order
        # Each tree's commonest value goes into the start, so that its likeliest leaves do nothing.
        offsets = np.array([self._commonest(tree) for tree in order.tolist()])
        start = int(fixed_point.starts[0] + offsets.sum())
        lowest = fixed_point.lowest[order, 0] - offsets
        highest = fixed_point.highest[order, 0] - offsets
        above, below = fixed_point.margin_limits(order, offsets)
        may_exit = self.exits & (np.arange(len(order)) < len(order) - 1)
        may_rise = may_exit & (start + np.cumsum(highest) > above)
        may_fall = may_exit & (start + np.cumsum(lowest) < below)
        lines, unchecked = [], 0.0
        for i, tree in enumerate(order.tolist()):
            rise = guarded(f"sum > {above[i]}", self._returns[1]) if may_rise[i] else []
            fall = guarded(f"sum < {below[i]}", self._returns[0]) if may_fall[i] else []
            if (
                len(np.unique(fixed_point.leaves[self._leaves(tree)])) == 2
            ):  # each leaf needs one check
                checks = {int(highest[i]): rise, int(lowest[i]): fall}
                lines += self._adding(tree, "sum", int(offsets[i]), checks)
                continue
            lines += self._adding(tree, "sum", int(offsets[i]))
            unchecked += self._steps[tree]
            if unchecked >= _MARGIN_CHECK_STEPS and (rise or fall):
                lines, unchecked = lines + rise + fall, 0
        return CodeSums(fixed_point, self._conditions, [start], lines)

    def by_class(self) -> CodeSums:
        """After the first round, a class is given up as soon as it cannot catch up with `lead`."""
        fixed_point, count = self._fixed_point, len(self._fixed_point.starts)
        first_round = [line for k in range(count) for line in self._adding(k, f"sums[{k}]")]
        later_rounds = []
        for score in range(count):
            trees = self._order[(self._order >= count) & (self._order % count == score)]
            lines, unchecked = [], float(_CLASS_CHECK_STEPS)
            for tree, gain in zip(trees.tolist(), fixed_point.most_gain(trees), strict=True):
                if unchecked >= _CLASS_CHECK_STEPS:
                    lines += guarded(f"(sum + {gain}) < lead", "goto settled")
                    unchecked = 0
                lines += self._adding(tree, "sum")
                unchecked += self._steps[tree]
            later_rounds.append(lines)
        starts = fixed_point.starts.tolist()
        return CodeSums(fixed_point, self._conditions, starts, first_round, later_rounds)

    def _voting(self, tree: int, checks: bool) -> list[Statement]:
        """With `checks`, each leaf looks whether its top class now has the majority."""
        first = int(self._graph.first_score[tree])

        def at_leaf(code: int) -> list[Statement]:
            values = self._values[code]
            lines = [_add(f"sums[{k}]", value) for k, value in enumerate(values, first) if value]
            top = values.index(max(values))
            lines += guarded(f"sums[{top}] >= 0", self._returns[top]) if checks else []
            return lines + self._noting(tree, code)

        return write_tree(self._conditions, tree, at_leaf)

    def _adding(
        self,
        tree: int,
        total: str,
        offset: int = 0,
        checks: dict[int, list[Statement]] | None = None,
    ) -> list[Statement]:
        """Each leaf adds its value less `offset` to `total`, then runs that value's checks."""

        def at_leaf(code: int) -> list[Statement]:
            value = self._values[code][0] - offset
            lines = [_add(total, value)] if value else []
            return lines + (checks or {}).get(value, []) + self._noting(tree, code)

        return write_tree(self._conditions, tree, at_leaf)

    def _noting(self, tree: int, code: int) -> list[Statement]:
        return [Statement("simple", f"leaves[{tree}] = {note}u") for note in self._notes[code]]

    def _leaves(self, tree: int) -> slice:
        return slice(*self._graph.first_leaf[tree : tree + 2])

    def _commonest(self, tree: int) -> int:
        """The value that the most training rows got from a tree."""
        codes, indexes = np.unique(self._codes[self._leaves(tree)], return_inverse=True)
        rows = np.bincount(indexes, self._graph.leaves.rows[self._leaves(tree)])
        return self._values[codes[rows.argmax()]][0]


def _add(total: str, value: int) -> Statement:
    return Statement("simple", f"{total} {'-' if value < 0 else '+'}= {abs(value)}")
