"""A split as a C condition: on the row's own values, in the user's names, or on their ranks."""

import math

from treec.codegen.context import Context
from treec.codegen.freestanding.diagram import Diagram, Split, without_sets
from treec.codegen.freestanding.keys import Keys, Ranked, Ranking, plan_ranking
from treec.codegen.literals import number

MAX_GROWTH = 8  # of a diagram whose sets become searches


class Conditions:
    def __init__(self, context: Context, keys: Keys, diagram: Diagram) -> None:
        self._context, self._keys = context, keys
        self._ranked: dict[Split, Ranked] = {}
        self.ranking: Ranking | None = None
        if diagram.splits and _prefers_ranks(context, keys, diagram):
            self.ranking, self._ranked = plan_ranking("code", diagram.splits, keys)
        self.diagram = diagram if self.ranking else without_sets(diagram)

    def text(self, split: Split, right: bool) -> str:
        """True where a row goes that way."""
        return self._on_rank(split, right) if self.ranking else self._on_value(split, right)

    def _on_rank(self, split: Split, right: bool) -> str:
        lane, operand, is_set = self._ranked[split]
        if is_set:
            call = f"{self._context.names.prefix}_in_set({operand}, ranks[{lane}])"
            return call if right else f"!{call}"
        return f"ranks[{lane}] {'>' if right else '<='} {operand}"

    def _on_value(self, split: Split, right: bool) -> str:
        slots, prefix = self._context.interface.slots, self._context.names.prefix
        row = "row" if self._context.row.computed else "x"
        is_slot = split.position < len(slots)
        value = f"{row}[{slots[split.position].identifier if is_slot else split.position}]"
        if not split.edges:
            return f"{'' if right else '!'}{prefix}_is_missing({prefix}_bits({value}))"
        cut = number(split.edges[0], self._keys.row_dtype)
        if not self._keys.is_float:
            return f"{value} {'>' if right else '<='} {cut}"
        # Like C's own comparisons, both macros are false for NaN.
        is_above = not split.missing_right if self._keys.takes_missing else right
        macro = f"{prefix.upper()}_{'ABOVE' if is_above else 'AT_MOST'}"
        return f"{'' if right == is_above else '!'}{macro}({value}, {cut})"


def _prefers_ranks(context: Context, keys: Keys, diagram: Diagram) -> bool:
    if context.options.layout:
        return context.options.layout == "ranked-code"
    edges = sum(len(test.edges) for test, _, _ in diagram.nodes if isinstance(test, Split))
    if edges > MAX_GROWTH * len(diagram.nodes) + 256:
        return True
    # Ranking costs a search for each feature, and then makes every test a byte's.
    lanes = len({split.position for split in diagram.splits})
    searches = lanes * (20 + 11 * math.log2(1 + len(diagram.splits) / lanes))
    saving = (
        (keys.bits > 8)
        + 0.7 * keys.takes_missing
        + 3 * math.log2(edges / len(diagram.nodes) + 1e-9)
    )
    return searches < saving * sum(diagram.mean_steps())
