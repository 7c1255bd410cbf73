"""An ensemble's integer sums as code: amounts are constants, and so are the bounds for leaving."""

from dataclasses import dataclass, replace

import numpy as np

from treec.codegen.common.context import Context
from treec.codegen.embedded.branches.code import Line, guarded, write_tree
from treec.codegen.embedded.branches.conditions import Conditions, Reading
from treec.codegen.embedded.comparisons import Keys
from treec.codegen.embedded.fixed_point import Estimate, quickest_first, still_to_come, takes_turns
from treec.codegen.embedded.tables.leaves import distinct_rows
from treec.ir import Array
from treec.lowering.diagram import reduce_graph

STEPS_BETWEEN_CHECKS = 10  # a check for leaving early costs about as much as a test


@dataclass(frozen=True)
class Sums:
    estimate: Estimate
    reading: Reading
    starts: list[int]  # one for a margin, which two classes also make
    lines: list[Line]
    rest: list[list[Line]]  # per class, if classes take turns: its trees after the first round


def plan_sums(context: Context, keys: Keys, bound: Estimate) -> Sums:
    if len(bound.starts) == 1:
        return _Writer(context, keys, bound).margin()
    if len(bound.starts) == 2:
        return _Writer(context, keys, _as_margin(context, bound)).margin()
    if takes_turns(context) and context.options.early_exit:
        return _Writer(context, keys, bound).by_class()
    return _Writer(context, keys, bound).votes()


def _as_margin(context: Context, bound: Estimate) -> Estimate:
    """The second sum less the first."""
    graph = context.graph
    scores = np.repeat(graph.first_score, np.diff(graph.first_leaf))[:, None]
    signs = np.where(scores + np.arange(bound.amounts.shape[1]), 1, -1)
    amounts = (bound.amounts * signs).sum(1, keepdims=True)
    return replace(
        bound,
        amounts=amounts,
        starts=np.diff(bound.starts),
        lowest=np.minimum.reduceat(amounts, graph.first_leaf[:-1]),
        highest=np.maximum.reduceat(amounts, graph.first_leaf[:-1]),
        majority=None,
    )


class _Writer:
    def __init__(self, context: Context, keys: Keys, bound: Estimate) -> None:
        self._context, self._bound = context, bound
        rows, self._codes = distinct_rows(bound.amounts)
        self._amounts: list[list[int]] = rows.tolist()
        diagram = reduce_graph(context.graph, self._codes, keys.takes_missing)
        self._conditions = Conditions(context, keys, diagram)
        self._steps = self._conditions.diagram.mean_steps()
        self._order = quickest_first(context, bound, self._steps)
        self._classes = [member.identifier for member in context.interface.classes[0].members]

    def votes(self) -> Sums:
        """A sum for each class. They start short of a majority, so that its test is a sign's."""
        bound, lines = self._bound, []
        leaves_early = self._context.options.early_exit and bound.majority is not None
        starts = bound.starts - (1 + (bound.majority or 0)) * leaves_early
        most = np.cumsum(bound.highest[self._order].max(1)) + starts.max()
        for tree, in_reach in zip(self._order.tolist(), most.tolist(), strict=True):
            lines += self._voting(tree, leaves_early and in_reach >= 0)
        return Sums(bound, self._conditions.reading, starts.tolist(), lines, [])

    def _voting(self, tree: int, checks: bool) -> list[Line]:
        """With `checks`, each leaf looks whether its top class has the majority."""
        first = int(self._context.graph.first_score[tree])

        def at_leaf(code: int) -> list[Line]:
            amounts = self._amounts[code]
            own = [Line("add", f"sums[{k}]", a) for k, a in enumerate(amounts, first) if a]
            top = amounts.index(max(amounts))
            return own + guarded(f"sums[{top}] >= 0", Line("return", self._classes[top])) * checks

        return write_tree(self._conditions.diagram, tree, self._conditions, at_leaf)

    def margin(self) -> Sums:
        """One sum, left as soon as the trees to come cannot change its sign."""
        bound, order = self._bound, self._order
        # A tree's usual amount goes into the start, so that its likeliest leaves do nothing.
        usual = np.array([self._usual(tree) for tree in order.tolist()])
        lowest, highest = bound.lowest[order, 0] - usual, bound.highest[order, 0] - usual
        start = int(bound.starts[0] + usual.sum())
        above = bound.slack - still_to_come(lowest)
        below = -bound.slack + bound.is_exact - still_to_come(highest)
        may_leave = self._context.options.early_exit & (np.arange(len(order)) < len(order) - 1)
        may_rise = may_leave & (start + np.cumsum(highest) > above)
        may_fall = may_leave & (start + np.cumsum(lowest) < below)
        lines, unchecked = [], 0.0
        for place, tree in enumerate(order.tolist()):
            rise = guarded(f"sum > {above[place]}", Line("return", self._classes[1]))
            fall = guarded(f"sum < {below[place]}", Line("return", self._classes[0]))
            rise, fall = rise * bool(may_rise[place]), fall * bool(may_fall[place])
            if len(np.unique(self._codes[self._leaves(tree)])) == 2:  # each leaf needs one check
                checks = {int(highest[place]): rise, int(lowest[place]): fall}
                lines += self._adding(tree, "sum", int(usual[place]), checks)
                continue
            lines += self._adding(tree, "sum", int(usual[place]), {})
            unchecked += self._steps[tree]
            if unchecked >= 2 * STEPS_BETWEEN_CHECKS:
                lines, unchecked = lines + rise + fall, 0 if rise or fall else unchecked
        return Sums(bound, self._conditions.reading, [start], lines, [])

    def by_class(self) -> Sums:
        """After the first round, a class is left as soon as it cannot catch up with `lead`."""
        bound, count = self._bound, len(self._bound.starts)
        lines = [line for k in range(count) for line in self._adding(k, f"sums[{k}]", 0, {})]
        rest = []
        for score in range(count):
            trees = self._order[(self._order >= count) & (self._order % count == score)]
            highest = bound.highest[trees, 0]
            reach = np.maximum(still_to_come(highest) + highest, 0) + bound.slack
            own, unchecked = [], STEPS_BETWEEN_CHECKS / 2
            for tree, most in zip(trees.tolist(), reach.tolist(), strict=True):
                if unchecked >= STEPS_BETWEEN_CHECKS / 2:
                    own += guarded(f"sum + {most} < lead", Line("goto", "settled"))
                    unchecked = 0
                own += self._adding(tree, "sum", 0, {})
                unchecked += self._steps[tree]
            rest.append(own)
        return Sums(bound, self._conditions.reading, bound.starts.tolist(), lines, rest)

    def _adding(
        self, tree: int, total: str, less: int, checks: dict[int, list[Line]]
    ) -> list[Line]:
        def at_leaf(code: int) -> list[Line]:
            amount = self._amounts[code][0] - less
            return [Line("add", total, amount)] * (amount != 0) + checks.get(amount, [])

        return write_tree(self._conditions.diagram, tree, self._conditions, at_leaf)

    def _leaves(self, tree: int) -> slice:
        return slice(*self._context.graph.first_leaf[tree : tree + 2])

    def _usual(self, tree: int) -> int:
        codes: Array = self._codes[self._leaves(tree)]
        distinct, places = np.unique(codes, return_inverse=True)
        rows = np.bincount(places, self._context.graph.leaves.rows[self._leaves(tree)])
        return self._amounts[distinct[rows.argmax()]][0]
