"""A split as a C condition: on the row's own values, in the user's names, or on their ranks."""

import math
from dataclasses import dataclass

from treec.codegen.common.context import Context
from treec.codegen.common.literals import number
from treec.codegen.embedded.comparisons import Keys, Ranked, Ranking, plan_ranking
from treec.lowering.diagram import Diagram, Split, without_sets
from treec.targets import Cpu

MAX_GROWTH = 8  # of a diagram whose sets become searches
M0_PAGE = 32  # a Cortex-M0 loads from no further beyond a pointer than so many values
MAX_PAGES = 4
FEW_FEATURES = 12  # so many can stay in registers from tree to tree


@dataclass(frozen=True)
class Reading:
    """What the conditions read: the row or its ranks, perhaps through pointers `from_N`."""

    ranking: Ranking | None
    pages: tuple[int, ...]  # each N
    is_idle: bool  # there is no split


class Conditions:
    def __init__(self, context: Context, keys: Keys, diagram: Diagram) -> None:
        self._context, self._keys = context, keys
        self._ranked: dict[Split, Ranked] = {}
        ranking = None
        if diagram.splits and _prefers_ranks(context, keys, diagram):
            ranking, self._ranked = plan_ranking("code", diagram.splits, keys)
        self.diagram = diagram if ranking else without_sets(diagram)
        places = {self._place(split) for split in self.diagram.splits}
        is_paged = len(diagram.roots) > 1 and len(places) > FEW_FEATURES
        pages = _pages(context.options.target, places) if is_paged else ()
        self.reading = Reading(ranking, pages, not places)

    def text(self, split: Split, right: bool) -> str:
        """True where a row goes that way."""
        value, prefix = self._value(split), self._context.names.prefix
        negation, operator = ("", ">") if right else ("!", "<=")
        if self._ranked:
            _, operand, is_set = self._ranked[split]
            in_set = f"{negation}{prefix}__in_set({operand}, {value})"
            return in_set if is_set else f"{value} {operator} {operand}"
        if not split.edges:
            return f"{negation}{prefix}__is_missing({prefix}__bits({value}))"
        cut = number(split.edges[0], self._keys.row_dtype)
        if not self._keys.is_float:
            return f"{value} {operator} {cut}"
        # Like C's own comparisons, both macros are false for NaN.
        is_above = not split.missing_right if self._keys.takes_missing else right
        macro = f"{prefix.upper()}__{'ABOVE' if is_above else 'AT_MOST'}"
        return f"{'' if right == is_above else '!'}{macro}({value}, {cut})"

    def _place(self, split: Split) -> int:
        return self._ranked[split].lane if self._ranked else split.position

    def _value(self, split: Split) -> str:
        place, slots, pages = self._place(split), self._context.interface.slots, self.reading.pages
        index = slots[place].identifier if place < len(slots) and not self._ranked else place
        if pages:
            page = max(start for start in pages if start <= place)
            return f"from_{page}[{index}{f' - {page}' if page else ''}]"
        array = "ranks" if self._ranked else "row" if self._context.row.computed else "x"
        return f"{array}[{index}]"


def _pages(target: Cpu, places: set[int]) -> tuple[int, ...]:
    starts = sorted({place - place % M0_PAGE for place in places})
    return tuple(starts) if target.has_short_offsets and len(starts) <= MAX_PAGES else (0,)


def _prefers_ranks(context: Context, keys: Keys, diagram: Diagram) -> bool:
    if context.options.layout:
        return context.options.layout == "ranked-code"
    edges = [max(1, len(test.edges)) for test, _, _ in diagram.nodes if isinstance(test, Split)]
    if sum(edges) > MAX_GROWTH * len(edges) + 256:
        return True
    # In instructions: ranking costs a search for each feature, and makes every test a byte's.
    lanes = len({split.position for split in diagram.splits})
    searches = lanes * (20 + 11 * math.log2(1 + len(diagram.splits) / lanes))
    saving = (keys.bits > 8) + 0.7 * keys.takes_missing + 3 * math.log2(sum(edges) / len(edges))
    return searches < saving * sum(diagram.mean_steps())
