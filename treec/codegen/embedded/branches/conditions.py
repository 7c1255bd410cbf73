"""A split as a C condition: on the row's own values, in the user's names, or on their ranks."""

import math
from collections.abc import Sequence

from treec.codegen.common.context import Context
from treec.codegen.common.literals import number
from treec.codegen.common.statements import Statement
from treec.codegen.embedded.comparisons import Keys, RankedSplit, Ranking, plan_ranking
from treec.codegen.embedded.legend import Legend
from treec.lowering.diagram import BinarySplit, Diagram, without_sets
from treec.targets import Cpu

# Sets that become binary searches may multiply the nodes by this much, and add a few more.
_MAX_GROWTH, _SPARE_NODES = 8, 256
_PAGE = 32  # a CPU with short offsets loads from no further beyond a pointer than so many values
_MAX_PAGES = 4  # each takes a register
_FEW_FEATURES = 12  # so many can stay in registers from tree to tree
# Rough instruction counts: to rank a feature, for each halving of its cuts, for a test's check
# for NaN, and for each halving of a set's edges.
_FEATURE_WORK, _HALVING_WORK, _MISSING_WORK, _EDGE_WORK = 20, 11, 0.7, 3


class Conditions:
    """Writes the conditions of one diagram.

    With many features they read through pointers `from_N`, one for each N in `pages`.
    """

    def __init__(
        self,
        context: Context,
        keys: Keys,
        diagram: Diagram,
        stem: str,
        meanings: Sequence[str] = (),
    ) -> None:
        self._slots, self._keys = context.interface.slots, keys
        self._ranked: dict[BinarySplit, RankedSplit] = {}
        self.ranking: Ranking | None = None
        self.input, self.input_type = keys.row, f"{keys.prefix}__feature"
        if diagram.splits and _prefers_ranks(context, keys, diagram):
            self.ranking, self._ranked = plan_ranking(stem, diagram.splits, keys)
            self.input, self.input_type = self.ranking.buffer.name, self.ranking.buffer.type
        self.diagram = diagram if self.ranking else without_sets(diagram)
        self.legend = Legend(context, keys, self.diagram, meanings)
        self.has_infinity = any(math.isinf(e) for split in diagram.splits for e in split.edges)
        indexes = {self._index(split) for split in self.diagram.splits}
        is_paged = len(diagram.roots) > 1 and len(indexes) > _FEW_FEATURES
        self.pages = _pages(context.options.target, indexes) if is_paged else []

    def begin_tree(self, tree: int) -> list[Statement]:
        """Holding the pointers anew keeps values from being loaded early and spilled."""
        if len(self.diagram.roots) == 1:
            return []
        hold = f"{self._keys.prefix.upper()}__HOLD"
        holds = [Statement("simple", f"{hold}(from_{page})") for page in self.pages]
        return [Statement("comment", f"tree {tree}"), *holds]

    def text(self, split: BinarySplit, right: bool) -> str:
        """The condition that a row goes right or, without `right`, left."""
        keys, value = self._keys, self._value(split)
        negation, operator = ("", ">") if right else ("!", "<=")
        if self.ranking:
            _, operand, is_set = self._ranked[split]
            in_set = f"{negation}{self.ranking.buffer.function}_in({operand}u, {value})"
            return in_set if is_set else f"{value} {operator} {operand}u"
        if not split.edges:
            return negation + keys.is_missing(keys.bits_of(value))
        cut = number(split.edges[0], keys.row_dtype, f"{keys.prefix.upper()}__")
        if not keys.is_float:
            return f"{value} {operator} {cut}{'u' if keys.dtype.kind == 'u' else ''}"
        # Like C's own comparisons, both macros are false for NaN.
        is_above = not split.missing_right if keys.takes_missing else right
        macro = f"{keys.prefix.upper()}__{'ABOVE' if is_above else 'AT_MOST'}"
        return f"{'' if right == is_above else '!'}{macro}({value}, {cut})"

    def note(self, tree: int, node: int, split: BinarySplit, right: bool) -> str:
        """A comment for the condition. One on a rank does not show its threshold."""
        nodes = self.legend.nodes(tree, node)
        if not self.ranking:
            return nodes
        return f"{nodes}: {'if' if right else 'unless'} {self.legend.condition(split)}"

    def _index(self, split: BinarySplit) -> int:
        return self._ranked[split].column if self.ranking else split.position

    def _value(self, split: BinarySplit) -> str:
        index = self._index(split)
        is_named = index < len(self._slots) and not self.ranking
        name = self._slots[index].identifier if is_named else index
        if not self.pages:
            return f"{self.input}[{name}]"
        page = max(start for start in self.pages if start <= index)
        return f"from_{page}[{name} - {page}]" if page else f"from_0[{name}]"


def _pages(target: Cpu, indexes: set[int]) -> list[int]:
    starts = sorted({index - index % _PAGE for index in indexes})
    return starts if target.has_short_offsets and len(starts) <= _MAX_PAGES else [0]


def _prefers_ranks(context: Context, keys: Keys, diagram: Diagram) -> bool:
    if context.options.layout:
        return context.options.layout == "ranked-code"
    tests = [node.test for node in diagram.nodes]
    edges = [max(1, len(test.edges)) for test in tests if isinstance(test, BinarySplit)]
    if sum(edges) > _MAX_GROWTH * len(edges) + _SPARE_NODES:
        return True
    # Ranking costs a search for each feature, and then makes each test a comparison with a byte.
    features = len({split.position for split in diagram.splits})
    halvings = math.log2(1 + len(diagram.splits) / features)
    saving = _EDGE_WORK * math.log2(sum(edges) / len(edges))
    saving += 1 if keys.bits > 8 else 0  # no constant to load
    saving += _MISSING_WORK if keys.takes_missing else 0
    searches = features * (_FEATURE_WORK + _HALVING_WORK * halvings)
    return searches < saving * sum(diagram.mean_steps())
